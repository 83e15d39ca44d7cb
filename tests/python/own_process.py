"""A pytest plugin for tests that cannot run in pytest's own process.

- A test marked `on_emulated_gpu` needs the emulated libcuda, which a framework in the same process
  would take for a real driver.
- A test marked `on_ray_cluster` may only run in namespaces that have no route out.

Such tests are collected, selected and reported like any other. Each file of them gets a child
pytest, which runs a test when the parent sends its name, and replies with the outcome.
"""

import contextlib
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile

import pytest
import ray_cluster
from helpers import EMULATOR_FOLDER, TESTS, emulator_variables, skip_unless_in_ci

# Set only in a child, to the descriptor of its connection to the parent.
_CHANNEL_VARIABLE = "FEEDLINE_TEST_CHANNEL"
_CHILD = pytest.StashKey()


@contextlib.contextmanager
def _with_emulator(command, **variables):
    inherited = {name: value for name, value in os.environ.items() if "PYTEST_" not in name}
    yield command, inherited | emulator_variables() | variables


def _in_namespaces(command, **variables):
    if problem := ray_cluster.why_not_isolated():
        skip_unless_in_ci(f"no network namespaces: {problem}")
    paths = {"PYTHONPATH": TESTS, "LD_LIBRARY_PATH": EMULATOR_FOLDER}
    return ray_cluster.isolated(command, **paths, **variables)


# For each marker, a context manager that gives the child's command and environment.
_LAUNCHERS = {"on_emulated_gpu": _with_emulator, "on_ray_cluster": _in_namespaces}


class _Child:
    """The parent's handle to the pytest that runs one file's tests."""

    def __init__(self, module, launcher):
        command = [sys.executable, "-m", "pytest", module.path, "--all", "-p", "no:cacheprovider"]
        command += [f"--tb={module.config.option.tbstyle}"]
        with contextlib.ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            self._channel, theirs = map(stack.enter_context, multiprocessing.Pipe())
            launch = launcher(command, **{_CHANNEL_VARIABLE: str(theirs.fileno())})
            command, environment = stack.enter_context(launch)
            self._process = subprocess.Popen(
                command,
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
            )
            theirs.close()
            self._resources = stack.pop_all()
        self._is_busy = False

    def has_ended(self):
        return self._process.poll() is not None

    def run(self, name):
        """Returns the reports of the test's setup, call and teardown."""
        self._is_busy = True
        with contextlib.suppress(EOFError, ConnectionError):
            self._channel.send(name)
            # A process that the test forked may keep the connection open after a crash.
            while not self._channel.poll(1) and not self.has_ended():
                pass
            if self._channel.poll():
                reports = self._channel.recv()
                self._is_busy = False
                return reports
        pytest.fail(self._wait_and_describe(), pytrace=False)

    def _wait_and_describe(self):
        status = self._process.wait()
        self._log.seek(0)
        return f"The child pytest ended with status {status}:\n{self._log.read()}"

    def close(self):
        """Ends the child. Fails if it was idle and then does not exit cleanly."""
        with self._resources:
            self._channel.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0 if self._is_busy else 300)  # The limit only catches a hang.
            self._process.kill()
            if self._process.wait() and not self._is_busy:
                pytest.fail(self._wait_and_describe(), pytrace=False)


class _ForwardedTest(pytest.Item):
    """Replaces a collected test in the parent, and has the child run it."""

    def __init__(self, *, test, launcher, **options):
        super().__init__(**options)
        self._test, self._launcher = test, launcher

    def setup(self):
        module = self.parent
        if _CHILD not in module.stash or module.stash[_CHILD].has_ended():
            module.stash[_CHILD] = _Child(module, self._launcher)
            module.addfinalizer(module.stash[_CHILD].close)

    def runtest(self):
        reports = self.parent.stash[_CHILD].run(self.name)
        for title, text in reports[-1].sections:
            self.add_report_section("call", f"in the child: {title}", text)
        if failures := [report.longreprtext for report in reports if report.failed]:
            pytest.fail("\n".join(failures), pytrace=False)
        for report in reports:
            if hasattr(report, "wasxfail") and report.skipped:
                pytest.xfail(report.wasxfail)
            if report.skipped:
                pytest.skip(report.longrepr[-1].removeprefix("Skipped: "))

    def reportinfo(self):
        return self._test.reportinfo()


class Parent:
    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items):
        yield  # By now, other hooks have selected the tests and marked those to skip.
        for position, test in enumerate(items):
            for marker, launcher in _LAUNCHERS.items():
                if test.get_closest_marker(marker) and not test.get_closest_marker("skip"):
                    items[position] = _ForwardedTest.from_parent(
                        test.parent, name=test.name, test=test, launcher=launcher
                    )


class Child:
    def __init__(self, descriptor):
        os.set_inheritable(descriptor, False)
        self._channel = multiprocessing.connection.Connection(descriptor)
        self._reports = []

    def pytest_runtest_logreport(self, report):
        self._reports.append(report)

    def pytest_runtestloop(self, session):
        tests = {test.name: test for test in session.items}
        while True:
            try:
                test = tests[self._channel.recv()]
            except EOFError:
                session.testsfailed = 0  # The parent has reported them.
                return True
            # Naming the module as what comes next keeps its fixtures alive between tests.
            session.config.hook.pytest_runtest_protocol(item=test, nextitem=test.parent)
            self._channel.send(self._reports)
            self._reports = []


def register(config):
    descriptor = os.environ.pop(_CHANNEL_VARIABLE, None)
    config.pluginmanager.register(Parent() if descriptor is None else Child(int(descriptor)))

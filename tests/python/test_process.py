"""feedline as a guest in a process. Time limits here only catch hangs."""

import signal
import subprocess
import textwrap

import numpy as np
import pytest
from helpers import encode, make_folder, python_command, run_python, write

from feedline import _core

LOADER = """
import gc, os, signal, threading, time
import feedline as fl
from helpers import *
def make(*extra, **settings):
    source = fl.ImageFolder(sys.argv[1])
    return fl.Loader(source, [*AUGMENT, *extra], batch_size=4, seed=0, **settings)
def threads():
    return status("Threads")
"""


def run(program, *arguments):
    return run_python(LOADER + textwrap.dedent(program), *arguments)


def test_import_is_light():
    heavy = "{'torch', 'jax', 'tensorflow', 'numpy', 'rich', 'PIL'}"
    assert run_python(f"import feedline; print({heavy} & set(sys.modules))") == "set()\n"


def test_the_extension_exports_one_symbol():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", _core.__file__], text=True)
    assert [line.split()[-1] for line in listing.splitlines()] == ["PyInit__core"]


def test_abandoned_iterators_leak_nothing(folder):
    program = """
        def usage():
            return threads(), len(os.listdir("/proc/self/fd")), status("VmRSS")
        # The default depth grows on a busy machine, by more memory than this test allows.
        loader = make(fl.Resize((200, 200)), threads=2, prefetch=2)
        for count in (100, 1000):
            for _ in range(count):
                next(iter(loader))
            print(*usage())
    """
    before, after = (list(map(int, line.split())) for line in run(program, folder).splitlines())
    assert after[0] == before[0]
    assert after[1] <= before[1] + 2  # Each worker may have a file open.
    assert after[2] < before[2] + 8_000


def test_dropping_a_loader_ends_its_threads_even_in_a_cycle(folder):
    program = """
        class Owner:
            def step(self, sample):
                return sample
        before = threads()
        for _ in range(30):
            owner = Owner()
            owner.loader = make(fl.Map(owner.step), threads=3)
            next(iter(owner.loader))
        del owner
        while threads() > before:
            gc.collect()
            time.sleep(0.01)
        print("ended")
    """
    assert run(program, folder) == "ended\n"


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {"progressive": True}), ("JPEG", {}), ("PNG", {})]
)
def test_memory_returns_to_its_level_after_a_huge_image(tmp_path, format, options):
    make_folder(tmp_path, 20)
    write(
        tmp_path / "class2/huge.jpg", encode(np.zeros((4320, 7680, 3), np.uint8), format, **options)
    )
    program = """
        order = lambda epoch: range(21 if 1 <= epoch <= 20 else 20)
        loader = make(fl.RandomVerticalFlip(), sampler=order, threads=2, prefetch=1)
        list(loader.replace(sampler=range(20)))
        print(status("VmRSS"))
        for _ in range(23):
            list(loader)
        print(status("VmRSS"))
    """
    before, after = map(int, run(program, tmp_path).split())
    assert after < before + 25_000


@pytest.mark.parametrize("ending", ["loader.close()", "pass"])
def test_pooled_blocks_go_back_when_the_loader_is_closed_or_idle(folder, ending):
    program = f"""
        loader = make(fl.Resize(700), fl.ToTensor(), threads=2, prefetch=1)
        before = status("VmRSS")
        batches = list(loader)
        print(status("VmRSS") - before)
        del batches
        {ending}
        deadline = time.monotonic() + 20
        while status("VmRSS") > before + 80_000 and time.monotonic() < deadline:
            time.sleep(0.05)
        print(status("VmRSS") - before)
    """
    held, left = map(int, run(program, folder).split())
    assert held > 130_000
    assert left <= 80_000


def test_memory_is_flat_across_epochs(folder):
    program = """
        ops = fl.Resize((128, 128)), fl.Map(lambda s: s), fl.ToTensor()
        loader = make(*ops, shuffle=True, prefetch=2)
        for epochs in (30, 300):
            for _ in range(epochs):
                for batch in loader:
                    pass
            print(status("VmRSS"))
    """
    before, after = map(int, run(program, folder).split())
    assert after < before + 8_000


def test_ctrl_c_answers_while_a_step_is_stuck_and_loses_no_batch(folder):
    program = """
        stuck, free = threading.Event(), threading.Event()
        def step(sample):
            stuck.set()
            free.wait()
            return sample
        # This thread runs only if next() releases the GIL.
        interrupt = lambda: stuck.wait() and os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        batches = iter(make(fl.Map(step)))
        try:
            next(batches)
        except KeyboardInterrupt:
            free.set()
            print(indices(batches) == list(range(23)))
    """
    assert run(program, folder) == "True\n"


def test_a_signal_handler_may_save_the_state(folder):
    program = """
        saved = threading.Event()
        def step(sample):
            if not saved.is_set():
                os.kill(os.getpid(), signal.SIGUSR1)
            saved.wait()
            return sample
        loader = make(fl.Map(step), threads=1)
        def save(*_):
            print(loader.state_dict()["position"])
            saved.set()
        signal.signal(signal.SIGUSR1, save)
        next(iter(loader))
    """
    assert run(program, folder) == "0\n"


@pytest.mark.parametrize(
    "program",
    [
        "batches = iter(make()); batch = next(batches)",
        "batches = iter(make(fl.Map(lambda s: time.sleep(0.01) or s))); next(batches)",
        "next(it := iter(make(fl.Map(lambda n: time.sleep(n and 1e6) or n, 'label'), prefetch=4)))",
        """
        def spin(label):
            while label:
                pass
            return label
        next(it := iter(make(fl.Map(spin, "label"), prefetch=4)))
        """,
        """
        def consume():
            try:
                for _ in make().repeat():
                    started.set()
            except fl.Error:
                pass
        started = threading.Event()
        threading.Thread(target=consume, daemon=True).start()
        started.wait()
        """,
    ],
    ids=["native", "python step", "stuck step", "spinning step", "daemon thread"],
)
def test_exit_with_a_live_iterator_is_clean(folder, program):
    assert run(program, folder) == ""


# In the last, a worker is likely to be in the queue for the GIL at the fork.
@pytest.mark.parametrize(
    "extra", ["", "fl.Map(lambda s: s)", "fl.Map(lambda s: sum(range(200_000)) and s)"]
)
def test_a_forked_child_goes_on_with_the_same_batches(folder, extra):
    program = f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected = samples(make())
        for _ in range(15):
            batches = iter(make({extra}))
            held = next(batches)
            if (child := os.fork()) == 0:
                del held
                sys.exit(samples(batches) != expected[4:])
            assert samples(batches) == expected[4:]
            assert os.waitpid(child, 0)[1] == 0
        print("same")
    """
    assert run(program, folder) == "same\n"


def test_a_killed_run_leaves_nothing_behind_and_uses_no_shared_memory(folder):
    program = LOADER + "for _ in make().repeat(): print(flush=True)"
    with subprocess.Popen(python_command(program, folder), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with open(f"/proc/{process.pid}/maps") as maps:
            assert "/dev/shm" not in maps.read()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            assert children.read() == ""
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert run("print(len(indices(make())))", folder) == "23\n"

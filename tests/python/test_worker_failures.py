"""How worker processes fail, end, and affect the process that started them."""

import concurrent.futures
import os
import signal
import threading
import time
import traceback

import pytest
from helpers import assert_same_batches, indices, numbers, run_python, wait_until
from python_steps import Dataset, column, draw, in_processes

import feedline as fl


def is_gone(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class TestFailures:
    def test_the_users_exception_is_the_cause_with_its_traceback(self):
        class LocalError(Exception):
            def __init__(self, name, count):
                super().__init__(f"{name} has {count} labels")

        def parse(index):
            try:
                return {}[index]
            except KeyError as error:
                raise LocalError("a.txt", 2) from error

        with pytest.raises(fl.DataError, match=r"Dataset\[0\].*a.txt has 2") as caught:
            list(fl.Loader(Dataset(parse), batch_size=4))
        cause = caught.value.__cause__
        assert (type(cause), type(cause.__cause__)) == (LocalError, KeyError)
        shown = "".join(traceback.format_exception(caught.value))
        assert 'in parse\n    raise LocalError("a.txt", 2) from error\n' in shown
        assert "return {}[index]" in shown

    def test_a_dead_worker_is_replaced_from_the_epochs_own_state(self, tmp_path):
        def die_once(index):
            if index == 40 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return [scale, *draw(0)]

        scale = 1
        loader = fl.Loader(Dataset(die_once, 64), batch_size=4, threads=2, prefetch=2)
        batches = iter(loader)
        first = next(batches)
        scale = 2
        found = [first, *batches]
        assert loader.stats()["process_deaths"] == 1
        scale = 1
        assert_same_batches(found, fl.Loader(Dataset(die_once, 64), batch_size=4))

    @pytest.mark.parametrize("in_map", [False, True])
    def test_a_sample_that_keeps_killing_workers_is_bad(self, in_map):
        def crash(number):
            return os._exit(7) if number == 5 else number

        ops = [in_processes(fl.Map(crash, "number"))] if in_map else []
        batches = iter(fl.Loader(numbers(32) if in_map else Dataset(crash), ops, batch_size=4))
        next(batches)
        where = "in Map.*crash.*" if in_map else "while reading it"
        with pytest.raises(fl.DataError, match=rf"\[5\]: 3 .* died {where} \(exit status 7\)"):
            next(batches)
        assert indices(batches) == list(range(8, 32))

    def test_the_epoch_goes_on_if_the_launcher_dies(self):
        batches = iter(fl.Loader(Dataset(lambda _: os.getppid(), 64), batch_size=4, prefetch=2))
        first = next(batches)
        os.kill(launcher := int(first["value"][0]), signal.SIGKILL)
        wait_until(lambda: is_gone(launcher))
        assert indices([first, *batches]) == list(range(64))

    @pytest.mark.parametrize("in_map", [False, True])
    def test_a_timeout_names_the_sample_and_close_ends_its_worker(self, tmp_path, in_map):
        def stuck(number):
            if number == 1:
                (tmp_path / str(os.getpid())).touch()
                time.sleep(1e6)
            return number

        ops = [in_processes(fl.Map(stuck, "number"))] if in_map else []
        source = numbers(2) if in_map else Dataset(stuck, 2)
        where = "in Map.*stuck.*" if in_map else "being read"
        with fl.Loader(source, ops, batch_size=2, threads=1, timeout=0.05) as loader:
            batches = iter(loader)

            def names_the_sample():
                with pytest.raises(fl.Error, match="timeout") as caught:
                    next(batches)
                return "[1] is" in str(caught.value) and caught.match(f"{where}, in a worker")

            wait_until(lambda: names_the_sample() and os.listdir(tmp_path))
        assert all(map(is_gone, os.listdir(tmp_path)))


PROGRAM = """
    import atexit, os, signal, time
    import feedline as fl
    class Pids:
        def __len__(self):
            return 64
        def __getitem__(self, index):
            return {"pids": [os.getpid(), os.getppid()]}
"""


class TestTheProcess:
    def test_output_and_exit_handlers_happen_once(self):
        program = """
    print("before")
    atexit.register(print, "exit")
    shout = fl.Map(lambda sample: print("step") or sample)
    list(fl.Loader(fl.Subset(Pids(), [0, 1]), [fl.On(fl.Processes(1), [shout])], batch_size=1))
        """
        assert run_python(PROGRAM + program).split() == ["before", "step", "step", "exit"]

    def test_workers_end_with_a_killed_trainer_although_another_fork_lives(self):
        program = """
    reader, writer = os.pipe()
    if (trainer := os.fork()) == 0:
        batches = iter(fl.Loader(Pids(), batch_size=4))
        print(*set(next(batches)["pids"].flat), flush=True)
        if os.fork() == 0:
            os.close(writer)
            os.read(reader, 1)
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(trainer, 0)
        """
        pids = run_python(PROGRAM + program).split()
        assert len(pids) >= 2
        wait_until(lambda: all(map(is_gone, pids)))

    def test_signals_to_the_whole_job_are_the_trainers_business(self):
        program = """
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, lambda *_: print("checkpoint", flush=True))
    loader = fl.Loader(Pids(), batch_size=4, prefetch=1)
    batches = iter(loader)
    next(batches)
    os.killpg(0, signal.SIGTERM)
    try:
        os.killpg(0, signal.SIGINT)
        time.sleep(300)
    except KeyboardInterrupt:
        print(len(list(batches)), loader.stats()["process_deaths"])
        """
        assert run_python(PROGRAM + program).split() == ["checkpoint", "15", "0"]

    def test_workers_outlive_the_thread_that_started_them(self):
        loader = fl.Loader(Dataset(int), batch_size=4, prefetch=1)
        batches = iter(loader)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            first = pool.submit(next, batches).result()
        assert (indices([first, *batches]), loader.stats()["process_deaths"]) == ([*range(32)], 0)

    def test_a_forked_child_goes_on_with_workers_of_its_own(self):
        program = """
    import random, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    ops = [fl.On(fl.Processes(2), [fl.Map(lambda _: {"draw": random.random()})])]
    batches = iter(fl.Loader(Pids(), ops, batch_size=4))
    next(batches)
    child = os.fork()
    if child:
        os.waitpid(child, 0)
    print(sum(batch["draw"].sum() for batch in batches))
        """
        of_child, of_parent = run_python(PROGRAM + program).split()
        assert of_child == of_parent

    def test_loops_and_dropped_loaders_leave_nothing_behind(self):
        program = """
    import threading
    from helpers import wait_until
    def usage():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))
    before = usage()
    for _ in range(5):
        loader = fl.Loader(Pids(), batch_size=4)
        list(loader)
        next(iter(loader))
    del loader
    wait_until(lambda: usage() == before)
    try:
        os.wait()
    except ChildProcessError:
        print("none")
        """
        assert run_python(PROGRAM + program) == "none\n"

    def test_a_fork_waits_for_the_lock_that_another_loaders_step_holds(self):
        def hold(sample):
            with lock:
                is_held.set()
                time.sleep(0.02)
            return sample

        def take(index):
            with lock:
                return index

        lock, is_held = threading.Lock(), threading.Event()
        with fl.Loader(
            numbers(999), [fl.Map(hold, pure=True)], batch_size=1, prefetch=999, threads=1
        ) as busy:
            next(batches := iter(busy))
            assert column(fl.Loader(Dataset(take, 4), batch_size=4, timeout=60)) == [0, 1, 2, 3]
            next(batches)

    @pytest.mark.frameworks
    def test_a_fork_beside_jax_is_silent(self):
        program = """
    import jax
    jax.numpy.zeros(1).block_until_ready()
    print(len(list(fl.Loader(Pids(), batch_size=32))))
        """
        assert (
            run_python("    import os; os.environ['JAX_PLATFORMS'] = 'cpu'" + PROGRAM + program)
            == "2\n"
        )

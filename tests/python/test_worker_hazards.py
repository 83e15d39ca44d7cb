"""What a fork would silently break, unless the worker processes prevent it."""

import concurrent.futures
import gc
import os
import subprocess

import numpy as np
import pytest
from helpers import encode, indices, picture, run_python, wait_until

import feedline as fl


class Noise:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self):
        return self.rng.random()


class Dataset:
    def __init__(self, get):
        self.get = get

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return {"value": self.get()}


def with_many_annotations():
    steps = [[Noise()]]
    dataset = Dataset(lambda: steps[0][0]())
    dataset.annotations = {f"{i}.jpg": [{"box": [0, 0]} for _ in range(30)] for i in range(900)}
    return dataset


def with_a_late_generator():
    made = {}
    return Dataset(lambda: made.setdefault("noise", Noise())())


def with_many_parts():
    from torch.utils import data

    parts = [data.Subset(Dataset(Noise()), range(8)) for _ in range(100)]
    return data.Subset(data.ConcatDataset(parts), range(792, 800))


def with_opencv():
    import cv2

    return Dataset(lambda: cv2.randn(np.zeros(2), 0, 1).flat[0])


def values(loader):
    return [value for batch in loader for value in batch["value"].tolist()]


@pytest.mark.parametrize(
    "make",
    [
        with_many_annotations,
        with_a_late_generator,
        pytest.param(with_many_parts, marks=pytest.mark.frameworks),
        pytest.param(with_opencv, marks=pytest.mark.frameworks),
    ],
)
def test_every_generator_is_seeded(make):
    one, two = (fl.Loader(make(), batch_size=4, threads=count) for count in (1, 2))
    epochs = values(one) + values(one)
    assert len(set(epochs)) == 16
    assert values(two) + values(two) == epochs


@pytest.mark.parametrize("look", [fl.Loader.peek, lambda loader: next(iter(loader))])
def test_workers_do_not_keep_a_pipe_open_after_a_loop_is_left(look):
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child,
        fl.Loader(Dataset(os.getpid), batch_size=2) as loader,
    ):
        look(loader)
        child.stdin.close()
        wait_until(lambda: child.poll() is not None)


def test_an_error_does_not_keep_its_iterator_alive():
    class Failing(Dataset):
        def __getitem__(self, index):
            return {"value": 1 // (index - 4)}

    loader = fl.Loader(Failing(None), batch_size=2)
    gc.disable()
    try:
        batches = iter(loader)
        next(batches), next(batches)
        try:  # noqa: SIM105  (suppress would keep the error)
            next(batches)
        except fl.DataError:
            pass
        del batches
        assert indices([loader.peek()]) == [0, 1]
    finally:
        gc.enable()


def test_a_cached_map_stays_in_its_process():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        step = fl.Map(lambda _: pool.submit(os.getpid).result(), "value", pure=True)
        source = fl.PythonDataset(Dataset(int), pure=True)
        cache = fl.Cache("10MB", after="Map")
        with fl.Loader(source, [step], batch_size=4, cache=cache, timeout=60) as loader:
            assert values(loader) == values(loader) == [os.getpid()] * 8
            assert loader.stats()["cache_hits"] == 8


@pytest.mark.parametrize("inside", [0, 1])
def test_an_impure_map_is_never_moved_to_the_other_side(inside):
    ops = [fl.DecodeImage(dct_scaling=True), fl.Map(abs, "label"), fl.Resize((8, 8))]
    ops[inside] = fl.On(fl.Processes(1), [ops[inside]])
    loader = fl.Loader([{"image": encode(picture(64, 64)), "label": 0}], ops, batch_size=1)
    with pytest.raises(fl.Error, match="cannot enter or leave Processes"):
        loader.peek()


def test_a_locked_output_stream_does_not_reach_the_workers():
    program = """
        import io, threading, feedline as fl

        class Blocking(io.FileIO):
            def write(self, data):
                is_locked.set()
                may_go_on.wait()
                return len(data)

        class Dataset:
            __len__ = lambda self: 2
            __getitem__ = lambda self, index: {"value": index}

        def lock_stream():
            threading.Thread(target=lambda: print(file=sys.stdout, flush=True)).start()
            is_locked.wait()

        import os
        is_locked, may_go_on = threading.Event(), threading.Event()
        real = sys.stdout
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(Blocking(1, "w", closefd=False)))
        os.register_at_fork(before=lambda: is_locked.is_set() or lock_stream())
        try:
            count = len(list(fl.Loader(Dataset(), batch_size=1, threads=1, timeout=60)))
        finally:
            may_go_on.set()
        print(count, file=real, flush=True)
    """
    assert run_python(program) == "2\n"


@pytest.mark.frameworks
def test_openmp_that_the_trainer_has_used_works_in_a_worker(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    program = """
        import numpy as np, feedline as fl
        from sklearn.cluster import KMeans

        points = np.random.default_rng(0).random((2000, 2))
        clusters = KMeans(3, n_init=1).fit(points)

        class Dataset:
            __len__ = lambda self: 2
            __getitem__ = lambda self, index: {"value": clusters.predict(points)}

        print(len(list(fl.Loader(Dataset(), batch_size=1, timeout=60))))
    """
    assert run_python(program) == "2\n"

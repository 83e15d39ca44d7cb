"""GPU memory: its limit, and handing it to a framework through DLPack."""

import ctypes
import threading
import time

import emulated
import numpy as np
import pytest
from cuda_helpers import ON_GPU, TRAINING, both_devices, compare, compare_on_gpu
from emulated import to_host
from helpers import assert_same_batches, picture, run_python, wait_until
from numpy.testing import assert_array_equal

import feedline as fl

pytestmark = pytest.mark.on_emulated_gpu


@pytest.mark.parametrize("kind", ["own", None, 1, 2, -1])
def test_dlpack_hands_over_to_a_stream_and_back(folder, kind):
    source = fl.ImageFolder(folder)
    expected = list(fl.Loader(source, TRAINING, batch_size=2))
    with emulated.Gpu(), fl.Loader(source, TRAINING, batch_size=2, **ON_GPU) as loader:
        own = ctypes.c_void_p()
        emulated.libcuda().cuStreamCreate(ctypes.byref(own), 1)
        stream = own.value if kind == "own" else kind
        copies = [emulated.start_reading(batch["image"], stream) for batch in loader]
        emulated.synchronize(stream)
        emulated.libcuda().cuStreamDestroy_v2(own)
    for copy, batch in zip(copies, expected, strict=True):
        assert_array_equal(copy, batch["image"])


def test_an_array_describes_itself_and_comes_to_the_host_when_asked():
    array = fl.Loader([{"x": [1.0, 2, 3]}] * 2, batch_size=2, **ON_GPU).peek()["index"]
    assert (array.shape, repr(array)) == ((2,), "<int64 (2,) on cuda:0>")
    assert np.from_dlpack(array, device="cpu").tolist() == [0, 1]
    with pytest.raises(TypeError, match="from_dlpack"):
        np.asarray(array)


def test_peek_gives_a_copy(folder):
    with fl.Loader(fl.ImageFolder(folder), [fl.DecodeImage()], batch_size=3, **ON_GPU) as loader:
        peeked = loader.peek()
        before = emulated.get("allocated")
        copies = [loader.peek() for _ in range(3)]
        assert emulated.get("allocated") >= before + 3 * 3 * 40 * 68 * 3
        assert_same_batches(map(to_host, [peeked, copies[0]]), [to_host(next(iter(loader)))] * 2)


def test_every_field_of_a_large_batch_crosses_the_bus_once():
    images = np.stack([picture(90, 90, seed) for seed in range(64)])
    views = fl.Views({name: [fl.RandomHorizontalFlip()] for name in "abcd"})
    once = {"sampler": lambda epoch: range(0 if epoch else 64), "shuffle": False}
    settings = once | {"batch_size": 64, "gpu_memory": "100MB"}
    ops = [views, fl.ToTensor()]
    stats = compare(fl.Arrays(image=images), [fl.On("cuda", ops)], ops, **settings)
    assert 4 * images.nbytes <= stats["cuda_bytes_to_gpu"] < 4.5 * images.nbytes


@pytest.mark.parametrize(("side", "is_staged"), [(16, False), (250, True)])
def test_workers_stage_large_inputs_in_pinned_memory_of_their_own(side, is_staged):
    program = f"""
        import emulated, numpy as np, feedline as fl
        source = fl.Arrays(image=np.zeros((80, {side}, {side}, 3), np.uint8))
        list(fl.Loader(source, [fl.ToTensor()], batch_size=8, device="cuda", framework="dlpack"))
        print(emulated.get("pinned"))
    """
    # The launcher's three slots take 94 MB, and those of the start-up check under 1 MB.
    assert (int(run_python(program)) > 95e6) == is_staged


def test_it_stays_under_its_cap():
    source = fl.Arrays(image=np.zeros((40, 200, 200, 3), np.uint8))
    ops = [fl.On("cuda", [fl.GaussianBlur(3), fl.Dilate(3), fl.ToTensor()])]
    settings = ON_GPU | {"gpu_memory": "16MB", "batch_size": 10, "prefetch": 30}
    with fl.Loader(source, ops, **settings) as loader:
        emulated.put("peak", 0)
        batches = loader.repeat()
        for _ in range(6):
            next(batches)
            time.sleep(0.1)  # It gets as far ahead as it may.
        held = 10 * 200 * 200 * 3 * 4
        wait_until(lambda: emulated.get("peak") > 2 * held)
        assert emulated.get("peak") <= 16e6 + held
        with pytest.raises(fl.DeviceError, match=r"takes 20 MB.*raise gpu_memory"):
            loader.replace(batch_size=40).peek()


def test_batches_that_the_model_has_yet_to_read_count_against_the_cap():
    source = fl.Arrays(image=np.zeros((40, 200, 200, 3), np.uint8))
    peaks = []

    def let_the_model_go_on():
        peaks.append(emulated.get("peak"))
        emulated.put("late", 0)

    settings = ON_GPU | {"gpu_memory": "16MB", "batch_size": 10}
    with fl.Loader(source, [fl.ToTensor()], **settings) as loader:
        emulated.put("late", 1)
        emulated.put("peak", 0)
        model = threading.Timer(1, let_the_model_go_on)
        model.start()
        batches = loader.repeat()
        for _ in range(12):
            next(batches)
        model.join()
    assert peaks[0] <= 16e6 + 10 * 200 * 200 * 3 * 4


def test_a_batch_that_is_dropped_during_a_capture_is_freed_later():
    with emulated.Gpu(), fl.Loader([{"x": 1}] * 3, batch_size=1, **ON_GPU) as loader:
        stream = ctypes.c_void_p()
        emulated.libcuda().cuStreamCreate(ctypes.byref(stream), 1)
        batches = list(loader)
        batches[-1]["x"].__dlpack__(stream=stream.value)
        emulated.put("capturing", stream.value)
        batches.pop()
        emulated.put("capturing", 0)
        batches.clear()
        emulated.libcuda().cuStreamDestroy_v2(stream)


@both_devices
def test_a_sample_too_large_for_the_workspace_runs_on_the_cpu(device):
    source = [{"image": picture(side, side)} for side in (20, 500, 30)]
    ops = [fl.RandomVerticalFlip(1), fl.ToTensor(), fl.PadBatch()]
    assert compare_on_gpu(source, ops, device, gpu_memory="16MB") == (2, 1)


def test_running_out_of_memory_is_a_device_error(folder):
    emulated.put("memory", 3_000_000)
    try:
        with pytest.raises(fl.DeviceError, match=r"out of memory.*lower gpu_memory"):
            fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=5, **ON_GPU).peek()
    finally:
        emulated.put("memory", 2**62)

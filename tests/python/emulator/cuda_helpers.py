"""Settings and comparisons for the tests on an emulated GPU."""

import pytest
from emulated import to_host
from helpers import AUGMENT, MEAN, STD, assert_same_batches

import feedline as fl

TRAINING = [*AUGMENT, fl.ToTensor(), fl.Normalize(MEAN, STD)]
ON_GPU = {"device": "cuda", "framework": "dlpack", "gpu_memory": "200MB"}
both_devices = pytest.mark.parametrize("device", ["cuda", "cpu"])


def compare(source, placed, plain, device="cuda", epochs=1, **settings):
    """Checks that the steps `placed` give the batches of `plain`. Returns the former's stats."""
    settings = {"batch_size": 5, "shuffle": True} | settings
    where = ON_GPU if device == "cuda" else {}
    with (
        fl.Loader(source, plain, **settings) as on_cpu,
        fl.Loader(source, placed, **where | settings) as on_gpu,
    ):
        for _ in range(epochs):
            expected = list(on_cpu)
            batches = list(on_gpu)
            assert_same_batches(map(to_host, batches) if where else batches, expected)
        assert list(map(str, on_gpu.errors)) == list(map(str, on_cpu.errors))
    return on_gpu.stats()


def compare_on_gpu(source, ops, device="cuda", **settings):
    """Compares with all of `ops` on the GPU. Returns the numbers of offloads and fallbacks."""
    stats = compare(source, [fl.On("cuda", ops)], ops, device, **settings)
    return stats["offloaded"], stats["fallbacks"]

"""Choosing a GPU, and the errors for one that is missing or faulty."""

import re

import emulated
import pytest
from cuda_helpers import ON_GPU, both_devices
from helpers import AUGMENT, run_python

import feedline as fl

pytestmark = pytest.mark.on_emulated_gpu


def test_the_gpu_is_the_one_that_is_current_at_the_first_batch(folder):
    def number(loader):
        return loader.peek()["index"].__dlpack_device__()[1]

    loader = fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=3, **ON_GPU)
    with emulated.Gpu(1):
        assert number(loader) == 1
        assert number(loader.replace(device="cuda:0")) == 0
    assert (number(loader), number(loader.replace())) == (1, 0)
    assert number(loader.replace(ops=[fl.On("cuda:1", AUGMENT)])) == 1
    with pytest.raises(fl.DeviceError, match="no GPU 2; this process sees 2"):
        loader.replace(device="cuda:2")
    with pytest.raises(fl.ConfigError, match='framework="torch"'):
        loader.replace(framework="numpy")


def device_error(folder, before, between="pass", device="cuda"):
    """Returns the DeviceError of a new process that runs `before`, peeks, and runs `between`."""
    program = f"""
        import os, sys, emulated, feedline as fl
        from helpers import AUGMENT
        try:
            {before}
            loader = fl.Loader(fl.ImageFolder(sys.argv[1]), [fl.On("cuda", AUGMENT)], batch_size=2,
                               device="{device}", framework="dlpack", prefetch=1)
            held = loader.peek()
            {between}
            list(loader)
        except fl.DeviceError as error:
            print(error)
    """
    return run_python(program, folder)


def test_no_gpu(folder):
    assert "finds no GPU" in device_error(folder, "emulated.put('gpus', 0)")


@pytest.mark.parametrize("launch", [1, 3, 8])
def test_a_gpu_that_computes_wrongly_is_refused(folder, launch):
    message = device_error(folder, f"emulated.put('skipped_launch', {launch})")
    assert "Emulated GPU 0 will not be used" in message


@both_devices
def test_a_fault_is_a_device_error(folder, device):
    message = device_error(folder, "pass", "emulated.put('launches_left', 2)", device)
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in message


def test_a_forked_child_is_refused_and_its_parent_goes_on(folder):
    message = device_error(folder, "pass", "if os.fork(): print(os.wait()[1])")
    assert re.fullmatch(r'cuda: a forked .*"spawn"\n0\n', message)

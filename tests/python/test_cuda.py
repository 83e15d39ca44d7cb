"""The CUDA back end where there is no GPU. The tests in emulator/ use an emulated one."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import AUGMENT, cli, python_command, run_python

import feedline as fl

MODULE = Path(fl._core.__file__).with_name("libfeedline_cuda.so")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.skipif(has_driver(), reason="this machine has a driver")
@pytest.mark.parametrize("settings", [{"device": "cuda"}, {"ops": [fl.On("cuda", AUGMENT)]}])
def test_without_a_driver_the_error_says_so(folder, settings):
    message = "no NVIDIA driver" if MODULE.exists() else "built without its CUDA back end"
    with pytest.raises(fl.DeviceError, match=message):
        fl.Loader(fl.ImageFolder(folder), batch_size=1, **settings)


def test_without_the_module_the_error_says_so(tmp_path):
    shutil.copytree(
        Path(fl.__file__).parent, tmp_path / "feedline", ignore=lambda *_: [MODULE.name]
    )
    shutil.copy(fl._core.__file__, tmp_path / "feedline")
    program = """
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if "ScikitBuild" not in repr(f)]
        sys.path.insert(0, sys.argv[1])
        import feedline as fl
        try:
            fl.Loader([{"x": 1}], batch_size=1, device="cuda")
        except fl.DeviceError as error:
            print(error)
    """
    assert "with nvcc on the PATH" in run_python(program, tmp_path)


def test_nothing_of_cuda_is_loaded_until_it_is_asked_for(emulated_gpu):
    program = """
        import feedline as fl
        def is_loaded():
            return "libfeedline_cuda" in open("/proc/self/maps").read()
        fl.On("cuda", [fl.ToTensor()])
        loader = fl.Loader([{"x": 1}], batch_size=1)
        list(loader)
        print(is_loaded())
        loader.replace(device="cuda", framework="dlpack")
        print(is_loaded())
    """
    output = subprocess.check_output(python_command(program), env=os.environ | emulated_gpu)
    assert output.split() == [b"False", b"True"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.On("cuda", [fl.Map(dict)]), "cuda cannot run Map"),
        (lambda: fl.On("cuda:1", [fl.RandomApply([fl.TrimSilence()])]), "run TrimSilence"),
        (lambda: fl.On("gpu", AUGMENT), '"cuda"'),
        (lambda: fl.On("cuda:-1", AUGMENT), '"cuda:1"'),
        (lambda: fl.Loader([{"x": 1}], batch_size=1, device="cuda0"), "device must be"),
        (lambda: fl.Loader([{"x": 1}], batch_size=1, gpu_memory="lots"), "must be a size"),
        (lambda: fl.Loader([{"x": 1}], batch_size=1, gpu_memory=4), 'at least "16MB"'),
        (
            lambda: fl.Loader([{}], [fl.On("cuda:0", AUGMENT)], batch_size=1, device="cuda:1"),
            "one GPU",
        ),
    ],
)
def test_a_bad_setting_fails_at_once(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


def test_a_gpu_spec_is_checked_without_a_gpu(folder, tmp_path):
    spec = fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=4).spec()
    spec["ops"] = [{"op": "On", "place": "cuda", "ops": spec["ops"]}]
    spec["settings"] |= {"device": "cuda", "framework": "torch"}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    assert json.loads(cli("check", "--json", tmp_path / "spec.json").stdout)["checked"] == 23


def test_dlpack_serves_any_framework():
    loader = fl.Loader([{"x": 1}, {"x": 5}], batch_size=2, framework="dlpack")
    assert np.from_dlpack(loader.peek()["x"]).tolist() == [1, 5]


@pytest.mark.frameworks
def test_jax_gets_copies_and_ours_are_held_until_they_are_made():
    program = """
        import weakref, numpy as np
        from feedline.integrations.jax_gpu import JaxCopier, default_gpu
        room = np.arange(200, dtype=np.float32)
        ours = room[-room.ctypes.data % 256 // 4 :][:100]  # Aligned, so that JAX borrows it.
        expected, watch, copier = ours.copy(), weakref.ref(ours), JaxCopier()
        copy = copier.copy("float32", ours)
        del ours
        copier.begin_batch()
        assert watch() is not None
        copier.close()
        room[:] = 0
        print((copy == expected).all(), default_gpu())
    """
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output(python_command(program), env=on_cpu) == b"True None\n"

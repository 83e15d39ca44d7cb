"""The DPU back end is a separate library, which is loaded on first use."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import run_python

import feedline as fl

EXTENSION = Path(fl._core.__file__)
MODULE = EXTENSION.with_name("libfeedline_pim.so")


def exported_symbols(library):
    command = ["nm", "--dynamic", "--defined-only", "--format=posix", library]
    return [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()]


def test_the_extension_and_the_module_each_export_one_symbol():
    assert exported_symbols(EXTENSION) == ["PyInit__core"]
    assert exported_symbols(MODULE) == ["feedline_pim_bind"]


def test_the_module_is_not_loaded_until_a_loader_uses_dpus(folder):
    program = """
        import pickle, sys
        import feedline as fl
        def is_loaded():
            return "libfeedline_pim" in open("/proc/self/maps").read()
        source, ops = fl.ImageFolder(sys.argv[1]), [fl.DecodeImage(), fl.Resize((8, 8))]
        list(fl.Loader(source, ops, batch_size=4))
        on_dpus = pickle.loads(pickle.dumps(fl.On(fl.Pim(2, simulate=True), ops)))
        try:
            fl.On(fl.Pim(), [fl.MelSpectrogram(16000)])
        except fl.ConfigError:
            print(is_loaded())
        loader = fl.Loader(source, [on_dpus], batch_size=4)
        list(loader)
        print(is_loaded(), loader.stats()["offloaded"])
    """
    assert run_python(program, folder).split() == ["False", "True", "23"]


def with_another_build_id(module):
    (build_id,) = set(re.findall(rb"(?<![0-9a-f])[0-9a-f]{64}\0", module))
    return module.replace(build_id, b"0" * 64 + b"\0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "libfeedline_pim.so, is missing. Install feedline again"),
        (lambda module: b"not a library", "cannot load the DPU back end"),
        (with_another_build_id, "belongs to another build"),
    ],
    ids=["missing", "damaged", "stale"],
)
def test_an_unusable_module_gives_an_error_and_the_cpu_still_works(tmp_path, change, message):
    package = tmp_path / "feedline"
    shutil.copytree(Path(fl.__file__).parent, package, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(EXTENSION, package)
    if change:
        (package / MODULE.name).write_bytes(change(MODULE.read_bytes()))
    program = """
        import sys
        sys.meta_path[:] = [f for f in sys.meta_path if "ScikitBuild" not in repr(f)]
        sys.path.insert(0, sys.argv[1])
        import feedline as fl
        try:
            fl.Loader([{"x": 1}], [fl.On(fl.Pim(simulate=True), [fl.ToTensor()])], batch_size=1)
        except fl.DeviceError as error:
            print(error)
        assert fl.Loader([{"x": 7}], batch_size=1).peek()["x"] == 7
    """
    assert message in run_python(program, tmp_path)

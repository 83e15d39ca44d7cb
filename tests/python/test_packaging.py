"""Installs the package as a user would, outside the checkout."""

import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import CHECKOUT, encode, write

from feedline import _core

pytestmark = pytest.mark.packaging
CUDA_MODULE = Path(_core.__file__).with_name("libfeedline_cuda.so")


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by pip from a git URL, in isolation, from the files as they are now."""
    work = tmp_path_factory.mktemp("wheel")
    names = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in names.splitlines():
        if (CHECKOUT / name).exists():
            write(work / "repository" / name, (CHECKOUT / name).read_bytes())
            shutil.copymode(CHECKOUT / name, work / "repository" / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Test"]):
        call("git", *arguments, cwd=work / "repository")
    # The paths that the compiler sees are then those of `./run build`, which ccache knows.
    call(
        *(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-w", work),
        *("-Cbuild-dir=build/release", f"git+file://{work}/repository"),
        env=os.environ | {"TMPDIR": str(work), "CCACHE_BASEDIR": str(work)},
    )
    return next(work.glob("*.whl"))


def test_a_repaired_wheel_runs_in_a_clean_environment(wheel, tmp_path):
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"manylinux_{glibc}_{platform.machine()}"
    repair = ("repair", "--exclude", "libcuda.so.1", "--plat", tag)  # That is the host's driver.
    call(sys.executable, "-m", "auditwheel", *repair, "-w", tmp_path, wheel)
    (repaired,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(repaired).namelist()
    assert {"feedline/py.typed", "feedline/ops.pyi", "feedline/_core.pyi"} <= set(names)
    assert any("libjpeg" in name for name in names)
    assert not any("tiff" in name or "jbig" in name for name in names)  # That would be GPL code.
    assert ("feedline/libfeedline_cuda.so" in names) == CUDA_MODULE.exists()
    assert not any("/libcuda" in name for name in names)

    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "-q", repaired)
    for format in ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP"):
        write(tmp_path / f"images/x.{format}", encode(np.zeros((9, 9, 3), np.uint8), format))
    command = tmp_path / "venv/bin/feedline"
    checked = json.loads(call(command, "check", "images", "--json", cwd=tmp_path))
    assert (checked["checked"], checked["bad"]) == (6, [])
    assert json.loads(call(command, "demo", "--json", cwd=tmp_path))["samples"] == 3000
    shutil.rmtree(tmp_path / "venv")


def test_the_gpu_bundle_runs_on_a_python_with_no_packages(emulated_gpu, folder, tmp_path):
    bundle = tmp_path / "bundle"
    options = ("--python", sys.executable, "--photos", folder, "--output", bundle)
    call(CHECKOUT / "scripts/make-gpu-bundle.sh", *options)
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")

    def run(*arguments, python=tmp_path / "bare/bin/python"):
        variables = os.environ | emulated_gpu | {"PYTHON": str(python)}
        return call(bundle / "run", *arguments, env=variables, cwd=tmp_path)

    cases = json.loads(run("selftest", "--json"))["cases"]
    assert {"name": "your images, training", "result": "passed", "reason": None} in cases
    briefly = ("--batch-size", 2, "--first-epoch-mb", 0.1, "--rounds", 1, "--seconds", 0.5)
    assert "feedline, GPU" in run("bench", "--pipelines", "flip", *briefly)
    where = run("python", "-c", "import numpy; print(numpy.__file__)", python=sys.executable)
    assert where.strip() == np.__file__  # A host's own is not shadowed.

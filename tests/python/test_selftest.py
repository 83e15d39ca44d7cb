import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import CHECKOUT, cli, encode, picture, run_python, write

from feedline.cli.selftest.compare import first_difference


@pytest.fixture
def gpu(emulated_gpu, monkeypatch):
    for name, value in emulated_gpu.items():
        monkeypatch.setenv(name, value)


def selftest(*arguments, code=0):
    return json.loads(cli("selftest", "--json", *arguments, code=code).stdout)


def with_result(facts, result):
    return {case["name"]: case["reason"] for case in facts["cases"] if case["result"] == result}


def sabotaged(program):
    """The report of the training case alone, after `program` has had its say."""
    return json.loads(
        run_python(f"""
            import ctypes
            from feedline.cli import main, selftest
            def train(inputs, make_cases=selftest.make_cases):
                {program}
                return make_cases(inputs)[:1]
            selftest.make_cases = train
            assert main(["selftest", "--device", "cuda", "--no-frameworks", "--json"]) == 1
        """)
    )


def test_the_cpu_passes_and_claims_nothing_of_a_gpu(cache):
    text = cli("selftest", "--no-frameworks").stdout
    assert re.search(r"\d\d passed, 0 failed, 2 skipped", text)
    assert "No GPU was tested" in text
    assert os.listdir(cache) == []


@pytest.mark.usefixtures("gpu")
def test_a_gpu_passes_and_runs_every_kernel(tmp_path, cache, monkeypatch):
    # The emulator looks a kernel up by its symbol at its first launch, which ld.so then logs.
    monkeypatch.setenv("LD_DEBUG", "bindings")
    monkeypatch.setenv("LD_DEBUG_OUTPUT", str(tmp_path / "bindings"))
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "0")
    write(tmp_path / "indexed.jpg", encode(picture(200, 300), quality=95))
    shutil.copy(tmp_path / "indexed.jpg", tmp_path / "twin.jpg")
    write(tmp_path / "tiny.jpg", encode(picture(9, 9)))
    write(tmp_path / "other.png", encode(picture(50, 60), "PNG"))
    bad = write(tmp_path / "bad.jpg", b"\xff\xd8 and no more")
    facts = selftest(tmp_path, "--device", "cuda:1", "--no-frameworks")
    assert (facts["passed"], facts["gpu"]) == (True, "Emulated GPU 1")
    assert {"training", "log-mel", "your images, whole"} <= set(with_result(facts, "passed"))
    assert list(with_result(facts, "skipped")) == ["torch", "jax"]
    assert [error["path"] for error in facts["left_out"]] == [str(bad)]
    assert os.listdir(cache) == []

    headers = "".join(map(Path.read_text, CHECKOUT.glob("src/executors/cuda/kernels/**/*.h")))
    kernels = set(re.findall(r"^FL_KERNEL\((\w+)\)", headers, re.MULTILINE))
    log = "".join(map(Path.read_text, tmp_path.glob("bindings.*")))
    assert set(re.findall(r"symbol `fl_([A-Z]\w+)'", log)) == kernels


@pytest.mark.usefixtures("gpu")
def test_a_launch_that_does_nothing_is_noticed():
    emulator = "ctypes.CDLL('libcuda.so.1')"
    facts = sabotaged(f"{emulator}.fl_emulator_set(b'skipped_launch', ctypes.c_int64(2))")
    assert re.match(
        r'batch 0, "image": sample \d differs', with_result(facts, "failed")["training"]
    )
    assert not facts["passed"]


@pytest.mark.usefixtures("gpu")
def test_right_batches_fail_if_the_cpu_made_them():
    facts = sabotaged("inputs.large[0]['image'] = inputs.mixed[2]['image']")  # A progressive one.
    assert with_result(facts, "failed") == {"training": "the CPU stepped in for 1 of 8 samples"}


@pytest.mark.usefixtures("gpu")
def test_a_missing_gpu_is_one_error():
    assert "no GPU 7" in selftest("--device", "cuda:7", code=1)["error"]


def test_bad_arguments(tmp_path):
    assert "cuda:N" in cli("selftest", "--device", "gpu", code=2).stderr
    assert "no images" in cli("selftest", tmp_path, code=2).stderr
    write(tmp_path / "bad.jpg", b"no image")
    assert "bad.jpg" in cli("selftest", tmp_path, code=1).stderr


def test_what_counts_as_a_difference():
    def differs(values, right, linear=None):
        batches = ([{"audio": np.float32([x])}] for x in (values, right))
        return first_difference(*batches, linear) is not None

    assert differs([0.0], [-0.0])
    assert differs([1, 2], [1])
    assert not differs([100, 0.0009], [100, 0], np.positive)
    assert differs([100, 0.0011], [100, 0], np.positive)
    assert differs([100, np.nan], [100, 0], np.positive)
    assert first_difference([{"x": [np.zeros(1)]}], [{"x": np.zeros((1, 1))}])
    assert first_difference([], [{}])


@pytest.mark.frameworks
def test_frameworks_take_the_batches():
    assert {"torch", "jax"} <= set(with_result(selftest(), "passed"))

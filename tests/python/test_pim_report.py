"""feedline pim report. What depends on a clock is tested with made-up times."""

import importlib.util
import json
import runpy
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import CHECKOUT, COMMAND, cli, encode, picture, write

import feedline as fl
from feedline import _core
from feedline.cli import main
from feedline.cli.pim import dali_client
from feedline.cli.pim import model as pim_model
from feedline.cli.pim.cases import CASES
from feedline.diagnosis.pim_rates import Range

QUICK = ("--samples", 2, "--turns", 1)
RESIDENT = ("decode", "anchors", "classification", "detection")


def report(*arguments):
    return json.loads(cli("pim", "report", "--json", *QUICK, *arguments).stdout)


def test_every_case_runs_on_dpus_and_every_figure_has_a_label(folder, tmp_path):
    facts = report(folder, "--cores", 8, "--plot", tmp_path / "plot.svg")
    assert (facts["cores"], facts["made_up"]) == (8, ["boxes", "audio"])
    cases = {case["name"]: case for case in facts["cases"]}
    assert list(cases) == list(CASES)
    plot = (tmp_path / "plot.svg").read_text()
    assert "(modelled)" in plot
    assert "(measured)" in plot
    for name, case in cases.items():
        assert case["title"] in plot
        assert not any(isinstance(value, float) for value in case.values())
        assert (case["samples"], case["left_to_cpu"]) == (2, 0), name
        modelled = case["modelled"]
        assert modelled["resident"] == (name in RESIDENT)
        assert modelled["cycles"] >= modelled["instructions"] > 0
        one, twenty = modelled["samples_per_second"].values()
        assert one["low"] < one["high"] < twenty["high"] <= 20 * one["high"]

    image_bytes = 3 * 224 * 224
    flip, classification = cases["flip"]["modelled"], cases["classification"]["modelled"]
    assert flip["limit"] == {"1_dimm": "host link", "20_dimms": "host link"}
    assert flip["balance"] == pytest.approx(1)
    for key in ("bytes_to_dpus", "bytes_from_dpus"):
        assert flip[key] == pytest.approx(image_bytes, rel=0.01)
    assert flip["dma_bytes"] == pytest.approx(2 * image_bytes, rel=0.1)
    # Resident tasks cannot move, so some DPUs get twice the average, and replies are padded.
    assert 0.3 < classification["balance"] < 0.7
    assert classification["bytes_to_dpus"] < 1000
    assert classification["bytes_from_dpus"] > 1.1 * image_bytes


def test_the_counters_are_those_of_a_loader(folder):
    source = fl.ImageFolder(folder)
    ops = [fl.On(fl.Pim(1, simulate=True), [fl.DecodeImage(), fl.RandomResizedCrop(64)])]
    trial = _core.PimTrial(source._native, [op._native for op in ops], False)
    cycles = trial.simulate()["cycles"]
    with fl.Loader(source, ops, batch_size=23, sampler=lambda n: range(0 if n else 23)) as loader:
        list(loader)
    assert cycles == pytest.approx(loader.stats()["pim_modelled_cycles"] / 23, rel=0.05)
    trial.replay_round()
    model = trial.model([1])
    busy_cycles = model["rank_seconds"] * model["balance"] * 64 * 350e6
    assert busy_cycles == pytest.approx(cycles, rel=0.01)


def test_work_that_is_left_to_the_cpu_gets_no_figure(tmp_path):
    for number in range(2):
        write(tmp_path / f"images/{number}.png", encode(picture(40, 50, number), "PNG"))
    arguments = (tmp_path / "images", "--only", "decode")
    (case,) = report(*arguments, "--plot", tmp_path / "plot.svg")["cases"]
    assert (case["left_to_cpu"], case["modelled"]) == (2, None)
    assert "left to the CPU" in (tmp_path / "plot.svg").read_text()
    assert cli("pim", "report", *QUICK, *arguments).stdout.count("left to the CPU") == 3

    write(tmp_path / "images/1.png", encode(picture(40, 50)))
    assert "1 of 2 samples were left" in cli("pim", "report", *QUICK, *arguments).stdout


def test_it_makes_its_own_images_and_says_so():
    text = cli("pim", "report", *QUICK, "--only", "crop").stdout
    assert "made up these inputs: images" in text
    assert ("not installed" in text) == (dali_client.find_dali() is None)


def estimate(rank_seconds, host_seconds, cpu_seconds, link=(0, 0), cores=32):
    counts = dict.fromkeys(("cycles", "dma_bytes", "bytes_to_dpus", "bytes_from_dpus"), 0) | {
        "instructions": 2,
        "dma_cycles": 1,
        "resident": False,
        "balance": 1,
        "rank_seconds": rank_seconds,
        "link_seconds": [link] * 3,
    }
    measured = {
        "host_seconds": host_seconds,
        "host_seconds_by_stage": {"packing": 0},
        "cpu_samples_per_core_second": 1 / cpu_seconds,
    }
    return pim_model.estimate(counts, measured, 0.25, cores)


def test_the_estimates():
    result = estimate(0.003, 1e-4, 0.1, link=(2e-5, 1e-4))
    assert result["samples_per_second"]["20_dimms"] == pytest.approx({"low": 5000, "high": 12500})
    assert result["sdk_copy_seconds"] == pytest.approx({"low": 2e-5, "high": 4e-4})
    assert result["host_cores_for_20_dimms"] == pytest.approx({"low": 0.6, "high": 6.25})
    assert result["speedup"] == pytest.approx({"low": 5000 / 320, "high": 12500 / 320})
    assert (result["verdict"], result["limit"]["20_dimms"]) == ("win", "issue")
    assert estimate(0.001, 1e-4, 0.1, link=(2e-5, 1e-4))["limit"]["20_dimms"] == "host link"


def test_the_hosts_cores_bound_the_speedup():
    result = estimate(1e-9, 0.6, 1)
    assert result["speedup"] == pytest.approx({"low": 1 / 0.6, "high": 1 / 0.6})
    assert result["verdict"] == "unclear"
    assert estimate(1e-9, 1.1, 1)["reason"] == "costs the host more than doing it"


@pytest.mark.parametrize(
    ("low", "high", "host_ratio", "verdict"),
    [
        (2, 3, 0.1, "win"),
        (1.99, 50, 0.1, "unclear"),
        (0.1, 1, 0.1, "unclear"),
        (0.1, 0.99, 0.1, "loss"),
        (5, 9, 1, "loss"),
    ],
)
def test_the_verdict(low, high, host_ratio, verdict):
    assert pim_model.judge(Range(low, high), host_ratio)[0] == verdict


def test_dali_gets_ssds_anchors():
    expected = runpy.run_path(str(CHECKOUT / "benchmarks/peers/ssd_anchors.py"))["anchors"]()
    actual = dali_client.ssd300_anchors()
    np.testing.assert_allclose(actual.clip(0, 1), np.clip(expected, 0, 1), atol=1e-5)


def test_bad_arguments_fail_at_once(tmp_path, monkeypatch, capsys):
    for arguments, complaint in (
        (["--only", "flip,flop"], "must be some of"),
        (["--plot", tmp_path / "plot.txt"], "must end in"),
        (["--plot", tmp_path / "no/plot.png"], "a folder that exists"),
        (["--dali", tmp_path / "none"], "must be a Python interpreter"),
        ([tmp_path / "none"], "none"),
    ):
        assert complaint in cli("pim", "report", *arguments, code=2).stderr
    if dali_client.find_dali() is None:
        assert "did not answer" in cli("pim", "report", "--dali", sys.executable, code=2).stderr
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["pim", "report", "--plot", "plot.png"]) == 2
    assert "feedline[plot]" in capsys.readouterr().err


def test_a_bad_file_is_named(tmp_path):
    write(tmp_path / "cut.jpg", encode(picture(40, 50))[:-60])
    assert "cut.jpg" in cli("pim", "report", tmp_path, "--only", "decode", code=1).stderr


def test_ctrl_c(tmp_path, cache):
    write(tmp_path / "large.jpg", encode(picture(300, 400)))
    command = [*COMMAND, "pim", "report", tmp_path, "--only", "decode", "--turns", "1000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not any(cache.iterdir()) and process.poll() is None:  # The index shows it has begun.
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert (process.wait(300), process.stderr.read()) == (130, "")

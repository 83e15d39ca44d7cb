"""The benchmark harness's scheduling and statistics. No test here depends on a timing."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import CHECKOUT, make_folder
from PIL import Image

from benchmarks.harness.comparison import Candidate, Comparison
from benchmarks.harness.process import Turn
from benchmarks.harness.rounds import interleave, median_with_error
from benchmarks.harness.tuning import SavedSetups
from benchmarks.peers.image_batches import checked_shapes, formats_of
from benchmarks.suites import builds

ARRAYS = {"pipeline": "arrays", "batch_size": 4}


@pytest.mark.parametrize(
    ("alternate", "expected"),
    [(False, {"a": [0, 2, 4], "b": [1, 3, 5]}), (True, {"a": [0, 3, 4], "b": [1, 2, 5]})],
)
def test_cases_take_turns(alternate, expected):
    clock = iter(range(6))
    assert interleave("ab", lambda _: next(clock), 3, alternate) == expected


def test_the_standard_error_includes_what_a_group_has_in_common():
    levels = [0.8, 0.9, 1.0, 1.1, 1.2]
    median, between_groups = median_with_error([[level] * 50 for level in levels])
    _, within_groups = median_with_error([levels * 10] * 5)
    assert median == 1
    # The median of five draws from these levels has a standard deviation of 0.099.
    assert between_groups == pytest.approx(0.099, rel=0.1)
    assert within_groups < 0.01


def test_a_faster_build_has_ratios_over_one():
    pairs = {"baseline": [Turn(100, 1, 2, 50)] * 3, "this": [Turn(400, 2, 2, 40)] * 3}
    assert builds.summarize([pairs, pairs]) == {
        "baseline_rate": 100,
        "rate": 200,
        "ratio": 2,
        "standard_error": 0,
        "cpu_ratio": 4,
        "baseline_peak_memory_mb": 50,
        "peak_memory_mb": 40,
    }


def test_an_advantage_of_the_process_that_starts_second_cancels():
    slow, fast = [Turn(100, 1, 2, 50)] * 3, [Turn(110, 1, 2, 50)] * 3
    summary = builds.summarize(
        [{"baseline": slow, "this": fast}, {"baseline": fast, "this": slow}] * 3
    )
    assert (summary["ratio"], summary["standard_error"]) == pytest.approx((1, 0))


def test_a_loader_that_fails_stops_the_comparison():
    with pytest.raises(RuntimeError, match="batch_size must"):
        Comparison(ARRAYS).add(Candidate("broken", "cpu_feedline", [{"batch_size": -1}]))


def test_keep_going_leaves_out_what_fails():
    setups = [{"batch_size": -1}, {"threads": 1}]
    with contextlib.closing(Comparison(ARRAYS, keep_going=True)) as comparison:
        comparison.add(
            Candidate("broken", "cpu_feedline", setups[:1]),
            Candidate("mixed", "cpu_feedline", setups),
            start_together=True,
        )
        [row] = comparison.rows(comparison.run(1, 0.01), "mixed", ["mixed"])
    assert (row["loader"], row["setup"], row["ratio"]) == ("mixed", '{"threads": 1}', 1)
    assert "batch_size" in comparison.failures["broken"]


def test_two_builds_are_compared(tmp_path):
    make_folder(tmp_path / "photos", 6)
    quick = "--pipelines first-epoch arrays cached --starts 4 --pairs 1 --seconds 0.05 --json"
    quick += " --batch-size 4 --first-epoch-mb 0.1"
    command = [sys.executable, "-m", "benchmarks.suites.builds", "--baseline", sys.executable]
    command += ["--photos", tmp_path / "photos", *quick.split()]
    results = json.loads(subprocess.check_output(command, cwd=CHECKOUT))
    assert list(results) == ["first-epoch", "arrays", "cached"]
    assert all(result["ratio"] > 0 for result in results.values())


def test_the_sweep_of_threads_runs_every_kind_of_source(tmp_path):
    make_folder(tmp_path / "photos", 6)
    names = ["first-epoch", "padded", "detection", "records", "rows"]
    command = [sys.executable, "-m", "benchmarks.suites.threads", tmp_path / "photos", "--json"]
    command += [
        "--pipelines",
        *names,
        *["--threads", "1", "3", "--rounds", "1", "--seconds", "0", "--new-mb", "8"],
    ]
    results = json.loads(subprocess.check_output(command, cwd=CHECKOUT))
    assert list(results) == names
    for points in results.values():
        assert [point["threads"] for point in points] == [1, 3]
        assert all(point["samples_per_second"] > 0 for point in points)


def test_images_are_compared_with_another_build(tmp_path):
    (tmp_path / "photos/all").mkdir(parents=True)
    for number in range(4):
        Image.new("RGB", (40, 30), (number, 0, 0)).save(tmp_path / f"photos/all/{number}.png")
    quick = "--peers turboloader --pipelines train --batch-size 2 --rounds 1 --seconds 0.01"
    command = [sys.executable, "-m", "benchmarks.suites.images", tmp_path / "photos", "--json"]
    command += ["--baseline", sys.executable, "--first-epoch-mb", "0.01", *quick.split()]
    *measured, peer = json.loads(subprocess.check_output(command, cwd=CHECKOUT))["train"]
    assert peer == {"loader": "TurboLoader", "skipped": "cannot read PNG"}
    rate = {row["loader"]: row["images_per_second"] for row in measured}
    assert {row["loader"]: row["baseline_ratio"] for row in measured} == {
        "feedline": rate["feedline"] / rate["baseline"],
        "feedline, first epoch": rate["feedline, first epoch"] / rate["baseline, first epoch"],
        "feedline, 1 thread": rate["feedline, 1 thread"] / rate["baseline"],
        "baseline": 1,
        "baseline, first epoch": 1,
    }


def test_a_saved_setup_serves_only_its_own_job(tmp_path):
    file, setups = tmp_path / "setups.json", [{"threads": 1}, {"threads": 2}]
    SavedSetups(file, {"path": "a", "scratch": "1"}).save("peer", setups[1])
    SavedSetups(file, {"path": "b", "scratch": "2"}).save("peer", setups[0])
    saved = SavedSetups(file, {"path": "a", "scratch": "3"})
    assert saved.to_try("peer", setups) == setups[1:]
    assert saved.to_try("other peer", setups) == setups
    assert saved.to_try("peer", [{"threads": 3}]) == [{"threads": 3}]
    assert SavedSetups(file, {"path": "c"}).to_try("peer", setups) == setups


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WebP", "BMP"])
def test_formats_are_told_by_their_contents(tmp_path, name):
    Image.new("RGB", (8, 8)).save(tmp_path / "image.jpg", name)
    assert formats_of([tmp_path / "image.jpg"]) == {"other formats" if name == "BMP" else name}


@pytest.mark.parametrize(
    ("second_image", "dtype", "message"),
    [(0, "float32", "zeros"), (255, "float32", "not normalized"), (1, "uint8", "not float32")],
)
def test_a_peer_with_wrong_batches_is_stopped(second_image, dtype, message):
    good = np.ones((2, 3, 4, 4), np.float32)
    bad = good.astype(dtype)
    bad[1] = second_image
    shapes = checked_shapes([good, bad])
    assert next(shapes) == good.shape
    with pytest.raises(ValueError, match=message):
        next(shapes)

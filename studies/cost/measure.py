"""Takes the cost study's measurements, and turns them into labelled figures."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import feedline as fl
from benchmarks.harness.system import processor_name
from feedline.cli.pim.cases import CASES, Inputs
from feedline.cli.synthetic import CLIP_RATE
from studies.cost.figures import Input
from studies.cost.inputs import MEASURED, SIMULATOR, WORKLOADS

DIMMS = 20  # `feedline pim report` models a server with this many.
_SAMPLES = 100


class DpuEstimate(NamedTuple):
    rate: float  # Samples a second, from all of a server's DIMMs.
    host_seconds: float


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """One pipeline's times and sizes for one sample. Times are CPU seconds on one core."""

    feedline_seconds: float
    dali_seconds: float
    dali_decode_seconds: float | None  # None for audio, which DALI cannot decode on a GPU.
    file_bytes: float
    prepared_bytes: float
    clip_seconds: float | None
    dpu_host_seconds: float  # This excludes the SDK's copies.
    dpus: tuple[DpuEstimate, DpuEstimate]  # The low estimate and the high.


def measure(photos: str, coco: Sequence[str], dali: Path, turns: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "feedline", "pim", "report", photos, "--coco", *coco]
    command += ["--only", ",".join(["decode", *WORKLOADS]), "--dali", str(dali), "--json"]
    command += ["--samples", str(_SAMPLES), "--turns", str(turns)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)  # The command has printed its error.
    report = json.loads(done.stdout)
    cases = {case["name"]: case for case in report["cases"]}
    for name, case in cases.items():
        if case["no_dali"] or not case["modelled"]:
            sys.exit(f"{name}: DALI and the DPUs must both take these files; give baseline JPEGs")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(photos, coco, _SAMPLES, Path(scratch))
        for name in WORKLOADS:
            cases[name]["sizes"] = _sizes(name, inputs)
    return {"cpu": processor_name(), "dali": report["dali"], "cases": cases}


def _sizes(name: str, inputs: Inputs) -> dict[str, float]:
    case = CASES[name]
    source = case.samples(inputs)
    # `case.after` is left out: it converts pixels to floats, which with Ray the trainer does.
    with fl.Loader(source, [*case.before, *case.on_dpus], batch_size=1, world_size=1) as loader:
        batch = loader.peek()
    sizes = {
        "file_bytes": sum(map(os.path.getsize, source.column("path"))) / len(source),
        "prepared_bytes": sum(getattr(field[0], "nbytes", 0) for field in batch.values()),
    }
    if name == "audio":
        with fl.Loader(source, case.before, batch_size=1, world_size=1) as loader:
            sizes["clip_seconds"] = len(loader.peek()["audio"][0]) / CLIP_RATE
    return sizes


def pipelines(measurements: dict[str, Any]) -> dict[str, Pipeline]:
    cases = measurements["cases"]
    decode = Input(1 / cases["decode"]["measured"]["dali_samples_per_core_second"], MEASURED)
    photo_bytes = cases["classification"]["sizes"]["file_bytes"]
    return {name: _pipeline(cases[name], decode / photo_bytes) for name in WORKLOADS}


def _pipeline(case: dict[str, Any], decode_seconds_a_byte: float) -> Pipeline:
    measured, modelled = case["measured"], case["modelled"]
    sizes = {key: Input(size, MEASURED) for key, size in case["sizes"].items()}
    clip_seconds = sizes.get("clip_seconds")
    host = Input(measured["host_seconds"], MEASURED)
    rates, copies = modelled["samples_per_second"][f"{DIMMS}_dimms"], modelled["sdk_copy_seconds"]
    low, high = (
        DpuEstimate(Input(rates[rate], SIMULATOR), host + Input(copies[time], SIMULATOR))
        for rate, time in (("low", "high"), ("high", "low"))
    )
    return Pipeline(
        feedline_seconds=Input(1 / measured["cpu_samples_per_core_second"], MEASURED),
        dali_seconds=Input(1 / measured["dali_samples_per_core_second"], MEASURED),
        dali_decode_seconds=None if clip_seconds else decode_seconds_a_byte * sizes["file_bytes"],
        file_bytes=sizes["file_bytes"],
        prepared_bytes=sizes["prepared_bytes"],
        clip_seconds=clip_seconds,
        dpu_host_seconds=host,
        dpus=(low, high),
    )

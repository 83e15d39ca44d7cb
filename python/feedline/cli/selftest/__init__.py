"""Check that a device gives the same batches as the plain CPU loader. It needs no data."""

import argparse
import contextlib
import functools
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline as fl
from feedline import _core
from feedline._progress import progress
from feedline.cli.common import BAD_DATA, Report, error_facts, training_ops
from feedline.cli.selftest import frameworks
from feedline.cli.selftest.cases import Case, make_cases
from feedline.cli.selftest.compare import first_difference
from feedline.cli.selftest.inputs import Inputs, index_in

_BATCH_SIZE = 5  # With this size, every case ends in a partial batch.
_THREADS = 4
_FRAMEWORK_BATCHES = 24  # Many more batches than a loader keeps ready.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", nargs="?", help="try up to 64 of these images too")
    add("--device", type=_device, default="cpu", help="cpu (the default), cuda or cuda:N")
    add("--no-frameworks", action="store_true", help="do not load PyTorch or JAX")


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", text):
        raise argparse.ArgumentTypeError(f"must be cpu, cuda or cuda:N, got {text!r}")
    return text


def execute(arguments: argparse.Namespace) -> Report:
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="feedline-test-")))
        stack.enter_context(index_in(scratch / "index"))
        tester = _Tester(arguments.device, scratch)
        inputs = Inputs(arguments.folder, scratch)
        cases = make_cases(inputs)
        rows = []
        with progress("Testing", len(cases)) as advance:
            for case in cases:
                rows.append(_attempt(case.name, functools.partial(tester.try_case, case)))
                advance(1)
        for framework in ("torch", "jax"):
            rows += tester.try_framework(framework, inputs, arguments.no_frameworks)
    facts = {
        "device": arguments.device,
        "gpu": tester.gpu_name,
        "passed": all(row["result"] != "failed" for row in rows),
        "seconds": time.perf_counter() - start,
        "left_out": list(map(error_facts, inputs.bad_photos)),
        "cases": rows,
    }
    return Report(facts, _describe(facts), 0 if facts["passed"] else BAD_DATA)


class _Tester:
    def __init__(self, device: str, scratch: Path) -> None:
        self._device = device
        self._scratch = scratch
        self._gpu = None if device == "cpu" else int(device.partition(":")[2] or 0)
        self.gpu_name = None
        if self._gpu is not None:
            # Fail once here if the GPU is missing or unsupported, and not in each of thirty cases.
            with self._loader([{"label": 0}], []) as loader:
                loader.peek()
            self.gpu_name = _core.gpu_name(self._gpu)

    def _loader(self, samples: Any, ops: list[fl.Operator], **changes: Any) -> fl.Loader:
        framework = "numpy" if changes.get("device", self._device) == "cpu" else "dlpack"
        usual = {"device": self._device, "framework": framework, "threads": _THREADS}
        settings: dict[str, Any] = {"batch_size": _BATCH_SIZE} | usual | changes
        return fl.Loader(samples, ops, shuffle=True, seed=0, world_size=1, **settings)

    def _plain_loader(self, samples: Any, ops: list[fl.Operator], **changes: Any) -> fl.Loader:
        with index_in(self._scratch / "no-index", budget="0"):
            return self._loader(samples, ops, device="cpu", threads=1, **changes)

    def try_case(self, case: Case) -> str | None:
        with self._plain_loader(case.samples, [*case.before, *case.moved, *case.after]) as loader:
            expected = [batch for _ in range(case.epochs) for batch in loader]
        ops = [*case.before, *([fl.On(self._device, case.moved)] if case.moved else [])]
        with (
            index_in(self._scratch / ("index" if case.indexed else case.name)),
            self._loader(
                case.samples,
                [*ops, *case.after],
                device="cpu" if case.delivers_on_cpu else self._device,
            ) as loader,
        ):
            # Compare only after all batches are made, to expose memory that is reused too soon.
            batches = [batch for _ in range(case.epochs) for batch in loader]
            stats = loader.stats()
        return first_difference(batches, expected, case.linear) or self._check_gpu_was_used(
            case, stats
        )

    def _check_gpu_was_used(self, case: Case, stats: dict[str, Any]) -> str | None:
        """Returns a complaint if the CPU did the GPU's work, which equal batches cannot reveal."""
        if self._gpu is None:
            return None
        if stats["fallbacks"] > case.left_to_cpu:
            return f"the CPU stepped in for {stats['fallbacks']} of {stats['samples']} samples"
        return None if stats["cuda_launches"] > 0 else "the GPU ran no kernel"

    def try_framework(self, framework: str, inputs: Inputs, is_off: bool) -> list[dict[str, Any]]:
        if reason := "--no-frameworks" if is_off else frameworks.skip_reason(framework, self._gpu):
            return [{"name": framework, "result": "skipped", "reason": reason}]
        ops = [fl.Drop(["mask"]), *training_ops()]

        def try_consumer(consume: frameworks.Consumer) -> str | None:
            with self._plain_loader(inputs.small, ops, batch_size=2) as loader:
                batches = loader.repeat()
                expected = [{"image": next(batches)["image"]} for _ in range(_FRAMEWORK_BATCHES)]
            moved = [ops[0], fl.On(self._device, ops[1:])]
            with self._loader(inputs.small, moved, batch_size=2, framework=framework) as loader:
                images = consume(loader, self._gpu, _FRAMEWORK_BATCHES)
            return first_difference([{"image": image} for image in images], expected)

        return [
            _attempt(name, functools.partial(try_consumer, consume))
            for name, consume in frameworks.consumers(framework, self._gpu).items()
        ]


def _attempt(name: str, check: Callable[[], str | None]) -> dict[str, Any]:
    try:
        reason = check()
    except Exception as error:  # The frameworks have errors of many types.
        reason = f"{type(error).__name__}: {error}"
    return {"name": name, "result": "failed" if reason else "passed", "reason": reason}


def _describe(facts: dict[str, Any]) -> str:
    rows = facts["cases"]
    tested = f"{facts['device']} ({facts['gpu']})"
    if facts["gpu"] is None:
        tested = f"The CPU, with {_THREADS} threads and the JPEG index"
    counts = {
        result: sum(row["result"] == result for row in rows)
        for result in ("passed", "failed", "skipped")
    }
    lines = [
        f"{tested}, against one CPU thread without the index:",
        *(
            f"  {'FAILED' if row['result'] == 'failed' else row['result']:8}{row['name']}"
            + (f": {row['reason']}" if row["reason"] else "")
            for row in rows
        ),
        *(f"Left out {error['path']}: {error['reason']}" for error in facts["left_out"]),
        ", ".join(f"{count} {result}" for result, count in counts.items())
        + f", in {facts['seconds']:.1f} s",
    ]
    if facts["gpu"] is None:
        lines.append("No GPU was tested. For that, add --device cuda.")
    return "\n".join(lines)

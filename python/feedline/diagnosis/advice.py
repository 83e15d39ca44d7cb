"""Suggests changes that would help, but that alter the results or the user's code."""

from collections.abc import Iterator

from feedline import ops as declared
from feedline.diagnosis.measure import MANY_READS, Findings
from feedline.diagnosis.noise import exceeds_noise
from feedline.diagnosis.reordering import Reordering
from feedline.diagnosis.text import format_bytes, format_time
from feedline.errors import ConfigError

# Steps that take less than this fraction of a sample's time get no advice.
_NOTABLE = 0.15
_CONVERSIONS = {"Normalize", "ToDtype", "ToTensor"}
_BUILT_IN = "Built-in operators and sources hold no GIL, and fuse with their neighbours."


class Adviser:
    def __init__(self, found: Findings, reordering: Reordering) -> None:
        self._found, self._probe = found, found.probe
        self._reordering = reordering
        self._steps, self._sizes = found.probe.steps, found.probe.bytes
        reading = self._probe.read.seconds if found.has_python_source else 0
        self._total = self._probe.total().seconds + reading + found.collate

    def advice(self) -> list[str]:
        return [
            *self._on_dataset(),
            *self._on_python(),
            *self._on_order(),
            *self._on_precision(),
            *self._on_gpu(),
        ]

    def _is_notable(self, seconds: float) -> bool:
        """Whether work takes so long that doing without it would gain more than the noise."""
        if seconds <= _NOTABLE * self._total:
            return False
        rest = self._total - seconds
        return rest <= 0 or exceeds_noise(self._total / rest, self._found.as_configured.noise)

    def _on_dataset(self) -> Iterator[str]:
        found, read = self._found, self._probe.read
        if not found.has_python_source or found.setup.cache_fraction >= 1:
            return
        if self._is_notable(read.cpu):
            yield (
                f"Your dataset's __getitem__ computes for {format_time(read.cpu)} a sample, which "
                f"faster storage would not shorten. {_BUILT_IN}"
            )
        if self._is_notable(read.wait):
            remedy = f"With read_ahead={MANY_READS} or more, the waits overlap."
            if found.is_source_in_processes:
                remedy = "A larger threads=, even above the cores, gives it more worker processes."
            elif not found.is_source_thread_safe:
                remedy = (
                    "If several threads may call it at once, pass PythonDataset(dataset, "
                    f"thread_safe=True) and read_ahead={MANY_READS}, so that the waits overlap."
                )
            elif (found.setup.read_ahead or 0) >= MANY_READS:
                remedy = "A larger read_ahead or a cache may hide that."
            yield (
                f"Your dataset's __getitem__ waits for {format_time(read.wait)} a sample, as for a "
                f"disk or a server, which more cores would not shorten. {remedy}"
            )

    def _on_python(self) -> Iterator[str]:
        for step in self._steps:
            if not step.is_python or not self._is_notable(step.work.seconds):
                continue
            takes = f"{step.name} takes {format_time(step.work.seconds)} a sample in Python"
            if step.work.wait > step.work.cpu:
                yield f"{takes}, mostly waiting. With more threads, a pure Map's waits overlap."
            elif step.is_in_processes or self._found.setup.cores == 1:
                yield f"{takes}. {_BUILT_IN}"
            else:
                yield f"{takes}. Within fl.On(fl.Processes(), [...]) it uses all cores. {_BUILT_IN}"
            if step.work.serial:
                yield (
                    f"{step.name} is not declared pure, so its calls take turns and its results "
                    "are never kept. Give the Map pure=True if its result follows from its "
                    "arguments alone."
                )
        if self._is_notable(self._found.collate):
            taken = format_time(self._found.collate)
            yield f"collate takes {taken} a sample in Python. {_BUILT_IN}"

    def _on_order(self) -> Iterator[str]:
        for number, step in enumerate(self._steps):
            if self._is_notable(step.work.seconds):
                yield from self._reordering.advice_on(number)

    def _on_precision(self) -> Iterator[str]:
        converting = sum(step.work.seconds for step in self._steps if step.name in _CONVERSIONS)
        if (
            self._is_notable(converting)
            and self._sizes[-1] > 3 * self._sizes[self._probe.ray_steps]
        ):
            yield (
                f"Floats take {format_time(converting)} and {format_bytes(self._sizes[-1])} a "
                'sample. ToTensor(dtype="bfloat16") halves the bytes, and "uint8" leaves a quarter.'
            )
        for number, step in enumerate(self._steps):
            is_large = self._sizes[number + 1] > 8 * self._sizes[self._probe.ray_steps]
            is_whole = step.name == "DecodeImage" and "dct_scaling=True" not in repr(step.op)
            if is_whole and is_large and self._is_notable(step.work.seconds):
                yield (
                    "The images are far larger than the results. DecodeImage(dct_scaling=True) "
                    "decodes JPEGs at a smaller size, with slightly different pixels."
                )

    def _on_gpu(self) -> Iterator[str]:
        """Names the first slow step that is inexact on a GPU, if a GPU could run all the rest."""
        for number, step in enumerate(self._steps):
            if step.demand not in ("filters", "floats") or not self._is_notable(step.work.seconds):
                continue
            # The probe has tried the host's part of that, which needs no GPU.
            if (
                self._found.uses_gpu
                or self._probe.boundaries()[number].host_seconds_with_gpu is None
            ):
                continue
            try:
                declared.On("cuda", [later.op for later in self._steps[number:]])
            except ConfigError:
                continue
            yield (
                f'{step.name} and the steps after it could run within On("cuda"), whose floats '
                "differ slightly."
            )
            return

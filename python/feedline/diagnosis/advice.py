"""Suggests changes that would help, but that alter the results or the user's code."""

from collections.abc import Iterator

from feedline.diagnosis.profiler import Session
from feedline.diagnosis.text import format_bytes, format_time

# Steps that take less than this fraction of a sample's time get no advice.
_NOTABLE = 0.15
_SHRINKING = {"CenterCrop", "RandomCrop", "RandomResizedCrop", "Resize"}
_CONVERSIONS = {"Normalize", "ToDtype", "ToTensor"}


class Adviser:
    def __init__(self, session: Session) -> None:
        self._found, self._probe = session.found, session.probe
        self._steps, self._sizes = session.probe.steps, session.probe.bytes
        self._reading = self._probe.read.cpu if self._found.has_python_source else 0
        self._total = self._probe.total().seconds + self._reading + self._found.collate

    def advice(self) -> list[str]:
        return [
            *self._on_python(),
            *self._on_declarations(),
            *self._on_order(),
            *self._on_precision(),
        ]

    def _is_notable(self, seconds: float) -> bool:
        return seconds > _NOTABLE * self._total

    def _on_python(self) -> Iterator[str]:
        times = [(step.name, step.work.seconds) for step in self._steps if step.is_python]
        times += [("Your dataset's __getitem__", self._reading), ("collate", self._found.collate)]
        for name, seconds in times:
            if self._is_notable(seconds):
                yield (
                    f"{name} takes {format_time(seconds)} a sample in Python. Built-in operators "
                    "and sources hold no GIL, and fuse with their neighbours."
                )

    def _on_declarations(self) -> Iterator[str]:
        for step in self._steps:
            if not step.is_pure and self._is_notable(step.work.seconds):
                yield (
                    f"{step.name} is not declared pure, so its calls take turns and its results "
                    "are never kept. Give the Map pure=True if its result follows from its "
                    "arguments alone."
                )
        if not self._found.is_source_thread_safe and self._is_notable(self._probe.read.seconds):
            yield (
                "Your dataset's calls take turns. If several threads may call it at once, pass "
                "PythonDataset(dataset, thread_safe=True)."
            )

    def _on_order(self) -> Iterator[str]:
        for number, step in enumerate(self._steps):
            if step.name.startswith("Decode") or step.name in _SHRINKING:
                continue
            if not self._is_notable(step.work.seconds):
                continue
            for later in range(number + 1, len(self._steps)):
                name, size = self._steps[later].name, self._sizes[later + 1]
                if name in _SHRINKING and size < self._sizes[number] / 2:
                    yield (
                        f"{step.name} gets {format_bytes(self._sizes[number])} a sample. "
                        f"After {name} it would get {format_bytes(size)}."
                    )
                    break
            first_random = self._probe.leading(lambda step: step.is_deterministic)
            if number > first_random and step.is_deterministic:
                blocker = self._steps[first_random].name
                yield f"{step.name} is not random, so ahead of {blocker} it could be prepared."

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
        if inexact := [
            step
            for step in self._steps
            if step.demand in ("filters", "floats") and self._is_notable(step.work.seconds)
        ]:
            names = ", ".join(step.name for step in inexact)
            yield f'{names} could run within On("cuda"), whose floats differ slightly.'

"""Decides where each piece of a loader's Python code runs."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from feedline import ops as declared
from feedline._operator import Filter, Map, Operator, maps_in
from feedline._steps import as_operator, place_and_ops
from feedline.sources._datasets import PythonDataset, python_datasets
from feedline.workers.callbacks import Callback
from feedline.workers.held_objects import HeldObjects, find_held_objects
from feedline.workers.processes.worker import is_worker
from feedline.workers.serial_thread import serial_thread


@dataclasses.dataclass
class Placement:
    """Where the code runs, given the state that the user's objects are in just now.

    Attributes:
        datasets: The datasets that worker processes read.
        in_processes: All code that runs in worker processes, and what each piece holds.
        serial: The code that runs on the serial thread of this process.
        uses_processes: Whether any dataset or step runs in worker processes.
        workers: The most workers that a `Processes` asks for, or 0 if none gives a number.
        is_pure: Whether all code in worker processes is declared pure.
        notes: A line for `explain` about each dataset, and about steps that cannot leave.
    """

    datasets: list[PythonDataset] = dataclasses.field(default_factory=list)
    in_processes: dict[Callback, HeldObjects] = dataclasses.field(default_factory=dict)
    serial: list[Callback] = dataclasses.field(default_factory=list)
    uses_processes: bool = False
    workers: int = 0
    is_pure: bool = True
    notes: list[str] = dataclasses.field(default_factory=list)


def place_code(source: Any, ops: Sequence[Operator]) -> Placement:
    placement = Placement()
    for dataset in dict.fromkeys(python_datasets(source)):
        _place_dataset(dataset, placement)
    for place, maps in _maps_by_place(ops, "cpu"):
        is_sent = isinstance(place, dict) and place["type"] == "Processes"
        if is_sent and _is_within_worker():
            placement.notes.append("Processes: not used, since this loader runs within a worker")
            is_sent = False
        if not is_sent:
            placement.serial += [step._callback for step in maps if not step._pure]
            continue
        placement.uses_processes = True
        placement.workers = max(placement.workers, place.get("workers") or 0)
        for step in maps:
            placement.in_processes[step._callback] = find_held_objects(step._callback.subject)
            placement.is_pure &= step._pure
    return placement


def _place_dataset(dataset: PythonDataset, placement: Placement) -> None:
    dataset._recheck_thread_safety()
    callback, wanted = dataset._callbacks["read"], dataset._declared["processes"]
    name = type(dataset._dataset).__name__
    if wanted is False:
        why_here = "it has processes=False"
    elif wanted is None and dataset._is_thread_safe:
        why_here = "it is thread-safe"
    elif _is_within_worker():
        why_here = "this loader runs within a worker"
    elif (held := find_held_objects(callback.subject)).obstacle and wanted is None:
        why_here = (
            f"it holds {held.obstacle}, which cannot cross a fork; if __getitem__ does not use "
            "that, pass PythonDataset(dataset, processes=True)"
        )
    else:
        placement.datasets.append(dataset)
        placement.in_processes[callback] = held
        placement.uses_processes = True
        placement.is_pure &= dataset._declared["pure"]
        placement.notes.append(f"{name}: read in worker processes")
        return
    if not dataset._is_thread_safe:
        placement.serial.append(callback)
    where = "the worker threads" if dataset._is_thread_safe else "one thread of this process"
    placement.notes.append(f"{name}: read on {where}, since {why_here}")


def _is_within_worker() -> bool:
    """If so, the cores are taken already, and each worker would start workers of its own."""
    return is_worker() or serial_thread.is_current()


def _maps_by_place(ops: Sequence[Any], place: Any) -> Iterator[tuple[Any, list[Map | Filter]]]:
    """Yields `place` and each place within `ops`, with the Maps whose innermost `On` it is."""
    steps = list(map(as_operator, ops))
    yield place, list(maps_in([step for step in steps if not isinstance(step, declared.On)]))
    for on in (step for step in steps if isinstance(step, declared.On)):
        inner_place, nested = place_and_ops(on)
        if isinstance(inner_place, dict) and inner_place["type"] == "Ray":
            yield inner_place, list(maps_in(nested))  # The trainer ignores the places within it.
        else:
            yield from _maps_by_place(nested, inner_place)

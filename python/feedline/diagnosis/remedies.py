"""The remedies that keep the source and the steps: what each needs, and how it is applied."""

import contextlib
import dataclasses
import functools
import hashlib
import math
import os
import pickle
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from feedline import ops as declared
from feedline._operator import Operator, maps_in
from feedline.cache import Cache
from feedline.diagnosis import checks, machine
from feedline.diagnosis.measure import MANY_READS
from feedline.diagnosis.model import Setup
from feedline.diagnosis.planned_sets import default_folder, make_private
from feedline.diagnosis.profiler import Session
from feedline.diagnosis.resources import Resources
from feedline.diagnosis.text import format_bytes
from feedline.diagnosis.trial_loaders import CACHE_ENTRY_BYTES, place_names
from feedline.errors import DataError
from feedline.loader import Loader
from feedline.places import Pim, Processes, Ray
from feedline.sources import Mix, Prepared, prepare
from feedline.sources._datasets import python_datasets

_DPUS_PER_DIMM = 128
_MAX_GPU_MEMORY, _MIN_GPU_MEMORY = 2_000_000_000, 16_000_000
# A cache is given this much more than the samples seem to need.
_SLACK = 1.1
_IN_PROCESSES = (
    "Use it only if the Map keeps no state: it would change only its worker's copy of your "
    "objects. Its draws from the global generators differ."
)


@dataclasses.dataclass(frozen=True)
class Remedy:
    name: str
    change: str  # The code that the user would write.
    setup: dict[str, Any]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    memory: float = 0
    disk: float = 0
    caveat: str = ""  # What the user must check before applying it.


class Remedies:
    """Lists the remedies that are available for a loader, and applies them.

    The kinds of remedy within each of `groups` exclude each other. A kind is a list of its
    variants, such as the possible numbers of threads.
    """

    def __init__(self, session: Session, resources: Resources) -> None:
        self._loader, self._model, self._probe = session.loader, session.model, session.probe
        self._session, self._resources = session, resources
        self._is_placed = set(place_names(session.loader)) - {"cpu"} != set()
        self.cores = resources.cores or self._model.setup.cores
        self.left_out: dict[str, str] = {}
        self._memory = self._size("memory", lambda: session.found.free_memory // 2)
        self._gpu_memory = self._size(
            "gpu_memory", lambda: min((gpu.free_bytes for gpu in machine.gpus()), default=0)
        )
        self._reuse = session.loader._source._native.describe_reuse()
        prefix = self._probe.prefix
        groups = [
            [self._threads()],
            [self._read_ahead()],
            [self._cache(0), self._cache(prefix) if prefix else [], self._prepare()],
            [self._gpu_tail()],
            [self._workers(), self._dpus(), self._processes()],
        ]
        self.groups = [[kind for kind in group if kind] for group in groups]

    def can_combine(self, setup: Setup) -> bool:
        start = self._probe.prefix if setup.prepared else setup.cached_steps
        on_workers = setup.workers != self._model.setup.workers
        if setup.gpu_from is not None and setup.gpu_from != self._model.setup.gpu_from:
            first_free = self._session.dpus.count if setup.pim_dimms else int(on_workers)
            if setup.gpu_from < max(start, first_free):
                return False
        if setup.processes and setup.gpu_from is not None:
            return False
        if setup.pim_dimms and start:
            return False
        # Workers would not find a set in this machine's cache folder.
        return not (on_workers and setup.prepared and self._resources.folder is None)

    def settings_for(self, setup: Setup, chosen: tuple[Remedy, ...]) -> dict[str, Any]:
        settings = {key: value for remedy in chosen for key, value in remedy.settings.items()}
        if not self._is_placed and (setup.workers or setup.pim_dimms or setup.gpu_from is not None):
            settings["ops"] = self._placed(setup)
        return settings

    def apply(self, setup: Setup, chosen: tuple[Remedy, ...]) -> Loader:
        loader, settings = self._loader, self.settings_for(setup, chosen)
        if setup.prepared:
            # Whoever may not read the dataset must not be able to read its copy.
            with make_private(self._folder), warnings.catch_warnings():
                # A set that fits in the page cache cannot move the stall to storage.
                if self._model.prepared_fits_in_memory:
                    warnings.filterwarnings("ignore", "prepare: the data will grow")
                # Bad samples are kept as such, for the loader's own on_error to handle.
                settings["source"] = prepare(
                    loader._source,
                    self._probe.every_step,
                    self._folder,
                    on_error="keep",
                    threads=setup.threads,
                )
        result = loader.replace(**settings)
        result.load_state_dict(loader.state_dict())
        return result

    def _placed(self, setup: Setup) -> list[Operator]:
        steps, done = self._probe.every_step, self._probe.steps_done
        end = len(steps) if setup.gpu_from is None else done + setup.gpu_from
        head = steps[:end]
        if setup.workers:
            head = [declared.On(Ray(setup.workers), head)]
        elif setup.pim_dimms:
            count = self._session.dpus.count
            head[:count] = [declared.On(Pim(setup.pim_dimms * _DPUS_PER_DIMM), steps[:count])]
        return [*head, declared.On("cuda", steps[end:])] if steps[end:] else head

    def _size(self, name: str, default: Callable[[], int]) -> int:
        given = getattr(self._resources, name)
        return default() if given is None else checks.size(given, f"Resources: {name}")

    def _leave_out(self, name: str, why: str) -> list[Remedy]:
        self.left_out[name] = why
        return []

    def _threads(self) -> list[Remedy]:
        now = self._model.setup.threads
        counts = {*_geometric_counts(self.cores)}
        # More threads than cores help only code that waits, and whose calls may overlap.
        read = self._probe.read
        reads_wait = self._session.found.is_source_in_processes and read.wait > read.cpu / 10
        if reads_wait or any(step.work.wait and not step.work.serial for step in self._probe.steps):
            counts |= {self.cores * factor for factor in (2, 4, 8, 16) if self.cores * factor <= 64}
        return [
            Remedy(f"{count} threads", f"threads={count}", {"threads": count}, {"threads": count})
            for count in sorted(counts)
            if count > now
        ] or self._leave_out("more cores", f"the loader uses all {self.cores} already")

    def _read_ahead(self) -> list[Remedy]:
        now, costs = self._model.setup.read_ahead, self._model.costs
        is_settled = costs.reads_ahead == "never" or (costs.reads_ahead, now) == ("by itself", None)
        if is_settled or costs.read.wait < costs.read.cpu / 10:
            return []
        return [
            Remedy(
                "read ahead", f"read_ahead={count}", {"read_ahead": count}, {"read_ahead": count}
            )
            for count in (MANY_READS // 4, MANY_READS)
            if count > (now or 0)
        ]

    def _cache(self, steps: int) -> list[Remedy]:
        name = f"cache after {self._probe.steps[steps - 1].name}" if steps else "cache"
        if why := self._reuse["why_impure"]:
            return self._leave_out(name, why)
        whole = (
            self._model.dataset_bytes(steps) + CACHE_ENTRY_BYTES * self._model.costs.dataset_samples
        )
        megabytes = min(math.ceil(_SLACK * whole / 1e6), self._memory // 10**6)
        if megabytes == 0:
            return self._leave_out(name, "there is no memory for it")
        fraction, now = min(megabytes * 1e6 / whole, 1), self._model.setup
        if now.cache_fraction >= fraction and now.cached_steps >= steps:
            return self._leave_out(name, "the loader has as much already")
        cache = Cache(f"{megabytes}MB", after="auto" if steps else None)
        written = f'cache=fl.Cache("{megabytes}MB"' + (', after="auto")' if steps else ")")
        setup = {"cache_fraction": fraction, "cached_steps": steps}
        name += f" ({fraction:.0%} fits)" if fraction < 1 else ""
        return [Remedy(name, written, setup, {"cache": cache}, memory=megabytes * 1e6)]

    def _prepare(self) -> list[Remedy]:
        probe = self._probe
        if probe.prefix == 0 or isinstance(self._loader._source, Prepared):
            why = "no step is left that could be done ahead of time"
            if probe.steps and not probe.steps[0].is_pure:
                why = f"{probe.steps[0].name} is not declared pure"
            return self._leave_out("prepare", why)
        if why := self._why_not_prepared():
            return self._leave_out("prepare", why)
        size = probe.prepared.bytes * len(self._loader._source)
        existing = next(path for path in self._folder.absolute().parents if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            return self._leave_out("prepare", f"{existing} is not a folder that can be written to")
        room = self._size("disk", lambda: shutil.disk_usage(existing).free // 2)
        if size > room:
            return self._leave_out(
                "prepare", f"it needs {format_bytes(size)} of {format_bytes(room)} disk"
            )
        name = f"prepare through {probe.steps[probe.prefix - 1].name} ({format_bytes(size)})"
        written = f"source = fl.prepare(source, ops, {str(self._folder)!r})"
        setup = {"prepared": True, "cache_fraction": 0, "cached_steps": 0}
        return [Remedy(name, written, setup, {"cache": None}, disk=size)]

    def _why_not_prepared(self) -> str:
        if isinstance(self._loader._source, Mix):
            return "a Mix would lose its weights; prepare each of its sources"
        if why := self._reuse["why_impure"] or self._reuse["why_unversioned"]:
            return str(why)
        # `prepare` takes the conversions that follow the prefix too, but they hold no Map.
        for step in maps_in([step.op for step in self._probe.steps[: self._probe.prefix]]):
            if not step._version:
                return f"Map({step._name}) has no version=, which a prepared set needs"
        return ""

    @functools.cached_property
    def _folder(self) -> Path:
        """The set's folder, unique to the user, source and steps, so no set is overwritten."""
        probe, source = self._probe, self._loader._source
        steps = probe.every_step[: probe.leading(lambda step: step.is_deterministic)]
        versions = [dataset._version for dataset in python_datasets(source)]
        fingerprints = source._native.fingerprint(), self._reuse["fine_fingerprint"]
        known_as = [os.geteuid(), fingerprints, len(source), versions, steps]
        digest = hashlib.sha256(os.fsencode(repr(known_as)))
        for index in (0, len(source) - 1):  # A folder's fingerprint covers only names.
            with contextlib.suppress(DataError):
                digest.update(pickle.dumps(source[index]))
        root = self._resources.folder or default_folder()
        return Path(root).expanduser() / f"set-{digest.hexdigest()[:12]}"

    def _why_not_placed(self, is_available: bool, lack: str) -> str:
        if not is_available:
            return lack
        return "the loader already uses On" if self._is_placed else ""

    def _gpu_tail(self) -> list[Remedy]:
        has_room = self._gpu_memory >= _MIN_GPU_MEMORY
        if why := self._why_not_placed(has_room, "there is no gpu_memory"):
            return self._leave_out("GPU tail", why)
        memory = min(self._gpu_memory, _MAX_GPU_MEMORY)
        settings: dict[str, Any] = {"gpu_memory": memory}
        if not self._model.costs.delivers_on_host and self._loader._settings["device"] == "cpu":
            settings["device"] = "cuda"
        written = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        remedies = []
        for first, step in reversed(list(enumerate(self._probe.steps))):
            if step.demand not in ("integers", "sharing"):  # A GPU's floats differ a little.
                break
            name = f"GPU from {step.name}, in {format_bytes(memory)}"
            change = f'fl.On("cuda", ops[{self._probe.steps_done + first}:]), with {written}'
            remedies.append(Remedy(name, change, {"gpu_from": first}, settings))
        return remedies or self._leave_out(
            "GPU tail", "the last step would not give the same bytes"
        )

    def _processes(self) -> list[Remedy]:
        probe = self._probe
        numbers = [number for number, step in enumerate(probe.steps) if step.is_python]
        if not numbers or any(step.is_in_processes for step in probe.steps):
            return []
        if why := self._why_not_placed(self.cores > 1, "there is only one core"):
            return self._leave_out("worker processes", why)
        first, end = probe.steps_done + numbers[0], probe.steps_done + numbers[-1] + 1
        steps = probe.every_step
        ops = [*steps[:first], declared.On(Processes(), steps[first:end]), *steps[end:]]
        change = f"ops[{first}:{end}] = [fl.On(fl.Processes(), ops[{first}:{end}])]"
        caveat = "" if all(probe.steps[number].is_pure for number in numbers) else _IN_PROCESSES
        return [
            Remedy("worker processes", change, {"processes": True}, {"ops": ops}, caveat=caveat)
        ]

    def _workers(self) -> list[Remedy]:
        most = self._resources.workers
        if why := self._why_not_placed(most > 0, "there are no workers"):
            return self._leave_out("Ray", why)
        return [
            Remedy(
                f"{count} Ray worker{'s' * (count > 1)}",
                f"fl.On(fl.Ray({count}), ops)",
                {"workers": count},
            )
            for count in (_geometric_counts(most) if self._probe.steps else ())
        ] or self._leave_out("Ray", "the loader has no steps")

    def _dpus(self) -> list[Remedy]:
        most, trial = self._resources.pim_dimms, self._session.dpus
        if why := self._why_not_placed(most > 0, "there are no pim_dimms"):
            return self._leave_out("DPUs", why)
        if trial(most) is None:
            return self._leave_out("DPUs", "they cannot run the first steps on these samples")
        return [
            Remedy(
                f"{count} DIMM{'s' * (count > 1)} of DPUs",
                f"fl.On(fl.Pim({count * _DPUS_PER_DIMM}), ops[:{trial.count}])",
                {"pim_dimms": count},
            )
            for count in _geometric_counts(most)
        ]


def _geometric_counts(most: int) -> list[int]:
    """Returns counts from 1 to `most`, each about 1.5 times the one before."""
    return sorted({min(round(1.5**power), most) for power in range(22)})

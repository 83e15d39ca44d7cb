"""What the planner may use, and what that costs."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from feedline._hints import refuse_unknown
from feedline._messages import brief
from feedline._spec_text import read_json
from feedline.diagnosis import checks
from feedline.errors import ConfigError

_T = TypeVar("_T")


def from_keys(kind: type[_T], given: Mapping[str, Any]) -> _T:
    known = vars(kind())
    refuse_unknown(kind.__name__, [str(key) for key in given if key not in known], known)
    return kind(**given)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prices:
    """What each thing costs for an hour. The defaults are assumptions, in dollars: put in yours.

    Args:
        gpu: The accelerator that runs the step.
        core: A core, here or on a Ray worker.
        memory_gb: A gigabyte of memory.
        disk_gb: A gigabyte of local disk.
        pim_dimm: A DIMM of 128 DPUs, with its power.
    """

    gpu: float = 2.5
    core: float = 0.04
    memory_gb: float = 0.005
    disk_gb: float = 0.0002
    pim_dimm: float = 0.05

    def __post_init__(self) -> None:
        for name, price in vars(self).items():
            checks.number(price, f"Prices: {name}", may_be_zero=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Prices":
        """From a JSON file such as `{"gpu": 4.1, "core": 0.05}`. The others keep their defaults."""
        given = read_json(path, "the prices")
        if not isinstance(given, dict):
            raise ConfigError(f'Prices: {os.fspath(path)} must hold an object such as {{"gpu": 4}}')
        return from_keys(cls, given)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    """What one rank may use. What is left out is what this machine has to spare.

    Args:
        cores: By default this rank's share.
        memory: For a cache, as "64GB" or a number of bytes. By default half of what is free.
        disk: For a prepared set. By default half of what is free in `folder`.
        folder: Where a prepared set may go. By default "prepared" in the cache folder.
        gpu_memory: What the step leaves of its GPU. By default what is free now, if there is one.
        gpu_as_cores: How many cores' worth of steps the GPU does in the same time. An assumption.
        pim_dimms: DIMMs of UPMEM DPUs.
        workers: Cores that a Ray cluster can lend.
        network_gbps: The link to those, in gigabits a second.
        prices: What all of that costs.
    """

    cores: int | None = None
    memory: int | str | None = None
    disk: int | str | None = None
    folder: str | os.PathLike[str] | None = None
    gpu_memory: int | str | None = None
    gpu_as_cores: float = 10
    pim_dimms: int = 0
    workers: int = 0
    network_gbps: float = 10
    prices: Prices = Prices()

    def __post_init__(self) -> None:
        if self.cores is not None:
            checks.count(self.cores, "Resources: cores", most=4096)
        for name in ("memory", "disk", "gpu_memory"):
            if getattr(self, name) is not None:
                checks.size(getattr(self, name), f"Resources: {name}")
        checks.count(self.pim_dimms, "Resources: pim_dimms", least=0, most=20)
        checks.count(self.workers, "Resources: workers", least=0, most=4096)
        checks.number(self.gpu_as_cores, "Resources: gpu_as_cores")
        checks.number(self.network_gbps, "Resources: network_gbps")
        if not isinstance(self.folder, str | os.PathLike | None):
            raise ConfigError(f"Resources: folder must be a path, got {brief(self.folder)}")
        if isinstance(self.prices, Mapping):
            object.__setattr__(self, "prices", from_keys(Prices, self.prices))
        if not isinstance(self.prices, Prices):
            raise ConfigError(
                f"Resources: prices must be Prices or a dict, got {brief(self.prices)}"
            )

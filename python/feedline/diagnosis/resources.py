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
    """Hourly prices, by which `plan` compares its options. Pass them as `Resources(prices=...)`.

    The defaults are assumptions, in dollars, so give your own.

    Args:
        gpu: The price of the accelerator that runs the training step.
        core: The price of one core, on this machine or on a Ray worker.
        memory_gb: The price of a gigabyte of memory.
        disk_gb: The price of a gigabyte of local disk.
        pim_dimm: The price of a DIMM of 128 DPUs, including its power.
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
        """Reads prices from a JSON file. Prices that it omits keep their defaults.

        Args:
            path: A file with an object such as `{"gpu": 4.1, "core": 0.05}`.

        Raises:
            ConfigError: If the file cannot be read, or has an unknown key or an invalid price.
        """
        given = read_json(path, "the prices")
        if not isinstance(given, dict):
            raise ConfigError(f'Prices: {os.fspath(path)} must hold an object such as {{"gpu": 4}}')
        return from_keys(cls, given)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    """What `plan` may use for one rank. The defaults are what this machine has to spare.

    Args:
        cores: The number of cores. By default this rank's part of the machine's cores.
        memory: The memory for a cache, as a size such as "64GB" or a number of bytes. By default
            half of what is free.
        disk: The disk space for a prepared set. By default half of what is free in `folder`.
        folder: Where a prepared set may go. By default "prepared" in the cache folder.
        gpu_memory: The GPU memory that the training step leaves free. By default what is free now,
            if there is a GPU.
        gpu_as_cores: How many CPU cores the GPU is worth when it runs operators. This is an
            assumption, and is not measured.
        pim_dimms: The number of DIMMs of UPMEM DPUs.
        workers: The number of cores that are available on a Ray cluster.
        network_gbps: The bandwidth to that cluster, in gigabits per second.
        prices: The hourly prices of these resources.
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

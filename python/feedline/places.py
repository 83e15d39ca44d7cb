"""The places, other than "cpu" and "cuda", where `On` can run operators."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from feedline import _core
from feedline._arguments import HasSpec, jsonable
from feedline._messages import redacted


@dataclasses.dataclass(frozen=True)
class Processes(HasSpec):
    """A place for `On`: worker processes on this machine, in which Python runs on all cores.

    The workers are forks of your process, so nothing needs to pickle. Before each call of a `Map`,
    they seed the global generators of `random`, NumPy and PyTorch for that sample.

    Args:
        workers: The number of processes. By default the number of the loader's threads. A loader
            has one set of workers, which also reads its Python datasets.

    Raises:
        ConfigError: If `workers` is not a positive integer or None.

    Examples:
        ```python
        invert = fl.Map(lambda image: 255 - image, field="image")
        ops = [fl.DecodeImage(), fl.CenterCrop(224), fl.On(fl.Processes(), [invert])]
        ```
    """

    workers: int | None = None

    def __post_init__(self) -> None:
        _core.check_place(self._spec())

    def _spec(self) -> dict[str, object]:
        return {"type": "Processes", "workers": jsonable(self.workers, "Processes: workers")}


@dataclasses.dataclass(frozen=True)
class Pim(HasSpec):
    """A place for `On`: UPMEM DPUs, which are small processors inside the memory modules.

    Each loader allocates DPUs of its own.

    Args:
        dpus: How many DPUs to use. By default all that are free, or 64 simulated ones.
        simulate: Whether to run the DPU programs on feedline's simulator, which needs no hardware.
            It gives the same bytes, and is over 100 times slower than the CPU.
        approximate: Whether audio may be resampled and transformed in fixed point.

    Raises:
        ConfigError: If an argument is invalid.

    Examples:
        ```python
        ops = [fl.On(fl.Pim(simulate=True), [fl.DecodeImage(), fl.CenterCrop(224)])]
        ```
    """

    dpus: int | None = None
    _: dataclasses.KW_ONLY
    simulate: bool = False
    approximate: bool = False

    def __post_init__(self) -> None:
        _core.check_place(self._spec())

    def _spec(self) -> dict[str, object]:
        return {"type": "Pim"} | {key: jsonable(v, f"Pim: {key}") for key, v in vars(self).items()}


@dataclasses.dataclass(frozen=True)
class Ray(HasSpec):
    """A place for `On`: workers on your Ray cluster.

    The workers read the source themselves and run the first steps, and the trainer runs the rest.
    So `On(Ray(...), ...)` must be the first operator. feedline never starts a cluster.

    Args:
        workers: The number of actors, or "auto" for as many as keep the trainer from waiting.
        max_workers: The most actors that "auto" asks for.
        cpus: The cores that each actor reserves, and the number of its threads.
        pool: A name. Ranks and jobs that give the same name use the same workers.
        address: The cluster's address, if Ray is not yet initialized. By default the cluster is
            found as by `ray.init("auto")`.
        local: Whether the trainer's own cores help while too few batches are ready.
        fallback: What happens when no worker is left. If True, the loader warns and makes all
            batches itself. If False, it raises `DeviceError`.
        timeout: The seconds to wait for the first worker and, without `fallback`, for an answer
            from any worker before failing.
        options: Further Ray options for each actor, such as `resources` or `runtime_env`.

    Raises:
        ConfigError: If an argument is invalid.

    Examples:
        ```python
        ops = [fl.On(fl.Ray(8), [fl.DecodeImage(), fl.RandomResizedCrop(224)]), fl.ToTensor()]
        ```
    """

    workers: int | Literal["auto"] = "auto"
    _: dataclasses.KW_ONLY
    max_workers: int = 32
    cpus: int = 1
    pool: str | None = None
    address: str | None = None
    local: bool = True
    fallback: bool = True
    timeout: float = 60
    options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        _core.check_place(self._spec())

    def _spec(self) -> dict[str, object]:
        return {"type": "Ray"} | {key: jsonable(v, f"Ray: {key}") for key, v in vars(self).items()}

    def __repr__(self) -> str:
        """Redacted, since the address and a `runtime_env` may hold URLs with credentials."""
        return redacted(f"Ray({', '.join(f'{key}={v!r}' for key, v in vars(self).items())})")

    @classmethod
    def _from_spec(cls, spec: Mapping[str, Any]) -> "Ray":
        names = {field.name for field in dataclasses.fields(cls)}
        return cls(
            **{key: value for key, value in spec.items() if key in names and value is not None}
        )

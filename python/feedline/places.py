"""Where `On` can run operators, other than "cpu"."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from feedline import _core
from feedline._arguments import HasSpec, jsonable
from feedline._messages import redacted


@dataclasses.dataclass(frozen=True)
class Pim(HasSpec):
    """UPMEM DPUs, which compute inside the memory. Each loader takes DPUs of its own.

    Args:
        dpus: How many. By default all that are free, or 64 simulated ones.
        simulate: Whether to run the DPU programs on feedline's simulator, which needs no hardware.
            It gives the same bytes, and is over 100 times slower than the CPU.
        approximate: Whether audio may be resampled and transformed in fixed point.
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
    """Workers on your Ray cluster, which read the source themselves. Its `On` must come first.

    Args:
        workers: How many actors, or "auto" for as many as keep the trainer from waiting.
        max_workers: The most that "auto" asks for.
        cpus: The cores that each takes of the cluster, and its threads.
        pool: A name. Ranks and jobs that give it share their workers.
        address: The cluster's, if Ray is not yet initialized. By default as `ray.init("auto")`.
        local: Whether the trainer's cores take a share while batches run short.
        fallback: With no worker left, whether to warn and make all batches here, or else to fail.
        timeout: The seconds that it waits for a first worker, and for any before it fails.
        options: More of Ray's options for each actor, such as `resources` or `runtime_env`.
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
        """The address and a `runtime_env` may hold URLs with credentials."""
        return redacted(f"Ray({', '.join(f'{key}={v!r}' for key, v in vars(self).items())})")

    @classmethod
    def _from_spec(cls, spec: Mapping[str, Any]) -> "Ray":
        names = {field.name for field in dataclasses.fields(cls)}
        return cls(
            **{key: value for key, value in spec.items() if key in names and value is not None}
        )

"""Connects `prepare` to Ray workers. src/prepare/remote_records.h is the other half."""

from collections.abc import Sequence
from typing import Any

from feedline import _core
from feedline.places import Ray
from feedline.workers.ray.pool import attach
from feedline.workers.ray.transport import RayTransport

_WRITERS_PER_WORKER = 2


class PreparingWorkers:
    """The workers of one call of `prepare`. None is started if the set is finished already."""

    def __init__(self, spec: dict[str, Any], source: Any, ops: Sequence[Any]) -> None:
        place = Ray._from_spec(spec)
        # Attach now, so that nothing is written if there is no cluster.
        self._driver = attach(place)
        count = place.workers if isinstance(place.workers, int) else place.max_workers
        self.spec = spec | {"workers": count, "local": False}
        del self.spec["uses_gpu"]  # Records are always made on a CPU.
        self.writers = _WRITERS_PER_WORKER * count
        self._source, self._ops = source, ops
        self._transport: RayTransport | None = None

    @property
    def warnings(self) -> set[str]:
        return set(self._transport.warnings) if self._transport else set()

    def connect(self, executor: _core.RemoteExecutor) -> None:
        self._transport = RayTransport(
            executor, self.spec, self._source, self._ops, None, self._driver
        )

    def close(self) -> None:
        if self._transport:
            self._transport.close()
        self._driver.close()

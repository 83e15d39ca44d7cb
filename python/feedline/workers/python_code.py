"""Gets a loader's datasets and Maps ready to run, for each loop and each batch."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from feedline import _core
from feedline._operator import Operator
from feedline.errors import DataError, Error
from feedline.workers.global_generators import DrawDetector, restoring_global_generators
from feedline.workers.placement import Placement, place_code
from feedline.workers.processes.pool import ProcessPool

_T = TypeVar("_T")
_NOTHING_TO_LEND = contextlib.nullcontext()


class PythonCode:
    """The Python code of one engine. It does not refer to the loader."""

    def __init__(self, engine: _core.Engine, source: Any, ops: Sequence[Operator]) -> None:
        self._engine = engine
        self._source, self._ops = source, ops
        # Whether worker processes or the serial thread take part. If not, a batch needs neither
        # `poll` nor `lending_generators`.
        self.has_workers = False
        self._placement = Placement()
        self._pool: ProcessPool | None = None
        # Ray's workers need requests in advance, so nothing is made on demand with them.
        self._may_run_on_demand = engine.ray_place() is None
        self._uses_global_generators = False
        self._loops = 0

    def begin_loop(self) -> int:
        """Forks new workers, so that they see what the program has changed, unless all is pure.

        Returns the loop's number, for `end_loop`.
        """
        self._loops += 1
        before, placement = self._placement, place_code(self._source, self._ops)
        pool = self._own_pool()
        is_unchanged = placement.is_pure and placement.datasets == before.datasets
        if placement.uses_processes and not (pool and pool.is_running and is_unchanged):
            self._start_workers(placement)
        elif pool and before.uses_processes and not placement.uses_processes:
            self._engine.drop_prefetched()
            pool.leave_work_to_threads()
        self._placement = placement
        self.has_workers = bool(placement.uses_processes or placement.serial or self._pool)
        return self._loops

    def end_loop(self, loop: int | None = None) -> None:
        """Ends the workers that the next loop would replace, unless a loop after `loop` has them.

        That frees their memory, and their copies of the program's pipes.
        """
        if (
            loop in (None, self._loops)
            and not self._placement.is_pure
            and (pool := self._own_pool())
        ):
            pool.stop()

    def poll(self, poll: Callable[..., _T], *arguments: Any) -> _T:
        """Calls `poll`, which asks the engine for a batch, and has workers running for it."""
        self._ensure_workers()
        try:
            return poll(*arguments)
        except (Error, MemoryError) as error:
            if isinstance(error, DataError) or not (pool := self._own_pool()):
                raise
            # New workers get whatever the program does about the error, such as raising a limit.
            is_lost = pool.is_lost()
            pool.stop()
            if not is_lost:
                raise
        self._ensure_workers()
        return poll(*arguments)

    def lending_generators(
        self, *, is_first_batch: bool
    ) -> contextlib.AbstractContextManager[None]:
        """Lends the global generators to the serial thread, while the caller waits for a batch.

        A loop's first batch shows whether the code there uses them. If so, it never runs ahead of
        the loop, since the training step draws from the same generators.
        """
        serial = self._placement.serial if self._may_run_on_demand else []
        if not serial or not (is_first_batch or self._uses_global_generators):
            return _NOTHING_TO_LEND
        return self._lending_generators_to(serial)

    @contextlib.contextmanager
    def _lending_generators_to(self, serial: Sequence[Any]) -> Iterator[None]:
        # If another thread waits, the main one may be drawing meanwhile, and must not be reseeded.
        seeds = threading.current_thread() is threading.main_thread()
        detector = DrawDetector(seeds=seeds)
        detector.has_drawn = self._uses_global_generators
        self._engine.set_on_demand(True)
        with restoring_global_generators() if seeds else contextlib.nullcontext():
            try:
                for callback in serial:
                    callback.seeding = detector
                yield
            finally:
                for callback in serial:
                    callback.seeding = None
                self._uses_global_generators = detector.has_drawn
        self._engine.set_on_demand(self._uses_global_generators)

    def attach_cause(self, error: Error) -> None:
        if pool := self._own_pool():
            pool.attach_cause(error)

    def explain(self) -> str:
        placement = place_code(self._source, self._ops)
        lines = dict.fromkeys(placement.notes)
        if placement.uses_processes:
            when = "once" if placement.is_pure else "when a loop starts"
            lines[f"worker processes: {self._worker_count(placement)}, forked {when}"] = None
        return "".join(f"{line}\n" for line in lines)

    def close(self) -> None:
        if pool := self._own_pool():
            pool.close()

    def _ensure_workers(self) -> None:
        """Starts workers if a loop goes on without them, as it does in a forked child."""
        if self._placement.uses_processes and not ((pool := self._own_pool()) and pool.is_running):
            self._start_workers(self._placement)

    def _own_pool(self) -> ProcessPool | None:
        if self._pool and self._pool.is_inherited():
            self._pool = None
        return self._pool

    def _worker_count(self, placement: Placement) -> int:
        return placement.workers or int(self._engine.statistics()["threads"])

    def _start_workers(self, placement: Placement) -> None:
        if (executor := self._engine.process_executor()) is None:
            return  # The loader is closed, or a prepared set has applied the steps already.
        self._pool = self._own_pool() or ProcessPool(executor)
        self._engine.drop_prefetched()
        datasets = [dataset._native for dataset in placement.datasets]
        self._pool.start(self._worker_count(placement), datasets, placement.in_processes)

"""Prepared sets: samples that are stored after the first, deterministic steps of a pipeline."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from feedline import _core
from feedline._arguments import jsonable
from feedline._messages import brief, warn
from feedline._operator import Operator, check_operators
from feedline._progress import progress
from feedline._steps import without_steps
from feedline.errors import ConfigError, DataError, Error
from feedline.sources._base import Dataset, Source, _expand_user, warn_about
from feedline.sources._datasets import as_source
from feedline.workers.callbacks import attach_cause
from feedline.workers.ray import require_ray


class Prepared(Source):
    """A prepared set, as `prepare` stored it. It does not need the original source.

    Give a loader over it the whole pipeline. The loader skips the steps that are already done.

    Args:
        path: The folder that holds the set.
    """

    _remaining_ops: list[Operator] | None = None

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._open("Prepared", ["path"], path=path)

    @property
    def remaining_ops(self) -> list[Operator]:
        """The operators given to `prepare` that are still to be applied.

        Raises:
            AttributeError: If this object was not returned by `prepare`.
        """
        if self._remaining_ops is None:
            raise AttributeError(
                "Prepared: only prepare() knows remaining_ops; give the loader the whole pipeline, "
                "and it skips the steps that are done"
            )
        return list(self._remaining_ops)


def prepare(
    source: Dataset,
    ops: Sequence[Operator],
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    on_error: Literal["raise", "keep"] = "raise",
    columns: Sequence[str] = (),
    threads: int | None = None,
) -> Prepared:
    """Runs the deterministic steps at the start of a pipeline once, and stores the results.

    Later epochs and runs then skip those steps, such as decoding and resizing. If `path` holds an
    unfinished set, `prepare` resumes it, and if the set is finished, it only opens it. Every rank
    may call it.

    Args:
        source: A source, or a dataset that is known or declared to be pure: see `PythonDataset`.
        ops: The whole pipeline, or its start. A `Map` counts as deterministic if it has `pure=True`
            and not `rng=True`, and it then needs a `version`. Steps within `On(Ray(...))` run on
            the workers, and this machine writes the set.
        path: The folder for the set.
        overwrite: Whether to replace a different set in that folder, or to write beside other
            files.
        on_error: What to do with a bad sample: "raise" an error, or "keep" it in the set as a bad
            sample, for the loader's own `on_error` to handle.
        columns: Further columns of a `FileList`'s table to store. The source's other columns are
            always stored.
        threads: The number of worker threads. By default one for each core.

    Returns:
        The prepared set, which is a source.

    Raises:
        ConfigError: If an argument is invalid, or the folder holds something else and `overwrite`
            is False.
        DataError: For a bad sample, with `on_error="raise"`.

    Examples:
        ```python
        ops = [fl.DecodeImage(), fl.Resize(256), fl.RandomCrop(224), fl.ToTensor()]
        prepared = fl.prepare(fl.ImageFolder("imagenet/train"), ops, "prepared")
        loader = fl.Loader(prepared, ops, batch_size=64, shuffle=True)
        ```
    """
    steps = check_operators(ops, "prepare")
    whole = as_source(source, "prepare", steps)
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"prepare: path must be a folder's path, got {brief(path)}")
    given = {"overwrite": overwrite, "on_error": on_error, "columns": columns, "threads": threads}
    settings = {key: jsonable(value, f"prepare: {key}") for key, value in given.items()}
    settings["path"] = _expand_user(jsonable(path, "prepare: path"))
    natives = [op._native for op in steps]

    prepared = object.__new__(Prepared)
    try:
        with _progress_bar(len(whole)) as show, _on_ray(whole, steps) as workers:
            prepared._native = _core.prepare(
                whole._native,
                natives,
                settings,
                show,
                lambda m: warn(m, stacklevel=3),
                workers,
            )
    except Error as error:
        attach_cause(error)
        if isinstance(error, DataError) and error.index >= 0 and on_error == "raise":
            error.reason += '; to store it as bad and go on, pass on_error="keep"'
        raise
    prepared._remaining_ops = without_steps(steps, _core.prepared_steps(prepared._native))
    warn_about(prepared._native)
    return prepared


@contextlib.contextmanager
def _on_ray(source: Source, steps: Sequence[Operator]) -> Iterator[Any]:
    """Gives None unless `steps` start with On(Ray)."""
    if (place := _core.ray_place([op._native for op in steps])) is None:
        yield None
        return
    require_ray()
    from feedline.workers.ray.preparing import PreparingWorkers

    with contextlib.closing(PreparingWorkers(place, source, steps)) as workers:
        yield workers
    for message in sorted(workers.warnings):
        warn(message, stacklevel=4)


@contextlib.contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that shows how many samples are stored. The first call starts the bar."""
    advance: Callable[[int], None] | None = None
    shown = 0

    def show(stored: int) -> None:
        nonlocal advance, shown
        advance = advance or stack.enter_context(progress("Preparing", total))
        advance(stored - shown)
        shown = stored

    with contextlib.ExitStack() as stack:
        yield show

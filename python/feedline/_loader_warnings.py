"""The warnings that a loader gives while it runs."""

from typing import TYPE_CHECKING, Any

from feedline._hints import EMPTY_PASS
from feedline._messages import warn

if TYPE_CHECKING:
    from feedline.loader import Loader


class LoaderWarnings:
    """Decides when to warn. It does not refer to the loader, so a dropped loader closes at once."""

    def __init__(self, settings: dict[str, Any], is_stream: bool) -> None:
        self.warn_on_replacement = str(settings["on_error"]).lower() == "replace"
        # The epoch whose remaining batches are skipped because of a restored state.
        self.skipped_epoch: int | None = None
        caches_or_shares = settings["cache"] is not None or settings["share"] is not None
        self._may_have_problems = caches_or_shares or is_stream
        self._already_warned: set[str] = set()

    def before_epoch(self, loader: "Loader") -> None:
        if (epoch := self.skipped_epoch) is not None:
            self.skipped_epoch = None
            _warn(
                f"Loader: the state was saved after a loop had left epoch {epoch}, so this is the "
                f"next epoch. To take up the rest of that one, call set_epoch({epoch}) after "
                "load_state_dict"
            )
        if loader._engine.has_length() and len(loader) == 0:
            length = f"length {loader._settings['epoch_size'] or len(loader._source)}"
            _warn(
                f"Loader: the epoch has no batch, from a source of {length} with "
                f"batch_size={loader.batch_size}; check the source, the sampler, the ranks "
                "and last="
            )

    def after_wait(self, loader: "Loader", *, is_first: bool, is_end: bool) -> None:
        """Gives any pending warnings. Called after a batch, and at the end of the epoch."""
        problems = (
            loader._engine.problems() if self._may_have_problems and (is_first or is_end) else []
        )
        if is_first and is_end and not loader._engine.has_length():
            problems.append(f"Loader: {EMPTY_PASS}")
        while loader._transport and loader._transport.warnings:
            problems.append(loader._transport.warnings.popleft())
        for problem in problems:
            if problem not in self._already_warned:
                self._already_warned.add(problem)
                _warn(problem)
        if (
            is_end
            and "index" not in self._already_warned
            and (cause := loader._engine.index_problem())
        ):
            self._already_warned.add("index")
            _warn(f"some JPEGs will stay slower to load, since {cause}")
        if self.warn_on_replacement and not is_end and (errors := loader.errors):
            self.warn_on_replacement = False
            _warn(f"replaced {errors[0]} (loader.errors lists any others)")


def _warn(message: str) -> None:
    warn(message, stacklevel=5)  # Points at the user's loop.

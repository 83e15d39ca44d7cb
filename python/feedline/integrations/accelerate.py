"""Refuses a `Loader` where Hugging Face's Accelerate or Trainer would go wrong with it."""

import sys

from feedline.errors import ConfigError

_USE_DATA_LOADER = "use fl.DataLoader(fl.Dataset(source, ops), batch_size, ...)"


def refuse_under_accelerate(world_size: int | None) -> None:
    """Raises ConfigError under an `Accelerator` of several processes, unless `world_size` is given.

    Accelerate takes a loader's length to be that of the whole dataset, and trims the last batch for
    `gather_for_metrics` only in loaders that it has divided itself.
    """
    state = getattr(sys.modules.get("accelerate.state"), "AcceleratorState", None)
    processes = getattr(state, "_shared_state", {}).get("num_processes", 1)
    if processes > 1 and world_size is None:
        raise ConfigError(
            f"Loader: it divides the data among the {processes} processes by itself, so "
            "Accelerate's prepared schedulers and gather_for_metrics would be wrong; "
            f"{_USE_DATA_LOADER}. If you use neither, pass rank=accelerator.process_index and "
            "world_size=accelerator.num_processes"
        )


def refuse_trainer() -> None:
    """Raises ConfigError if Trainer has called the caller. It would fail only when it resumes."""
    if sys._getframe(2).f_globals.get("__name__", "").startswith("transformers.trainer"):
        raise ConfigError(
            "Loader: Hugging Face's Trainer can resume only PyTorch's kind of loader; pass "
            f"train_dataset=fl.Dataset(source, ops), or {_USE_DATA_LOADER}"
        )

"""A loader as a Keras `PyDataset`. Importing this imports Keras."""

import threading
from collections.abc import Iterator
from typing import Any

import keras

from feedline.errors import ConfigError
from feedline.integrations.passes import FixedLengthPasses, pads, stacks_by_bucket
from feedline.loader import Loader


class KerasDataset(keras.utils.PyDataset):  # type: ignore[misc]
    """Gives the loader's batches in their order, whichever numbers Keras asks for.

    Before it starts, Keras takes a batch or two to learn their shapes, and does not say so. But it
    reads `num_batches` after such a look, and before every pass. So a pass is put back when that
    is read, unless one of Keras's epochs has taken all of it, or has ended within it.
    """

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._passes = FixedLengthPasses(loader, "to_keras")
        _refuse_unfit(loader)
        self._loader = loader
        self._lock = threading.RLock()  # TensorFlow fetches on a thread of its own.
        self._pass: Iterator[Any] = iter(())
        self._left = 0
        self._in_epoch = False
        self._began_at: dict[str, Any] | None = None  # While the pass may be put back.
        self._left_at: dict[str, Any] | None = None

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def num_batches(self) -> int:
        with self._lock:
            # A position that the user has set in the meantime stands.
            if self._began_at is not None and self._left_at == self._loader.state_dict():
                self._loader.load_state_dict(self._began_at)
            self._began_at = None
            self._left = 0
        return len(self)

    def on_epoch_begin(self) -> None:
        self._in_epoch = True

    def on_epoch_end(self) -> None:
        with self._lock:
            if self._in_epoch:
                self._began_at = None
            self._in_epoch = False

    def __getitem__(self, index: int) -> Any:
        with self._lock:
            if self._left == 0:
                self._pass = self._begin_pass()
                self._left = len(self)
                self._began_at = self._loader.state_dict()
            try:
                batch = next(self._pass)
            except BaseException:
                self._left = 0
                raise
            self._left -= 1
            if self._left == 0 and self._in_epoch:
                self._began_at, self._in_epoch = None, False
            self._left_at = self._loader.state_dict()
        return self._shaped(batch)

    def __iter__(self) -> Iterator[Any]:
        return map(self._shaped, self._begin_pass())

    def _begin_pass(self) -> Iterator[Any]:
        batches, loader = self._passes.begin(), self._loader
        if loader._formatter.gives_dicts and loader._call_engine(loader._engine.pads):
            raise ConfigError(
                "to_keras: some batch needs padding, which Keras would count as samples; use "
                'last="drop", another batch_size, or a collate that handles the rows whose index '
                "is -1"
            )
        return batches

    def _shaped(self, batch: Any) -> Any:
        return _inputs_and_targets(batch) if self._loader._formatter.gives_dicts else batch


def _refuse_unfit(loader: Loader) -> None:
    # Sample weights would not do, since `metrics=` and `predict` ignore them.
    if loader._settings["last"].lower() == "pad" and loader._settings["collate"] is None:
        raise ConfigError(
            'to_keras: Keras would count the padding of last="pad" as samples; use "partial" or '
            '"drop", or a collate that handles the rows whose index is -1'
        )
    if keras.backend.backend() == "tensorflow" and (pads(loader) or stacks_by_bucket(loader)):
        raise ConfigError(
            "to_keras: on TensorFlow, Keras fixes the shapes of its first batches, but these vary; "
            'give it to_tf_dataset(loader.replace(fields=("image", "label")))'
        )


def _inputs_and_targets(batch: dict[str, Any]) -> tuple[Any, ...]:
    if "image" not in batch:
        raise ConfigError(
            f"to_keras: the batch has {', '.join(batch)}; name the inputs and the targets, as in "
            'Loader(fields=("image", "label"))'
        )
    if isinstance(batch["image"], list):
        raise ConfigError(
            "to_keras: the images come as a list, since no operator fixes their size; add a crop "
            "or Resize((height, width))"
        )
    return (batch["image"], batch["label"]) if "label" in batch else (batch["image"],)

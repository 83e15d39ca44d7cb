"""A loader as a Keras `PyDataset`. Importing this imports Keras."""

import threading
from collections.abc import Iterator
from typing import Any

import keras

from feedline.errors import ConfigError
from feedline.integrations.passes import FixedLengthPasses, pads, stacks_by_bucket
from feedline.loader import Loader


class KerasDataset(keras.utils.PyDataset):  # type: ignore[misc]
    """Yields the loader's batches in their order, whichever indices Keras asks for.

    Before training, Keras silently takes a batch or two to learn their shapes. It reads
    `num_batches` after that, and before every pass. So reading `num_batches` rewinds the loader to
    the start of the current pass, unless a Keras epoch has consumed that pass or ended within it.
    """

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._passes = FixedLengthPasses(loader, "to_keras")
        _check_loader(loader)
        self._loader = loader
        self._lock = threading.RLock()  # TensorFlow fetches on a thread of its own.
        self._pass: Iterator[Any] = iter(())
        self._batches_left = 0
        self._in_epoch = False
        self._start_state: dict[str, Any] | None = None  # The state to rewind to, if any.
        self._latest_state: dict[str, Any] | None = None

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def num_batches(self) -> int:
        with self._lock:
            # Do not rewind if the user has moved the loader in the meantime.
            if self._start_state is not None and self._latest_state == self._loader._own_state():
                self._loader.load_state_dict(self._start_state)
            self._start_state = None
            self._batches_left = 0
        return len(self)

    def on_epoch_begin(self) -> None:
        self._in_epoch = True

    def on_epoch_end(self) -> None:
        with self._lock:
            if self._in_epoch:
                self._start_state = None
            self._in_epoch = False

    def __getitem__(self, index: int) -> Any:
        with self._lock:
            if self._batches_left == 0:
                self._pass = self._begin_pass()
                self._batches_left = len(self)
                self._start_state = self._loader._own_state()
            try:
                batch = next(self._pass)
            except BaseException:
                self._batches_left = 0
                raise
            self._batches_left -= 1
            if self._batches_left == 0 and self._in_epoch:
                self._start_state, self._in_epoch = None, False
            self._latest_state = self._loader._own_state()
        return self._for_keras(batch)

    def __iter__(self) -> Iterator[Any]:
        return map(self._for_keras, self._begin_pass())

    def _begin_pass(self) -> Iterator[Any]:
        batches, loader = self._passes.begin(), self._loader
        if loader._formatter.gives_dicts and loader._call_engine(loader._engine.pads):
            raise ConfigError(
                "to_keras: some batch needs padding, which Keras would count as samples; use "
                'last="drop", another batch_size, or a collate that handles the rows whose index '
                "is -1"
            )
        return batches

    def _for_keras(self, batch: Any) -> Any:
        return _inputs_and_targets(batch) if self._loader._formatter.gives_dicts else batch


def _check_loader(loader: Loader) -> None:
    # Sample weights could not hide padding, since `metrics=` and `predict` ignore them.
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

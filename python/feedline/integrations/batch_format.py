"""Converts the engine's batches to NumPy, PyTorch or JAX, on the CPU or a GPU."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from feedline import _core, _samples
from feedline._messages import brief, warn
from feedline.errors import ConfigError, Error
from feedline.integrations.jax_gpu import JaxCopier
from feedline.workers.declarations import check_flags

if TYPE_CHECKING:
    from feedline.integrations.pytorch.pinned_memory import PinnedBuffers

PADDING_NEEDS_INDEX = (
    'Loader: some batch needs padding, which only the field "index" tells from real samples; {} '
    "and pass over the rows where it is -1, or choose a last= and batch_size that need no padding"
)


def _to_torch(dtype: str, array: Any) -> Any:
    import torch

    return torch.from_dlpack(array)


def _to_jax(dtype: str, array: Any, may_narrow: bool = False) -> Any:
    import jax
    import numpy as np

    if dtype.endswith("64"):  # By default, JAX narrows these to 32 bits.
        values = np.from_dlpack(array)
        narrowed = jax.dtypes.canonicalize_dtype(values.dtype)
        if may_narrow:
            values = values.astype(narrowed)
        if values.dtype.kind in "iu" and (lost := values[values.astype(narrowed) != values]).size:
            raise ConfigError(
                f"Loader: JAX would cut the value {lost[0]} to 32 bits; Drop its field, or call "
                'jax.config.update("jax_enable_x64", True)'
            )
        return jax.device_put(values, jax.devices("cpu")[0])
    return jax.dlpack.from_dlpack(array)


def _to_dlpack(dtype: str, array: Any) -> Any:
    return array


_CONVERTERS = {"torch": _to_torch, "jax": _to_jax, "dlpack": _to_dlpack}


class _WatchedBatch(dict[str, Any]):
    """A batch that records whether its "index" may have been read."""

    is_index_read = False

    def __getitem__(self, name: str) -> Any:
        self.is_index_read |= name == "index"
        return super().__getitem__(name)

    def __getattribute__(self, name: str) -> Any:
        if name in ("get", "pop", "items", "values", "copy", "keys"):
            self.is_index_read = True
        return super().__getattribute__(name)

    def __iter__(self) -> Iterator[str]:  # Overridden so that `dict(batch)` calls `keys`.
        return super().__iter__()


class BatchFormatter:
    """Gives the engine's batches the form that `framework`, `fields` and `collate` ask for."""

    def __init__(
        self,
        framework: str,
        fields: Sequence[str] | None,
        collate: Callable[[dict[str, Any]], Any] | None,
        pin_memory: bool = False,
    ) -> None:
        check_flags("Loader", pin_memory=pin_memory)
        if pin_memory and framework != "torch":
            raise ConfigError(f'Loader: pin_memory needs framework="torch", got {framework!r}')
        if not isinstance(framework, str) or framework not in ("numpy", *_CONVERTERS):
            raise ConfigError(
                f'Loader: framework must be "numpy", "torch", "jax" or "dlpack", got {framework!r}'
            )
        is_needed = framework != "dlpack" and framework not in sys.modules
        if is_needed and importlib.util.find_spec(framework) is None:
            raise ConfigError(f'Loader: framework="{framework}" needs "pip install {framework}"')
        if fields is not None and not (
            isinstance(fields, tuple | list) and fields and all(isinstance(f, str) for f in fields)
        ):
            raise ConfigError(
                f'Loader: fields must be a tuple of names, such as ("image", "label"), '
                f"got {brief(fields)}"
            )
        if collate is not None and not callable(collate):
            raise ConfigError(f"Loader: collate must be a function, got {brief(collate)}")
        if fields is not None and collate is not None:
            raise ConfigError(
                "Loader: give fields or collate, not both; collate may return a tuple"
            )
        self.dlpack = framework != "numpy"
        self.gives_dicts = fields is None and collate is None
        self._convert = _CONVERTERS.get(framework, _to_dlpack)
        self.changes_batches = self.dlpack or not self.gives_dicts
        self.hides_index = fields is not None and "index" not in fields
        self._fields = fields
        self._collate = collate
        self._jax_copier = JaxCopier() if framework == "jax" else None
        # A stream's index takes 64 bits. Without jax_enable_x64, JAX gets the lower 32.
        self.may_narrow_index = False
        self.pins_memory = pin_memory
        self._pinned: PinnedBuffers | None = None

    def lend_memory_to(self, engine: _core.Engine, stacklevel: int) -> None:
        """Has the engine build batches in pinned memory. Call it only with `pins_memory`.

        This waits for the first batch, since the program may choose its GPU until then.
        """
        if self._pinned is None:
            from feedline.integrations.pytorch import pinned_memory

            if not pinned_memory.is_available():
                self.pins_memory = False
                warn("Loader: there is no accelerator, so pin_memory has no effect", stacklevel)
                return
            self._pinned = pinned_memory.PinnedBuffers()
        engine.use_buffers(self._pinned.native)

    def close(self) -> None:
        if self._jax_copier:
            self._jax_copier.close()

    def check_fields(self, available: Sequence[str]) -> None:
        for name in self._fields or ():
            if name not in available:
                raise ConfigError(
                    f'Loader: fields has "{name}", but the batch has {", ".join(available)}'
                )

    def __call__(self, native: _samples.NativeBatch, *, must_use_index: bool = False) -> Any:
        if self._jax_copier:
            self._jax_copier.begin_batch()
        batch = native
        if self.dlpack:
            batch = {
                name: self._field(value, may_narrow=self.may_narrow_index and name == "index")
                for name, value in native.items()
            }
        if self._fields is not None:
            self.check_fields(list(batch))
            return tuple(batch[name] for name in self._fields)
        if self._collate is None:
            return batch
        watched = _WatchedBatch(batch) if must_use_index else None
        try:
            result = self._collate(batch if watched is None else watched)
        except StopIteration as error:  # It would silently end the user's loop.
            raise Error("Loader: collate raised StopIteration") from error
        if watched is not None and not watched.is_index_read and result is not watched:
            raise ConfigError(PADDING_NEEDS_INDEX.format("read it in collate"))
        return result

    def _field(self, value: Any, may_narrow: bool = False) -> Any:
        if isinstance(value, list):
            return [self._field(item) for item in value]
        if not isinstance(value, tuple):
            return value
        if self._jax_copier and isinstance(value[1], _core.GpuArray):
            return self._jax_copier.copy(*value)
        if self._jax_copier and may_narrow:
            return _to_jax(value[0], value[1], may_narrow=True)
        converted = self._convert(*value)
        # This copies only what was built elsewhere, such as a list of images or a shared batch.
        return self._pinned.view_of(converted).pin_memory() if self._pinned else converted

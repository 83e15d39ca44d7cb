"""Passes GPU arrays to JAX."""

from typing import Any


def default_gpu() -> str | None:
    """Returns JAX's default GPU, as "cuda:N", or None. It need not be the current CUDA device."""
    import jax

    try:
        chosen = jax.config.jax_default_device
        if getattr(chosen, "platform", None) != "gpu":
            chosen = jax.local_devices(backend="gpu")[0]
    except RuntimeError:
        return None
    return f"cuda:{chosen.local_hardware_id}"


class JaxCopier:
    """Gives JAX its own copy of each array, and keeps the original until the copy is complete.

    XLA may release borrowed memory as soon as its last use is queued, on a stream that DLPack does
    not name. The engine could then reuse that memory too early.
    """

    def __init__(self) -> None:
        self._this_batch: list[tuple[Any, Any]] = []
        self._last_batch: list[tuple[Any, Any]] = []

    def begin_batch(self) -> None:
        older, self._last_batch, self._this_batch = self._last_batch, self._this_batch, []
        for _, copy in older:
            if not copy.is_deleted():  # A donated array is deleted.
                copy.block_until_ready()

    def close(self) -> None:
        self.begin_batch()
        self.begin_batch()

    def copy(self, dtype: str, array: Any) -> Any:
        import jax

        if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
            # On the GPU, narrowing labels to 32 bits would compile a program for each shape.
            number = array.__dlpack_device__()[1]
            gpus = [d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == number]
            return jax.device_put(array._to_numpy(), gpus[0])
        copy = jax.device_put(jax.dlpack.from_dlpack(array), may_alias=False)
        self._this_batch.append((array, copy))
        return copy

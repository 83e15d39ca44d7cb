"""Hands arrays on a GPU to JAX."""

from typing import Any


def default_gpu() -> str | None:
    """The one that JAX puts arrays on. It does not make that the thread's current one."""
    import jax

    try:
        chosen = jax.config.jax_default_device
        if getattr(chosen, "platform", None) != "gpu":
            chosen = jax.local_devices(backend="gpu")[0]
    except RuntimeError:
        return None
    return f"cuda:{chosen.local_hardware_id}"


class JaxCopier:
    """XLA may let go of borrowed memory once its last use is queued, on a stream that DLPack does
    not name. So JAX gets copies of its own, and ours are held until those are made."""

    def __init__(self) -> None:
        self._this_batch: list[tuple[Any, Any]] = []
        self._last_batch: list[tuple[Any, Any]] = []

    def begin_batch(self) -> None:
        older, self._last_batch, self._this_batch = self._last_batch, self._this_batch, []
        for _, copy in older:
            if not copy.is_deleted():  # It was donated.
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

"""Consumes batches as a training loop does, in each framework that is installed.

It tests two races. A stream that does not wait for a batch reads it too early, which shows when the
stream is idle. Memory that is reused too soon shows when the stream is busy, and lags behind
batches that have been dropped.
"""

import contextlib
import functools
import importlib.util
import itertools
import os
from collections.abc import Callable
from typing import Any

import feedline as fl

# Takes the loader, the GPU's number or None, and a number of batches. Returns their NumPy images.
Consumer = Callable[[fl.Loader, int | None, int], list[Any]]

_BUSY_CYCLES = 30_000_000  # Some 20 ms, in which the loader makes many small batches.
_BUSY_SIDE = 8192


def skip_reason(framework: str, gpu: int | None) -> str | None:
    if importlib.util.find_spec(framework) is None:
        return f"{framework} is not installed"
    try:
        count = _count_gpus(framework)
    except Exception as error:  # A broken installation may raise anything.
        return f"{framework} does not start: {error}"
    return None if gpu is None or gpu < count else f"{framework} does not see this GPU"


def _count_gpus(framework: str) -> int:
    if framework == "torch":
        import torch

        return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0
    # Otherwise JAX reserves most of the GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    return len(jax.local_devices()) if jax.default_backend() == "gpu" else 0


def consumers(framework: str, gpu: int | None) -> dict[str, Consumer]:
    if gpu is None:
        return {framework: _with_torch if framework == "torch" else _with_jax}
    if framework == "jax":
        return {"jax, idle": _with_jax, "jax, busy": functools.partial(_with_jax, busy=True)}
    return {
        f"torch, {load} {stream} stream": functools.partial(
            _with_torch, side=stream == "side", busy=load == "busy"
        )
        for stream in ("default", "side")
        for load in ("idle", "busy")
    } | {"torch, pinned memory": _with_pinned_memory}


def _with_torch(
    loader: fl.Loader, gpu: int | None, count: int, side: bool = False, busy: bool = False
) -> list[Any]:
    import torch

    batches = loader.repeat()
    with torch.cuda.stream(torch.cuda.Stream(gpu)) if side else contextlib.nullcontext():
        example = loader.peek()["image"]
        if example.device.index != gpu:
            raise fl.DeviceError(f"the batch is on {example.device}")
        # Allocate before the loop, since an allocation may synchronize with the GPU.
        copies = example.new_zeros((count, *example.shape))
        for copy in copies:
            image = next(batches)["image"]
            if busy:
                with torch.cuda.device(gpu):
                    torch.cuda._sleep(_BUSY_CYCLES)
            copy.copy_(image)
            del image
        return list(copies.cpu().numpy())


def _with_pinned_memory(loader: fl.Loader, gpu: int | None, count: int) -> list[Any]:
    import torch

    copies = []
    with loader.replace(device="cpu", pin_memory=True) as on_host, torch.cuda.device(gpu):
        for batch in itertools.islice(on_host.repeat(), count):
            if not batch["image"].is_pinned():
                raise fl.DeviceError("the batch is not in pinned memory")
            torch.cuda._sleep(_BUSY_CYCLES)
            copies.append(batch["image"].cuda(non_blocking=True))
    return [copy.cpu().numpy() for copy in copies]


def _with_jax(loader: fl.Loader, gpu: int | None, count: int, busy: bool = False) -> list[Any]:
    import jax
    import numpy as np

    batches = loader.repeat()
    if busy:
        load = jax.numpy.zeros((_BUSY_SIDE, _BUSY_SIDE), device=jax.local_devices()[gpu])
    copies = []
    for _ in range(count):
        if busy:
            load = load @ load
        copies.append(next(batches)["image"].copy())
    return list(map(np.asarray, copies))

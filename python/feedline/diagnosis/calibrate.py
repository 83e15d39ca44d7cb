"""Derives the model's costs from the measurements."""

from typing import Literal

from feedline.diagnosis.measure import Findings
from feedline.diagnosis.model import Costs, Work

# The assumed seconds to copy and checksum one cached byte, if no cached prefix was timed.
HIT_BYTE = 0.15e-9


def calibrate(found: Findings, ideal: float, delivers_on_host: bool) -> Costs:
    """Returns the costs. Also rescales the probe's times, from few samples, to fit longer runs."""
    probe, one = found.probe, found.one_thread
    cpu = one.cpu - one.loop_cpu
    probed = probe.total()
    scale = _clip((cpu - found.hit - found.batching) / max(probed.cpu, 1e-12), 0.3, 3)
    waiting = max(one.seconds - cpu, 0) / probed.wait if probed.wait > 0.05 * cpu else 0
    probe.scale(scale, waiting, _fraction_under_gil(found, scale * probed.python))
    boundaries = probe.boundaries()
    overhead = max(cpu - boundaries[0].remaining.cpu, 0)

    hit_byte = HIT_BYTE
    if (kept := found.prefix_kept) and boundaries[probe.prefix].bytes > 2 * boundaries[0].bytes:
        extra = kept.cpu - kept.loop_cpu - overhead - boundaries[probe.prefix].remaining.cpu
        hit_byte = max(extra, 0) / (boundaries[probe.prefix].bytes - boundaries[0].bytes)

    if found.read and not found.setup.cache_fraction:
        # Use the lower time: the probe's few reads may include an outlier, and the loader's a
        # queue.
        probe.read = Work().plus(probe.read, min(found.read / probe.read.seconds, 1))
    read, storage = probe.read, found.many_reads or 0
    storage = min(storage, read.seconds)
    # `overhead` includes a cache hit. A read replaces that hit, and may even be quicker.
    read = Work(read.cpu - min(found.hit, overhead), read.wait)
    if found.has_python_source and not found.is_source_in_processes:
        read = read._replace(python=min(probe.read.cpu, storage or probe.read.cpu))
    many = found.many_threads
    return Costs(
        step=ideal,
        step_cpu=max(found.ideal.cpu - found.ideal.loop_cpu, 0),
        loop=max(found.in_memory.loop_cpu, found.collate),
        boundaries=boundaries,
        overhead=overhead,
        hit_byte=hit_byte,
        contention=_clip((many.cpu - many.loop_cpu) / max(cpu, 1e-12), 1, 2),
        read=read,
        storage=storage,
        reads_ahead=_reads_ahead(found),
        prefix=probe.prefix,
        prepared=probe.prepared,
        ray_steps=probe.ray_steps,
        dataset_samples=found.dataset_samples,
        free_memory=found.free_memory,
        delivers_on_host=delivers_on_host,
    )


def _reads_ahead(found: Findings) -> Literal["by itself", "if asked", "never"]:
    if found.probe.reads_lazily or found.is_source_in_processes or not found.is_source_thread_safe:
        return "never"
    return "if asked" if found.has_python_source else "by itself"


def _fraction_under_gil(found: Findings, python_cpu: float) -> float:
    """Estimates the fraction of the Python steps' CPU time that holds the GIL.

    NumPy and others release the GIL, but that shows only if Python kept more than one core busy.
    """
    seconds, threads = found.many_threads.seconds, found.thread_count
    cores_in_python = python_cpu / seconds
    if cores_in_python < 0.7 or min(found.setup.cores, threads) == 1:
        return 1
    if cores_in_python < 1.2:
        return 1 / cores_in_python  # Over 1 if threads lose time in passing the GIL on.
    serial = (threads * seconds - found.one_thread.seconds) / (threads - 1)  # Amdahl's law.
    return _clip(serial, 0, seconds) / python_cpu


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)

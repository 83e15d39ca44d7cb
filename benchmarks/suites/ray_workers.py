"""Measures what one Ray worker adds to a trainer, and the same for tf.data service.

The trainer and the worker each have one core. It needs root, because it runs in network namespaces
that have no route out.
"""

import argparse
import contextlib
import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from benchmarks.harness.rounds import interleave, medians, ratios, run_loop
from benchmarks.harness.servers import ray_cluster
from benchmarks.pipelines import TRAINING, spin

TRAINER_CORE, WORKER_CORE = sorted(os.sched_getaffinity(0))[:2]
BATCH_SIZE = 64
# A worker's gain depends on how much work goes into each byte that it sends.
PIPELINES = {
    "training": TRAINING,
    "small": [TRAINING[0], fl.RandomResizedCrop(96), *TRAINING[2:]],
    "costly": [
        *TRAINING[:3],
        fl.ColorJitter(0.8, 0.8, 0.8, 0.2),
        fl.GaussianBlur(23, (0.1, 2.0)),
        *TRAINING[3:],
    ],
    "python": [*TRAINING[:3], fl.Map(spin, "label", pure=True), *TRAINING[3:]],
    "only python": [fl.Map(spin, "label")],
    # These take less time to make than to receive.
    "cheap": [fl.RandomCrop(32, padding=4), *TRAINING[2:]],
    "flip": TRAINING[2:],
}
# The pipelines that read arrays in memory, and the side of their images.
ARRAY_SIDES = {"only python": 4, "cheap": 32, "flip": 224}


def source_for(pipeline: str, folder: str) -> Any:
    if (side := ARRAY_SIDES.get(pipeline)) is None:
        return fl.Concat([fl.ImageFolder(folder)] * 80)
    images = np.random.default_rng(0).integers(0, 256, (250, side, side, 3), np.uint8)
    return fl.Concat([fl.Arrays(image=images, label=np.arange(250))] * 800)


def core_seconds(core: int) -> float:
    """Returns a core's busy time, which includes all processes and the kernel's network work."""
    line = next(
        x for x in Path("/proc/stat").read_text().splitlines() if x.startswith(f"cpu{core} ")
    )
    user, nice, system, _, _, interrupts, soft_interrupts = map(int, line.split()[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def measure(batches: Iterator[Any], step: float, seconds: float) -> tuple[float, float, float]:
    """Returns samples a second, and the CPU µs per sample of this process and of its whole core."""
    run_loop(batches, 1.5, step)  # This uses up the batches that were prefetched.
    before = time.process_time(), core_seconds(TRAINER_CORE)
    count, elapsed = run_loop(batches, seconds, step)
    process, core = time.process_time() - before[0], core_seconds(TRAINER_CORE) - before[1]
    samples = count * BATCH_SIZE
    return samples / elapsed, process / samples * 1e6, core / samples * 1e6


def compare(
    cases: dict[str, tuple[Iterator[Any], float]], options: argparse.Namespace
) -> dict[str, float]:
    """Times each (batches, step), prints it beside the first one, and returns the median rates."""

    def take_turn(name: str) -> tuple[float, float, float]:
        result = measure(*cases[name], options.seconds)
        time.sleep(1)  # The loader must stop prefetching before the next turn.
        return result

    results = interleave(cases, take_turn, options.rounds)
    rates = {name: [rate for rate, _, _ in measured] for name, measured in results.items()}
    reference = next(iter(rates.values()))
    for name, measured in results.items():
        rate, process, core = medians(measured)
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios(rates[name], reference))
        costs = f"{process:.0f} µs in the process, {core:.0f} on its core"
        print(f"  {name}: {rate:,.0f}/s ({each}); {costs}")
    return {name: statistics.median(measured) for name, measured in rates.items()}


def measure_feedline(options: argparse.Namespace) -> None:
    ray_cluster.Node(0, cpus=0, core=TRAINER_CORE).wait()
    worker = ray_cluster.Node(1, cpus=1, core=WORKER_CORE).wait()
    for name in options.pipelines:
        source = source_for(name, options.folder)
        with contextlib.ExitStack() as loaders:

            def batches(ops: Any, loaders: Any = loaders, source: Any = source) -> Iterator[Any]:
                loader = fl.Loader(
                    source, ops, batch_size=BATCH_SIZE, shuffle=True, seed=0, threads=1
                )
                endless: Iterator[Any] = loaders.enter_context(loader).repeat()
                next(endless)
                measure(endless, 0, 1)
                return endless

            def on_ray(local: bool, name: str = name) -> list[Any]:
                place = fl.Ray(
                    1, pool=name, address=ray_cluster.ADDRESS, local=local, fallback=False
                )
                return [fl.On(place, PIPELINES[name])]

            alone, both, received = map(batches, [PIPELINES[name], on_ray(True), on_ray(False)])
            rate = measure(alone, 0, 2)[0]
            step = BATCH_SIZE / (4 * rate)
            print(f"feedline, {name}, with a step of {step * 1e3:.0f} ms:")
            cases = {"alone": alone, "with a worker": both, "only receiving": received}
            rates = compare({case: (endless, step) for case, endless in cases.items()}, options)
            if not options.need:
                continue
            step = BATCH_SIZE / (options.need * rates["with a worker"])
            print(f"with a step of {step * 1e3:.0f} ms, which needs {options.need:.0%} of that:")
            compare({"no stall": (iter(int, 1), step), "with a worker": (both, step)}, options)
    worker.kill()


def measure_tf_data_service(options: argparse.Namespace) -> None:
    import tensorflow as tf

    from benchmarks.peers.images_tf import normalization
    from benchmarks.peers.tf_service import Service

    service = Service(WORKER_CORE)
    paths = list(fl.ImageFolder(options.folder).column("path"))
    scale, shift = normalization()

    def load(path: Any) -> Any:
        file = tf.io.read_file(path)
        start, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(file),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            area_range=(0.08, 1.0),
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(file, tf.concat([start[:2], size[:2]], 0), channels=3)
        return tf.cast(tf.image.random_flip_left_right(tf.image.resize(crop, [224, 224])), tf.uint8)

    def batches(is_served: bool) -> Iterator[Any]:
        files = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths)).repeat()
        pixels = files.map(load).batch(BATCH_SIZE)
        if is_served:
            pixels = pixels.apply(service.distribute())
        floats = pixels.map(lambda images: tf.cast(images, tf.float32) * scale + shift)
        endless: Iterator[Any] = iter(floats.prefetch(2))
        next(endless)
        return endless

    with service.worker as worker:
        alone, received = batches(False), batches(True)
        step = BATCH_SIZE / (4 * measure(alone, 0, 2)[0])
        print(f"tf.data service, training, with a step of {step * 1e3:.0f} ms:")
        compare({"alone": (alone, step), "only receiving": (received, step)}, options)
        del received
        local_worker = service.start_local_worker()
        compare({"alone": (alone, step), "with a worker": (batches(True), step)}, options)
        local_worker.stop()
        worker.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pipelines", nargs="*", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--without-tf", action="store_true")
    parser.add_argument(
        "--need",
        type=float,
        default=0.9,
        help="the fraction of the rate with a worker that the last step needs; 0 skips it",
    )
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not os.environ.get("FEEDLINE_ISOLATED"):
        sys.exit(
            ray_cluster.run_isolated([sys.executable, *sys.orig_argv[1:]], TF_CPP_MIN_LOG_LEVEL="2")
        )
    os.sched_setaffinity(0, {TRAINER_CORE})
    if not options.without_tf:
        measure_tf_data_service(options)
    if options.pipelines:
        measure_feedline(options)


if __name__ == "__main__":
    main()

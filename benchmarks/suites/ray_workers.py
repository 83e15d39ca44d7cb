"""What one Ray worker adds to a trainer, each pinned to a core, with tf.data service beside it.

It needs root, as it runs in network namespaces with no route out.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.pipelines import MEAN, STD, TRAINING
from tests.python.ray_cluster import ADDRESS, Node, run_isolated

TRAINER_CORE, WORKER_CORE = sorted(os.sched_getaffinity(0))[:2]
BATCH_SIZE = 64
# What a worker adds depends on the work that goes into each byte that it sends.
PIPELINES = {
    "training": TRAINING,
    "small": [TRAINING[0], fl.RandomResizedCrop(96), *TRAINING[2:]],
    "costly": [
        *TRAINING[:3],
        fl.ColorJitter(0.8, 0.8, 0.8, 0.2),
        fl.GaussianBlur(23, (0.1, 2.0)),
        *TRAINING[3:],
    ],
}
TF_WORKER = """
import sys, tensorflow as tf
service = tf.data.experimental.service
service.WorkerServer(service.WorkerConfig(sys.argv[1], "localhost:%port%")).join()
"""


def core_seconds(core: int) -> float:
    """Of all processes, and of the kernel's work on the network."""
    line = next(
        x for x in Path("/proc/stat").read_text().splitlines() if x.startswith(f"cpu{core} ")
    )
    user, nice, system, _, _, interrupts, soft_interrupts = map(int, line.split()[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def measure(batches: Iterator[Any], step: float, seconds: float) -> tuple[float, float, float]:
    """Samples a second, and the µs a sample of this process and of its whole core."""
    for length in (1.5, seconds):  # The first part uses up what was prefetched.
        count, start = 0, time.perf_counter()
        before = time.process_time(), core_seconds(TRAINER_CORE)
        while time.perf_counter() - start < length:
            next(batches)
            time.sleep(step)
            count += BATCH_SIZE
    own, all_ = time.process_time() - before[0], core_seconds(TRAINER_CORE) - before[1]
    return count / (time.perf_counter() - start), own / count * 1e6, all_ / count * 1e6


def compare(cases: dict[str, tuple[Iterator[Any], float]], arguments: argparse.Namespace) -> Any:
    """Interleaved. It prints each beside the first, and returns their rates."""
    rounds = []
    for _ in range(arguments.rounds):
        rounds.append([])
        for batches, step in cases.values():
            rounds[-1].append(measure(batches, step, arguments.seconds))
            time.sleep(1)  # Until it has stopped prefetching.
    rates = {}
    for column, name in enumerate(cases):
        rate, own, core = (statistics.median(row[column][i] for row in rounds) for i in range(3))
        ratios = ", ".join(f"{row[column][0] / row[0][0]:.2f}" for row in rounds)
        costs = f"{own:.0f} µs in the process, {core:.0f} on its core"
        print(f"  {name}: {rate:,.0f}/s ({ratios}); {costs}")
        rates[name] = rate
    return rates


def feedline(arguments: argparse.Namespace) -> None:
    Node(0, cpus=0, core=TRAINER_CORE).wait()
    worker = Node(1, cpus=1, core=WORKER_CORE).wait()
    source = fl.Concat([fl.ImageFolder(arguments.folder)] * 80)
    for name in arguments.pipelines:
        with contextlib.ExitStack() as loaders:

            def batches(ops: Any, loaders: Any = loaders) -> Iterator[Any]:
                loader = fl.Loader(
                    source, ops, batch_size=BATCH_SIZE, shuffle=True, seed=0, threads=1
                )
                endless: Iterator[Any] = loaders.enter_context(loader).repeat()
                next(endless)
                measure(endless, 0, 1)
                return endless

            def on_ray(local: bool, name: str = name) -> list[Any]:
                place = fl.Ray(1, pool=name, address=ADDRESS, local=local, fallback=False)
                return [fl.On(place, PIPELINES[name])]

            alone, both, received = map(batches, [PIPELINES[name], on_ray(True), on_ray(False)])
            rate = measure(alone, 0, 2)[0]
            step = BATCH_SIZE / (4 * rate)
            print(f"feedline, {name}, with a step of {step * 1e3:.0f} ms:")
            cases = {"alone": alone, "with a worker": both, "only receiving": received}
            rates = compare({case: (endless, step) for case, endless in cases.items()}, arguments)
            step = BATCH_SIZE / (arguments.need * rates["with a worker"])
            print(f"with a step of {step * 1e3:.0f} ms, which needs {arguments.need:.0%} of that:")
            compare({"no stall": (iter(int, 1), step), "with a worker": (both, step)}, arguments)
    worker.kill()


def tf_data_service(arguments: argparse.Namespace) -> None:
    import tensorflow as tf

    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.partition("://")[2]
    command = ["taskset", "-c", str(WORKER_CORE), sys.executable, "-c", TF_WORKER, address]
    paths = list(fl.ImageFolder(arguments.folder).column("path"))

    # Whole rows, since broadcasting over three values is slow.
    scale = tf.constant([[1 / (255 * std) for std in STD]] * 224)
    shift = tf.constant([[-mean / std for mean, std in zip(MEAN, STD, strict=True)]] * 224)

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
            policy = service.ShardingPolicy.OFF
            pixels = pixels.apply(service.distribute(policy, dispatcher.target, compression=None))
        floats = pixels.map(lambda images: tf.cast(images, tf.float32) * scale + shift)
        endless: Iterator[Any] = iter(floats.prefetch(2))
        next(endless)
        return endless

    with subprocess.Popen(command) as worker:
        alone, received = batches(False), batches(True)
        step = BATCH_SIZE / (4 * measure(alone, 0, 2)[0])
        print(f"tf.data service, training, with a step of {step * 1e3:.0f} ms:")
        compare({"alone": (alone, step), "only receiving": (received, step)}, arguments)
        del received
        # Its way for the trainer to take a share is a worker in the trainer's process.
        local_worker = service.WorkerServer(service.WorkerConfig(address, "localhost:%port%"))
        compare({"alone": (alone, step), "with a worker": (batches(True), step)}, arguments)
        local_worker.stop()
        worker.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pipelines", nargs="*", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--without-tf", action="store_true")
    parser.add_argument("--need", type=float, default=0.9)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not os.environ.get("FEEDLINE_ISOLATED"):
        sys.exit(run_isolated([sys.executable, *sys.orig_argv[1:]], TF_CPP_MIN_LOG_LEVEL="2"))
    os.sched_setaffinity(0, {TRAINER_CORE})
    if not arguments.without_tf:
        tf_data_service(arguments)
    if arguments.pipelines:
        feedline(arguments)


if __name__ == "__main__":
    main()

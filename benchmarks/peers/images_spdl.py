"""SPDL's training and validation pipelines.

SPDL runs any function that releases the GIL on its threads. `job.decoder` chooses between its own
FFmpeg decoder and filters, and torchvision's.
"""

import importlib.metadata
import itertools
import random
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import spdl.io
import spdl.io.utils
import torch
from spdl.pipeline import PipelineBuilder

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import centre_window, checked_shapes, formats_of, random_window
from benchmarks.peers.images_torch import SCALE, SHIFT, Images
from benchmarks.workloads import SIDE, list_files

_DEMUXERS = {"JPEG": "jpeg_pipe", "PNG": "png_pipe", "WebP": "webp_pipe"}
# Otherwise FFmpeg decodes a PNG or WebP file twice, the first time only to learn its size.
_NO_PROBING = {"codec_whitelist": "none", "fflags": "noparse+nofillin"}
_FATAL = 8
_PREFETCH = 2
# Besides those in the sink, each stage holds a batch, and so does each queue and the consumer.
_BUFFERS = _PREFETCH + 6


def ffmpeg_loader(job: Namespace, paths: list[str]) -> Callable[[int], torch.Tensor]:
    """Returns a function that gives a file's crop as uint8, with its channels first."""
    spdl.io.utils.set_ffmpeg_log_level(_FATAL)  # It would report each probe that is refused.
    formats = formats_of(paths)
    demuxer = _DEMUXERS[formats.pop()] if len(formats) == 1 else None
    train = job.pipeline == "train"

    def load(index: int) -> torch.Tensor:
        file = Path(paths[index]).read_bytes()
        options = {**_NO_PROBING, "frame_size": str(len(file))}
        config = spdl.io.demux_config(demuxer, options, buffer_size=len(file))
        frame = spdl.io.decode_packets(spdl.io.demux_image(file, demux_config=config), None)
        x, y, w, h = (random_window if train else centre_window)(frame.width, frame.height)
        flip = "hflip," if train and random.random() < 0.5 else ""
        graph = spdl.io.FilterGraph(
            f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.pix_fmt}:time_base=1,"
            f"crop={w}:{h}:{x}:{y}:exact=1,scale={SIDE}:{SIDE}:flags={job.scaler},"
            f"{flip}format=rgb24,buffersink"
        )
        graph.add_frames(frame)
        return spdl.io.to_torch(spdl.io.convert_frames(graph.get_frames()))[0].permute(2, 0, 1)

    return load


def torchvision_loader(job: Namespace) -> Callable[[int], torch.Tensor]:
    dataset = Images(Namespace(**vars(job), crop_first=True, normalize_batch=True))
    return lambda index: dataset[index][0]


def images(job: Namespace) -> Iterator[torch.Tensor]:
    torch.set_num_threads(1)
    paths, _ = list_files(job.path)
    load = ffmpeg_loader(job, paths) if job.decoder == "ffmpeg" else torchvision_loader(job)
    order = list(range(len(paths)))
    if job.pipeline == "train":
        random.shuffle(order)
    indices = itertools.cycle(order)
    buffers = itertools.cycle(torch.empty(_BUFFERS + job.threads, job.batch_size, 3, SIDE, SIDE))

    # One task for each batch costs the event loop far less than one for each image.
    def load_batch(task: tuple[list[int], torch.Tensor]) -> torch.Tensor:
        for index, row in zip(*task, strict=True):
            row.copy_(load(index)).mul_(SCALE).add_(SHIFT)
        return task[1]

    pipeline = (
        PipelineBuilder()
        .add_source((list(itertools.islice(indices, job.batch_size)), batch) for batch in buffers)
        .pipe(load_batch, concurrency=job.threads, output_order="input")
        .add_sink(_PREFETCH)
        .build(num_threads=job.threads, max_failures=0)  # By default it skips what fails.
    )
    with pipeline.auto_stop():
        yield from pipeline


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(importlib.metadata.version("spdl"), batches)

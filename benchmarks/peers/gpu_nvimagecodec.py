"""nvImageCodec, the library with which DALI decodes on the GPU, including the hardware decoders.

It has no flip, and its files are read and parsed in advance. So it does less than the others.
"""

import queue
import random
import threading
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import torch
from nvidia import nvimgcodec

from benchmarks.harness.child import Shape, report_batches
from benchmarks.harness.system import CORES
from benchmarks.workloads import list_files


def decode_for_ever(job: Namespace, finished: queue.Queue[Shape]) -> None:
    kinds = nvimgcodec.BackendKind
    backends = [nvimgcodec.Backend(kinds.HW_GPU_ONLY, job.hw_decoder_load)]
    backends += map(nvimgcodec.Backend, [kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU, kinds.CPU_ONLY])
    decoder = nvimgcodec.Decoder(0, max(CORES // job.decoders, 1), backends)
    files = [nvimgcodec.CodeStream(Path(x).read_bytes()) for x in set(list_files(job.path)[0])]
    stream = torch.cuda.Stream()
    images = None
    while True:
        chosen = random.choices(files, k=job.batch_size)
        images = decoder.decode(chosen, images=images, cuda_stream=stream.cuda_stream)
        stream.synchronize()
        finished.put((len(images), *images[0].shape))


def batches(job: Namespace) -> Iterator[Shape]:
    """Several decoders overlap one's work on the host with another's on the GPU."""
    finished: queue.Queue[Shape] = queue.Queue()
    for _ in range(job.decoders):
        threading.Thread(target=decode_for_ever, args=(job, finished), daemon=True).start()
    while True:
        yield finished.get(timeout=30)


if __name__ == "__main__":
    report_batches(nvimgcodec.__version__, batches)

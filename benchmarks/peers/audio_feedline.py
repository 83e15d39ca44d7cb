from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import feedline as fl
from benchmarks.harness.child import (
    BAND_MASK,
    BANDS,
    EPOCH_LENGTH,
    FRAME,
    HOP,
    RATE,
    TIME_MASK,
    serve,
)


def batches(job: Namespace) -> Iterator[Any]:
    folder = fl.AudioFolder(job.path)
    ops = [
        fl.DecodeAudio(RATE),
        fl.MelSpectrogram(RATE, job.n_fft, FRAME, HOP, n_mels=BANDS),
        fl.AmplitudeToDB(),
        fl.FrequencyMasking(BAND_MASK),
        fl.TimeMasking(TIME_MASK),
        fl.PadBatch(),
    ]
    source = fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1))
    for batch in fl.Loader(source, ops, batch_size=job.batch_size, shuffle=True).repeat():
        yield batch["audio"].shape


serve(fl.__version__, batches)

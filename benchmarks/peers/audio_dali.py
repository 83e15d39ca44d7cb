from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import BAND_MASK, BANDS, FRAME, HOP, RATE, TIME_MASK, listing, serve


def batches(job: Namespace) -> Iterator[Any]:
    paths, labels = listing(job.path)
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        files, label = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)
        # The lowest quality has 3 lobes, which is half of what the others use.
        audio, _ = fn.decoders.audio(files, sample_rate=RATE, downmix=True, quality=0)
        powers = fn.spectrogram(
            audio, nfft=job.n_fft, window_length=FRAME, window_step=HOP, layout=job.layout
        )
        mel = fn.mel_filter_bank(powers, sample_rate=RATE, nfilter=BANDS, mel_formula="htk")
        masked = fn.erase(
            fn.to_decibels(mel, reference=1.0, cutoff_db=-100),
            anchor=fn.stack(fn.random.uniform(range=[0, 0.8]), fn.random.uniform(range=[0, 0.8])),
            shape=fn.stack(*(fn.random.uniform(range=[0, n]) for n in (BAND_MASK, TIME_MASK))),
            normalized_anchor=True,
            axes=[job.layout.index(axis) for axis in "ft"],
        )
        pipeline.set_outputs(fn.pad(masked), label)
    pipeline.build()
    while True:
        spectra, _ = pipeline.run()
        shape = spectra[0].shape()
        yield (len(spectra), *(shape if job.layout == "ft" else shape[::-1]))


serve(dali.__version__, batches)

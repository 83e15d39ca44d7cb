"""DALI's log-mel pipeline, on the CPU."""

from argparse import Namespace
from collections.abc import Iterator

from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import BAND_MASK, BANDS, FRAME, HOP, N_FFT, RATE, TIME_MASK, list_files


def batches(job: Namespace) -> Iterator[Shape]:
    paths, labels = list_files(job.path)
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        files, label = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)
        # The lowest quality of resampling has 3 lobes, half as many as the other loaders use.
        audio, _ = fn.decoders.audio(files, sample_rate=RATE, downmix=True, quality=0)
        powers = fn.spectrogram(
            audio, nfft=N_FFT, window_length=FRAME, window_step=HOP, layout=job.layout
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


if __name__ == "__main__":
    report_batches(dali.__version__, batches)

"""torchaudio's log-mel pipeline, in a DataLoader."""

from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from typing import Any

import soundfile
import torch
import torchaudio
from torchaudio import transforms

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import BAND_MASK, BANDS, FRAME, HOP, N_FFT, RATE, TIME_MASK, list_files

resampler = cache(lambda rate: transforms.Resample(rate, RATE))


class Clips(torch.utils.data.Dataset):
    def __init__(self, job: Namespace) -> None:
        self.paths, self.labels = list_files(job.path)
        self.features = torch.nn.Sequential(
            transforms.MelSpectrogram(RATE, N_FFT, FRAME, HOP, n_mels=BANDS),
            transforms.AmplitudeToDB(),
            transforms.FrequencyMasking(BAND_MASK),
            transforms.TimeMasking(TIME_MASK),
        )
        self.by_batch = job.by_batch

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        frames, rate = soundfile.read(self.paths[index], dtype="float32")
        wave = torch.from_numpy(frames)
        if wave.ndim == 2:  # This sum is many times faster than a mean over the channels.
            wave = sum(wave.unbind(1)) / wave.shape[1]
        wave = resampler(rate)(wave)
        return wave if self.by_batch else self.features(wave).T

    def collate(self, clips: list[Any]) -> Any:
        padded = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)
        return self.features(padded) if self.by_batch else padded.transpose(1, 2)


def batches(job: Namespace) -> Iterator[Shape]:
    clips = Clips(job)
    loader = torch.utils.data.DataLoader(
        clips,
        job.batch_size,
        shuffle=True,
        num_workers=job.threads,
        collate_fn=clips.collate,
        persistent_workers=True,
    )
    while True:
        for spectra in loader:
            yield spectra.shape


if __name__ == "__main__":
    report_batches(torchaudio.__version__, batches)

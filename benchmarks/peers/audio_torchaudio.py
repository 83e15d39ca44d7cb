from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from typing import Any

import soundfile
import torch
import torchaudio
from torchaudio import transforms

from benchmarks.harness.child import BAND_MASK, BANDS, FRAME, HOP, RATE, TIME_MASK, listing, serve

resampler = cache(lambda rate: transforms.Resample(rate, RATE))


class Clips(torch.utils.data.Dataset):
    def __init__(self, job: Namespace) -> None:
        self.paths, self.labels = listing(job.path)
        self.features = torch.nn.Sequential(
            transforms.MelSpectrogram(RATE, job.n_fft, FRAME, HOP, n_mels=BANDS),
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
        if wave.ndim == 2:  # Many times faster than a mean over that axis.
            wave = sum(wave.unbind(1)) / wave.shape[1]
        wave = resampler(rate)(wave)
        return wave if self.by_batch else self.features(wave).T

    def collate(self, clips: list[Any]) -> Any:
        padded = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)
        return self.features(padded) if self.by_batch else padded.transpose(1, 2)


def batches(job: Namespace) -> Iterator[Any]:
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


serve(torchaudio.__version__, batches)

"""Clips for the audio tests."""

import io

import numpy as np
import soundfile
from numpy.testing import assert_allclose

import feedline as fl


def sound(frames, channels=None, seed=0):
    """Returns a rising tone over noise, of shape (frames,) or (channels, frames)."""
    rng = np.random.default_rng(seed)
    shape = (frames,) if channels is None else (channels, frames)
    time = np.arange(frames)
    pitch = rng.uniform(0.02, 0.2, (*shape[:-1], 1))
    wave = 0.4 * np.sin(pitch * time * (1 + time / frames)) + rng.normal(0, 0.05, shape)
    return wave.astype(np.float32)


def encode(wave, rate=16000, format="WAV", subtype=None):
    file = io.BytesIO()
    with soundfile.SoundFile(
        file, "w", rate, len(np.atleast_2d(wave)), subtype, None, format
    ) as out:
        for start in range(0, wave.shape[-1], 1 << 14):  # Vorbis overflows the stack on more.
            out.write(wave[..., start : start + (1 << 14)].T)
    return file.getvalue()


def read(file):
    """Returns libsndfile's decoding of a file's bytes, as (channels, frames), and the rate."""
    with soundfile.SoundFile(io.BytesIO(file)) as opened:
        return opened.read(opened.frames, "float32", always_2d=True).T, opened.samplerate


def through(ops, audio, **fields):
    """Returns the result of `ops` for one clip, or for one file's bytes."""
    with fl.Loader([{"audio": audio, **fields}], ops, batch_size=1, threads=1) as loader:
        return next(iter(loader))["audio"][0]


def assert_near(actual, expected, fraction_of_peak):
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    assert_allclose(actual, expected, rtol=0, atol=fraction_of_peak * np.abs(expected).max())

"""tf.data's log-mel pipeline.

TensorFlow decodes only 16-bit WAV. It has no resampler, so a convolution does that work.
"""

import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import BAND_MASK, BANDS, FRAME, HOP, N_FFT, RATE, TIME_MASK, list_files


def resampler(rate: int) -> Any:
    down, up = (value // math.gcd(rate, RATE) for value in (rate, RATE))
    cutoff = 0.99 * min(up / down, 1)
    reach = math.ceil(6 / cutoff)
    offsets = cutoff * (np.arange(-reach, reach + down)[:, None] - np.arange(up) * down / up)
    weights = cutoff * np.sinc(offsets) * np.cos(offsets.clip(-6, 6) * np.pi / 12) ** 2
    kernel = tf.constant(weights[:, None], tf.float32)
    return lambda wave: tf.reshape(tf.nn.conv1d(wave[None, :, None], kernel, down, "SAME"), [-1])


def random_mask(extent: Any, widest: int) -> Any:
    """Returns `extent` ones, with a random run of zeros that is shorter than `widest`."""
    start = tf.random.uniform([], 0, extent, tf.int32)
    end = start + tf.random.uniform([], 0, widest, tf.int32)
    return tf.cast((tf.range(extent) < start) | (tf.range(extent) >= end), tf.float32)


def batches(job: Namespace) -> Iterator[Shape]:
    paths, _ = list_files(job.path)
    resample = resampler(int(tf.audio.decode_wav(tf.io.read_file(paths[0])).sample_rate))
    filters = tf.signal.linear_to_mel_weight_matrix(BANDS, N_FFT // 2 + 1, RATE, 0, RATE / 2)

    def prepare(path: Any) -> Any:
        wave = resample(tf.reduce_mean(tf.audio.decode_wav(tf.io.read_file(path)).audio, 1))
        if job.one_kernel:  # This kernel rounds the frame up to a power of two.
            powers = tf.raw_ops.AudioSpectrogram(
                input=wave[:, None], window_size=FRAME, stride=HOP, magnitude_squared=True
            )[0]
        else:
            spectrum = tf.signal.stft(wave, FRAME, HOP, N_FFT)
            powers = tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2
        decibels = tf.math.log(tf.maximum(powers @ filters, 1e-10)) * (10 / math.log(10))
        return (
            decibels
            * random_mask(BANDS, BAND_MASK)
            * random_mask(tf.shape(powers)[0], TIME_MASK)[:, None]
        )

    dataset = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths)).repeat()
    dataset = dataset.map(prepare, job.threads or tf.data.AUTOTUNE, False)
    for spectra in dataset.padded_batch(job.batch_size).prefetch(2):
        yield spectra.shape[0], spectra.shape[2], spectra.shape[1]


if __name__ == "__main__":
    report_batches(tf.__version__, batches)

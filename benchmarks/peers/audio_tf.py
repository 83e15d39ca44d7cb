"""TensorFlow decodes only 16-bit WAV, and has no resampler, so that is a convolution here."""

import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.harness.child import BAND_MASK, BANDS, FRAME, HOP, RATE, TIME_MASK, listing, serve


def resampler(rate: int) -> Any:
    down, up = (value // math.gcd(rate, RATE) for value in (rate, RATE))
    cutoff = 0.99 * min(up / down, 1)
    reach = math.ceil(6 / cutoff)
    places = cutoff * (np.arange(-reach, reach + down)[:, None] - np.arange(up) * down / up)
    weights = cutoff * np.sinc(places) * np.cos(places.clip(-6, 6) * np.pi / 12) ** 2
    kernel = tf.constant(weights[:, None], tf.float32)
    return lambda wave: tf.reshape(tf.nn.conv1d(wave[None, :, None], kernel, down, "SAME"), [-1])


def kept(extent: Any, widest: int) -> Any:
    start = tf.random.uniform([], 0, extent, tf.int32)
    end = start + tf.random.uniform([], 0, widest, tf.int32)
    return tf.cast((tf.range(extent) < start) | (tf.range(extent) >= end), tf.float32)


def batches(job: Namespace) -> Iterator[Any]:
    paths, _ = listing(job.path)
    resample = resampler(int(tf.audio.decode_wav(tf.io.read_file(paths[0])).sample_rate))
    filters = tf.signal.linear_to_mel_weight_matrix(BANDS, job.n_fft // 2 + 1, RATE, 0, RATE / 2)

    def prepare(path: Any) -> Any:
        wave = resample(tf.reduce_mean(tf.audio.decode_wav(tf.io.read_file(path)).audio, 1))
        if job.one_kernel:  # It rounds the frame up to a power of two.
            powers = tf.raw_ops.AudioSpectrogram(
                input=wave[:, None], window_size=FRAME, stride=HOP, magnitude_squared=True
            )[0]
        else:
            spectrum = tf.signal.stft(wave, FRAME, HOP, job.n_fft)
            powers = tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2
        decibels = tf.math.log(tf.maximum(powers @ filters, 1e-10)) * (10 / math.log(10))
        return decibels * kept(BANDS, BAND_MASK) * kept(tf.shape(powers)[0], TIME_MASK)[:, None]

    dataset = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths)).repeat()
    dataset = dataset.map(prepare, job.threads or tf.data.AUTOTUNE, False)
    for spectra in dataset.padded_batch(job.batch_size).prefetch(2):
        yield spectra.shape[0], spectra.shape[2], spectra.shape[1]


serve(tf.__version__, batches)

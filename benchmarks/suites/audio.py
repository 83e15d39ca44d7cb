"""Measures a log-mel pipeline beside DALI, tf.data and torchaudio."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import feedline as fl
from benchmarks.harness import comparison as race
from benchmarks.harness.process import Contestant
from benchmarks.peers.environments import PEERS

CORES = len(os.sched_getaffinity(0))
SETUPS = {
    "dali": [{"threads": n, "layout": axes} for n in (CORES, CORES + 1) for axes in ("ft", "tf")],
    "tf": [{"threads": n, "one_kernel": one} for n in (CORES, 0) for one in (True, False)],
    "torchaudio": [
        {"threads": n, "by_batch": batched} for n in (CORES, CORES + 1) for batched in (True, False)
    ],
}
# The rate, the channels and the format.
LONG_SETS = {"48 kHz WAV": (48000, 1, "wav"), "44.1 kHz stereo WAV": (44100, 2, "wav")}
LONG_SETS |= {"16 kHz FLAC": (16000, 1, "flac")}


def make_long_clips(recordings: Path, out: Path, rate: int, channels: int, suffix: str) -> Path:
    """32 clips of 4 to 12 seconds."""
    source = fl.Concat([fl.AudioFolder(recordings, labeled=False)] * 32)
    ops = [fl.DecodeAudio(rate), fl.RandomCropAudio(seconds=12, padding_mode="wrap")]
    clips = fl.Loader(source, ops, batch_size=32).peek()["audio"]
    (out / "all").mkdir(parents=True)
    for number, clip in enumerate(clips):
        frames = np.tile(clip[: rate * (16 + number) // 4, None], channels)
        soundfile.write(out / f"all/{number}.{suffix}", frames, rate, "PCM_16")
    return out


def compare(options: argparse.Namespace, folder: Path) -> list[dict[str, Any]]:
    job = {"path": str(folder), "pipeline": "logmel", "batch_size": 32, "n_fft": 512}
    is_wav = all(path.endswith(".wav") for path in fl.AudioFolder(folder).column("path"))
    with contextlib.ExitStack() as running:
        ours = Contestant(Path(sys.executable), "audio_feedline", job)
        field = {"feedline": running.enter_context(contextlib.closing(ours))}
        setups = {}
        for key, choices in SETUPS.items():
            if key == "tf" and not is_wav:
                continue
            peer = PEERS[key]
            python = peer.install(options.peers_dir)
            setups[peer.name], field[peer.name] = race.best_setup(
                peer.name, python, f"audio_{key}", job, choices, running
            )
        return race.race(field, setups, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, help="audio files of one rate, in class folders")
    parser.add_argument("--recordings", type=Path, help="audio files to make longer clips from")
    race.add_arguments(parser)
    options = parser.parse_args()
    if not options.clips and not options.recordings:
        parser.error("give --clips or --recordings")
    results = {"clips": compare(options, options.clips)} if options.clips else {}
    for name, form in LONG_SETS.items() if options.recordings else ():
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = compare(
                options, make_long_clips(options.recordings, Path(scratch), *form)
            )
    race.report(results, options)


if __name__ == "__main__":
    main()

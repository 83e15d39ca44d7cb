"""Measures a log-mel pipeline beside DALI, tf.data and torchaudio."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import feedline as fl
from benchmarks.harness import suite
from benchmarks.harness.comparison import Row, Setup
from benchmarks.harness.system import CORES

SETUPS: dict[str, list[Setup]] = {
    "dali": [{"threads": n, "layout": axes} for n in (CORES, CORES + 1) for axes in ("ft", "tf")],
    "tf": [{"threads": n, "one_kernel": one} for n in (CORES, 0) for one in (True, False)],
    "torchaudio": [
        {"threads": n, "by_batch": batched} for n in (CORES, CORES + 1) for batched in (True, False)
    ],
}
# The sample rate, the number of channels and the file format of each set of long clips.
LONG_SETS = {"48 kHz WAV": (48000, 1, "wav"), "44.1 kHz stereo WAV": (44100, 2, "wav")}
LONG_SETS |= {"16 kHz FLAC": (16000, 1, "flac")}


def make_long_clips(recordings: Path, out: Path, rate: int, channels: int, suffix: str) -> Path:
    """Cuts 32 clips of 4 to 12 seconds from the recordings, and returns their folder."""
    source = fl.Concat([fl.AudioFolder(recordings, labeled=False)] * 32)
    ops = [fl.DecodeAudio(rate), fl.RandomCropAudio(seconds=12, padding_mode="wrap")]
    clips = fl.Loader(source, ops, batch_size=32).peek()["audio"]
    (out / "all").mkdir(parents=True)
    for number, clip in enumerate(clips):
        frames = np.tile(clip[: rate * (16 + number) // 4, None], channels)
        soundfile.write(out / f"all/{number}.{suffix}", frames, rate, "PCM_16")
    return out


def compare(options: argparse.Namespace, folder: Path) -> list[Row]:
    is_wav = all(path.endswith(".wav") for path in fl.AudioFolder(folder).column("path"))
    # TensorFlow decodes only WAV.
    setups = {peer: tried for peer, tried in SETUPS.items() if is_wav or peer != "tf"}
    with tempfile.TemporaryDirectory() as scratch:
        job = {"path": str(folder), "pipeline": "logmel", "batch_size": 32, "scratch": scratch}
        return suite.compare_with_peers(job, "audio", setups, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, help="audio files of one rate, in class folders")
    parser.add_argument("--recordings", type=Path, help="audio files to make longer clips from")
    suite.add_arguments(parser, list(SETUPS))
    options = parser.parse_args()
    if not options.clips and not options.recordings:
        parser.error("give --clips or --recordings")
    results = {"clips": compare(options, options.clips)} if options.clips else {}
    for name, form in LONG_SETS.items() if options.recordings else ():
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = compare(
                options, make_long_clips(options.recordings, Path(scratch), *form)
            )
    suite.print_results(results, options)


if __name__ == "__main__":
    main()

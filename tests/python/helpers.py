"""Test data, comparisons and subprocess helpers that many test files use."""

import contextlib
import io
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

TESTS = Path(__file__).parent
CHECKOUT = TESTS.parents[1]
EMULATOR_FOLDER = CHECKOUT / "build/release/cuda/emulator"
LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "OMPI_", "PMI_", "SLURM_")
COMMAND = [sys.executable, "-m", "feedline"]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
AUGMENT = [fl.DecodeImage(), fl.RandomResizedCrop(16), fl.RandomHorizontalFlip()]
EXTREME_SETTINGS = [
    {"threads": 1, "prefetch": 1, "batch_size": 1},
    {"threads": 5, "prefetch": 40},
    {"rank": 1, "world_size": 3, "last": "pad"},
]


def skip_unless_in_ci(reason):
    """Skips a test that lacks something it needs. CI must have everything, so there it fails."""
    import pytest  # The programs that tests start import this module too, and start faster without.

    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def emulator_variables():
    """Returns the variables that give a new process the emulated libcuda, not a real one."""
    if not (EMULATOR_FOLDER / "libcuda.so.1").exists():
        skip_unless_in_ci("there is no CUDA emulator; ./run test builds it, with nvcc")
    return {"LD_LIBRARY_PATH": str(EMULATOR_FOLDER)}


def wait_until(condition, seconds=180):
    """Polls until `condition()` is true. The time limit only catches a hang."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def picture(height, width, seed=0, channels=3):
    """Returns an image of smooth shapes with grain, a little like a photo."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[:height, :width]
    waves = [np.sin(y * rng.random() / 3) * np.cos(x * rng.random() / 3) for _ in range(channels)]
    image = 128 + 110 * np.stack(waves, -1) + rng.normal(0, 12, (height, width, channels))
    return image.clip(0, 255).astype(np.uint8)


def encode(image, format="JPEG", **options):
    """Returns the bytes of an image file, as Pillow writes it."""
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file.getvalue()


def write(path, content):
    """Writes bytes to a file, making its folders, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def make_folder(root, count):
    """Writes `count` JPEGs of different sizes into three class folders, and returns `root`."""
    for i in range(count):
        write(root / f"class{i % 3}" / f"{i:03}.jpg", encode(picture(40 + i, 70 - i, i)))
    return root


def apply(ops, image, **settings):
    """Returns what `ops` make of one image, or of one file's bytes."""
    with fl.Loader([{"image": image}], ops, batch_size=1, threads=1, **settings) as loader:
        return next(iter(loader))["image"][0]


def decode(file, **arguments):
    return apply([fl.DecodeImage(**arguments)], file)


def pillow(file, mode="RGB"):
    """Returns Pillow's decoding of a file's bytes, with a channel axis."""
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(file)).convert(mode)))


def numbers(count):
    return [{"number": i} for i in range(count)]


def indices(batches):
    return [int(index) for batch in batches for index in batch["index"]]


def samples(batches):
    """Returns the index and the image's bytes of each sample."""
    return [
        (int(index), image.tobytes())
        for batch in batches
        for index, image in zip(batch["index"], batch["image"], strict=True)
    ]


def assert_same_batches(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert list(ours) == list(theirs)
        for name, values in theirs.items():
            assert type(ours[name]) is type(values)
            for a, b in zip(ours[name], values, strict=True):
                assert_array_equal(a, b, strict=True)


def python_command(program, *arguments):
    """Returns a command that runs `program` in a new interpreter, which can import this module."""
    prelude = f"import sys; sys.path.insert(0, {str(TESTS)!r})\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(program), *map(str, arguments)]


def run_python(program, *arguments):
    """Runs a program that must end cleanly, and returns its output. The timeout catches a hang."""
    done = subprocess.run(
        python_command(program, *arguments), capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def cli(*arguments, code=0):
    """Runs the `feedline` command, checks its exit code, and returns the finished process."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert done.returncode == code, done.stderr
    return done


def status(key):
    """Returns a number from /proc/self/status. Sizes are in kB."""
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0])


def difference(a, b):
    """Returns `a - b` as floats. The shapes must be equal, apart from a channel axis of 1."""
    a, b = np.atleast_3d(a, b)
    assert a.shape == b.shape
    return a.astype(float) - b


def draws(ops, sample, count, **settings):
    """Returns one batch of `count` random results of `ops` for the same sample."""
    (batch,) = fl.Loader([sample] * count, ops, batch_size=count, **settings)
    return batch


def open_files(name):
    """Returns the `stat` of each open file whose path contains `name`."""
    found = {}
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if name in os.readlink(link):
                status = link.stat()
                if name in os.readlink(link):  # A thread may have reused the descriptor.
                    found[status.st_ino] = status
    return list(found.values())

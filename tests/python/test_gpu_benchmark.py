"""That benchmarks/suites/gpu.py works, on the emulator. Its timings there mean nothing."""

import json
import os
import subprocess
import sys

from helpers import CHECKOUT, encode, picture, write


def test_a_peer_that_fails_does_not_end_the_run(emulated_gpu, tmp_path, cache):
    write(tmp_path / "class/photo.jpg", encode(picture(200, 300), quality=95))
    options = (
        "--pipelines flip --peers dali --dali false --json "
        "--batch-size 2 --first-epoch-mb 0.2 --rounds 1 --seconds 0.5"
    )
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.suites.gpu", tmp_path, *options.split()],
        cwd=CHECKOUT,
        env=os.environ | emulated_gpu,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    result = json.loads(done.stdout)["pipelines"]["flip"]
    assert list(result["failed"]) == ["DALI"]
    assert [(row["loader"], row["ratio"]) for row in result["rows"]] == [
        (f"feedline, {where}", None) for where in ("CPU", "GPU", "GPU, first epoch")
    ]
    assert os.listdir(cache) == []

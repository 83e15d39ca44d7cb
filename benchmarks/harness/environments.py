"""Installs each peer in a conda environment of its own, since their dependencies conflict."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness.system import CHECKOUT

DEFAULT_PEERS_FOLDER = CHECKOUT / "build/peers"


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    packages: tuple[str, ...]
    # The CUDA version to pretend that the machine has. DALI has no build without CUDA, although
    # it runs without a GPU.
    cuda: str = ""


PEERS = {
    "dali": Peer("DALI (CPU)", ("nvidia-dali-python",), cuda="13.0"),
    "tf": Peer("tf.data", ("tensorflow-cpu",)),
    "torch": Peer("torchvision", ("pytorch=*=cpu*", "torchvision=*=cpu*")),
    "torchaudio": Peer("torchaudio", ("pytorch=*=cpu*", "torchaudio=*=cpu*", "pysoundfile")),
}


def peer_python(key: str, folder: Path = DEFAULT_PEERS_FOLDER) -> Path:
    """Returns the interpreter that has this peer, and installs it first if it is missing."""
    peer, prefix = PEERS[key], folder / key
    python = prefix / "bin/python"
    if not python.exists():
        if shutil.which("micromamba") is None:
            sys.exit(f"Installing {peer.name} needs micromamba: https://mamba.readthedocs.io")
        print(f"Installing {peer.name} in {prefix}", file=sys.stderr)
        command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run(
            [*command, "python=3.11", *peer.packages],
            env=os.environ | {"CONDA_OVERRIDE_CUDA": peer.cuda},
            check=True,
        )
    return python

"""Installs each peer in a conda environment of its own, since their dependencies conflict."""

import dataclasses
import json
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
    conda_packages: tuple[str, ...] = ()
    pypi_packages: tuple[str, ...] = ()
    # Whether its wheel loads shared libraries of its conda packages, and must be told where.
    needs_library_path: bool = False


_TORCHVISION = ("pytorch=*=cpu*", "torchvision=*=cpu*")
PEERS = {
    # DALI has no build without CUDA, but it runs without a GPU. conda-forge has only version 1.
    "dali": Peer("DALI (CPU)", pypi_packages=("nvidia-dali-cuda130>=2.4,<3",)),
    # conda-forge's TensorFlow is too old to decode WebP.
    "tf": Peer("tf.data", pypi_packages=("tensorflow-cpu>=2.21",)),
    "torch": Peer("torchvision", _TORCHVISION),
    "torchaudio": Peer("torchaudio", ("pytorch=*=cpu*", "torchaudio=*=cpu*", "pysoundfile")),
    "spdl": Peer("SPDL", ("ffmpeg", *_TORCHVISION), ("spdl>=0.8",), needs_library_path=True),
    # TurboLoader needs PyTorch to recycle its batches' memory.
    "turboloader": Peer("TurboLoader", ("pytorch=*=cpu*",), ("turboloader>=2.39",)),
}


def peer_python(key: str, folder: Path = DEFAULT_PEERS_FOLDER) -> Path:
    """Returns the interpreter that has this peer, and installs it first if need be."""
    peer, prefix = PEERS[key], folder / key
    # This is written last, so an interrupted or outdated installation is made again.
    record = prefix / "requirements.json"
    requirements = json.dumps([peer.conda_packages, peer.pypi_packages])
    if not record.exists() or record.read_text() != requirements:
        _install(peer, prefix)
        record.write_text(requirements)
    return prefix / "bin/python"


def peer_variables(key: str, folder: Path = DEFAULT_PEERS_FOLDER) -> dict[str, str]:
    """Returns the environment variables that this peer's process needs."""
    return {"LD_LIBRARY_PATH": str(folder / key / "lib")} if PEERS[key].needs_library_path else {}


def _install(peer: Peer, prefix: Path) -> None:
    if shutil.which("micromamba") is None:
        sys.exit(f"Installing {peer.name} needs micromamba: https://mamba.readthedocs.io")
    print(f"Installing {peer.name} in {prefix}", file=sys.stderr)
    create = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
    subprocess.run(
        [*create, "python=3.11", "pip", *peer.conda_packages],
        env=os.environ | {"CONDA_OVERRIDE_CUDA": ""},
        stdout=sys.stderr,
        check=True,
    )
    if peer.pypi_packages:
        # Some of NVIDIA's source packages are stubs, which download a wheel from another index.
        install = [str(prefix / "bin/python"), "-m", "pip", "install", "-q", "--only-binary=:all:"]
        install += ["--disable-pip-version-check", "--root-user-action=ignore"]
        subprocess.run([*install, *peer.pypi_packages], stdout=sys.stderr, check=True)

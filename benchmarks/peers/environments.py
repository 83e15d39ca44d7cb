"""The other loaders: how to install each, and the set-ups to try for it."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    environment: str
    script: str
    packages: tuple[str, ...]

    def install(self, folder: Path) -> Path:
        """Its own Python, from conda-forge, since the peers' dependencies clash."""
        prefix = folder / self.environment
        if not (prefix / "bin/python").exists():
            if shutil.which("micromamba") is None:
                sys.exit(f"Installing {self.name} needs micromamba: https://mamba.readthedocs.io")
            print(f"Installing {self.name} in {prefix}", file=sys.stderr)
            command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
            # DALI has no build without CUDA, but runs without a GPU.
            cuda = "13.0" if self.environment == "dali" else ""
            subprocess.run(
                [*command, "python=3.11", *self.packages],
                env=os.environ | {"CONDA_OVERRIDE_CUDA": cuda},
                check=True,
            )
        return prefix / "bin/python"

    def setups(self, pipeline: str, cores: int) -> list[dict[str, Any]]:
        """`crop_first` swaps Resize and CenterCrop, which is faster and gives similar pixels."""
        if self.environment == "tf":
            return [{"threads": threads} for threads in (cores, 2 * cores, 0)]  # 0: automatic.
        if self.environment == "dali":
            options = [{"threads": threads} for threads in (cores, cores + 1)]
        else:
            options = [
                {"threads": threads, "normalize_batch": batched}
                for threads, batched in ((cores, True), (cores, False), (cores + 1, False))
            ]
        if pipeline == "train":
            return options
        return [option | {"crop_first": first} for option in options for first in (True, False)]


PEERS = {
    "dali": Peer("DALI (CPU)", "dali", "images_dali", ("nvidia-dali-python",)),
    "tf": Peer("tf.data", "tf", "images_tf", ("tensorflow-cpu",)),
    "torch": Peer("torchvision", "torch", "images_torch", ("pytorch=*=cpu*", "torchvision=*=cpu*")),
    "torchaudio": Peer(
        "torchaudio",
        "torchaudio",
        "audio_torchaudio",
        ("pytorch=*=cpu*", "torchaudio=*=cpu*", "pysoundfile"),
    ),
}
IMAGE_PEERS = ["dali", "tf", "torch"]

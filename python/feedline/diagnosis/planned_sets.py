"""The folders of the prepared sets that plans create, which `feedline cache` shows and clears."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from feedline import _core
from feedline.errors import ConfigError


def default_folder() -> Path:
    cache = _core.cache_usage()["folder"]
    return Path(cache, "prepared")


@contextlib.contextmanager
def make_private(folder: Path) -> Iterator[None]:
    """Makes `folder`, which only this user can enter, and leaves the files in it private too."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_own_folder(folder):
            raise PermissionError("it is a link, or belongs to another user")
        folder.chmod(0o700)
    except OSError as error:
        raise ConfigError(
            f"apply: cannot make the private folder {folder}: {error}; set Resources(folder=)"
        ) from None
    yield
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another rank may be renaming files.
            file.chmod(0o600)


def usage() -> tuple[int, int]:
    """Returns how many sets this user has in the cache folder, and their total bytes."""
    sets = _own_sets()
    return len(sets), sum(file.lstat().st_size for folder in sets for file in folder.iterdir())


def clear() -> None:
    for folder in _own_sets():
        shutil.rmtree(folder)


def _own_sets() -> list[Path]:
    root = default_folder()
    # Without a cache folder the path is relative, and what lies there is not feedline's.
    return list(filter(_is_own_folder, root.glob("set-*"))) if root.is_absolute() else []


def _is_own_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and path.stat().st_uid == os.geteuid()

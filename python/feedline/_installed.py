"""Tells the user's own source files from Python's and from those of installed packages."""

import sysconfig
from pathlib import PurePath


def is_installed(file: str) -> bool:
    path = PurePath(file)
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))

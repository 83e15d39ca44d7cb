"""Checks that includes in src point only down the layers that src/CMakeLists.txt lists."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]')
# The runtime must work with any executor, so it may not name one, not even in a comment.
EXECUTOR_NAME = re.compile(r"(?i:cuda|gpu|dpu|sharing)|(?<![a-zA-Z])(pim|ray)(?![a-z])|Pim|Ray")


def read_layers(src: Path) -> list[str]:
    listed = re.search(r"set\(layers\s([^)]*)\)", (src / "CMakeLists.txt").read_text())
    if listed is None:
        raise SystemExit("src/CMakeLists.txt has no set(layers ...)")
    return [*listed[1].split(), "bindings"]


def find_violations(src: Path) -> Iterator[str]:
    layers = read_layers(src)
    for path in sorted(src.rglob("*")):
        if path.suffix not in (".c", ".cc", ".h"):
            continue
        own = path.relative_to(src).parts
        if own[0] not in layers:
            yield f"{path}: its folder is not among the layers in src/CMakeLists.txt"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if own[0] == "runtime" and (name := EXECUTOR_NAME.search(line)):
                yield f"{path}:{number}: the runtime names an executor ({name[0]})"
            if not (include := INCLUDE.match(line)):
                continue
            other = Path(include[1]).parts
            if other[0] == "..":
                yield f"{path}:{number}: write the include's path from src"
            elif other[0] in layers[layers.index(own[0]) + 1 :]:
                yield f"{path}:{number}: {own[0]} includes {other[0]}, which lies above it"
            elif own[0] == other[0] == "executors" and own[1] != other[1]:
                yield f"{path}:{number}: the executor {own[1]} includes the executor {other[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(Path(__file__).resolve().parents[1] / "src")) or 0)

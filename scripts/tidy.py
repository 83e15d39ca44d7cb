"""Runs clang-tidy on those of the given files that have not yet passed in their present state.

A pass is recorded under a hash of clang-tidy's version and configuration, the file's compiler
flags, and the contents of the file and of every header that clang-tidy opened for it. So after a
header changes, all files that include it are checked, and with an empty cache every file is. Paths
are recorded relative to the current folder, which must be the checkout, so that one clone can use
another's results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The C files are compiled for DPUs by custom commands, which CMake's database does not list.
C_FLAGS = ["-std=c11", "-Isrc", "-isystem", "src/executors/pim/simulator/sdk"]
C_FLAGS += ["-DFL_NATIVE", "-DNR_TASKLETS=16"]
# With -H, the compiler prints each header that it opens after one dot for each level of nesting.
HEADER_LINE = re.compile(r"^\.+ (.*)\n", re.MULTILINE)


def hash_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@functools.cache
def hash_of_file(path: str) -> str | None:
    """Returns None if the file does not exist."""
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return None


@functools.cache
def portable_path(path: str) -> str:
    """Returns the path relative to the checkout if it lies inside, and otherwise absolute."""
    return os.path.realpath(path).removeprefix(os.getcwd() + os.sep)


class Tidy:
    def __init__(self, build: Path, cache: Path, scratch: Path) -> None:
        self._cache, self._scratch = cache, scratch
        self._version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self._version = re.sub(r".*Host CPU.*", "", self._version)
        # clang-tidy checks a file once for each of its commands, so equal commands are merged.
        self._flags: dict[str, list[str]] = {}
        distinct = []
        for entry in json.loads((build / "compile_commands.json").read_text()):
            flags = entry["command"].partition(" -o ")[0].replace(os.getcwd(), ".")
            known = self._flags.setdefault(portable_path(entry["file"]), [])
            if flags not in known:
                known.append(flags)
                distinct.append(entry)
        (scratch / "compile_commands.json").write_text(json.dumps(distinct))
        self._all_flags = sorted({flags for known in self._flags.values() for flags in known})

    def _header_list(self, file: str) -> Path:
        """Returns the cache file that lists the headers that `file` included when it passed."""
        configuration = [hash_of_file(str(folder / ".clang-tidy")) for folder in Path(file).parents]
        # For a file that the database lacks, clang-tidy borrows the flags of some other file.
        flags = self._flags.get(file, self._all_flags)
        tools = [self._version, hash_of_file(__file__), configuration]
        return self._cache / f"{hash_of(tools, flags, file, hash_of_file(file))}.json"

    def _pass_record(self, file: str, headers: list[str]) -> Path:
        contents = [(header, hash_of_file(header)) for header in headers]
        return self._cache / hash_of(self._header_list(file).name, contents)

    def has_passed(self, file: str) -> bool:
        try:
            headers = json.loads(self._header_list(file).read_text())
        except (FileNotFoundError, ValueError):  # Another run may be writing it.
            return False
        return self._pass_record(file, headers).exists()

    def check(self, file: str) -> bool:
        """Runs clang-tidy, and records a pass or prints the findings. Returns whether it passed."""
        flags = ["--", *C_FLAGS] if file.endswith(".c") else ["-p", str(self._scratch)]
        # clang-tidy spends less time on page faults when malloc uses huge pages.
        environment = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} | os.environ
        command = ["clang-tidy", "--quiet", "--extra-arg=-H", file, *flags]
        done = subprocess.run(command, capture_output=True, errors="replace", env=environment)
        headers = sorted({portable_path(path) for path in HEADER_LINE.findall(done.stderr)})
        if done.returncode:
            print(f"{file}:\n{done.stdout}{HEADER_LINE.sub('', done.stderr)}", flush=True)
            self._header_list(file).unlink(missing_ok=True)
        elif all(map(hash_of_file, headers)):  # A header that we cannot find could change unseen.
            self._header_list(file).write_text(json.dumps(headers))
            self._pass_record(file, headers).touch()
        return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are recorded")
    parser.add_argument("--everything", action="store_true", help="ignore the recorded passes")
    parser.add_argument("files", nargs="+", type=portable_path)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    # Hash the project's files before any check, so that an edit made meanwhile is not recorded as
    # having passed.
    for path in [*options.files, *Path().glob("[!.]*/**/*.h")]:
        hash_of_file(str(path))

    with tempfile.TemporaryDirectory() as scratch:
        tidy = Tidy(options.build, options.cache, Path(scratch))
        files = [file for file in options.files if options.everything or not tidy.has_passed(file)]
        print(f"clang-tidy: checking {len(files)} of {len(options.files)} files", flush=True)
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            failures = list(pool.map(tidy.check, files)).count(False)
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        print(f"clang-tidy: {failures} of them failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

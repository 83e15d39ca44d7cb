"""Kernels call constexpr functions of the host, and nvcc does not check what those use.

It gives a host's function or constant the address 0, and then optimizes the caller to nothing or to
a trap. The emulator cannot notice. Without optimization, the null addresses show in the PTX.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import CHECKOUT

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")

FAULTS = """\
#include <algorithm>
#include <array>
inline constexpr std::array<int, 3> kTable{1, 2, 3};
inline constexpr int kMost = 7;
int on_the_host(int);
constexpr int a(int i) { return kTable[i]; }  // fault
constexpr int b(int i) { return i > 0 ? on_the_host(i) : 0; }  // fault
constexpr int c(int i) { return std::min(i, kMost); }  // fault
constexpr int d(int i) { constexpr auto kCopy = kTable; return kCopy[0] + kCopy[i]; }
__global__ void kernel(int* p) { p[0] = a(p[1]) + b(p[2]) + c(p[3]) + d(p[4]); }
"""


def debug_ptx(source, folder):
    (folder / "kernels.cu").write_text(source)
    flags = ["-std=c++20", "--expt-relaxed-constexpr", f"-I{CHECKOUT}/src", f"-I{CHECKOUT}/include"]
    subprocess.run(["nvcc", *flags, "-G", "-ptx", "kernels.cu"], cwd=folder, check=True)
    return (folder / "kernels.ptx").read_text()


def uses_host_symbol(call):
    """Whether the PTX of one call is indirect, or passes a null address."""
    if ".callprototype" in call:
        return True
    zeros = set(re.findall(r"st\.param\.[bu]64\s+\[param(\d+)(?:\+0)?\], 0;", call))
    is_subscript = re.search(r"\b_ZN\w+ixE[ml],", call)  # operator[], whose index may be 0
    return bool(zeros - {"1"} if is_subscript else zeros)


def host_symbol_uses(ptx):
    """Their files and lines."""
    files = dict(re.findall(r'\.file\s+(\d+) "([^"]+)"', ptx))
    uses = set()
    place = None
    for found in re.finditer(r"\.loc\s+(\d+) (\d+)|\{ // callseq.*?\} // callseq", ptx, re.DOTALL):
        if found[1]:
            place = found[1], int(found[2])
        elif uses_host_symbol(found[0]):
            uses.add((Path(files[place[0]]), place[1]))
    return sorted(uses)


def test_no_kernel_uses_a_symbol_of_the_host(tmp_path):
    includes, kernels = [], []
    for header in sorted((CHECKOUT / "src/executors/cuda/kernels").rglob("*.h")):
        includes.append(f'#include "{header}"\n')
        kernels += re.findall(r"^FL_KERNEL\((\w+)\)", header.read_text(), re.MULTILINE)
    ptx = debug_ptx("".join(includes), tmp_path)
    assert kernels
    assert sorted(re.findall(r"\.entry fl_(\w+)", ptx)) == sorted(kernels)
    assert host_symbol_uses(ptx) == []


def test_each_kind_of_use_is_found(tmp_path):
    planted = [n for n, line in enumerate(FAULTS.splitlines(), 1) if line.endswith("// fault")]
    uses = host_symbol_uses(debug_ptx(FAULTS, tmp_path))
    assert [(file.name, line) for file, line in uses] == [("kernels.cu", n) for n in planted]

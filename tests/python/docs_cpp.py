"""Builds the docs' C++ against what `./run test` has left in build/release."""

import json
import os
import re
import shlex
import subprocess

import pytest
from helpers import CHECKOUT

BUILT = CHECKOUT / "build/release"

PUBLIC_PROGRAM = """
#include <feedline/feedline.h>
#include <algorithm>
#include <iostream>
using namespace feedline;
int main() {
  const auto source = image_folder("imagenet/train");
  const std::vector<Op> ops = {Op("DecodeImage")};
  EXAMPLES
}
"""

PIM_PROGRAM = """
#include <iostream>
#include "pim/small_tasks.h"
#include "pim_support.h"
using namespace feedline;
using namespace feedline::test;
int main() {
  std::vector<uint8_t> output;
  const pim::Task task = task_of(std::vector<uint8_t>(64, 1), {add_pass(64, 2)}, output);
  EXAMPLES
  return output != std::vector<uint8_t>(64, 3);
}
"""


def _need(pattern):
    if not any(BUILT.glob(pattern)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"./run test builds {pattern}")
    return next(BUILT.glob(pattern))


def _compile(code, like, output, *linked):
    """Compiles and links `code` with the flags of the source file `like`, but unoptimized."""
    entries = json.loads((BUILT / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if entry["file"].endswith(like))
    source = output.with_suffix(".cc")
    source.write_text(code)
    compiler = shlex.split(command.partition(" -o ")[0])
    subprocess.run([*compiler, "-O0", source, "-o", output, *linked], cwd=BUILT, check=True)


def _parts(target):
    """Returns the linker's arguments for `target`, without the object files of its tests."""
    name = re.escape(str(_need(target).relative_to(BUILT)))
    rule = re.search(f"^build {name}: (.*\n)(  .*\n)+", (BUILT / "build.ninja").read_text(), re.M)
    objects = [word for word in rule[1].split() if re.search(r"(?<!_test\.cc)\.o$", word)]
    return objects + shlex.split(" ".join(re.findall("LINK_(?:FLAGS|LIBRARIES) = (.*)", rule[0])))


def run_cpp(examples, folder):
    """Runs statements. An operator goes into `folder/_core.so`, for the page's Python to use."""
    code = "".join(f'\n#line {e.line} "{CHECKOUT / e.page}"\n{e.text}' for e in examples)
    program = folder / "example"
    if "const Registration " in code:
        _compile(code, "/image_operator.cc", folder / "_core.so", "-shared", *_parts("_core.*.so"))
        return
    if "run_task(" in code:
        parts = _parts("tests/cpp/feedline_pim_tests")
        _compile(PIM_PROGRAM.replace("EXAMPLES", code), "/engines_test.cc", program, *parts)
    else:
        parts = [_need("libfeedline.so"), f"-Wl,-rpath,{BUILT}"]
        _compile(PUBLIC_PROGRAM.replace("EXAMPLES", code), "/image_operator.cc", program, *parts)
    subprocess.run([program], cwd=folder, check=True)

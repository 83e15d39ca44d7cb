"""The scripts that check the project, on made-up trees. One that passes wrongly hides faults."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from helpers import CHECKOUT, skip_unless_in_ci, write


def write_tree(root, files):
    for name, text in files.items():
        write(root / name, text.encode())
    return root


def layer_violations(src, files):
    write_tree(src, {"CMakeLists.txt": "set(layers\n core\n runtime\n executors)"} | files)
    find_violations = runpy.run_path(CHECKOUT / "scripts/check_layers.py")["find_violations"]
    return [line.removeprefix(f"{src}/") for line in find_violations(src)]


def test_includes_may_point_down_or_stay_in_their_layer(tmp_path):
    files = {
        "core/a.h": '#include <vector>\n#include "core/b.h"\n#include "feedline/array.h"',
        "runtime/a.cc": '#include "core/a.h"\nArray gray;  // A pimpl.',
        "executors/cuda/a.cc": '#include "executors/cuda/b.h"\n#include "runtime/a.h"',
        "bindings/a.cc": '#include "executors/cuda/b.h"',
    }
    assert layer_violations(tmp_path, files) == []


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("extras/a.h", "", ": its folder is not among the layers"),
        ("core/a.h", '\n#include "runtime/a.h"', ":2: core includes runtime"),
        ("core/a.c", " # include <bindings/a.h>", ":1: core includes bindings"),
        ("core/a.cc", '#include "../runtime/a.h"', ":1: write the include's path from src"),
        ("executors/pim/a.h", '#include "executors/cuda/a.h"', ":1: the executor pim includes"),
        ("runtime/a.h", "// For a GPU.", ":1: the runtime names an executor (GPU)"),
        ("runtime/a.h", "int ray_steps;", ":1: the runtime names an executor (ray)"),
        ("runtime/a.h", "class OnPim;", ":1: the runtime names an executor (Pim)"),
    ],
)
def test_each_rule_of_the_layers(tmp_path, file, text, message):
    (violation,) = layer_violations(tmp_path, {file: text})
    assert violation.startswith(file + message)


TIDY_CONFIGURATION = """
Checks: "-*,modernize-use-nullptr"
WarningsAsErrors: "*"
HeaderFilterRegex: ".*"
"""
TIDY_FILES = ["src/a.cc", "src/b.cc", "src/not_in_the_database.cc"]


@pytest.fixture
def project(tmp_path):
    if not shutil.which("clang-tidy"):
        skip_unless_in_ci("./run lint installs clang-tidy")
    files = dict.fromkeys(TIDY_FILES, "") | {
        ".clang-tidy": TIDY_CONFIGURATION,
        "src/a.cc": '#include "outer.h"\n',
        "src/outer.h": '#include "inner.h"\n',
        "src/inner.h": "",
    }
    return write_tree(tmp_path / "project", files)


def tidy(project, *options, flags=""):
    """Returns the number of files that were checked, and whether all passed."""
    database = [
        {"directory": str(project), "file": str(file), "command": f"c++ {flags} -o x -c {file}"}
        for file in (project / name for name in TIDY_FILES[:2])
    ]
    write_tree(project, {"build/compile_commands.json": json.dumps(database)})
    command = [sys.executable, CHECKOUT / "scripts/tidy.py", "--build=build", "--cache=../cache"]
    done = subprocess.run([*command, *options, *TIDY_FILES], cwd=project, capture_output=True)
    assert done.stderr == b""
    return int(re.search(rb"checking (\d+) of 3", done.stdout)[1]), done.returncode == 0


def test_clang_tidy_checks_the_includers_of_a_changed_header_until_they_pass(project):
    assert [tidy(project), tidy(project)] == [(3, True), (0, True)]
    write_tree(project, {"src/inner.h": "int* pointer = 0;\n"})
    assert [tidy(project), tidy(project)] == [(1, False), (1, False)]
    write_tree(project, {"src/inner.h": "int* pointer = nullptr;\n", "src/b.cc": "int b;\n"})
    assert [tidy(project), tidy(project)] == [(2, True), (0, True)]


def test_clang_tidy_checks_everything_when_asked_or_configured_anew(project):
    tidy(project)
    assert tidy(shutil.copytree(project, project.with_name("clone"))) == (0, True)
    assert tidy(project, "--everything") == (3, True)
    assert tidy(project, flags="-DNEW") == (3, True)
    write_tree(project, {".clang-tidy": TIDY_CONFIGURATION.replace("nullptr", "override")})
    assert tidy(project, flags="-DNEW") == (3, True)


@pytest.mark.parametrize(
    "start", ["stage bad fail_midway", "in_background stage bad fail_midway; wait_for_background"]
)
def test_a_stage_that_fails_midway_fails_the_run_but_not_the_next_stage(tmp_path, start):
    script = f"""
        source "$0"
        fail_midway() {{ echo reason >&2; false; echo carried on; }}
        begin_stages stages
        {start}
        stage good true
        has_passed bad || has_passed good
        stop_if_failed
    """
    command = ["bash", "-euo", "pipefail", "-c", script, CHECKOUT / ".ci/stages.sh"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert ("reason" in done.stdout, "carried on" in done.stdout) == (True, False)
    assert re.search(r"^bad +FAILED .*\ngood +passed ", done.stdout, re.MULTILINE)


def test_uv_gets_pips_settings(tmp_path):
    files = {
        "pip": """#!/bin/sh
            echo ":env:.find-links='/missing $PWD https://wheels.invalid'"
            echo "global.index-url='https://global.invalid'"
            echo "global.timeout='7'"
            echo "install.index-url='https://install.invalid'"
        """,
        "uv": "#!/bin/sh\nenv | grep ^UV_ | sort",
    }
    for name in files:
        (write_tree(tmp_path, files) / name).chmod(0o755)
    command = ["bash", "-c", 'source "$1"; PATH=$PWD:$PATH uv_like_pip', "-", CHECKOUT / "run"]
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "UV_HTTP_TIMEOUT": "9"}
    assert subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).split() == [
        f"UV_FIND_LINKS={tmp_path},https://wheels.invalid",
        "UV_HTTP_TIMEOUT=9",
        "UV_INDEX_URL=https://install.invalid",
    ]

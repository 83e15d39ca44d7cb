"""Runs every fenced block of the docs. A new block needs an entry here only if it cannot run.

docs_data.py has the files and variables that the pages take for granted.
"""

import contextlib
import dataclasses
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from docs_cpp import run_cpp
from docs_data import GIVEN, make_files
from docs_pages import Example, anchor_of, examples_in
from docs_runner import check_signature, signatures
from helpers import CHECKOUT
from remote_hubs import google, hugging_face
from remote_servers import TOKEN, find_rclone, make_certificate, s3_server, web_site

import feedline as fl

HERE = Path(__file__).parent
PAGES = {
    str(page.relative_to(CHECKOUT)): page.read_text()
    for pattern in ("*.md", "docs/**/*.md", "studies/**/*.md", "benchmarks/**/*.md")
    for page in sorted(CHECKOUT.glob(pattern))
}
EXAMPLES = [example for page, text in PAGES.items() for example in examples_in(page, text)]

# Why an example is not run: a pattern for the start of "PAGE LANGUAGE: TEXT".
NOT_RUN = {
    "installs or builds, as CI and test_packaging.py do": (
        r"\S+ sh: (sudo apt-get|(UPMEM_HOME=\S+ )?pip|cmake)\b"
        r"|\S+ sh: \./run (demo|profile|test|docs|gpu-bundle)\b"
    ),
    "is a benchmark that takes minutes, or needs real data": (
        r"\S+ sh: (\./run bench|python (-m )?(benchmarks|studies)[/.]|build/release/benchmarks/)"
    ),
    "is for the bundle on a GPU host": (
        r"\S+/cuda-internals.md sh: \./run (selftest|sanitize|threads)"
    ),
    "needs UPMEM's SDK": r"\S+ sh: \./run check-sdk",
    "is among the C++ tests": r"\S+ sh: build/release/tests/",
    "needs a cluster of several machines": r"docs/guides/ray.md (sh: ray |yaml)",
    "is a diagram, or sample output": r"\S+ text: |docs/architecture.md : order",
}

# Python that needs more than a folder. Another test takes it from the page and runs it.
RUN_ELSEWHERE = [
    "docs/guides/cuda.md",
    "docs/guides/ray.md",
    "docs/guides/prepare.md#reading-it-with-tensorflow",
]

# Sections that run in their own process, after their page's first example. Lightning runs its
# script again for the second rank, and the rest of loading-data.md needs no framework.
APART = ["docs/guides/frameworks.md#pytorch-lightning", "docs/guides/loading-data.md#hugging-face"]

# The only changes to an example, besides those that `servers` makes to its URLs.
CHANGES = {
    "/scratch/": "scratch/",
    "in range(90)": "in range(2)",
    "range(loader.epoch, 90)": "range(loader.epoch, 2)",
    "epochs=90": "epochs=2",
    "models.resnet18(": "models.shufflenet_v2_x0_5(",
    "feedline profile ": "feedline profile --seconds 0.2 ",
    "feedline plan ": "feedline plan --seconds 0.2 ",
    "--samples 100 --dali dali/bin/python": "--samples 2 --turns 1 --only decode,anchors",
}


def reasons_not_to_run(example):
    line = f"{example.page} {example.language}: {example.text}"
    return [reason for reason, pattern in NOT_RUN.items() if re.match(pattern, line)]


def runs_elsewhere(example):
    return example.language == "python" and any(map(example.is_in, RUN_ELSEWHERE))


def can_run(example):
    if example.language == "sh":
        return example.text.startswith("feedline ")
    return example.language in ("python", "json", "cpp", "cmake")


def code_of(examples):
    """Returns all the code that will run. A block that only shows a signature is left out."""
    runs = [e for e in examples if not (e.language == "python" and signatures(e.text))]
    return "\n".join(GIVEN.get(example.section, "") + example.text for example in runs)


def groups():
    """Yields each group of examples that run in one folder and process, with its pytest marks."""
    found = {}
    for example in EXAMPLES:
        if can_run(example) and not reasons_not_to_run(example) and not runs_elsewhere(example):
            place = example.section if example.section in APART else example.page
            if place in APART and place not in found:
                found[place] = found[example.page][:1]
            found.setdefault(place, []).append(example)
    needs = {
        "frameworks": (
            r'(import|from) (torch|jax|keras|tensorflow|datasets|timm|transformers)|="(torch|jax)"'
        ),
        "services": r"\b(s3|gs|hf)://",
    }
    for place, examples in found.items():
        marks = [name for name, pattern in needs.items() if re.search(pattern, code_of(examples))]
        yield pytest.param(examples, id=place, marks=[getattr(pytest.mark, name) for name in marks])


def need(what, is_there):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture
def servers(isolated, serve, tmp_path, monkeypatch):
    """Serves the URLs that some code names from loopback, and returns the changes it needs."""

    def start(code):
        changes = {}
        if "s3://" in code:
            need("rclone, or micromamba", find_rclone())
            url = stack.enter_context(s3_server(tmp_path, os.environ["HOME"]))
            monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        if "gs://" in code:
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", serve(google(tmp_path / "bucket")).url)
            monkeypatch.setenv("FSSPEC_GS_TOKEN", TOKEN)
            changes["gs://bucket/"] = "gs://data/"
        if "hf://" in code:
            downloads = serve(web_site(tmp_path / "bucket")).url
            monkeypatch.setenv(
                "HF_ENDPOINT", serve(hugging_face(tmp_path / "bucket", downloads)).url
            )
            monkeypatch.setenv("HF_TOKEN", TOKEN)
            changes["owner/name@revision/"] = "us/data@main/"
            changes["owner/name"] = "us/data"
        if "https://" in code:
            certificate = make_certificate(tmp_path / "certificate.pem")
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            changes["https://example.org"] = serve(web_site(tmp_path / "site"), certificate).url
        return changes

    with contextlib.ExitStack() as stack:
        yield start


def changed(example, changes):
    text = example.text
    for old, new in changes.items():
        text = text.replace(old, new)
    for url in re.findall(r"\w+://[^/\s\"']*", text):
        is_served = re.fullmatch(r"(s3|gs|hf)://.*|https://127\.0\.0\.1:\d+", url)
        assert is_served, f"{example}: no test server stands in for {url}"
    return dataclasses.replace(example, text=text)


def run(command, folder):
    """Runs `command` and returns its standard error. The time limit only catches a hang."""
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(HERE / "offline"),
        "CUDA_VISIBLE_DEVICES": "",
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, stderr=subprocess.PIPE, timeout=600
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr.decode()}"
    return done.stderr.decode()


def run_python_and_json(examples, folder):
    imports = "" if "import feedline as fl" in code_of(examples) else "import feedline as fl\n"
    given = dict(GIVEN)
    plan = [
        dataclasses.asdict(example)
        | {"file": str(CHECKOUT / example.page), "given": imports + given.pop(example.section, "")}
        for example in examples
    ]
    (folder / "examples.json").write_text(json.dumps(plan))
    warnings = run([sys.executable, HERE / "docs_runner.py"], folder)
    # These frameworks write to standard error even when nothing is wrong.
    if not re.search("import (lightning|keras|tensorflow|jax)", code_of(examples)):
        assert warnings == ""


@pytest.mark.parametrize("examples", list(groups()))
def test_the_examples_run(examples, servers, tmp_path):
    make_files(tmp_path, code_of(examples))
    changes = CHANGES | servers(code_of(examples))

    def written_in(*languages):
        return [changed(example, changes) for example in examples if example.language in languages]

    for example in written_in("cmake"):  # test_examples.py builds that project.
        assert example.text in (CHECKOUT / "examples/cpp/CMakeLists.txt").read_text()
    if cpp := written_in("cpp"):
        run_cpp(cpp, tmp_path)
    if python := written_in("python", "json"):
        run_python_and_json(python, tmp_path)
    for example in written_in("sh"):
        need("jq", "| jq " not in example.text or shutil.which("jq"))
        run(["bash", "-o", "pipefail", "-c", example.text], tmp_path)


def test_every_example_is_accounted_for():
    left = [str(e) for e in EXAMPLES if not can_run(e) and not reasons_not_to_run(e)]
    assert left == [], "mark output and diagrams as text; add what cannot run to NOT_RUN"


def test_no_entry_has_outlived_its_example():
    assert {reason for e in EXAMPLES for reason in reasons_not_to_run(e)} == NOT_RUN.keys()
    for place in [*RUN_ELSEWHERE, *APART, *GIVEN]:
        assert any(example.is_in(place) for example in EXAMPLES), place
    for old in CHANGES:
        assert any(old in example.text for example in EXAMPLES), old
    others = "".join(test.read_text() for test in HERE.rglob("*.py") if "docs" not in test.name)
    for place in RUN_ELSEWHERE:
        assert f'"{place.partition("#")[0]}"' in others, f"no other test reads {place}"
    # test_prepare_folder.py runs only one block, so its section must not have a second.
    assert sum(e.is_in("docs/guides/prepare.md#reading-it-with-tensorflow") for e in EXAMPLES) == 1


def script_of(example):
    """Returns the script that receives a command's arguments, and those arguments."""
    first, *rest = shlex.split(example.text)
    if first == "python" and rest[0] == "-m":
        module = rest[1].replace(".", "/")
        return module + ("/__main__.py" if (CHECKOUT / module).is_dir() else ".py"), rest[2:]
    if first == "python":
        return rest[0], rest[1:]
    if first != "./run":
        return None, []
    if example.page == "docs/reference/cuda-internals.md" and rest[0] != "gpu-bundle":
        return "scripts/gpu-bundle-run.sh", rest
    passes_on = {"bench": "benchmarks/suites/images.py", "gpu-bundle": "scripts/make-gpu-bundle.sh"}
    return (passes_on[rest[0]], rest[1:]) if rest[0] in passes_on else ("run", rest)


def test_the_commands_that_are_not_run_name_real_scripts_and_options():
    lists = [
        *CHECKOUT.glob("tests/cpp/**/CMakeLists.txt"),
        *CHECKOUT.glob("benchmarks/*/CMakeLists.txt"),
    ]
    targets = "".join(path.read_text() for path in lists)
    for example in EXAMPLES:
        if example.language != "sh" or not reasons_not_to_run(example):
            continue
        for path in re.findall(r"(?<![\w/])(?:cmake|examples)/[\w./-]+", example.text):
            assert (CHECKOUT / path).exists(), example
        if program := re.match(r"build/release/\S+/(\w+)", example.text):
            assert program[1] in targets, example
        script, arguments = script_of(example)
        if script:
            source = (CHECKOUT / script).read_text()
            if "harness import suite" in source:  # That adds the options that suites share.
                source += (CHECKOUT / "benchmarks/harness/suite.py").read_text()
            if not script.endswith(".py") and re.fullmatch(r"[a-z][\w-]*", arguments[0]):
                assert re.search(rf"^ +(.* \| )?{arguments[0]}\b.*\)", source, re.M), example
            for option in re.findall(r"(?<!\S)--[\w-]+", " ".join(arguments)):
                assert re.search(rf"{option}(?![\w-])", source), f"{example}: {option}"


@pytest.mark.parametrize("page", PAGES)
def test_links_and_scripts_lead_somewhere(page):
    path = CHECKOUT / page
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            assert anchor in map(anchor_of, re.findall(r"^#+ (.*)", file.read_text(), re.M))
    scripts = r"\b(?:benchmarks|examples|scripts|studies)/[\w/-]+\.(?:py|sh)"
    for script in re.findall(scripts, PAGES[page]):
        assert (CHECKOUT / script).exists(), script
    for module in re.findall(r"python -m ((?:benchmarks|studies)[\w.]*\w)", PAGES[page]):
        path = CHECKOUT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module


def test_the_api_page_has_every_public_name_but_the_operators():
    listed = re.findall(r"^::: feedline\.(\w+)", PAGES["docs/reference/python-api.md"], re.M)
    assert sorted(listed) == sorted(
        {*fl.__all__, *fl._PYTORCH_MODULES} - {*fl.ops.__all__, "__version__"}
    )


def test_the_chart_shows_the_current_figures():
    draw_chart = runpy.run_path(str(CHECKOUT / "scripts/readme_images.py"))["draw_chart"]
    page = PAGES["docs/reference/performance.md"]
    chart = (CHECKOUT / "docs/benchmark.svg").read_text()
    assert chart == draw_chart(page), "run scripts/readme_images.py"
    assert ">9,876<" in draw_chart(re.sub(r"(\*\*feedline\*\* \|) [\d,]+", r"\1 9,876", page))


def test_every_kind_of_fence_is_found():
    markdown = (
        "# A b\n1. Item\n\n   ```python\n   # x\n   ```\n"
        "~~~\n```\n~~~\n"
        "> ````c++ title\n> y\n> ````\n"
        "```sh\n# Note\nfeedline a \\\n    b  # why\n\nls\n```\n"
    )
    assert [dataclasses.astuple(example)[1:] for example in examples_in("page", markdown)] == [
        ("a-b", 5, "python", "# x\n"),
        ("a-b", 8, "", "```\n"),
        ("a-b", 11, "c++", "y\n"),
        ("a-b", 15, "sh", "feedline a b"),
        ("a-b", 18, "sh", "ls"),
    ]
    with pytest.raises(ValueError, match="page:1: the block is not closed"):
        list(examples_in("page", "```python\nx\n"))


@pytest.mark.parametrize(
    "code",
    [
        "fl.Blocks(block_size=64, window=1024, *, partitions=None)",
        "fl.Blocks(block_size=128, window=1024, partitions=None)",
        "fl.Blocks(block_size=128, window=1024)",
        "fl.Loader(source, ops=(), ...)",
    ],
)
def test_a_wrong_signature_is_noticed(code):
    with pytest.raises(AssertionError, match="the parameters of"):
        check_signature(*signatures(code)[0])


def test_an_example_gets_neither_ray_nor_a_url_that_is_not_served(tmp_path):
    with pytest.raises(AssertionError, match="import of ray halted"):
        run([sys.executable, "-c", "import ray"], tmp_path)
    with pytest.raises(AssertionError, match="no test server stands in for az://bucket"):
        changed(Example("page", "", 1, "python", 'fl.ImageFolder("az://bucket/a")'), {})

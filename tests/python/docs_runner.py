"""Runs the Python and JSON examples that test_docs.py has put in examples.json, in order."""

import ast
import dataclasses
import importlib.util
import inspect
import json
import re
import sys
from pathlib import Path

steps = []


def step(*batch):
    steps.append(1)


def signatures(code):
    """Returns each name and its parameters, if the block has only lines like `fl.Name(a, b=1)`."""
    found = []
    for part in re.split(r"\n(?=fl\.)", re.sub(r" +# .*", "", code).strip()):
        if not (call := re.fullmatch(r"fl\.([\w.]+)\((.*)\)\s*", part, re.DOTALL)):
            return []
        try:
            parsed = ast.parse(f"def _({call[2].removesuffix(', ...')}): pass").body[0].args
            for default in filter(None, parsed.defaults + parsed.kw_defaults):
                ast.literal_eval(default)
        except (SyntaxError, ValueError):  # The line is a call, not a signature.
            return []
        found.append(call.groups())
    return found


def check_signature(name, parameters):
    """Compares `parameters` with the real ones. A final `...` stands for any with defaults."""
    import feedline as fl

    def described(function):
        every = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in every if p.kind != p.VAR_KEYWORD]

    shown = described(eval(f"lambda {parameters.removesuffix(', ...')}: None"))
    actual = described(eval(f"fl.{name}", {"fl": fl}))
    if parameters.endswith(", ..."):
        required = [p for p in actual[len(shown) :] if p[2] is inspect.Parameter.empty]
        actual = actual[: len(shown)] + required
    assert shown == actual, f"the parameters of fl.{name} are {actual}"


def use(value):
    """Reads a sample from a source or a loader, since many mistakes show only then."""
    import feedline as fl

    if isinstance(value, fl.Loader):
        assert len(value.peek())
    elif isinstance(value, fl.Source):
        assert len(next(iter(value)))


def run_python(code, file, line, names):
    if shown := signatures(code):
        for name, parameters in shown:
            check_signature(name, parameters)
        return
    steps.clear()
    made = []
    for statement in ast.parse("\n" * (line - 1) + code, file).body:
        if isinstance(statement, ast.Expr):
            made.append(eval(compile(ast.Expression(statement.value), file, "eval"), names))
            continue
        before = dict(names)
        exec(compile(ast.Module([statement], []), file, "exec"), names)
        if isinstance(statement, ast.FunctionDef) and statement.name.startswith("test_"):
            names[statement.name]()
        elif isinstance(statement, ast.Assign):
            made += [value for name, value in names.items() if value is not before.get(name)]
    for value in made:
        use(value)
    if names.get("step") is step and re.search(r"^ +step\(", code, re.MULTILINE):
        assert steps, "the loop had no batch"


def load_json(text):
    import feedline as fl

    content = json.loads(text)
    if "source" in content:
        use(fl.Loader.from_spec(text))
    elif "batch_size" in content:
        source = {"type": "ImageFolder", "root": "imagenet/train"}
        use(fl.Loader.from_spec({"source": source, "ops": [], "settings": content}))
    elif content.keys() <= {field.name for field in dataclasses.fields(fl.Prices)}:
        Path("prices.json").write_text(text)
        fl.Prices.load("prices.json")
    else:
        raise AssertionError("what reads this JSON? Add it to load_json")


def shorten_profiles():
    import feedline as fl

    for function in (fl.profile, fl.plan):
        function.__kwdefaults__["seconds"] = 0.2


class OwnEngine:
    """Imports the engine from `_core.so`, in which docs_cpp.py has put a page's operator."""

    @staticmethod
    def find_spec(name, *_):
        if name == "feedline._core" and Path("_core.so").exists():
            return importlib.util.spec_from_file_location(name, Path("_core.so").resolve())
        return None


if __name__ == "__main__":
    sys.meta_path.insert(0, OwnEngine)
    shorten_profiles()
    names = {"__name__": "example", "step": step}
    for example in json.loads(Path("examples.json").read_text()):
        print(f"{example['file']}:{example['line']}", flush=True)
        exec(example["given"], names)
        if example["language"] == "json":
            load_json(example["text"])
        else:
            run_python(example["text"], example["file"], example["line"], names)

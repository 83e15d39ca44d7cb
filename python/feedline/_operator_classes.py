"""Makes a Python class for each operator that is declared in C++."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from feedline import _core
from feedline._arguments import jsonable
from feedline._messages import redacted
from feedline._operator import Operator, check_operator
from feedline.errors import ConfigError


class DeclaredOperator(Operator):
    """The base of the built-in operators. The engine checks their arguments."""

    _declaration: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        name = self._declaration["name"]
        positional = [p["name"] for p in self._declaration["parameters"] if not p["keyword_only"]]
        if len(args) > len(positional):
            raise ConfigError(
                f"{name}: got {len(args)} positional arguments, but takes only "
                f"{', '.join(positional)}; give a pair or a list as one argument"
                if positional
                else f"{name}: give its arguments by name"
            )
        for key, value in zip(positional, args, strict=False):
            if key in kwargs:
                raise ConfigError(f"{name}: {key} is given twice")
            kwargs[key] = value
        nested_argument = self._declaration["operators_in"]
        self._arguments = {
            key: _map_operators(value, lambda op: op, f"{name}: {key}")
            if key == nested_argument
            else jsonable(value, f"{name}: {key}")
            for key, value in kwargs.items()
        }
        nested: list[_core.Op] = []

        def register(op: Operator) -> int:
            nested.append(op._native)
            return len(nested) - 1

        numbered = dict(self._arguments)
        if nested_argument in numbered:
            numbered[nested_argument] = _map_operators(numbered[nested_argument], register, name)
        self._native = _core.make_op(name, numbered, nested)

    def __getstate__(self) -> dict[str, Any]:
        return {"arguments": self._arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        DeclaredOperator.__init__(self, **state["arguments"])

    def __repr__(self) -> str:
        given = self._arguments
        names = [p["name"] for p in self._declaration["parameters"] if p["name"] in given]
        arguments = ", ".join(f"{key}={given[key]!r}" for key in names)
        return redacted(f"{type(self).__name__}({arguments})")


def _map_operators(value: Any, change: Callable[[Operator], Any], what: str) -> Any:
    """Applies `change` to each operator in nested lists and dicts, but not to JSON forms."""
    if isinstance(value, Mapping) and isinstance(value.get("op"), str):
        return jsonable(value, what)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _map_operators(item, change, what) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_operators(item, change, what) for item in value]
    return change(check_operator(value, what))


def default_of(parameter: dict[str, Any]) -> Any:
    default = parameter.get("default", inspect.Parameter.empty)
    return tuple(default) if isinstance(default, list) else default


def _signature(declaration: dict[str, Any]) -> inspect.Signature:
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        [
            inspect.Parameter(p["name"], kinds[p["keyword_only"]], default=default_of(p))
            for p in declaration["parameters"]
        ]
    )


def docstring(declaration: dict[str, Any]) -> str:
    arguments = "".join(f"\n    {p['name']}: {p['doc']}" for p in declaration["parameters"])
    return f"{declaration['doc']}\n\nMatches {declaration['oracle']}\n\nArgs:{arguments}"


def make_classes() -> dict[str, type[DeclaredOperator]]:
    return {
        declaration["name"]: type(
            declaration["name"],
            (DeclaredOperator,),
            {
                "__module__": "feedline.ops",
                "__doc__": docstring(declaration),
                "__signature__": _signature(declaration),
                "_declaration": declaration,
            },
        )
        for declaration in _core.declarations()
    }

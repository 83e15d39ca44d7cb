"""Walks through a transform, and hands each step to the rules for its library."""

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from feedline import ops
from feedline._messages import brief
from feedline._operator import Operator
from feedline.errors import ConfigError
from feedline.integrations.transforms.names import class_name, modification
from feedline.integrations.transforms.rgb import only_converts_to_rgb

# Takes the translator, the name of the step's class, and the step.
Rules = Callable[["Translator", str, Any], list[Operator]]


class Form(enum.Enum):
    """What a step is given, which decides what some of them do."""

    IMAGE = "a uint8 image"
    FLOATS = "an HWC array of floats"
    TENSOR = "a tensor"
    RESULT = "the result of a final step"


class UntranslatableError(Exception):
    """Says why a step has no translation, in words that follow its name."""


def require(transform: Any, **allowed: tuple[object, ...]) -> None:
    """Refuses a transform unless each of these attributes is absent or has an allowed value."""
    for key, values in allowed.items():
        if (value := getattr(transform, key, values[0])) not in values:
            raise UntranslatableError(f"with {key}={brief(value)}")


class Translator:
    """Follows the image's form from step to step, and collects what cannot be translated."""

    def __init__(self, rules: Mapping[str, Rules]) -> None:
        self.form = Form.IMAGE
        self.unknown: list[str] = []
        self._rules = rules

    def steps(self, transform: Any, rules: Rules | None = None) -> list[Operator]:
        """Translates a step, by its library's rules unless others are given."""
        try:
            return self._steps(transform, rules)
        except UntranslatableError as error:
            reason = str(error)
        except ConfigError as error:
            reason = f"({error})"
        except Exception as error:  # Such as a missing attribute, in another version of a library.
            reason = f"({type(error).__name__}: {error})"
        self.unknown.append(f"{_describe(transform)} {reason}".strip())
        return []

    def sequence(self, transforms: Iterable[Any]) -> list[Operator]:
        return [step for transform in transforms for step in self.steps(transform)]

    def branches(
        self, transforms: Iterable[Any], steps: Callable[[Any], list[Operator]] | None = None
    ) -> list[list[Operator]]:
        """Translates alternatives, each from the current form."""
        before, branches, ends = self.form, [], set()
        for transform in transforms:
            self.form = before
            branches.append((steps or self.steps)(transform))
            ends.add(self.form)
        if len(ends) > 1:
            forms = " or else ".join(sorted(form.value for form in ends))
            raise UntranslatableError(f"that gives {forms}, by chance")
        return branches

    def expect(self, *forms: Form) -> None:
        if self.form not in forms:
            raise UntranslatableError(f"on {self.form.value}")

    def _steps(self, transform: Any, rules: Rules | None) -> list[Operator]:
        if type(transform) in (list, tuple):
            return self.sequence(transform)
        self.expect(Form.IMAGE, Form.FLOATS, Form.TENSOR)
        if self.form is Form.IMAGE and only_converts_to_rgb(transform):
            return [ops.RGB()]  # It costs nothing on RGB, and an earlier step may have given gray.
        name = class_name(transform)
        if name is None:
            raise UntranslatableError
        if modified := modification(transform):
            raise UntranslatableError(modified)
        rules = rules or self._rules[name.partition(".")[0]]
        return rules(self, type(transform).__name__, transform)


def _describe(transform: object) -> str:
    kind = type(transform)
    if name := class_name(transform):
        return name
    # Not getattr on any object, which could run the user's code.
    if kind.__module__ == "builtins" and hasattr(transform, "__qualname__"):
        return str(transform.__qualname__)
    return f"{kind.__module__}.{kind.__name__}"

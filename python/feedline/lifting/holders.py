"""Finds the transforms that a user's dataset holds, and makes a view of it that has them lifted."""

import dataclasses
import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from feedline.lifting import hugging_face
from feedline.lifting.held_transform import (
    LiftedProcessor,
    LiftedTransform,
    Program,
    is_processor,
    is_transform,
)
from feedline.lifting.known_datasets import kind_of, loads_with_pillow
from feedline.lifting.lazy_image import open_lazily
from feedline.lifting.views import Proxy, can_view, original_of, view

_MAX_DEPTH = 8
# A longer list or dict is taken to hold data, unless it starts with a dataset.
_MAX_CONTAINER = 32


@dataclasses.dataclass
class Findings:
    """What a search has found, for `explain`. Each is listed under the attribute that holds it."""

    transforms: list[Any] = dataclasses.field(default_factory=list)
    programs: dict[str, Program] = dataclasses.field(default_factory=dict)
    processors: list[str] = dataclasses.field(default_factory=list)
    albumentations: list[str] = dataclasses.field(default_factory=list)
    opened_lazily: list[str] = dataclasses.field(default_factory=list)
    has_array_format: bool = False  # A Hugging Face dataset turns its images into arrays.

    def has_native_step(self, *, in_use: bool = False) -> bool:
        programs = [each for each in self.programs.values() if each.was_used or not in_use]
        return (
            any(each.native for each in programs) or bool(self.processors) or self.has_array_format
        )


@dataclasses.dataclass(frozen=True)
class Search:
    """How far a search through a dataset's attributes has come."""

    findings: Findings
    # A lazy image reports a bad file late, so the caller must be able to make the item again.
    may_open_lazily: bool
    path: str = "dataset"
    holders: tuple[int, ...] = ()

    def into(self, holder: object, step: str) -> "Search":
        return dataclasses.replace(self, path=self.path + step, holders=(*self.holders, id(holder)))


def lift(value: Any, search: Search) -> Any:
    """Returns a stand-in for `value` in which transforms are lifted, or `value` if it has none."""
    original = original_of(value)
    if id(original) in search.holders or len(search.holders) > _MAX_DEPTH:
        return value
    lifted = _lift(original, search)
    return value if lifted is original else lifted


def _lift(value: Any, search: Search) -> Any:
    kind = type(value)
    if kind in (list, tuple, dict):
        return _lift_container(value, search)
    if kind is types.FunctionType:
        return _lift_function(value, search)
    if kind is types.MethodType:
        owner = lift(value.__self__, search.into(value, ".__self__"))
        return value if owner is value.__self__ else types.MethodType(value.__func__, owner)
    if kind is functools.partial:
        return _lift_partial(value, search)
    if is_transform(value):
        program = Program(value)
        search.findings.transforms.append(value)
        search.findings.programs[search.path] = program
        return LiftedTransform(value, program) if program.native else value
    if is_processor(value):
        search.findings.processors.append(search.path)
        return LiftedProcessor(value)
    if kind.__module__.startswith("albumentations."):
        search.findings.transforms.append(value)
        search.findings.albumentations.append(search.path)
        return value
    is_method_owner = search.path.endswith(".__self__")
    may_hold = callable(value) or hasattr(kind, "__getitem__") or hasattr(kind, "__iter__")
    if (may_hold or is_method_owner) and not kind.__module__.startswith("feedline."):
        return _lift_attributes(value, search) if can_view(value) else value
    return value


class _Slot:
    """Lifts whatever a variable holds now. The user may assign to it at any time."""

    def __init__(self, value: Any, lifter: Callable[[Any], Any]) -> None:
        self._lifter, self._pair = lifter, (value, lifter(value))
        self.is_lifted = self._pair[1] is not value

    def __call__(self, value: Any) -> Any:
        pair = self._pair
        if value is not pair[0]:
            pair = self._pair = value, self._lifter(value)
        return pair[1]


def _slots_for(values: Any, holder: object, search: Search, form: str) -> dict[Any, _Slot]:
    """Returns a slot for each of the (key, value) pairs in which something can be lifted."""
    slots = {}
    for key, value in values:
        if type(value) in (str, int, float, bool, types.NoneType):
            continue
        slot = _Slot(value, functools.partial(lift, search=search.into(holder, form.format(key))))
        if slot.is_lifted:
            slots[key] = slot
    return slots


def _lift_attributes(holder: Any, search: Search) -> Any:
    if hugging_face.is_unmodified(holder):
        slots = _slots_for([("_format_kwargs", holder._format_kwargs)], holder, search, "")
        lazily = _Slot(holder._info, hugging_face.with_lazy_images)
        if lazily.is_lifted and search.may_open_lazily:
            slots["_info"] = lazily
            search.findings.has_array_format |= holder.format["type"] in ("numpy", "torch")
            search.findings.opened_lazily.append(search.path)
    else:
        slots = _slots_for(_attributes(holder), holder, search, ".{}")
    if search.may_open_lazily and kind_of(holder) == "folder" and loads_with_pillow(holder):
        slots["loader"] = _Slot(
            holder.loader, lambda own: _open_rgb if loads_with_pillow(holder) else own
        )
        search.findings.opened_lazily.append(search.path)
    members = {name: _lifted_attribute(holder, name, slot) for name, slot in slots.items()}
    return view(holder, members) if members else holder


def _attributes(holder: Any) -> Iterator[tuple[str, Any]]:
    """Yields an object's plain attributes, including those of its class and its submodules."""
    attributes: dict[str, Any] = {}
    for base in reversed(type(holder).__mro__):
        attributes |= vars(base)
    described = {name for name, value in attributes.items() if hasattr(type(value), "__get__")}
    attributes |= vars(holder)
    if isinstance(holder, torch.nn.Module):
        attributes |= attributes.pop("_modules", {})
    for name, value in attributes.items():
        if name not in described and isinstance(name, str) and not name.startswith("__"):
            yield name, value


def _lifted_attribute(holder: Any, name: str, slot: _Slot) -> property:
    return property(
        lambda _: slot(getattr(holder, name)),
        lambda _, value: setattr(holder, name, original_of(value)),
        lambda _: delattr(holder, name),
    )


def _open_rgb(path: Any) -> Any:
    with open(path, "rb") as file:
        return open_lazily(file).convert("RGB")


class _LiftedContainer(Proxy):
    __slots__ = ("_feedline_slots",)

    def __init__(self, original: Any, slots: dict[Any, _Slot]) -> None:
        super().__init__(original)
        object.__setattr__(self, "_feedline_slots", slots)

    def __getitem__(self, key: Any) -> Any:
        value = self._feedline_original[key]
        slot = None if isinstance(key, slice) else self._feedline_slots.get(key)
        return slot(value) if slot else value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._feedline_original[key] = original_of(value)

    def __iter__(self) -> Any:
        original = self._feedline_original
        return iter(original) if type(original) is dict else map(self.__getitem__, range(len(self)))


def _lift_container(container: Any, search: Search) -> Any:
    is_dict = type(container) is dict
    if len(container) > _MAX_CONTAINER and (
        is_dict or not isinstance(container[0], torch.utils.data.Dataset)
    ):
        return container
    pairs = container.items() if is_dict else enumerate(container)
    slots = _slots_for(pairs, container, search, "[{!r}]")
    return _LiftedContainer(container, slots) if slots else container


def _lift_partial(partial: Any, search: Search) -> Any:
    pairs = [("func", partial.func), *enumerate(partial.args), *partial.keywords.items()]
    slots = _slots_for(pairs, partial, search, ", argument {}")
    if not slots:
        return partial

    def lifted(key: Any, value: Any) -> Any:
        return slots[key](value) if key in slots else value

    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = {key: lifted(key, value) for key, value in partial.keywords.items()} | kwargs
        given = (lifted(*pair) for pair in enumerate(partial.args))
        return lifted("func", partial.func)(*given, *args, **keywords)

    return _LiftedCallable(partial, call)


class _LiftedCallable(Proxy):
    __slots__ = ("_feedline_call",)

    def __init__(self, original: Any, call: Callable[..., Any]) -> None:
        super().__init__(original)
        object.__setattr__(self, "_feedline_call", call)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._feedline_call(*args, **kwargs)


class _LiftedGlobals(dict[str, Any]):
    """A function's globals. Each is looked up in the real ones when it is read."""

    def __init__(self, real: dict[str, Any], slots: dict[Any, _Slot]) -> None:
        super().__init__({name: value for name, value in real.items() if name.startswith("__")})
        self._real, self._slots = real, slots

    def __missing__(self, name: str) -> Any:
        slot = self._slots.get(name)
        return slot(self._real[name]) if slot else self._real[name]


def _lift_function(function: Any, search: Search) -> Any:
    """Lifts the transforms in a function's closure and globals, as `with_transform` has them."""
    file = function.__code__.co_filename
    if "site-packages" in file or file.startswith(sys.base_prefix + "/lib/"):
        return function
    instructions = list(_instructions(function.__code__))
    free = function.__code__.co_freevars
    # The copy has variables of its own, so the function may only read them.
    if any(_may_write(instruction, free) for instruction in instructions):
        return function
    read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    real = function.__globals__
    in_globals = [(name, real[name]) for name in sorted(read & real.keys())]
    global_slots = _slots_for(in_globals, function, search, ", its {}")
    cells = dict(zip(free, function.__closure__ or (), strict=True))
    in_cells = [
        (name, cell.cell_contents) for name, cell in cells.items() if cell != types.CellType()
    ]
    cell_slots = _slots_for(in_cells, function, search, ", its {}")
    if not global_slots and not cell_slots:
        return function
    namespace = _LiftedGlobals(real, global_slots) if global_slots else real

    def call(*args: Any, **kwargs: Any) -> Any:
        closure = tuple(
            types.CellType(cell_slots[name](cell.cell_contents)) if name in cell_slots else cell
            for name, cell in cells.items()
        )
        copy = types.FunctionType(
            function.__code__, namespace, None, function.__defaults__, closure
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy(*args, **kwargs)

    return _LiftedCallable(function, call)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _may_write(instruction: dis.Instruction, free: tuple[str, ...]) -> bool:
    name, argument = instruction.opname, instruction.argval
    return (
        name in ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS")
        or (name in ("STORE_DEREF", "DELETE_DEREF") and argument in free)
        or (name == "LOAD_GLOBAL" and argument in ("eval", "exec", "globals"))
    )

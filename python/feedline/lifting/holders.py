"""Finds the transforms that a user's dataset holds, and makes a view of it that has them lifted."""

import dataclasses
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from feedline._installed import is_installed
from feedline.lifting import bytecode, hugging_face
from feedline.lifting.held_transform import (
    StagedTransform,
    is_processor,
    is_transform,
    lift_processor,
    lift_transform,
)
from feedline.lifting.known_datasets import kind_of, loads_with_pillow
from feedline.lifting.lazy_image import open_lazily
from feedline.lifting.snapshot import RebuildAllowance
from feedline.lifting.views import can_view, original_of, view

_MAX_DEPTH = 8


@dataclasses.dataclass
class Findings:
    """What a search has found. A string is a path of attributes, such as "dataset.transform"."""

    transforms: dict[str, Any] = dataclasses.field(default_factory=dict)
    staged: dict[str, StagedTransform] = dataclasses.field(default_factory=dict)
    processors: set[str] = dataclasses.field(default_factory=set)
    albumentations: set[str] = dataclasses.field(default_factory=set)
    opens_folder_lazily: bool = False
    opens_table_lazily: bool = False
    has_array_format: bool = False  # A Hugging Face dataset turns its images into arrays.

    @property
    def opens_lazily(self) -> bool:
        return self.opens_folder_lazily or self.opens_table_lazily

    def has_native_step(self, *, in_use: bool = False) -> bool:
        staged = [each for each in self.staged.values() if each.was_used or not in_use]
        return any(each.native for each in staged) or bool(self.processors) or self.has_array_format


@dataclasses.dataclass(frozen=True)
class Search:
    """How far a search through a dataset's attributes has come."""

    findings: Findings
    # A lazy image reports a bad file late, so the caller must be able to make the item again.
    may_open_lazily: bool
    path: str = "dataset"
    depth: int = 0
    # Each object that it has met and its stand-in, by the object's id.
    seen: dict[int, tuple[Any, Any]] = dataclasses.field(default_factory=dict)

    def into(self, step: str) -> "Search":
        return dataclasses.replace(self, path=self.path + step, depth=self.depth + 1)


def lift(value: Any, search: Search) -> Any:
    """Returns a stand-in for `value` in which transforms are lifted, or `value` if it has none."""
    original = original_of(value)
    kind = type(original)
    may_hold = callable(original) or hasattr(kind, "__getitem__") or hasattr(kind, "__iter__")
    if not may_hold or search.depth > _MAX_DEPTH:
        return value
    if id(original) not in search.seen:
        search.seen[id(original)] = original, original  # It may hold itself.
        search.seen[id(original)] = original, _lift(original, search)
    lifted = search.seen[id(original)][1]
    return value if lifted is original else lifted


def _lift(value: Any, search: Search) -> Any:
    kind, findings = type(value), search.findings
    if kind is types.FunctionType:
        return _lift_function(value, search)
    if kind is functools.partial:
        return _lift_partial(value, search)
    if kind is types.MethodType and id(value.__self__) not in search.seen:
        owner = _lift_attributes(value.__self__, search.into(".__self__"))
        return value if owner is value.__self__ else types.MethodType(value.__func__, owner)
    if not can_view(value) or kind.__module__.startswith("feedline."):
        return value
    if is_transform(value):
        staged = findings.staged[search.path] = StagedTransform(value)
        findings.transforms[search.path] = value
        return lift_transform(value, staged) if staged.native else value
    if is_processor(value):
        findings.processors.add(search.path)
        return lift_processor(value)
    return _lift_attributes(value, search)


class _Slot:
    """Lifts whatever a variable holds now. The user may assign to it at any time."""

    def __init__(self, value: Any, lifted: Any, lift_again: Callable[[Any], Any]) -> None:
        self._pair, self._lift_again = (value, lifted), lift_again
        self._allowance = RebuildAllowance()

    def __call__(self, value: Any) -> Any:
        pair = self._pair
        self._allowance.note_use()
        if value is not pair[0]:
            if not self._allowance.take():
                return value
            pair = self._pair = value, self._lift_again(value)
        return pair[1]


def _slots_for(values: Iterable[tuple[Any, Any]], search: Search, form: str) -> dict[Any, _Slot]:
    """Returns a slot for each of the (key, value) pairs in which something can be lifted."""
    slots = {}
    for key, value in values:
        if type(value) in (str, int, float, bool, types.NoneType, list, tuple, dict):
            continue
        within = search.into(form.format(key))
        if type(value).__module__.startswith("albumentations."):
            search.findings.transforms[within.path] = value
            search.findings.albumentations.add(within.path)
        elif (lifted := lift(value, within)) is not value:
            slots[key] = _Slot(value, lifted, functools.partial(_lift_anew, within))
    return slots


def _lift_anew(search: Search, value: Any) -> Any:
    return lift(value, dataclasses.replace(search, seen={}))


def _lift_attributes(holder: Any, search: Search) -> Any:
    if not can_view(holder):
        return holder
    kind, findings = kind_of(holder), search.findings
    slots: dict[str, Callable[[Any], Any]] = {}
    if hugging_face.is_unmodified(holder):
        slots |= _hugging_face_slots(holder, search)
    elif kind == "concatenation":
        if found := _slots_for(enumerate(holder.datasets), search, ".datasets[{}]"):
            slots["datasets"] = functools.partial(_Parts, found)
    else:
        slots |= _slots_for(_attributes(holder), search, ".{}")
    if search.may_open_lazily and kind == "folder" and loads_with_pillow(holder):
        slots["loader"] = lambda own: _open_rgb if loads_with_pillow(holder) else own
        findings.opens_folder_lazily = True
    members = {name: _lifted_attribute(holder, name, slot) for name, slot in slots.items()}
    return view(holder, members) if members else holder


class _Parts:
    """The `datasets` of a ConcatDataset, with a stand-in for each that has one."""

    def __init__(self, slots: dict[Any, _Slot], parts: list[Any]) -> None:
        self._slots, self._parts = slots, parts

    def __getitem__(self, number: int) -> Any:
        slot = self._slots.get(number)
        return slot(self._parts[number]) if slot else self._parts[number]

    def __len__(self) -> int:
        return len(self._parts)


def _hugging_face_slots(table: Any, search: Search) -> dict[str, Callable[[Any], Any]]:
    slots: dict[str, Callable[[Any], Any]] = {}
    if found := _slots_for(table._format_kwargs.items(), search, "'s {}"):
        slots["_format_kwargs"] = lambda own: _with_slots(own.items(), found)
    info = hugging_face.with_lazy_images(table._info)
    if search.may_open_lazily and info is not table._info:
        slots["_info"] = _Slot(table._info, info, hugging_face.with_lazy_images)
        search.findings.opens_table_lazily = True
        search.findings.has_array_format |= table.format["type"] in ("numpy", "torch")
    return slots


def _with_slots(values: Iterable[tuple[Any, Any]], slots: dict[Any, _Slot]) -> dict[Any, Any]:
    return {key: slots[key](value) if key in slots else value for key, value in values}


def _attributes(holder: Any) -> Iterator[tuple[str, Any]]:
    """Yields an object's plain attributes, including those of its class and its submodules."""
    attributes: dict[str, Any] = {}
    for base in reversed(type(holder).__mro__):
        attributes |= vars(base)
    skipped = {name for name, value in attributes.items() if hasattr(type(value), "__get__")}
    skipped |= bytecode.attributes_compared_by_identity(type(holder))
    attributes |= vars(holder)
    if isinstance(holder, torch.nn.Module):
        attributes |= attributes.pop("_modules", {})
    for name, value in attributes.items():
        if name not in skipped and isinstance(name, str) and not name.startswith("__"):
            yield name, value


def _lifted_attribute(holder: Any, name: str, slot: Callable[[Any], Any]) -> property:
    return property(
        lambda _: slot(getattr(holder, name)),
        lambda _, value: setattr(holder, name, original_of(value)),
        lambda _: delattr(holder, name),
    )


def _open_rgb(path: Any) -> Any:
    with open(path, "rb") as file:
        return open_lazily(file).convert("RGB")


def _lift_partial(partial: Any, search: Search) -> Any:
    def parts() -> list[tuple[Any, Any]]:
        return [*enumerate((partial.func, *partial.args)), *partial.keywords.items()]

    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = _with_slots(parts(), slots)
        function, *given = (keywords.pop(number) for number in range(1 + len(partial.args)))
        return function(*given, *args, **keywords | kwargs)

    slots = _slots_for(parts(), search, ", argument {}")
    return _LiftedPartial(partial, call) if slots else partial


class _LiftedPartial(functools.partial):  # type: ignore[type-arg]
    """It shows the original's `func`, `args` and `keywords`."""

    _call: Callable[..., Any]

    def __new__(cls, original: Any, call: Callable[..., Any]) -> "_LiftedPartial":
        lifted = super().__new__(cls, original.func, *original.args, **original.keywords)
        lifted._call = call
        return lifted

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)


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
    code, real = function.__code__, function.__globals__
    # The copy has variables of its own, so the function may only read them.
    if is_installed(code.co_filename) or bytecode.may_write_outer_variables(code):
        return function
    read = sorted(bytecode.globals_read(code) & real.keys())
    global_slots = _slots_for(((name, real[name]) for name in read), search, ", its {}")
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    filled = [(name, c.cell_contents) for name, c in cells.items() if c != types.CellType()]
    cell_slots = _slots_for(filled, search, ", its {}")
    if not global_slots and not cell_slots:
        return function
    namespace = _LiftedGlobals(real, global_slots) if global_slots else real

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        closure = tuple(
            types.CellType(cell_slots[name](cell.cell_contents)) if name in cell_slots else cell
            for name, cell in cells.items()
        )
        copy = types.FunctionType(code, namespace, None, function.__defaults__, closure)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy(*args, **kwargs)

    return call

"""Finds out whether the user's code could tell a stand-in from its original."""

import dis
import types
import weakref
from collections.abc import Iterator

from feedline._installed import is_installed

_WINDOW = 3  # How many instructions may lie between an attribute and its use.

_compared: weakref.WeakKeyDictionary[type, set[str]] = weakref.WeakKeyDictionary()


def globals_read(code: types.CodeType) -> set[str]:
    return {each.argval for each in _instructions(code) if each.opname == "LOAD_GLOBAL"}


def may_write_outer_variables(code: types.CodeType) -> bool:
    return not globals_read(code).isdisjoint(("eval", "exec", "globals")) or any(
        each.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS")
        or (each.opname in ("STORE_DEREF", "DELETE_DEREF") and each.argval in code.co_freevars)
        for each in _instructions(code)
    )


def attributes_compared_by_identity(kind: type) -> set[str]:
    """Returns the attributes that a class's methods give to `is`, `id` or `type`."""
    if kind not in _compared:
        methods = [value for base in kind.__mro__ for value in vars(base).values()]
        codes = [each.__code__ for each in methods if isinstance(each, types.FunctionType)]
        _compared[kind] = {
            name
            for code in codes
            if code.co_name != "__init__" and not is_installed(code.co_filename)
            for name in _compared_in(list(_instructions(code)))
        }
    return _compared[kind]


def _compared_in(instructions: list[dis.Instruction]) -> Iterator[str]:
    for at, instruction in enumerate(instructions):
        if instruction.opname != "LOAD_ATTR":
            continue
        before = instructions[max(at - 2, 0)]
        after = instructions[at + 1 : at + 1 + _WINDOW]
        is_inspected = before.opname == "LOAD_GLOBAL" and before.argval in ("id", "type")
        is_with_none = after and after[0].opname == "LOAD_CONST"
        if is_inspected or (not is_with_none and any(each.opname == "IS_OP" for each in after)):
            yield instruction.argval


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)

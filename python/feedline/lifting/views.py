"""Views: stand-ins for a user's objects, which differ from them in a few members only."""

import abc
import copy
import functools
import typing
from collections.abc import Mapping
from typing import Any

_PLAIN_METACLASSES = (type, abc.ABCMeta, type(typing.Protocol))
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE


class _View:
    """Passes for its original in `isinstance`, comparisons, copies and pickles."""

    __slots__ = ()
    _feedline_original: Any

    def __init_subclass__(cls) -> None:
        """Keeps the user's class from hearing of the view's, since it may register subclasses."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Makes `type(self)(...)` in the user's code give an instance of their own class."""
        return cls.__bases__[1](*args, **kwargs)

    def __del__(self) -> None:
        """Keeps the user's `__del__` from closing what the original still uses."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._feedline_original)

    def __eq__(self, other: object) -> Any:
        return self._feedline_original == original_of(other)

    def __hash__(self) -> int:
        return hash(self._feedline_original)

    def __repr__(self) -> str:
        return repr(self._feedline_original)

    def __copy__(self) -> Any:
        return copy.copy(self._feedline_original)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self._feedline_original, memo)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return original_of, (self._feedline_original,)


@functools.cache
def _metaclass_for(theirs: type) -> Any:
    """Returns a metaclass with which `cls.count += 1` in a view changes the user's own class."""

    def set_attribute(cls: Any, name: str, value: Any) -> None:
        is_pythons = name.startswith(("__", "_abc_", "_is_protocol"))
        type.__setattr__(cls if is_pythons else cls.__bases__[1], name, value)

    return type(theirs.__name__, (theirs,), {"__setattr__": set_attribute})


def can_view(original: object) -> bool:
    """Whether all of an object's state is in its `__dict__`, and its class is an ordinary one."""
    kind = type(original)
    return (
        type(kind) in _PLAIN_METACLASSES
        and kind.__getattribute__ is object.__getattribute__
        and hasattr(original, "__dict__")
        and all(
            base.__flags__ & _HEAP_TYPE
            and not vars(base).get("__slots__")
            and base.__basicsize__ <= _Plain.__basicsize__
            for base in kind.__mro__[:-1]
        )
    )


class _Plain:
    pass


def view(original: Any, members: Mapping[str, Any]) -> Any:
    """Returns an instance of a new subclass with `members`, which shares the original's `__dict__`.

    So the original's methods run on the view, and whatever either one sets, both see.
    """
    kind: Any = type(original)
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    namespace = {**names, "__doc__": kind.__doc__, "__slots__": ("_feedline_original",), **members}
    metaclass = _metaclass_for(kind.__class__)
    result: Any = object.__new__(metaclass(kind.__name__, (_View, kind), namespace))
    object.__setattr__(result, "__dict__", vars(original))
    object.__setattr__(result, "_feedline_original", original)
    return result


def original_of(value: Any) -> Any:
    """Returns the object for which `value` stands in, or `value` itself."""
    return value._feedline_original if issubclass(type(value), _View) else value

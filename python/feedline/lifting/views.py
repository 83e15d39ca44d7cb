"""Stand-ins for a user's objects, which differ from them in a few members only."""

import abc
import copy
import typing
from collections.abc import Mapping
from typing import Any

_PLAIN_METACLASSES = (type, abc.ABCMeta, type(typing.Protocol))
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE


class _StandIn:
    """Passes for its original in `isinstance`, comparisons, copies and pickles."""

    __slots__ = ()
    _feedline_original: Any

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


class Proxy(_StandIn):
    """Forwards every attribute to its original. A subclass overrides special methods."""

    __slots__ = ("_feedline_original",)

    def __init__(self, original: Any) -> None:
        object.__setattr__(self, "_feedline_original", original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._feedline_original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._feedline_original, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._feedline_original, name)

    def __bool__(self) -> bool:
        return bool(self._feedline_original)

    def __len__(self) -> int:
        return len(self._feedline_original)

    def __getitem__(self, key: Any) -> Any:
        return self._feedline_original[key]

    def __iter__(self) -> Any:
        return iter(self._feedline_original)


class _View(_StandIn):
    __slots__ = ()

    def __init_subclass__(cls) -> None:
        """Keeps the user's class from hearing of the view's, since it may register subclasses."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Makes `type(self)(...)` in the user's code give an instance of their own class."""
        return cls.__bases__[1](*args, **kwargs)

    def __del__(self) -> None:
        """Keeps the user's `__del__` from closing what the original still uses."""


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
    kind = type(original)
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    namespace = {**names, "__doc__": kind.__doc__, "__slots__": ("_feedline_original",), **members}
    metaclass: Any = type(kind)
    result: Any = object.__new__(metaclass(kind.__name__, (_View, kind), namespace))
    object.__setattr__(result, "__dict__", vars(original))
    object.__setattr__(result, "_feedline_original", original)
    return result


def original_of(value: Any) -> Any:
    """Returns the object for which `value` stands in, or `value` itself."""
    return value._feedline_original if issubclass(type(value), _StandIn) else value

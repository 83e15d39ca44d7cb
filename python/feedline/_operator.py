"""The base class of all operators, and `Map` and `Filter`, which run Python code."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from feedline import _core, _samples
from feedline._hints import TORCHVISION, is_from
from feedline._messages import brief
from feedline.errors import ConfigError, DataError
from feedline.workers.callbacks import Callback
from feedline.workers.declarations import check_flags, version_text


class Operator:
    """The base class of all operators. An operator is one step of a pipeline, like a transform.

    Operators are immutable, so any number of loaders may use the same one. To add a step written in
    Python, use `Map`; do not subclass `Operator`.
    """

    _native: _core.Op


def check_operator(op: object, what: str) -> Operator:
    """Returns `op`, or raises ConfigError. `what` names its argument, as in "Loader: ops"."""
    if isinstance(op, Operator):
        return op
    if is_from(op, "torchvision"):
        raise ConfigError(f"{what} has torchvision's {type(op).__name__}; {TORCHVISION}")
    if is_from(op, "torchaudio"):
        name = type(op).__name__
        raise ConfigError(f"{what} has torchaudio's {name}; use feedline's {name}, or a Map")
    if isinstance(op, list | tuple):
        raise ConfigError(f"{what} has a list within it; unpack that with *")
    if isinstance(op, type) and issubclass(op, Operator):
        raise ConfigError(f"{what} has the class {op.__name__}; write {op.__name__}()")
    if type(op).__name__ in ("Pim", "Processes", "Ray"):
        raise ConfigError(f"{what} has a place; write On(place, [operators])")
    raise ConfigError(
        f"{what} has {brief(op)}, which is not a feedline operator; wrap a function in Map()"
    )


def check_operators(ops: Any, owner: str) -> tuple[Operator, ...]:
    if is_from(ops, "torchvision"):
        raise ConfigError(
            f"{owner}: ops is torchvision's {type(ops).__name__}; pass "
            "[DecodeImage(), *from_torchvision(transform)]"
        )
    if not isinstance(ops, list | tuple):
        raise ConfigError(f"{owner}: ops must be a list of operators, got {brief(ops)}")
    return tuple(check_operator(op, f"{owner}: ops") for op in ops)


class Map(Operator):
    """An operator that calls your Python function on each sample.

    Unless you declare it pure, `fn` is assumed to be random and stateful: no two calls in a process
    overlap, and its results are never stored. Put it within `On(Processes(), ...)` to run it on all
    cores. A field that would have been stacked in the batch still is, and
    one that would have been a list still is. An image must keep its layout, which is HWC before
    `ToTensor`.

    Args:
        fn: Takes the sample, a dict of fields, and returns the new dict. With `field`, it takes and
            returns that field's value alone. It may change its input in place.
        field: The name of the only field that `fn` works on.
        rng: Whether `fn` takes a second argument: a `numpy.random.Generator` that is seeded for
            this sample and epoch.
        pure: Whether the result depends only on the arguments. A pure `fn` may be called
            concurrently, in any order, and twice for one sample, and its results may be cached,
            prepared or shared between jobs.
        version: A label for the code of `fn` and the data that it uses. It is needed wherever
            results outlive the loader, as in a prepared set. Change it whenever they change.

    Raises:
        ConfigError: If `fn` is not callable with one argument (two with `rng=True`), or another
            argument has the wrong type. An exception in `fn` is raised later by the loader, as a
            `DataError`.

    Examples:
        ```python
        fl.Map(lambda label: label % 10, field="label", pure=True)
        fl.Map(lambda audio, rng: audio * rng.uniform(0.5, 1), field="audio", rng=True)
        ```
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        field: str | None = None,
        rng: bool = False,
        *,
        pure: bool = False,
        version: str | int | None = None,
    ) -> None:
        _check_function("Map", fn, field, rng, pure)
        self._pure, self._version = pure, version_text("Map", version)
        self._arguments = (fn, field, rng)
        self._name = getattr(fn, "__name__", type(fn).__name__)
        call = functools.partial(_call, fn, field, _generator_maker() if rng else None)
        self._callback = Callback(f"Map({self._name})", call, thread_safe=pure, subject=fn)
        self._native = _core.make_map(
            self._callback.token, field or "", self._name, rng, pure, self._version
        )

    def __reduce__(self) -> tuple[Any, ...]:
        declared = functools.partial(Map, pure=self._pure, version=self._version or None)
        return declared, self._arguments

    def __repr__(self) -> str:
        _, field, rng = self._arguments
        declared = ", pure=True" if self._pure else ""
        declared += f", version={self._version!r}" if self._version else ""
        return f"Map({self._name}, field={field!r}, rng={rng}{declared})"


class Filter(Operator):
    """An operator that keeps the samples of a stream for which your function holds.

    Batches stay full. Put it before `DecodeImage` if it needs no pixels, so that dropped samples
    are never decoded. For a numbered source, use `Subset`.

    Args:
        fn: Takes the sample, a dict of fields, and returns whether to keep it. With `field`, it
            takes that field's value alone. It must not change its input.
        field: The name of the only field that `fn` looks at.
        rng: Whether `fn` takes a second argument, as for `Map`.
        pure: Whether the result depends only on the arguments, so that calls may overlap.

    Raises:
        ConfigError: If an argument is invalid. An exception in `fn` makes the sample bad.

    Examples:
        ```python
        fl.Filter(lambda caption: len(caption.split()) >= 3, field="txt")
        ```
    """

    def __init__(
        self,
        fn: Callable[..., object],
        field: str | None = None,
        rng: bool = False,
        *,
        pure: bool = False,
    ) -> None:
        _check_function("Filter", fn, field, rng, pure)
        self._pure, self._arguments = pure, (fn, field, rng)
        self._name = getattr(fn, "__name__", type(fn).__name__)
        call = functools.partial(_keeps, fn, field, _generator_maker() if rng else None)
        self._callback = Callback(f"Filter({self._name})", call, thread_safe=pure, subject=fn)
        self._native = _core.make_filter(self._callback.token, field or "", self._name, pure)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Filter, pure=self._pure), self._arguments

    def __repr__(self) -> str:
        _, field, rng = self._arguments
        return f"Filter({self._name}, field={field!r}, rng={rng}{', pure=True' * self._pure})"


def maps_in(value: object) -> Iterator[Map | Filter]:
    """Yields every `Map` and `Filter` in an operator or a container of operators, at any depth."""
    if isinstance(value, Map | Filter):
        yield value
    elif isinstance(value, Operator):
        yield from maps_in(getattr(value, "_arguments", None))
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from maps_in(item)


def _check_function(owner: str, fn: Any, field: object, rng: bool, pure: bool) -> None:
    if not callable(fn):
        raise ConfigError(f"{owner}: fn must be a function, got {fn!r}")
    if field is not None and not (isinstance(field, str) and field):
        raise ConfigError(f"{owner}: field must be a field's name or None, got {field!r}")
    check_flags(owner, rng=rng, pure=pure)
    if is_from(fn, "torchvision.transforms.v2"):
        raise ConfigError(
            f"{owner}: torchvision's {type(fn).__name__} ignores arrays; {TORCHVISION}"
        )
    try:
        signature = inspect.signature(fn)
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return
    try:
        signature.bind(*range(1 + rng))
    except TypeError:
        raise ConfigError(
            f"{owner}: fn must take one argument, or two with rng=True, got {signature} with "
            f"rng={rng}"
        ) from None


def _generator_maker() -> Callable[..., Any]:
    from feedline.workers.sample_generator import generator_for  # Deferred: imports NumPy.

    return generator_for


def _call(
    fn: Callable[..., Any],
    field: str | None,
    generator_for: Callable[..., Any] | None,
    fields: _samples.NativeSample,
    *key: int,
) -> _samples.NativeSample:
    sample = _samples.to_dict(fields)
    extra = [generator_for(key)] if generator_for else []
    if field is not None:
        return _samples.from_dict({field: fn(sample[field], *extra)}, fields)
    result = fn(sample, *extra)
    if not isinstance(result, Mapping):
        raise DataError(f"it must return the sample's dict, got {type(result).__name__}")
    return _samples.from_dict(result, fields)


def _keeps(
    fn: Callable[..., object],
    field: str | None,
    generator_for: Callable[..., Any] | None,
    fields: _samples.NativeSample,
    *key: int,
) -> bool:
    sample = _samples.to_dict(fields)
    extra = [generator_for(key)] if generator_for else []
    return bool(fn(sample if field is None else sample[field], *extra))

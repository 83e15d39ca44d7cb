"""Carries the user's exception from a worker process to the trainer, with its traceback."""

import contextlib
import pickle
import traceback
import types
from collections.abc import Iterator
from typing import NamedTuple


class _Record(NamedTuple):
    """One exception of a chain."""

    pickled: bytes
    # These stand in for an exception that does not survive pickling.
    class_id: int
    class_name: str
    message: str
    # The file, line and function of each frame, the outermost first.
    frames: list[tuple[str, int, str]]
    is_raised_from_next: bool


def pack_exception(error: BaseException) -> bytes:
    records: list[_Record] = []
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        try:
            pickled = pickle.dumps(link)
        except Exception:
            pickled = b""
        frames = [
            (frame.f_code.co_filename, line or 0, frame.f_code.co_name)
            for frame, line in traceback.walk_tb(link.__traceback__)
        ]
        kind, has_cause = type(link), link.__cause__ is not None
        records.append(_Record(pickled, id(kind), kind.__qualname__, str(link), frames, has_cause))
        link = link.__cause__ if has_cause or link.__suppress_context__ else link.__context__
    return pickle.dumps(records)


def unpack_exception(packed: bytes) -> BaseException:
    records: list[_Record] = pickle.loads(packed)
    errors = [_rebuild(record).with_traceback(_traceback(record.frames)) for record in records]
    for record, error, earlier in zip(records, errors, errors[1:], strict=False):
        setattr(error, "__cause__" if record.is_raised_from_next else "__context__", earlier)
    return errors[0]


def _rebuild(record: _Record) -> BaseException:
    with contextlib.suppress(Exception):
        error: BaseException = pickle.loads(record.pickled)
        if str(error) == record.message:
            return error
    # A class that existed before the fork has the same address here, even if it is a local one.
    classes: list[type[BaseException]] = [BaseException]
    for kind in classes:
        classes += type.__subclasses__(kind)
        if (id(kind), kind.__qualname__) == (record.class_id, record.class_name):
            with contextlib.suppress(Exception):
                error = kind.__new__(kind)
                error.args = (record.message,)
                if str(error) == record.message:
                    return error
    return RuntimeError(f"{record.class_name}: {record.message}")


def _empty() -> Iterator[None]:
    """Its frame has no caller before it starts, and so keeps nothing of the loader alive."""
    yield


def _traceback(frames: list[tuple[str, int, str]]) -> types.TracebackType | None:
    """Builds a traceback from empty frames that have the given files and names."""
    result = None
    for file, line, name in reversed(frames):
        code = _empty.__code__.replace(co_filename=file, co_name=name, co_firstlineno=max(line, 1))
        frame = types.FunctionType(code, {})().gi_frame
        result = types.TracebackType(result, frame, -1, line)
    return result

"""Searches what a dataset or a function holds, for objects that a fork would break or duplicate.

It follows attributes, closures, a few items of each container, and the globals that the user's own
functions name. It runs none of the user's code.
"""

import collections
import concurrent.futures
import dataclasses
import dis
import functools
import gc
import io
import itertools
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

from feedline._installed import is_installed
from feedline.workers.global_generators import global_generators, is_generator

_MOST_OBJECTS = 20_000
_OBJECTS_PER_DATASET = 200
_ITEMS_SEARCHED = 64
_PLAIN_CONTAINERS = (dict, list, tuple)
_ATOMS = frozenset(
    {str, bytes, int, float, bool, complex, type(None)}
    | {types.CodeType, types.FrameType, types.TracebackType}
)
# Their objects are made to cross a fork, whatever they hold.
_FORK_SAFE_MODULES = (
    *("logging", "loguru", "tqdm", "feedline.loader", "multiprocessing.managers"),
    *("multiprocessing.queues", "multiprocessing.sharedctypes", "multiprocessing.synchronize"),
)
# Their threads or connections do not exist in a fork.
_UNFORKABLE_PACKAGES = frozenset(
    {"jax", "jaxlib", "tensorflow", "cupy", "grpc", "ray", "psycopg", "psycopg2", "pymongo"}
    | {"duckdb", "_duckdb", "MySQLdb", "pyodbc", "zmq"}
)
_UNFORKABLE_CLASSES = {
    ("socket", "socket"): "a socket",
    ("multiprocessing.connection", "Connection"): "a connection to another process",
    ("subprocess", "Popen"): "a subprocess",
    ("concurrent.futures", "Executor"): "a pool of threads or processes",
    ("multiprocessing.pool", "Pool"): "a pool of threads or processes",
    ("asyncio", "AbstractEventLoop"): "an event loop",
    ("threading", "Event"): "an event for threads",
    ("threading", "Barrier"): "a barrier for threads",
    ("cv2", "VideoCapture"): "a video decoder",
    ("av.container", "Container"): "a video decoder",
    ("decord", "VideoReader"): "a video decoder",
    ("onnxruntime", "InferenceSession"): "a session of ONNX Runtime",
    ("polars", "DataFrame"): "a table of Polars",
    ("queue", "SimpleQueue"): "a queue for threads",
}


@dataclasses.dataclass
class HeldObjects:
    """What the search has found.

    Attributes:
        obstacle: Something that cannot cross a fork, such as "a socket", or "".
        generators: Random generators other than the global ones, in a repeatable order.
        databases: SQLite connections that only this thread may use. A fork of it may too.
    """

    obstacle: str = ""
    generators: list[Any] = dataclasses.field(default_factory=list)
    databases: list[Any] = dataclasses.field(default_factory=list)


def find_held_objects(root: object) -> HeldObjects:
    found = HeldObjects()
    seen = {id(each): each for each in (*global_generators(), sys.stdout, sys.stderr)}
    # Each object waits with the number of plain containers between it and its holder. Nested ones
    # mostly hold annotations, so they come last, and cannot keep the search from the transforms.
    waiting: collections.deque[tuple[Any, int]] = collections.deque([(root, 0)])
    nested: collections.deque[tuple[Any, int]] = collections.deque()
    most_objects = _MOST_OBJECTS
    while (waiting or nested) and len(seen) < most_objects:
        value, depth = (waiting or nested).popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if _module_of(type(value)).startswith(_FORK_SAFE_MODULES):
            continue
        if _is_a(value, "sqlite3", "Connection") and _is_bound_to_this_thread(value):
            found.databases.append(value)
        elif obstacle := _obstacle(value):
            found.obstacle = found.obstacle or obstacle
        elif is_generator(value):
            found.generators.append(value)
        elif _is_list_of_datasets(value):
            most_objects += _OBJECTS_PER_DATASET * len(value)
            waiting.extend((part, 0) for part in value)
        else:
            depth = depth + 1 if type(value) in _PLAIN_CONTAINERS else 0
            for part in (each for each in _parts(value) if type(each) not in _ATOMS):
                is_nested = depth >= 2 and type(part) in _PLAIN_CONTAINERS
                (nested if is_nested else waiting).append((part, depth))
    return found


def _is_list_of_datasets(value: Any) -> bool:
    return type(value) is list and bool(value) and _is_a(value[0], "torch.utils.data", "Dataset")


def _obstacle(value: Any) -> str:
    kind = type(value)
    if kind in (dict, list, tuple, types.FunctionType):
        return ""
    is_module = issubclass(kind, types.ModuleType)
    package = (vars(value).get("__name__", "") if is_module else _module_of(kind)).partition(".")[0]
    if package in _UNFORKABLE_PACKAGES:
        return f"an object of {package}"
    for (module, name), description in _UNFORKABLE_CLASSES.items():
        if _is_a(value, module, name):
            return description
    if _is_a(value, "sqlite3", "Connection"):
        return "an SQLite connection"
    if _is_a(value, "feedline", "PythonDataset") and value._declared["processes"] is False:
        return "a dataset with processes=False"
    # Its subclasses are left out, since HTTP clients keep a LifoQueue even with no connection.
    if kind is getattr(sys.modules.get("queue"), "Queue", None):
        return "a queue for threads"
    if issubclass(kind, threading.Thread):
        return "a running thread" if value.is_alive() else ""
    if _is_a(value, "torch", "Tensor") or _is_a(value, "torch", "Generator"):
        return "" if value.device.type in ("cpu", "meta") else "a tensor on a GPU"
    if _is_a(value, "torch", "device"):
        return "" if value.type in ("cpu", "meta") else "a GPU's device"
    if kind is io.FileIO:
        is_written = not value.closed and value.writable() and value.fileno() > 2
        return "a file that is open for writing" if is_written else ""
    if issubclass(kind, Iterator) and not hasattr(kind, "read") and package != "sqlite3":
        return "an iterator"
    return ""


def _parts(value: Any) -> Iterable[Any]:
    """Returns the objects that `value` refers to."""
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        return ()
    if issubclass(kind, type):
        members = (vars(base) for base in value.__mro__ if _is_users(_module_of(base)))
        return [each for names in members for name, each in names.items() if name != "__init__"]
    if kind is types.FunctionType:
        attributes = (value.__defaults__, value.__kwdefaults__, vars(value))
        return [*(value.__closure__ or ()), *attributes, *_named_globals(value)]
    for container in (dict, list, tuple, set, frozenset, collections.deque):
        if issubclass(kind, container):
            items = dict.values(value) if container is dict else container.__iter__(value)
            is_attributes = container is dict and dict.__len__(value) < _MOST_OBJECTS // 20
            first = list(itertools.islice(items, None if is_attributes else _ITEMS_SEARCHED))
            return first if kind is container else [*first, kind, getattr(value, "__dict__", None)]
    if _is_a(value, "numpy.random", "Generator"):
        return [value.bit_generator]
    return [*gc.get_referents(value), kind]


def _named_globals(function: types.FunctionType) -> Iterator[Any]:
    """Yields the globals that one of the user's functions reads, also as `module.name`."""
    if not _is_users(str(function.__globals__.get("__name__", ""))):
        return
    loaded, names = _names_in(function.__code__)
    for value in (function.__globals__[name] for name in loaded if name in function.__globals__):
        yield value
        if type(value) is types.ModuleType and _is_users(value.__name__):
            yield from (vars(value).get(name) for name in names)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[list[str], list[str]]:
    """Returns the globals that `code` loads, and all names in it, which include attributes."""
    loaded = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_loaded, inner_names = _names_in(constant)
            loaded += inner_loaded
            names += inner_names
    return loaded, names


@functools.lru_cache(maxsize=1024)
def _is_users(module: str) -> bool:
    """Whether the module is neither Python's, nor feedline's, nor an installed package's."""
    package = module.partition(".")[0]
    if package == "feedline" or package in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    return not is_installed(file)


def _is_bound_to_this_thread(connection: Any) -> bool:
    def is_usable() -> bool:
        try:
            connection.cursor().close()
        except sys.modules["sqlite3"].ProgrammingError:
            return False
        return True

    with concurrent.futures.ThreadPoolExecutor(1) as other_thread:
        return is_usable() and not other_thread.submit(is_usable).result()


def _module_of(kind: type) -> str:
    return str(getattr(kind, "__module__", ""))


def _is_a(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, but it imports nothing, and does not ask a proxy for its `__class__`."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))

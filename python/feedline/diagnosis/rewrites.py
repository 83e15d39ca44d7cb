"""The native rewrite of a loader over a known Python dataset.

A rewrite is its code: that is what gets checked, measured, printed and applied.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import feedline
from feedline._operator import Operator
from feedline.diagnosis.dry_run import quietly, small_copy
from feedline.diagnosis.native_code import NativeCode, NoRewriteError, native_codes
from feedline.errors import Error
from feedline.loader import Loader
from feedline.sources import PythonDataset, Source, Subset

NAME = "native rewrite"
SAME_SAMPLES = "It gives the same samples and labels, under the same numbers."
OTHER_DRAWS = "Its random draws differ, but keep their distribution."
OTHER_PIXELS = "Pixels may differ within the operators' stated tolerances."
_SAMPLES_COMPARED = 8


@dataclasses.dataclass(frozen=True)
class Rewrite:
    """Statements that take `fl` and the names in `given`, and assign to `loader`."""

    statements: list[str]
    given: Mapping[str, Any]
    caveat: str

    @property
    def lines(self) -> list[str]:
        return "\n".join(self.statements).split("\n")

    def run(self, name: str = "loader") -> Any:
        names = {"__name__": "__feedline_plan__", "fl": feedline, **self.given}
        exec("\n".join(self.statements), names)  # Every path and argument in it is a repr.
        return names[name]

    def with_caveat(self, more: str) -> "Rewrite":
        return dataclasses.replace(self, caveat=f"{self.caveat} {more}")

    def followed_by(self, statement: str) -> "Rewrite":
        return dataclasses.replace(self, statements=[*self.statements, statement])


def native_parts(
    loader: Any, dataset: Any, own_ops: Sequence[Operator], template: Callable[[], Loader]
) -> Rewrite | None:
    """Returns code that defines `source` and `ops`, or None if the dataset is of no known kind.

    `template` returns a `Loader` with `own_ops`, from which copies are made for a comparison.

    Raises:
        NoRewriteError: If there is no rewrite that gives what the dataset does.
    """
    why = ""
    for code in native_codes(dataset):
        parts = _parts_of(code, loader, dataset, bool(own_ops))
        try:
            with quietly():
                source, ops = parts.followed_by("both = source, ops").run("both")
                stacked = _compare(template(), dataset, source, ops)
        except NoRewriteError as error:
            why = str(error)
        except (Error, AttributeError) as error:  # A dataset's table may be of an unusual type.
            why = f"its dry run failed: {error}"
        else:
            # A DataLoader stacks them anyway.
            for name in stacked if isinstance(loader, Loader) else ():
                parts = parts.with_caveat(
                    f'A batch\'s "{name}" is one array, and no longer a list.'
                )
            return parts
    if why:
        raise NoRewriteError(why)
    return None


def rewrites_of(loader: Loader, thread_counts: Sequence[int | None]) -> list[Rewrite]:
    """Returns a rewrite for each number of threads, where None stands for the loader's own."""
    source = loader._source
    if not isinstance(source, PythonDataset):
        return []
    parts = native_parts(loader, source._dataset, loader.ops, lambda: loader)
    if parts is None:
        return []
    # With another source a loader would choose another seed, and so another order.
    arguments = f"source=source, ops=ops, seed={loader.seed}"
    if loader._settings["cache"] is not None:
        arguments += ", cache=None"  # It would hold other things than it was sized for.
    endings = (f", threads={count}" if count else "" for count in thread_counts)
    return [parts.followed_by(f"loader = loader.replace({arguments}{end})") for end in endings]


def apply_at_position(rewrite: Rewrite, old: Loader) -> Loader:
    """The samples have the same numbers, so only the source's fingerprint differs in the state."""
    new: Loader = rewrite.run()
    state = old.state_dict() | {"source": new.state_dict()["source"]}
    state.pop("source_items", None)
    new.load_state_dict(state)
    return new


def _parts_of(code: NativeCode, loader: Any, dataset: Any, has_own_ops: bool) -> Rewrite:
    ops = [*code.ops, *["*loader.ops"] * has_own_ops]
    statements = [*code.lines, "\n".join(["ops = [", *(f"    {op}," for op in ops), "]"])]
    if any(name in line for line in statements for name in ("=dataset.", " dataset.", "(dataset.")):
        is_wrapped = isinstance(loader.dataset, PythonDataset)
        wrapped = "# `dataset` is the one that you gave to fl.PythonDataset."
        statements.insert(0, wrapped if is_wrapped else "dataset = loader.dataset")
    caveat = " ".join([SAME_SAMPLES, *[OTHER_DRAWS] * code.is_random, OTHER_PIXELS])
    return Rewrite(statements, {"loader": loader, "dataset": dataset}, caveat)


def _compare(template: Loader, dataset: Any, source: Source, ops: Sequence[Operator]) -> list[str]:
    """Compares a few samples in all but their pixels. Returns the lists that become arrays."""
    size = len(dataset)
    if len(source) != size:
        raise NoRewriteError(f"it would have {len(source):,} samples in place of {size:,}")
    indices = sorted({n * size // _SAMPLES_COMPARED for n in range(_SAMPLES_COMPARED)})
    both = []
    for whole, steps in [(dataset, template.ops), (source, ops)]:
        with _keeping_generators(), small_copy(template, Subset(whole, indices), ops=steps) as copy:
            both.append(list(copy))
    if not all(map(_have_same_form, *both)):
        raise NoRewriteError("in a dry run, its batches had another form")
    theirs, ours = (batches[0] for batches in both)
    return [name for name in theirs if type(theirs[name]) is not type(ours[name])]


def _keeping_generators() -> contextlib.AbstractContextManager[None]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from feedline.workers.global_generators import seeded_global_generators

    return seeded_global_generators(0)


def _have_same_form(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> bool:
    """Compares the fields' types and shapes, and the values of single integers, such as labels."""
    if theirs.keys() != ours.keys():
        return False
    for name, values in ours.items():
        is_stacked = not isinstance(values, list)  # If not, the sizes vary, perhaps at random.
        if not is_stacked and not isinstance(theirs[name], list):
            return False
        if [_form(v, is_stacked) for v in values] != [_form(v, is_stacked) for v in theirs[name]]:
            return False
    return True


def _form(value: Any, with_shape: bool) -> object:
    if not hasattr(value, "dtype"):
        return type(value)
    if value.ndim == 0 and value.dtype.kind in "iu":
        return value.dtype, int(value)
    return value.dtype, value.shape if with_shape else value.ndim

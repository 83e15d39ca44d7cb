"""The options for a PyTorch `DataLoader`: `fl.DataLoader`, more workers, and a native `Loader`."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from torch.utils import data

from feedline import _core
from feedline.diagnosis import rewrites
from feedline.diagnosis.dry_run import quietly
from feedline.diagnosis.iterables import has_other_ranks
from feedline.diagnosis.native_code import NoRewriteError
from feedline.diagnosis.options import Plan
from feedline.diagnosis.ranking import TIMING, UNCHANGED, Candidate, Ranking
from feedline.diagnosis.report import Profile
from feedline.diagnosis.resources import Resources
from feedline.diagnosis.rewrites import Rewrite
from feedline.diagnosis.timing import Duration, Step
from feedline.diagnosis.torch_loaders import time_loader
from feedline.diagnosis.trial_loaders import TrialLoader
from feedline.integrations.pytorch import batches
from feedline.integrations.pytorch.data_loader import DataLoader
from feedline.lifting.dataset import lifter_of
from feedline.lifting.views import original_of
from feedline.loader import Loader
from feedline.sources import _hugging_face

_DROP_IN = "fl.DataLoader"
_ORDER = ("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "drop_last")
_SAME_ORDER = f"It gives the same samples and labels, in the same order. {rewrites.OTHER_DRAWS}"
_OTHER_WORKERS = "With other workers, the dataset's random draws differ."
_OTHER_ORDER = "It shuffles in another order, and divides each epoch among the ranks by itself."
# The workers for each core, if the dataset mostly waits.
_WHILE_WAITING = 4


class TorchPlanner:
    def __init__(
        self, loader: Any, report: Profile, step: Step, duration: Duration, resources: Resources
    ) -> None:
        self._loader, self._report, self._step = loader, report, step
        self._duration, self._prices = duration.times(2 * TIMING), resources.prices
        self._cores = min(resources.cores or _core.default_threads(), _core.default_threads())
        self._left_out: dict[str, str] = {}
        self._open = contextlib.ExitStack()

    def plan(self) -> Plan:
        report = self._report
        unchanged = self._candidate(UNCHANGED, Rewrite([], {"loader": self._loader}, ""))
        unchanged.modelled_rate = report.rate
        with self._open:
            others = []
            if has_other_ranks():
                self._left_out[_DROP_IN] = "with several ranks nothing is measured; plan on one"
            else:
                others = [*self._drop_ins(), *self._native()]
            ranking = Ranking(unchanged, report.ideal_rate, 0, is_profiled=True)
            options = ranking.finish([unchanged, *others])
        return Plan(options, report.advice, self._left_out, report)

    def _candidate(self, name: str, rewrite: Rewrite) -> Candidate:
        with quietly():
            loader = rewrite.run()
        if isinstance(loader, Loader):
            trial = TrialLoader(self._open.enter_context(loader), is_cold=False)
            timer = functools.partial(trial.time, self._duration, self._step)
            cores = self._cores
        else:
            size = self._report.batch_size
            timer = functools.partial(time_loader, loader, size, self._duration, self._step)
            cores = min(max(loader.num_workers, 1), self._cores)
        price = self._prices.gpu + self._prices.core * cores
        lines = rewrite.lines if rewrite.statements else []
        return Candidate(name, lines, price, rewrite.run, caveat=rewrite.caveat, timer=timer)

    def _drop_ins(self) -> Iterator[Candidate]:
        loader, now = self._loader, self._loader.num_workers
        caveat = f"{_SAME_ORDER} {rewrites.OTHER_PIXELS}"
        same = Rewrite([_drop_in_code(loader, now)], {"loader": loader}, caveat)
        is_lifted = lifter_of(same.run().dataset) is not None
        if not is_lifted:
            self._left_out[_DROP_IN] = "it recognizes nothing in the dataset"
        elif not getattr(loader, "lift", False):
            yield self._candidate(_DROP_IN, same)
        wanted = self._cores * (_WHILE_WAITING if self._report.bottleneck == "fetch" else 1)
        if isinstance(loader.dataset, data.IterableDataset):
            self._left_out["more workers"] = "each worker might repeat an IterableDataset's items"
        elif wanted > now and self._report.bottleneck != "model":
            caveat = caveat if is_lifted else _OTHER_WORKERS
            more = Rewrite([_drop_in_code(loader, wanted)], {"loader": loader}, caveat)
            candidate = self._candidate(f"{_DROP_IN} + {wanted} workers", more)
            try:
                candidate.time()
            except Exception as error:  # The dataset has perhaps never run in a worker.
                self._left_out["more workers"] = (
                    f"they failed: {str(error).strip().splitlines()[-1]}"
                )
            else:
                yield candidate

    def _native(self) -> Iterator[Candidate]:
        loader, dataset = self._loader, original_of(self._loader.dataset)
        if _hugging_face.is_dataset(dataset):
            return  # Its items come from a function of the user's, or cannot be collated.
        template = functools.cache(lambda: self._open.enter_context(Loader(dataset, batch_size=1)))
        try:
            if (parts := rewrites.native_parts(loader, dataset, (), template)) is None:
                return
            if loader.collate_fn not in (data.default_collate, batches.collate):
                raise NoRewriteError("the loader has a collate_fn")
            if (shuffle := _shuffle_of(loader)) is None:
                raise NoRewriteError("the loader has a sampler, or no batch_size")
        except NoRewriteError as error:
            self._left_out[rewrites.NAME] = str(error)
            return
        arguments = ["source", "ops", f"batch_size={loader.batch_size}"]
        arguments += ["shuffle=True"] * shuffle + ["drop_last=True"] * loader.drop_last
        arguments += [f"threads={self._cores}"] * (self._cores < _core.default_threads())
        arguments += ["pin_memory=True"] * loader.pin_memory
        arguments += ['framework="torch"', 'fields=("image", "label")']
        whole = parts.followed_by(_call("fl.Loader", arguments))
        yield self._candidate(rewrites.NAME, whole.with_caveat(_OTHER_ORDER) if shuffle else whole)


def _shuffle_of(loader: Any) -> bool | None:
    """Returns the `shuffle` that would give the loader its samplers, or None if none would."""
    sampler = loader.sampler
    if loader.batch_size is None or type(loader.batch_sampler) is not data.BatchSampler:
        return None
    if original_of(getattr(sampler, "data_source", None)) is not original_of(loader.dataset):
        return None
    if type(sampler) is data.SequentialSampler:
        return False
    is_plain = type(sampler) is data.RandomSampler and sampler.generator is loader.generator
    return True if is_plain and not sampler.replacement and sampler._num_samples is None else None


def _drop_in_code(loader: Any, workers: int) -> str:
    """Returns the statement that makes an `fl.DataLoader` with the same arguments."""
    arguments = ["loader.dataset"]
    if loader.batch_size is None and loader.batch_sampler is not None:
        arguments.append("batch_sampler=loader.batch_sampler")
    else:
        arguments.append(f"batch_size={loader.batch_size!r}")
        shuffle = _shuffle_of(loader)
        if shuffle is None and not isinstance(loader.dataset, data.IterableDataset):
            arguments.append("sampler=loader.sampler")
        arguments += ["shuffle=True"] * bool(shuffle) + ["drop_last=True"] * loader.drop_last
    usual = data.DataLoader([0], batch_size=None if loader.batch_sampler is None else 1)
    for name in inspect.signature(DataLoader).parameters:
        value = workers if name == "num_workers" else getattr(loader, name, None)
        is_usual = value == getattr(usual, name, None) or value is batches.collate
        if name in (*_ORDER, "lift") or is_usual or (name, value) == ("prefetch_factor", 2):
            continue
        is_literal = type(value) in (bool, int, float, str)
        arguments.append(f"{name}={value!r}" if is_literal else f"{name}=loader.{name}")
    return _call(_DROP_IN, arguments)


def _call(function: str, arguments: list[str]) -> str:
    one_line = f"loader = {function}({', '.join(arguments)})"
    return one_line if len(one_line) <= 96 else one_line.replace("(", "(\n    ", 1)

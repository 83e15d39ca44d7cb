"""Replaces the profiler's timings with given ones, so that a verdict never depends on the load."""

import dataclasses
import itertools

from feedline.diagnosis.measure import Measurement
from feedline.diagnosis.model import Work
from feedline.diagnosis.ranking import UNCHANGED, Candidate
from feedline.diagnosis.reordering import Reordering
from feedline.diagnosis.timing import Window

MS = 1e-3
NEGLIGIBLE = Work(cpu=1e-6)


def give_times(
    monkeypatch, ops=(), read=NEGLIGIBLE, collate=0, step=1e-6, replayed_step=None, noise=0
):
    """Makes `profile` and `plan` find these seconds per sample, with one worker thread.

    The measurement still runs, and supplies the steps and their sizes. `ops` maps the names of some
    steps to their `Work`. `replayed_step` is the training step's time on a repeated batch.
    A plan's options are timed for real, but the unchanged loader takes the time that it was given.
    """
    measure, given = Measurement.run, {}
    give_option_times(monkeypatch, given)

    def run(measurement):
        found = measure(measurement)
        probe = found.probe
        assert set(ops) <= {probed.name for probed in probe.steps}
        probe.read = read
        probe.prepared = probe.prepared._replace(extra_cpu=0)
        probe.steps = [
            probed.taking(dict(ops).get(probed.name, NEGLIGIBLE)) for probed in probe.steps
        ]

        def window(work, step):
            """The worker and the training loop run side by side, so the slower sets the pace."""
            seconds = max(work.seconds, collate + step, NEGLIGIBLE.seconds)
            cpu = max(work.cpu, NEGLIGIBLE.cpu) + collate
            return Window(seconds, cpu, collate, seconds - step, [], noise)

        with_reads = window(probe.total().plus(read), step)
        alone = window(probe.total(), 0)
        given.setdefault(UNCHANGED, [with_reads.seconds])
        return dataclasses.replace(
            found,
            ideal=Window(replayed_step or step, 0, 0, 0, []),
            in_memory=window(probe.total(), step),
            as_configured=with_reads,
            cold=with_reads,
            one_thread=alone,
            many_threads=alone,
            prefix_kept=None,
            read=read.seconds,
            many_reads=None,
            hit=0,
            batching=0,
            collate=collate,
        )

    monkeypatch.setattr(Measurement, "run", run)


def give_option_times(monkeypatch, times, others=None):
    """Makes each named option of a plan take its list of seconds, in turn. It still runs."""
    time = Candidate.time

    def given(candidate):
        time(candidate)
        if candidate.timings and (seconds := times.get(candidate.name, others)):
            candidate.timings[-1] = seconds[(len(candidate.timings) - 1) % len(seconds)]

    monkeypatch.setattr(Candidate, "time", given)


def give_order_times(monkeypatch, now, moved):
    """Makes the steps take these lists of seconds, in their own order and in any other."""
    pairs = itertools.cycle(itertools.chain.from_iterable(zip(now, moved, strict=True)))
    monkeypatch.setattr(Reordering, "time", lambda *_: next(pairs))

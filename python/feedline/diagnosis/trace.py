"""Writes part of the training loop in Chrome's trace format, which Perfetto opens."""

from collections.abc import Sequence
from typing import Any

from feedline.diagnosis.timing import StepTimes

# One activity of an engine thread: its name, the thread, and its start and end times.
Span = tuple[str, int, float, float]


def events(step_times: Sequence[StepTimes], spans: Sequence[Span]) -> dict[str, Any]:
    """Returns the trace. The engine records only so many spans, so it ends where they do."""
    last_begun = max((begin for _, _, begin, _ in spans), default=step_times[-1].done)
    covered = [timing for timing in step_times if timing.requested <= last_begun]
    step_times = covered or step_times[:1]
    start, end = step_times[0].requested, step_times[-1].done
    tracks = {0: "training loop"}
    shown = [("wait", 0, timing.requested, timing.received) for timing in step_times]
    shown += [("step", 0, timing.received, timing.done) for timing in step_times]
    for activity, thread, begin, finish in spans:
        if finish > start and begin < end:
            tracks[thread + 1] = "fetcher" if activity == "fetch" else "worker"
            shown.append((activity, thread + 1, max(begin, start), finish))
    names = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "feedline"}},
        *(
            {"ph": "M", "pid": 1, "tid": track + 1, "name": "thread_name", "args": {"name": name}}
            for track, name in tracks.items()
        ),
    ]
    slices = []
    for name, track, begin, finish in shown:
        # Both ends are rounded to the nanosecond first, so that neighbours never overlap.
        first, last = (round((time - start) * 1e9) for time in (begin, finish))
        times = {"ts": first / 1000, "dur": (last - first) / 1000}
        slices.append({"ph": "X", "pid": 1, "tid": track + 1, "name": name, **times})
    return {"displayTimeUnit": "ms", "traceEvents": [*names, *slices]}

"""The profiler and the planner.

Profiling starts in `profiler`. `measure` times copies of a loader (`trial_loaders`), and
`iterables` and `torch_loaders` time other iterables. `calibrate` turns the timings into costs, from
which `model` predicts the rates of other set-ups. `report` holds the result and the `advice`, and
`text`, `html_report` and `trace` display it.

Planning starts in `planner`, or in `torch_planner` for a DataLoader. The candidates are the
`remedies` that fit the user's `resources` and pass a `dry_run`, and the `rewrites` of a known
dataset. `ranking` times them, and `options` holds the result.
"""

from feedline.diagnosis.options import Plan, PlanOption
from feedline.diagnosis.planner import plan
from feedline.diagnosis.profiler import profile
from feedline.diagnosis.report import Profile
from feedline.diagnosis.resources import Prices, Resources

__all__ = ["Plan", "PlanOption", "Prices", "Profile", "Resources", "plan", "profile"]

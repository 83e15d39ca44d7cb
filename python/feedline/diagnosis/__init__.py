"""The profiler and the planner.

Profiling starts in `profiler`. `measure` times copies of a loader (`trial_loaders`), and
`iterables` times any other iterable. `calibrate` turns the timings into costs, from which `model`
predicts the rates of other set-ups. `report` holds the result, and `text`, `html_report` and
`trace` display it.

Planning starts in `planner`, which uses the model to rank the `remedies` that fit the user's
`resources`, and adds `advice`.
"""

from feedline.diagnosis.planner import Plan, PlanOption, plan
from feedline.diagnosis.profiler import profile
from feedline.diagnosis.report import Profile
from feedline.diagnosis.resources import Prices, Resources

__all__ = ["Plan", "PlanOption", "Prices", "Profile", "Resources", "plan", "profile"]

"""What the planner has found."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

from feedline.diagnosis import text
from feedline.diagnosis.report import FORMAT_VERSION, Profile


@dataclasses.dataclass(frozen=True)
class PlanOption:
    """One way to speed up the input: one or more remedies, or a rewrite.

    Attributes:
        name: The remedies, in words.
        rate: The samples per second of the training loop, including your step.
        noise: The fraction by which a measured `rate` may be off, from the spread of its timings.
            None if it is modelled, or was timed only once.
        gain: `rate` over that of the unchanged loader, or None if they differ by no more than
            their noise.
        cost_per_million: The cost of a million samples, for the GPU and all that the option uses,
            in the currency of `Prices`.
        basis: Whether the rate was "measured" on a part of the data, or "modelled".
        changes: What `apply` does, as the code that you would write.
        caveat: How its batches differ from the unchanged loader's, or "" if they do not.
    """

    name: str
    rate: float
    noise: float | None
    gain: float | None
    cost_per_million: float
    basis: Literal["measured", "modelled"]
    changes: list[str]
    caveat: str
    _apply: Callable[[], Any] = dataclasses.field(repr=False, compare=False)

    def apply(self) -> Any:
        """Returns a new loader with these changes. That of a `Loader` is at the same position.

        If the option includes a prepared set, this first prepares it, which may take long.
        """
        return self._apply()


@dataclasses.dataclass(frozen=True, repr=False)
class Plan(Sequence[PlanOption]):
    """The result of `plan`. Print it for a table. It is also a sequence of its options.

    Attributes:
        options: Those that gain more than the noise, then the unchanged loader, and then the rest.
            The fastest come first. Among those that are about as fast, measured ones come first,
            then those that change no batch, and then the cheapest. An option that would break a
            `Map` with state is among the rest.
        advice: Suggestions that would change the results or your code, and so are never applied.
        left_out: For each remedy that was not considered, the reason.
        profile: The profile of the unchanged loader.
    """

    options: list[PlanOption]
    advice: list[str]
    left_out: dict[str, str]
    profile: Profile

    @property
    def best(self) -> PlanOption:
        """The first of `options`."""
        return self.options[0]

    def to_dict(self) -> dict[str, Any]:
        """Returns the attributes as a JSON-compatible dict."""
        options = [{k: v for k, v in vars(o).items() if k != "_apply"} for o in self.options]
        facts = {"options": options, "advice": self.advice, "left_out": self.left_out}
        return {"version": FORMAT_VERSION, **facts, "profile": self.profile.to_dict()}

    @overload
    def __getitem__(self, index: int) -> PlanOption: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PlanOption]: ...
    def __getitem__(self, index: int | slice) -> PlanOption | Sequence[PlanOption]:
        return self.options[index]

    def __len__(self) -> int:
        return len(self.options)

    def __repr__(self) -> str:
        return text.describe_plan(self.to_dict())

"""The Tour page: one pair's story, a screen at a time."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import field_validator

from numlens.analyses.compare.examples import DEFAULT_PAIR
from numlens.analyses.compare.recording import DECADES
from numlens.analyses.tour.answers import spelling_step
from numlens.analyses.tour.others import ASKED, OPTIONS
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.steps import DIAL, STEPS, STORY, VIEWS, Tour
from numlens.fitted.subspaces import CUES
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Models, Presenter, call, load_call

DIALS = [f"{decades:+d}" for decades in DECADES]
#: The views that do not depend on the typed pair.
OF_MANY_PAIRS = ("gate", "opened", "other")
#: What a link means by `step=1` to `step=9`. The released manual and stored talks have such links.
_NUMBERED = ("error", "cues", "frequency", "lens", "neurons", "dial", "repair", "other", "spellings")


class TourOptions(ModelOptions):
    page = "Tour"
    step: Literal[*VIEWS] = STEPS[0]  # type: ignore[valid-type]
    present: bool = False
    a: str = ""
    b: str = ""
    silence: Literal["number", "unit"] | None = None
    cue: Literal[*CUES] = DIAL[0]  # type: ignore[valid-type]
    decades: Literal[*DIALS] = f"{DIAL[1]:+d}"  # type: ignore[valid-type]
    other: Literal[*ASKED] = "arithmetic"  # type: ignore[valid-type]
    tour_arithmetic: str = ASKED["arithmetic"]
    tour_scales: Literal[*OPTIONS["scales"]] = ASKED["scales"]  # type: ignore[valid-type]
    tour_multiplication: Literal[*OPTIONS["multiplication"]] = ASKED["multiplication"]  # type: ignore[valid-type]

    @field_validator("step", mode="before")
    @classmethod
    def _by_name(cls, step: Any) -> Any:
        """A number past either end is that end."""
        try:
            number = int(step)
        except ValueError:
            return step
        return _NUMBERED[min(max(number, 1), len(_NUMBERED)) - 1]

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """The pair that was typed here or on Compare or, without one, the model's own error."""
        implied = super()._implied(link)
        if link.query.keys() & {"a", "b"}:
            implied["a"] = link.text("a", DEFAULT_PAIR[0])
            implied["b"] = link.text("b", DEFAULT_PAIR[1])
        else:
            implied["a"], implied["b"] = Tour(implied["model"]).texts
        if (link.text("step"), link.text("inside")) == ("4", "map"):
            implied["step"] = "flow"
        return implied

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        return [str(value)] if name in ("a", "b") else super().spelled(name, value)

    @property
    def views(self) -> dict[str, str]:
        """All the views of the step that is shown."""
        return next(views for views in STORY if self.step in views)

    @property
    def arguments(self) -> tuple[object, ...]:
        """For the method of `Tour` that `step` names."""
        if self.step == "neurons" and self.silence:
            return (self.silence,)
        if self.step == "dial":
            return self.cue, int(self.decades)
        if self.step == "other":
            return self.other, getattr(self, f"tour_{self.other}")
        return ()

    @property
    def pair(self) -> tuple[str, ...]:
        """Empty for a view without the pair's fields, which a pair that cannot be read must not spoil."""
        return () if self.step in OF_MANY_PAIRS else (self.a, self.b)


def compute(options: TourOptions, models: Models, each: Callable[[Step], None] | None = None) -> Step:
    """`each` sees a slow step fill in."""
    tour = Tour(models.language(options.model) or options.model, *options.pair)
    method: Callable[..., Step] = getattr(tour, options.step)
    if each and options.step in ("line", "reply"):
        return method(each)
    if each and options.step == "spellings":
        return method(lambda cells: each(spelling_step(tour.subject, cells)))
    return method(*options.arguments)


def script(options: TourOptions) -> list[str]:
    return [
        f"model = {load_call(options.model)}  # or just its name, for the recorded results",
        f"tour = {call('numlens.Tour', MODEL, *options.pair)}",
        f"step = {call(f'tour.{options.step}', *options.arguments)}",
        "view = step.view()",
    ]


PRESENTER = Presenter(TourOptions, compute, lambda options, step: step.view(), script)

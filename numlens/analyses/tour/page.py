"""The Tour page: one pair's story, a screen at a time."""

from typing import Any, Literal

from numlens.analyses.compare.examples import DEFAULT_PAIR
from numlens.analyses.compare.recording import DECADES
from numlens.analyses.multiplication.studies import COUNTS
from numlens.analyses.tour.others import ASKED, OPTIONS
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.steps import DIAL, STEPS, Tour
from numlens.fitted.subspaces import CUES
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Models, Presenter, call, load_call
from numlens.views.view import View

DIALS = [f"{decades:+d}" for decades in DECADES]


class TourOptions(ModelOptions):
    page = "Tour"
    step: int = 1
    present: bool = False
    a: str = ""
    b: str = ""
    inside: Literal["lens", "map"] = "lens"
    silence: Literal["number", "unit"] | None = None
    cue: Literal[*CUES] = DIAL[0]  # type: ignore[valid-type]
    decades: Literal[*DIALS] = f"{DIAL[1]:+d}"  # type: ignore[valid-type]
    other: Literal[*ASKED] = "arithmetic"  # type: ignore[valid-type]
    tour_arithmetic: str = ASKED["arithmetic"]
    tour_scales: Literal[*OPTIONS["scales"]] = ASKED["scales"]  # type: ignore[valid-type]
    tour_multiplication: Literal[*OPTIONS["multiplication"]] = ASKED["multiplication"]  # type: ignore[valid-type]

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """The pair that was typed here or on Compare or, without one, the model's own error."""
        implied = super()._implied(link)
        if link.query.keys() & {"a", "b"}:
            a = link.text("a", DEFAULT_PAIR[0])
            b = link.text("b", DEFAULT_PAIR[1])
        else:
            a, b = Tour(implied["model"]).texts
        return implied | {"a": a, "b": b}

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        return [str(value)] if name in ("a", "b") else super().spelled(name, value)

    @property
    def name(self) -> str:
        """The step's. Past either end it is that end's."""
        return STEPS[min(max(self.step, 1), len(STEPS)) - 1]

    @property
    def method(self) -> tuple[str, tuple[object, ...]]:
        """The method of `Tour` that gives the step, and its arguments."""
        arguments: dict[str, tuple[object, ...]] = {
            "neurons": (self.silence,) if self.silence else (),
            "dial": (self.cue, int(self.decades)),
            "other": (self.other, getattr(self, f"tour_{self.other}")),
        }
        return "flow" if (self.name, self.inside) == ("lens", "map") else self.name, arguments.get(self.name, ())

    @property
    def further(self) -> Link:
        """The page that goes on from this step."""
        if self.name == "frequency":
            return Link.to("Behaviour", model=self.model)
        if self.name == "other":
            count = COUNTS[self.tour_multiplication]
            onward = {
                "arithmetic": Link.to("Arithmetic", problem=self.tour_arithmetic),
                "scales": Link.to("Scales", scale=self.tour_scales),
                "multiplication": Link.to("Multiplication", view="many products", against=count),
            }
            return onward[self.other].choosing(model=self.model)
        edits: dict[str, dict[str, str]] = {
            "neurons": {"silence": self.silence} if self.silence else {},
            "dial": {f"{self.cue}_shift": str(int(self.decades))},
            "repair": {"repair": "true"},
            "spellings": {"spellings": "true"},
        }
        return Link.to("Compare", model=self.model, a=self.a, b=self.b, **edits.get(self.name, {}))


def compute(options: TourOptions, models: Models, **more: Any) -> Step:
    """`more` goes to the step's method."""
    (method, arguments), model = options.method, models.language(options.model) or options.model
    tour = Tour(model) if method == "other" else Tour(model, options.a, options.b)
    step: Step = getattr(tour, method)(*arguments, **more)
    return step


def view(options: TourOptions, step: Step) -> View:
    return step.view()


def script(options: TourOptions) -> list[str]:
    method, arguments = options.method
    return [
        f"model = {load_call(options.model)}  # or just its name, for the recorded results",
        f"tour = {call('numlens.Tour', MODEL, *(() if method == 'other' else (options.a, options.b)))}",
        f"step = {call(f'tour.{method}', *arguments)}",
        "view = step.view()",
    ]


PRESENTER = Presenter(TourOptions, compute, view, script)

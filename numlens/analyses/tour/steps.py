"""The tour: one pair's story in order. Every sentence is computed from the results that its step shows."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.tour import answers, edits, gate, insides, others
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.subject import Subject

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: The steps in order. Each has one or more views, by their methods of `Tour` and their labels. The first one leads.
STORY: tuple[dict[str, str], ...] = (
    {"error": "the answer", "cues": "two cues", "frequency": "how often"},
    {"line": "the line", "spellings": "other units"},
    {"reply": "the reply"},
    {"geometry": "the geometry", "lens": "the lens", "flow": "the map"},
    {"gate": "the gate", "neurons": "the neurons"},
    {"opened": "the edit"},
    {"repair": "the repair", "dial": "a dial"},
    {"other": "other studies"},
)
STEPS = tuple(next(iter(views)) for views in STORY)
VIEWS = tuple(name for views in STORY for name in views)
DIAL = ("number", 4)


class Tour:
    """Live with a model. Without one, or where it lacks subspaces or a study, a step shows recorded results.

    A name in place of the model gives that model's recorded results. The pair is by default one that it gets wrong.
    """

    def __init__(self, model: "Model | str | None" = None, a: str | None = None, b: str | None = None) -> None:
        self.subject = Subject(model, a, b)
        self.model = self.subject.model
        self.texts = self.subject.pair.texts()

    def steps(self) -> list[Step]:
        """The story in order: the leading view of each step, with its defaults."""
        return [getattr(self, name)() for name in STEPS]

    def error(self) -> Step:
        """The true sizes beside the model's choice."""
        return answers.error(self.subject)

    def cues(self) -> Step:
        """How the numerals and the units add up to the truth."""
        return answers.cues(self.subject)

    def frequency(self) -> Step:
        """How often the model errs, in its study that is most like this pair."""
        return answers.frequency(self.subject)

    def line(self, each: Callable[[Step], None] | None = None) -> Step:
        """The first quantity's tipping point. `each` sees the step fill in."""
        return answers.line(self.subject, each)

    def spellings(self, each: Callable[[Respelled], None] | None = None) -> Step:
        """The same question in every unit. `each` gets the cells so far."""
        return answers.respelled(self.subject, each)

    def reply(self, each: Callable[[Step], None] | None = None) -> Step:
        """What the model writes when it is left to answer. `each` sees the step fill in."""
        return answers.reply(self.subject, each)

    def geometry(self) -> Step:
        """Where the model puts quantities, from a saved geometry. A running model marks the pair in its own."""
        return gate.geometry(self.subject)

    def gate(self) -> Step:
        """The layers in which the numeral's pull is lost, from a saved study of many pairs."""
        return gate.gate(self.subject)

    def opened(self) -> Step:
        """The tipping points under that study's best edit, which knows nothing of the true answer."""
        return gate.opened(self.subject)

    def lens(self) -> Step:
        """The logit lens: the layer from which the answer can be read."""
        return insides.lens(self.subject)

    def flow(self) -> Step:
        """Where the answer is before the lens can read it."""
        return insides.flow(self.subject)

    def neurons(self, silence: str | None = None) -> Step:
        """The tug of war between families of neurons or, with `silence`, what is left without one."""
        if silence is None:
            return insides.families(self.subject)
        return edits.silenced(self.subject, silence)

    def repair(self) -> Step:
        """Steering by a probe of the true difference, beside its two controls."""
        return edits.repair(self.subject)

    def dial(self, cue: str = DIAL[0], decades: float = DIAL[1]) -> Step:
        """Positive decades make the first quantity look larger."""
        return edits.dial(self.subject, cue, decades)

    def other(self, study: str = "arithmetic", asked: str | None = None) -> Step:
        """A glimpse of another study. `asked` is its problem, its scale, or what accuracy is drawn against."""
        return others.glimpse(self.subject, study, asked)

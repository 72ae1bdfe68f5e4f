"""The options that edit a run, which the Compare page and a new sweep share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from numlens.errors import InputError, NumLensError
from numlens.fitted.atlas import require_neuron
from numlens.fitted.subspace_library import PREPARED
from numlens.fitted.subspaces import CUES
from numlens.interventions.edits import Edits, read_head, read_neuron, read_patch
from numlens.interventions.vectors import VECTORS, Edit, scaled_edit
from numlens.task.explanations import FamilyName
from numlens.task.named_tokens import SITE
from numlens.task.results import DIAL_REACH
from numlens.task.sources import Texts, read_source
from numlens.views.options import PromptOptions
from numlens.views.presenter import Code, call

if TYPE_CHECKING:
    from numlens.engine.model import Model

Mode = Literal["keep", "remove", "swap"]
SCALE_REACH = 10.0
#: The options that edit the subspaces, and all that edit the run.
STEERING = ("number", "unit", "number_shift", "unit_shift", "repair")
EDITING = (*STEERING, "ablate", "silence", "head", "vector")
#: What means nothing in another model.
ONE_MODELS = ("ablate", "head", "patch", "subspaces", "vector", "hook")


class EditOptions(PromptOptions):
    number: Mode = "keep"
    unit: Mode = "keep"
    number_shift: float = Field(0.0, ge=-DIAL_REACH, le=DIAL_REACH)
    unit_shift: float = Field(0.0, ge=-DIAL_REACH, le=DIAL_REACH)
    from_a: str = "900 km"
    from_b: str = "2 mm"
    repair: bool = False
    subspaces: str | None = None
    silence: FamilyName | None = None
    source: str = ""  # "7 km vs 52 mm"
    patch: str | None = None  # "16.second-unit"
    head: tuple[str, ...] = ()
    ablate: tuple[str, ...] = ()
    vector: str | None = None  # an upload's name
    hook: str | None = None
    token: str = SITE
    index: int | None = Field(None, ge=0, le=10**7)
    vector_scale: float = Field(1.0, ge=-SCALE_REACH, le=SCALE_REACH)
    vector_mode: Literal["add", "replace"] = "add"

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        return [] if name == "subspaces" and value == PREPARED else super().spelled(name, value)

    def changes(self, *names: str) -> bool:
        """Whether any of these options is not at its default."""
        return any(self.spelled(name, getattr(self, name)) for name in names)

    @property
    def swaps(self) -> bool:
        return "swap" in (self.number, self.unit)

    def own_edit(self, model: "Model | None" = None) -> Edit | None:
        """None until a vector and its hook are chosen. With a model, one that does not fit it is refused."""
        if not (self.vector and self.hook):
            return None
        vector, replace = VECTORS.require(self.vector).load(), self.vector_mode == "replace"
        edit = scaled_edit(self.hook, self.token, vector, self.vector_scale, replace, self.index)
        if model:
            from numlens.engine.reading import shape  # torch takes seconds to import

            edit.span(*shape(model, edit.place))
        return edit

    def edits(self, model: "Model | None" = None) -> tuple[Edits, list[str]]:
        """All but the patch, without any neuron, head or vector that cannot be meant, and a message for each."""
        problems: list[str] = []

        def existing(text: str) -> tuple[int, int]:
            neuron = read_neuron(text)
            if model:
                require_neuron(*neuron, model.layers, model.neurons)
            return neuron

        def each(read: Callable[[Any], Any], *given: Any) -> list[Any]:
            found = []
            for one in given:
                try:
                    found.append(read(one))
                except NumLensError as error:
                    problems.append(str(error))
            return list(filter(None, found))

        shift = {"number": self.number_shift, "unit": self.unit_shift}
        edits = Edits.checked(
            shift={cue: decades for cue, decades in shift.items() if decades},
            remove=[cue for cue in CUES if getattr(self, cue) == "remove"],
            swap={cue: (self.from_a, self.from_b) for cue in CUES if getattr(self, cue) == "swap"},
            ablate=each(existing, *self.ablate),
            repair=self.repair,
            silence=self.silence or (),
            heads=each(read_head, *self.head),
            edits=each(self.own_edit, model),
        )
        return edits, problems

    def every_edit(self, patch: bool) -> Edits:
        """Raises `InputError` for one that cannot be meant."""
        edits, problems = self.edits()
        if problems:
            raise InputError(problems[0])
        return Edits.checked(**edits.keywords(), patch=self.patched if patch else None)

    def written(self, patch: bool) -> dict[str, Any]:
        """The edits as keyword arguments for a script."""
        edits = self.every_edit(patch)
        keywords = {"subspaces": self.subspaces if edits.uses_subspaces else None, **edits.keywords()}
        for own in edits.edits:
            vector = {own.mode: Code(f"{self.vector_scale!r} * {call('numlens.read_vector', self.vector)}")}
            keywords["edits"] = [Code(call("numlens.Edit", own.hook, own.token, **vector, index=own.index))]
        return keywords

    @property
    def source_pair(self) -> Texts | None:
        return read_source(self.source) if self.source.strip() else None

    @property
    def patched(self) -> tuple[int, str, Texts | None] | None:
        return (*read_patch(self.patch), self.source_pair) if self.patch else None

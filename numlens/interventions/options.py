"""The options that edit a run, which the Compare page and a new sweep share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from numlens.core.limits import Limit
from numlens.errors import InputError
from numlens.fitted.subspace_library import PREPARED
from numlens.fitted.subspaces import CUES
from numlens.interventions.edits import Edits, read_head, read_neuron, read_patch
from numlens.interventions.vectors import VECTORS, Edit, scaled_edit
from numlens.task.explanations import FamilyName
from numlens.task.named_tokens import SITE
from numlens.task.results import DialPosition
from numlens.task.sources import Texts, read_source
from numlens.views.options import PromptOptions
from numlens.views.presenter import Code, call

if TYPE_CHECKING:
    from numlens.engine.model import Model

Mode = Literal["keep", "remove", "swap"]
VectorScale = Annotated[float, Limit(-10.0, 10.0, "A vector's dial goes from {low} to {high}")]
PartIndex = Annotated[int, Limit(0, 10**7, "A head's or neuron's index is from {low} to {high}")]

#: The option of each cue's dial.
DIALS = {cue: f"{cue}_shift" for cue in CUES}
#: The options that edit the subspaces, and all that edit the run.
STEERING = (*CUES, *DIALS.values(), "repair")
EDITING = (*STEERING, "ablate", "clamp", "silence", "head", "patch", "vector")
#: What means nothing in another model.
ONE_MODELS = ("ablate", "clamp", "head", "patch", "subspaces", "vector", "hook")
#: The options that list several parts of the model, and how each part's name is read.
_PART_READERS: dict[str, Callable[[str], tuple[int, int]]] = {"ablate": read_neuron, "head": read_head}


def part_name(option: str, text: str) -> str:
    """A neuron's or head's name, such as "14.2031", however it was written. What names none stays as it is."""
    with suppress(InputError):
        layer, index = _PART_READERS[option](text)
        return f"{layer}.{index}"
    return text


@dataclass(frozen=True)
class ChosenEdit:
    """One edit in a link, which can be undone alone."""

    option: str
    value: Any  # of an option that lists several neurons or heads, one name


class EditOptions(PromptOptions):
    number: Mode = "keep"  # what is done to that cue's subspace
    unit: Mode = "keep"
    number_shift: DialPosition = 0.0  # the dial, in decades
    unit_shift: DialPosition = 0.0
    from_a: str = "900 km"  # the pair that a swap copies from
    from_b: str = "2 mm"
    repair: bool = False
    subspaces: str | None = None  # a saved name; by default the prepared ones
    silence: FamilyName | None = None
    source: str = ""  # "7 km vs 52 mm"
    patch: str | None = None  # "16.second-unit"
    head: tuple[str, ...] = ()  # switched off, as in "20.3"
    ablate: tuple[str, ...] = ()  # neurons, as in "14.2031"
    clamp: str = ""  # "14.2031@next=0.5,15.7=-2"
    vector: str | None = None  # an upload's name
    hook: str | None = None  # where the vector goes, as in "blocks.14.hook_resid_pre"
    token: str = SITE  # the vector's token: a name or an index
    index: PartIndex | None = None  # one head or neuron at that hook
    vector_scale: VectorScale = 1.0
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

    def parts(self, option: str) -> list[str]:
        """The names of the neurons in "ablate" or the heads in "head", each once."""
        return list(dict.fromkeys(part_name(option, text) for text in getattr(self, option)))

    def chosen_edits(self) -> list[ChosenEdit]:
        chosen = []
        for option in filter(self.changes, EDITING):
            values = self.parts(option) if option in _PART_READERS else [getattr(self, option)]
            chosen += [ChosenEdit(option, value) for value in values]
        return chosen

    def choices_for(self, kept: list[ChosenEdit]) -> dict[str, Any]:
        """The values of all editing options under which only these edits are made."""
        choices = {option: type(self).model_fields[option].default for option in EDITING}
        for edit in kept:
            if edit.option in _PART_READERS:
                choices[edit.option] += (edit.value,)
            else:
                choices[edit.option] = edit.value
        return choices

    def keeping(self, kept: list[ChosenEdit]) -> Self:
        return self.but(**self.choices_for(kept))

    def own_edit(self, model: "Model | None" = None) -> Edit | None:
        """None until a vector and its hook are chosen. With a model, one that does not fit it is refused."""
        if not (self.vector and self.hook):
            return None
        vector = VECTORS.require(self.vector).load()
        replaces = self.vector_mode == "replace"
        edit = scaled_edit(self.hook, self.token, vector, self.vector_scale, replaces, self.index)
        if model:
            from numlens.engine.reading import shape  # torch takes seconds to import

            edit.span(*shape(model, edit.place))
        return edit

    def every_edit(self, patch: bool) -> Edits:
        """Raises `InputError` for one that cannot be meant."""
        dialled = {cue: getattr(self, option) for cue, option in DIALS.items()}
        return Edits.checked(
            shift={cue: decades for cue, decades in dialled.items() if decades},
            remove=[cue for cue in CUES if getattr(self, cue) == "remove"],
            swap={cue: (self.from_a, self.from_b) for cue in CUES if getattr(self, cue) == "swap"},
            ablate=self.ablate,
            clamp=self.clamp,
            repair=self.repair,
            silence=self.silence,
            patch=self.patched if patch else None,
            heads=self.head,
            edits=self.own_edit(),
        )

    def written(self, patch: bool) -> dict[str, Any]:
        """The edits as keyword arguments for a script."""
        edits = self.every_edit(patch)
        keywords = {"subspaces": self.subspaces if edits.uses_subspaces else None, **edits.keywords()}
        for edit in edits.edits:
            scaled = Code(f"{self.vector_scale!r} * {call('numlens.read_vector', self.vector)}")
            arguments = {edit.mode: scaled, "index": edit.index}
            keywords["edits"] = [Code(call("numlens.Edit", edit.hook, edit.token, **arguments))]
        return keywords

    @property
    def source_pair(self) -> Texts | None:
        return read_source(self.source) if self.source.strip() else None

    @property
    def patched(self) -> tuple[int, str, Texts | None] | None:
        if not self.patch:
            return None
        layer, token = read_patch(self.patch)
        return layer, token, self.source_pair

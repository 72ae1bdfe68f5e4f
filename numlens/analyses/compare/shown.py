"""The pair of a Compare link: live where there is a model, and otherwise as an example or a study recorded it.

Only the verdict is computed at once. Each other part waits until the page draws it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numlens
from numlens.analyses.compare.effects import EditEffect
from numlens.analyses.compare.examples import Example, find_example
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.stored import StoredPair, stored_pair
from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.tipping.study import TippingPoint
from numlens.errors import InputError, NumLensError, StoredFileError
from numlens.fitted.subspace_library import find_subspaces
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.edits import Edits
from numlens.interventions.options import EDITING, STEERING, ChosenEdit
from numlens.quantities import Pair
from numlens.task.prompts import Prompt, distinct_pair
from numlens.task.replies import Replies, Run
from numlens.task.results import DialCurve, Verdict

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model

THINKS_FIRST = "The dials, the families and the patches act on an answer given at once, and this prompt thinks first."
_NOT_RECORDED = "What is struck through needs the model. Recordings hold one edit at a time, of the example pairs."


@dataclass(frozen=True)
class Waiting:
    """An edit of the link that is not made. It keeps no other from being made."""

    edit: ChosenEdit
    reason: str
    is_mistake: bool = False  # it names what does not exist, and waiting will not help


@dataclass(frozen=True)
class ShownPair:
    options: CompareOptions
    pair: Pair
    prompt: Prompt
    model: "Model | None"
    result: "Comparison | Example | None"
    stored: StoredPair | None
    waiting: tuple[Waiting, ...] = ()

    @classmethod
    def of(cls, options: CompareOptions, model: "Model | None", **callbacks: Any) -> "ShownPair":
        """`callbacks` are those of `compare`."""
        pair = distinct_pair(options.a, options.b)
        prompt = options.asked
        if model:
            result = numlens.compare(model, options.a, options.b, prompt=prompt, **callbacks)
            return cls(options, pair, prompt, model, result, None).under(options)
        example = find_example(options.model, prompt, pair)
        stored = None if example else stored_pair(options.model, prompt, pair)
        return cls(options, pair, prompt, None, example, stored).under(options)

    def under(self, options: CompareOptions) -> "ShownPair":
        """The same pair under another link's edits, each of which is checked."""
        unchecked = replace(self, options=options, waiting=())
        waiting = filter(None, map(unchecked._obstacle, options.chosen_edits()))
        shown = replace(unchecked, waiting=tuple(waiting))
        return shown if self.model else shown._as_recorded()

    def _as_recorded(self) -> "ShownPair":
        """A recording has one edit at a time. The last that it has is made, and the others wait for the model."""
        possible = self.in_force.chosen_edits()
        for made in [*reversed(possible), None]:
            others = [Waiting(edit, _NOT_RECORDED) for edit in possible if edit != made]
            shown = replace(self, waiting=(*self.waiting, *others))
            if shown.effect():
                break
        return shown

    def making_room_for(self, option: str) -> dict[str, Any]:
        """The choices that go with a new edit: without the model, it takes the place of any other."""
        return {} if self.model else {other: None for other in EDITING if other != option}

    @property
    def verdict(self) -> Verdict | None:
        source = self.result or self.stored
        return source.verdict if source else None

    @property
    def example(self) -> Example | None:
        return self.result if isinstance(self.result, Example) else None

    @property
    def in_force(self) -> CompareOptions:
        """The options without the edits that wait."""
        waiting = [entry.edit for entry in self.waiting]
        return self.options.keeping([edit for edit in self.options.chosen_edits() if edit not in waiting])

    @property
    def edits(self) -> Edits:
        """Those that act together on one run."""
        in_force = self.in_force
        return in_force.every_edit(patch=in_force.patch_alone)

    @property
    def subspaces(self) -> Subspaces | None:
        """Those that the link names, or else the prepared ones. None if they cannot be used."""
        try:
            return self._subspaces()
        except StoredFileError:
            return None

    @property
    def problems(self) -> list[str]:
        """What is wrong with the link's edits."""
        problems = [entry.reason for entry in self.waiting if entry.is_mistake]
        try:
            self._subspaces()
        except StoredFileError as error:
            problems.append(str(error))
        return list(dict.fromkeys(problems))

    @property
    def has_dials(self) -> bool:
        if self.example:
            return self.options.subspaces is None and self.example.effect_of(Edits(repair=True)) is not None
        return not self.prompt.think and self.subspaces is not None

    @property
    def warnings(self) -> list[str]:
        """Why the edits of the subspaces may not do what their names say."""
        edits = self.edits
        subspaces = self.subspaces if edits.uses_subspaces else None
        if subspaces is None:
            return []
        declined = subspaces.repair_warning(self.pair) if edits.repair else None
        warning = declined or subspaces.warning(self.pair)
        return [warning] if warning else []

    def compare(self, edits: Edits) -> "Comparison":
        assert self.model
        return numlens.compare(self.model, self.options.a, self.options.b, **self._keywords(edits))

    def effect(self, control: bool = True) -> EditEffect | None:
        edits = self.edits
        if not edits:
            return None
        if self.model:
            return self.compare(edits).effect(control)
        if self.example and not (edits.uses_subspaces and self.options.subspaces):
            return self.example.effect_of(edits)
        return None

    def patched(self) -> "Comparison | None":
        """The run with the link's patch and no other edit."""
        patch = self.in_force.patched
        return self.compare(Edits.checked(patch=patch)) if self.model and patch else None

    def dial_curve(self, cue: str, each: Callable[[DialCurve], None] | None = None) -> DialCurve | None:
        if not self.has_dials:
            return None
        if self.example:
            return self.example.dial_curve(cue)
        assert self.model
        keywords = self._keywords(self.in_force.every_edit(patch=False))
        keywords["subspaces"] = self.subspaces  # also where no edit uses them yet
        return numlens.compare(self.model, self.options.a, self.options.b, **keywords).dial_curve(cue, each)

    def respelled(self, each: Callable[[Respelled], None] | None = None) -> Respelled | None:
        if self.model:
            return numlens.respell(self.model, self.options.a, self.options.b, prompt=self.prompt, each=each)
        return self.example.respelled if self.example else None

    def tipping(self, each: Callable[[TippingPoint], None] | None = None) -> TippingPoint | None:
        edits = self.edits if self.options.curve_edited else Edits()
        if self.model:
            return numlens.tipping_point(self.model, *self.options.varied_first, each=each, **self._keywords(edits))
        if self.example and self.example.tipping_curve and not edits and self.options.curve != "second":
            return TippingPoint(self.example.made_for, self.pair, "", self.example.tipping_curve)
        return None

    def replies(self, each: Callable[[Run, str], None] | None = None) -> Replies | None:
        if self.model:
            return self.compare(self.edits).replies(each)
        if self.example and self.example.reply:
            return Replies(self.example.reply.made_for, self.pair, self.example.reply.reply)
        return None

    def _keywords(self, edits: Edits) -> dict[str, Any]:
        subspaces = self.subspaces if edits.uses_subspaces else None
        return {"prompt": self.prompt, "subspaces": subspaces, **edits.keywords()}

    def _subspaces(self) -> Subspaces | None:
        return find_subspaces(self.result.made_for, self.options.subspaces) if self.result else None

    def _obstacle(self, edit: ChosenEdit) -> Waiting | None:
        if self.prompt.think and edit.option in (*STEERING, "silence", "patch"):
            return Waiting(edit, THINKS_FIRST)
        try:
            self._require_possible(self.options.keeping([edit]))
        except NumLensError as error:
            if edit.option in STEERING and self.options.subspaces is None and self.subspaces is None:
                return Waiting(edit, "What is struck through needs subspaces for this model and prompt.")
            named_file = edit.option == "vector" or (edit.option in STEERING and self.options.subspaces is not None)
            return Waiting(edit, str(error), is_mistake=isinstance(error, InputError) or named_file)
        return None

    def _require_possible(self, options: CompareOptions) -> None:
        edits = options.every_edit(patch=True)
        if self.model is None or self.result is None:
            return
        from numlens.interventions.changes import require_places  # torch takes seconds to import
        from numlens.interventions.kind import Fitted

        options.own_edit(self.model)
        require_places(self.model, edits)
        subspaces = Fitted.needed(
            edits, self.result.made_for, options.subspaces if edits.uses_subspaces else None
        ).subspaces
        for cue in (*edits.remove, *edits.swap):
            assert subspaces
            subspaces.holding(cue)

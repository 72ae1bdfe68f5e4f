"""The Compare page: two typed quantities, the model's verdict, and what is behind it.

`Asked` has a method for each panel and computes nothing ahead, so the page can draw the verdict before the rest runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numlens
from numlens.analyses.compare import view as panels
from numlens.analyses.compare.examples import CHOSEN, DEFAULT_PAIR, Example, find_example, was_chosen
from numlens.analyses.compare.parts import StoredPair, stored_pair
from numlens.analyses.compare.view import Compared, flow_view, heads_view, heuristics_view, panel
from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.tipping.curve import true_numeral
from numlens.analyses.tipping.study import TippingPoint
from numlens.errors import InputError, StoredFileError
from numlens.fitted.atlas import atlas_for
from numlens.fitted.subspace_library import find_subspaces
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.options import STEERING, EditOptions
from numlens.quantities import Pair
from numlens.quantities.summary import reading_lines
from numlens.task.explanations import FamilyName
from numlens.task.prompts import Prompt, distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.replies import Replies, Run
from numlens.task.results import DialCurve, Verdict
from numlens.views.links import Link
from numlens.views.presenter import MODEL, PROMPT, Code, Models, Presenter, call, load_call, prompt_call
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model


class CompareOptions(EditOptions):
    page = "Compare"
    a: str = DEFAULT_PAIR[0]
    b: str = DEFAULT_PAIR[1]
    all_layers: bool = False
    family: FamilyName | None = None
    rule: int = 1
    neuron: str | None = None
    spellings: bool = False
    curve: Literal["first", "second"] | None = None  # the numeral to vary; by default the first, unless it thinks
    curve_edited: bool = False
    reply: bool = False
    check: bool = False

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        """A chosen pair stands in the link even if it is the default, so that it goes along to other pages."""
        return [str(value)] if name in ("a", "b") else super().spelled(name, value)

    @property
    def varied_first(self) -> tuple[str, str]:
        return (self.b, self.a) if self.curve == "second" else (self.a, self.b)

    @property
    def shows_tipping(self) -> bool:
        """Not without a tipping point or a direction, nor unasked where the model would think about each numeral."""
        try:
            true_numeral(distinct_pair(*self.varied_first))
            self.asked.require_direction()
        except InputError:
            return False
        return bool(self.curve or not self.asked.think)

    @property
    def sweep_link(self) -> Link:
        """A new sweep of this model and prompt, under the edits that act together here."""
        kept = {name: at for name, at in self.link.query.items() if name in EditOptions.model_fields.keys() - {"patch"}}
        return Link("Behaviour", kept).choosing(view="new sweep")


def reading_note(pair: Pair) -> Note:
    return Note(" ".join(reading_lines(pair)))


def verdict_view(result: Compared) -> View:
    verdict = result.verdict
    remarks = [CHOSEN] * was_chosen(verdict) + ([] if isinstance(result, Example) else result.notes)
    by = Provenance(verdict.model, verdict.prompt)
    origin = Origin(" ".join([f"{by}.", *remarks]), isinstance(result, Example))
    return panel(Finding(verdict.sentence), origin, panels.margins(verdict.outcome))


def stored_view(stored: StoredPair) -> View:
    study, verdict = stored.study, stored.verdict
    origin = Origin(f"{study.load().about.made_for}. Stored in the study {study.name}.", recorded=True)
    note = Note("A study keeps each pair's margins. The lens, the neurons and the edits need the model.")
    return panel(Finding(verdict.sentence), origin, panels.margins(verdict.outcome), note)


def _core_view(result: Compared, changed: "Comparison | None", neuron: str | None, all_layers: bool) -> View:
    verdict, view = result.verdict, verdict_view(result)
    edited, control = (changed.edited, changed.control) if changed else (None, None)
    if changed and edited and control:
        view += panel(panels.edited_reading(verdict.outcome, edited), panels.control_reading(control))
        view += panel(Note(panels.edit_sentence(changed)), *(Note(text, True) for text in changed.warnings))
        view += panel(panels.repair_note(changed.repair)) if changed.repair else panel()
    if not isinstance(result, Example) and result.thinking:
        view += result.thinking.view().only(Chart, Note, Table)
    view += panel(panels.lens_chart(verdict, changed, control, all_layers), panels.details(verdict, result.greedy))
    view += panels.lens_details(verdict.outcome, edited)
    return (
        view + panels.neuron_view(result, atlas_for(result.made_for, verdict.pair), neuron) + panels.parts_view(verdict)
    )


def comparison_view(
    result: "Comparison", whole: bool = False, neuron: str | None = None, all_layers: bool = False
) -> View:
    """The verdict and the lens. `whole` adds the other readings, a neuron's map and the margin's parts."""
    changed = result if result.edits else None
    if whole:
        return _core_view(result, changed, neuron, all_layers)
    chart = panels.lens_chart(result.verdict, changed, result.control, all_layers)
    control = result.control and f" Random edits of the same size move it by {result.control.change:.2f} on average."
    sentence = chart.about + control if control else result.verdict.sentence
    shown = panel(Finding(sentence), *verdict_view(result).origins, Chart("lens", chart.figure))
    return shown + result.thinking.view().only(Chart, Table) if result.thinking else shown


@dataclass(frozen=True)
class Asked:
    """A link's pair: live where there is a model, and otherwise as an example or a study recorded it."""

    options: CompareOptions
    pair: Pair
    prompt: Prompt
    model: "Model | None"
    result: "Compared | None"
    stored: StoredPair | None

    @classmethod
    def of(cls, options: CompareOptions, model: "Model | None", **watching: Any) -> "Asked":
        """`watching` has the callbacks of `compare`."""
        pair, prompt = distinct_pair(options.a, options.b), options.asked
        if model:
            result = numlens.compare(model, options.a, options.b, prompt=prompt, **watching)
            return cls(options, pair, prompt, model, result, None)
        example = find_example(options.model, prompt, pair)
        stored = None if example else stored_pair(options.model, prompt, pair)
        return cls(options, pair, prompt, None, example, stored)

    @property
    def verdict(self) -> Verdict | None:
        return found.verdict if (found := self.result or self.stored) else None

    def headline(self) -> View:
        if self.result:
            return verdict_view(self.result)
        if self.stored:
            return stored_view(self.stored)
        return panel(Note("Without the model, only its example pairs and the pairs of its studies have results."))

    def subspaces(self) -> tuple[Subspaces | None, list[str]]:
        """Those that the link names or else the prepared ones; or why they cannot be used."""
        try:
            return find_subspaces(self.result.made_for, self.options.subspaces) if self.result else None, []
        except StoredFileError as error:
            return None, [str(error)]

    def changed(self) -> tuple["Comparison | None", list[str]]:
        """The comparison under the link's edits, and what is wrong with them. Without subspaces, theirs wait."""
        if not (self.model and self.result):
            return None, []
        options = self.options
        subspaces = self.subspaces()[0] if options.changes(*STEERING) else None
        if subspaces is None:
            options = options.but(**{name: CompareOptions.model_fields[name].default for name in STEERING})
        edits, problems = options.edits(self.model)
        return self._compare(subspaces=subspaces, **edits.keywords()) if edits else None, problems

    def dial_curve(self, cue: str, each: Callable[[DialCurve], None]) -> DialCurve:
        return (self.changed()[0] or self._compare(subspaces=self.subspaces()[0])).dial_curve(cue, each)

    def heuristics(self) -> View:
        found = self.result.heuristics if self.result else None
        return panel() if found is None else heuristics_view(found, self.options.family, self.options.rule)

    def flow(self) -> View:
        if not (self.result and (found := self.result.flow(self.options.source_pair if self.model else None))):
            return panel()
        return flow_view(found, self._compare(patch=patch) if self.model and (patch := self.options.patched) else None)

    def heads(self) -> View:
        found = self.result.heads if self.result else None
        return panel() if found is None else heads_view(found)

    def respelled(self, each: Callable[[Respelled], None] | None = None) -> Respelled | None:
        if self.model and self.options.spellings:
            return numlens.respell(self.model, self.options.a, self.options.b, prompt=self.prompt, each=each)
        return self.result.respelled if isinstance(self.result, Example) else None

    def tipping(
        self, changed: "Comparison | None", each: Callable[[TippingPoint], None] | None = None
    ) -> TippingPoint | None:
        if not (self.model and self.options.shows_tipping):
            return None
        edits = {}
        if changed and self.options.curve_edited:
            edits = {"subspaces": changed.fitted.subspaces, **changed.edits.keywords()}
        return numlens.tipping_point(self.model, *self.options.varied_first, prompt=self.prompt, each=each, **edits)

    def replies(self, changed: "Comparison | None", each: Callable[[Run, str], None] | None = None) -> Replies | None:
        return (changed or self._compare()).replies(each) if self.model and self.options.reply else None

    def check(self, changed: "Comparison | None") -> View:
        return (changed or self._compare()).check().view() if self.model and self.options.check else panel()

    def _compare(self, **edits: Any) -> "Comparison":
        assert self.model
        return numlens.compare(self.model, self.options.a, self.options.b, prompt=self.prompt, **edits)


def compute(options: CompareOptions, models: Models) -> Asked:
    return Asked.of(options, models.language(options.model))


def _direct_view(asked: Asked) -> View:
    """The panels that ask further questions, for each of which a prompt that thinks would have to think again."""
    flow = asked.flow()  # first, since its backward pass serves the rest
    shown = asked.heuristics() + flow + asked.heads()
    return shown + respelled.view() if (respelled := asked.respelled()) else shown


def view(options: CompareOptions, asked: Asked) -> View:
    reading = panel(reading_note(asked.pair))
    if asked.result is None:
        return reading + asked.headline() + (panels.parts_view(asked.verdict) if asked.verdict else panel())
    changed, problems = asked.changed()
    problems += asked.subspaces()[1]
    rest = (panel() if asked.prompt.think else _direct_view(asked)) + asked.check(changed)
    for extra in (asked.tipping(changed), asked.replies(changed)):
        if extra:
            rest += extra.view()
    shown = reading + _core_view(asked.result, changed, options.neuron, options.all_layers)
    return replace(shown, problems=problems) + panel(*(part for part in rest.parts if not isinstance(part, Origin)))


_ASKED = MODEL, Code("a"), Code("b")


def _comparing(options: CompareOptions) -> list[str]:
    return [
        f"model = {load_call(options.model)}",
        f"prompt = {prompt_call(options.asked)}",
        f"a, b = {options.a!r}, {options.b!r}\n",
        f"result = {call('numlens.compare', *_ASKED, prompt=PROMPT, **options.written(patch=False))}",
    ]


def _direct_script(options: CompareOptions) -> list[str]:
    lines = [f"view += {call('result.heuristics.view', family=options.family, rule=options.family and options.rule)}"]
    if patch := options.patched:
        lines.append(f"patched = {call('numlens.compare', *_ASKED, prompt=PROMPT, patch=patch)}")
    lines += [f"view += flow.view({'patched=patched' if patch else ''})", "view += result.heads.view()"]
    if options.spellings:
        lines.append(f"view += {call('numlens.respell', *_ASKED, prompt=PROMPT)}.view()")
    return lines


def _line_script(options: CompareOptions) -> list[str]:
    lines = []
    if options.shows_tipping:
        texts = map(Code, "ba" if options.curve == "second" else "ab")
        edits = options.written(patch=False) if options.curve_edited else {}
        lines.append(f"view += {call('numlens.tipping_point', MODEL, *texts, prompt=PROMPT, **edits)}.view()")
    if options.reply:
        lines.append("view += result.replies().view()")
    return lines


def script(options: CompareOptions) -> list[str]:
    lines = [f"view = {call('result.view', whole=True, neuron=options.neuron, all_layers=options.all_layers or None)}"]
    if not options.asked.think:
        lines = [f"flow = {call('result.flow', source=options.source_pair)}", *lines, *_direct_script(options)]
    return [*_comparing(options), *lines, *_line_script(options), *["view += result.check().view()"] * options.check]


_BRIDGED = """
bridge = model.bridge()  # a TransformerBridge on the same weights
tokens = result.sequences  # (2, positions): the prompt, followed by each answer
logits, cache = bridge.run_with_cache(tokens, names_filter=lambda name: name.endswith("hook_resid_post"))
margin = float(result.margin_of(logits))
print(f"Margin: {margin:+.4f} nats (NumLens: {result.margin:+.4f})")

# The logit lens, where the two answers first differ.
part = int((tokens[0] != tokens[1]).nonzero()[0])
lens = []
for layer in range(bridge.cfg.n_layers):
    residual = cache[f"blocks.{layer}.hook_resid_post"][:1, part - 1 : part]
    first, second = bridge.unembed(bridge.ln_final(residual))[0, 0, tokens[:, part]].tolist()
    lens.append(first - second)
    print(f"Layer {layer}: {lens[-1]:+.2f}")
"""
_HOOKED = """hooks = {0}.hooks()  # a list of (hook name, function), which takes yours too
{1}_margin = float(result.margin_of(bridge.run_with_hooks(tokens, fwd_hooks=hooks)))
print(f"{2}: {{{1}_margin:+.4f}} nats (NumLens: {{{0}.edited.margin:+.4f}})")
"""


def bridge_script(options: CompareOptions) -> list[str]:
    lines = [*_comparing(options), _BRIDGED]
    if options.every_edit(patch=False):
        lines.append(_HOOKED.format("result", "edited", "Edited"))
    if patch := options.patched:
        lines.append(f"patched = {call('numlens.compare', *_ASKED, prompt=PROMPT, patch=patch)}")
        lines.append(_HOOKED.format("patched", "patched", "Patched"))
    return [*lines[:-1], lines[-1].rstrip()]


PRESENTER = Presenter(CompareOptions, compute, view, script, bridge_script)

"""The tour's steps for one pair. Every sentence is computed from that step's results."""

import math
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING

import numlens
from numlens.comparison.behaviour import Behaviour
from numlens.comparison.examples import Example, recorded_examples
from numlens.comparison.parts import margin_parts
from numlens.comparison.prompts import Prompt, distinct_pair
from numlens.comparison.provenance import Provenance
from numlens.comparison.results import Verdict, visible
from numlens.comparison.study import Study, list_studies
from numlens.errors import InputError
from numlens.experiments.edits import Edits
from numlens.experiments.tour_edits import DECADES, PAIRS, Dialled, Repaired, Texts, recorded_edits
from numlens.figures import tour as figures
from numlens.figures.comparison import READABLE, lens
from numlens.present.story import others
from numlens.present.story.step import Step
from numlens.quantities import Pair
from numlens.subspaces.library import find_subspaces, require_subspaces
from numlens.views.view import Origin

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.experiments.compare import Comparison

STEPS = ("error", "cues", "frequency", "lens", "neurons", "dial", "repair", "other")
DIAL = ("number", 4)
_NEURONS = 5


def _texts(pair: Pair) -> Texts:
    return pair.first.text, pair.second.text


def _example(texts: Texts) -> Example | None:
    return next((one for one in recorded_examples() if one.texts == texts), None)


def _favoured(pair: Pair, value: float) -> str:
    return _texts(pair)[value < 0]


def _gap(pair: Pair) -> str:
    if not pair.cues or pair.truth == "tie":
        return ""
    decades = abs(pair.cues.margin)
    if decades < 0.01:
        return " The two differ by less than 3%."
    factor = f"{float(f'{10**decades:.3g}'):,g} times" if decades < 5 else f"{decades:.0f} factors of ten"
    return f" In truth {_favoured(pair, pair.cues.margin)} is {factor} {'as large' if decades < 5 else 'larger'}."


def _outcome(verdict: Verdict, margin: float) -> str:
    """What an edited margin means for the answer."""
    if abs(margin) < verdict.model.noise:
        return "which is too close to call"
    side = "first" if margin > 0 else "second"
    when = "still" if side == verdict.preferred else "now"
    judged = {side: ", rightly", "tie": "", "none": ""}.get(verdict.pair.truth, ", wrongly")
    return f"so the model {when} picks {_favoured(verdict.pair, margin)}{judged}"


class Tour:
    """Live with a model. Without one, or where it lacks subspaces or a study, a step shows recorded results."""

    def __init__(self, model: "Model | None" = None, a: str = PAIRS[0][0], b: str = PAIRS[0][1]) -> None:
        self.model, self.texts = model, _texts(distinct_pair(a, b))
        self._compared: Comparison | None = None

    def steps(self) -> list[Step]:
        """All of them, each with its defaults."""
        return [getattr(self, name)() for name in STEPS]

    def error(self) -> Step:
        verdict = self._verdict
        outcome, title = verdict.outcome, "A surprising error" if verdict.correct is False else "The model's answer"
        same = outcome.margin * outcome.swapped_margin > 0
        note = (
            "The model was asked which is larger. Its margin is the log of its odds for the first answer, in nats. "
            f"In the other order it {'agrees' if same else 'changes its answer'} ({outcome.swapped_margin:+z.2f})."
        )
        figure = figures.truth_and_choice(verdict)
        return Step("truth-and-choice", title, verdict.sentence + _gap(verdict.pair), note, figure, *self._source)

    def cues(self) -> Step:
        pair, parts = self._verdict.pair, margin_parts(self._verdict)
        if (cues := pair.cues) is None:
            sentence = f"{pair.first.text} and {pair.second.text} have no cues to compare."
            return Step("two-cues", "Two cues", sentence, " ".join(pair.notes), None, *self._source)
        number, unit = (f"favour {_favoured(pair, v)}" if v else "are equal" for v in (cues.number, cues.unit))
        sentence = f"The numerals {number}, {'but' if cues.conflict else 'and'} the units {unit}."
        note = "A cue is log₁₀ of first over second, so the two add up to the truth. Up favours the first."
        if parts:
            sentence += (
                f" To the model the numerals are worth {parts.number:+z.2f} nats and the units {parts.unit:+z.2f}."
            )
            note += f" The model's parts are a straight-line fit to {parts.n:,} pairs (R² {parts.r2:.2f})."
        return Step("two-cues", "Two cues", sentence, note, figures.two_cues(cues, parts), *self._source)

    def frequency(self) -> Step:
        """How often the model errs, in its largest study that has this pair's units."""
        pair, parts = self._verdict.pair, margin_parts(self._verdict)
        entries = list_studies()
        entry = next((one for one in entries if parts and one.name == parts.study), entries[0])
        behaviour, notice = Behaviour(Study.load(entry.path)), self._source[1]
        if not entry.about.made_for.matches(Provenance(self._verdict.model, self._verdict.prompt)):
            notice = "The running model has no study for this pair. Run a sweep on the Behaviour page."
        cell = (math.floor(round(pair.cues.number, 9)), round(pair.cues.unit, 2)) if pair.cues else None
        alike = behaviour.pairs(number_bin=cell[0], unit_bin=cell[1])["right"] if cell else []
        like = f"{pair.first.text} against {pair.second.text}"
        note = "The cues conflict at the top left and the bottom right. " + (
            f"The framed cell holds pairs like {like}: {sum(alike)} of {len(alike)} are right."
            if len(alike)
            else f"The study has no pair like {like}."
        )
        origin = Origin(f"{entry.about.made_for}. Study: {entry.name}.", entry.recorded)
        figure = figures.grid_around(behaviour, cell)
        return Step("cue-grid", "How often it errs", behaviour.sentence, note, figure, origin, notice)

    def lens(self) -> Step:
        pair, outcome = self._verdict.pair, self._verdict.outcome
        rows = outcome.lens
        turns = [late.layer for early, late in pairwise(rows) if (early.margin < 0) != (late.margin < 0)]
        readable = next((row.layer for row in rows if row.probability >= READABLE), None)
        sentence = (
            f"No layer gives the two answers' tokens {READABLE:.0%}."
            if readable is None
            else f"The answers' tokens come into play at layer {readable} of 0 to {rows[-1].layer}."
        )
        since = f"from layer {turns[-1]} on" if turns else "at every layer"
        since = "at the last layer, but not the one before" if rows[-1].layer in turns else since
        sentence += f" The lens favours {_favoured(pair, rows[-1].margin)} {since}."
        first, second = map(visible, outcome.decision_tokens)
        note = (
            f"The logit lens reads each layer as if it were the last, where the answers part: “{first}” or “{second}”. "
            f"A pale bar gives the two under {READABLE:.0%}, and means little."
        )
        figure = lens(rows, names=_texts(pair)).update_layout(xaxis_title="layer", yaxis_title="margin (nats)")
        return Step("lens", "Layer by layer", sentence, note, figure, *self._source)

    def neurons(self) -> Step:
        title, neurons = "The neurons that push", self._result.neurons[:_NEURONS]
        if not neurons:
            sentence = "This architecture has no dense MLP in each layer, so it has no neurons to list."
            return Step("pushers", title, sentence, "", None, *self._source)
        top, margin = neurons[0], self._verdict.outcome.margin
        rule = f"It {top.label}." if top.label.startswith("fires") else "No rule explains it."
        sentence = f"Neuron {top.name} pushes hardest towards {_favoured(self._verdict.pair, margin)}. {rule}"
        note = (
            f"To first order these {len(neurons)} give {sum(one.effect for one in neurons):+z.2f} nats, and the margin "
            f"is {margin:+z.2f}. A rule says when a neuron fires most; a neuron also pushes by staying quiet."
        )
        return Step("pushers", title, sentence, note, figures.pushers(neurons), *self._source)

    def dial(self, cue: str = DIAL[0], decades: float = DIAL[1]) -> Step:
        """Positive decades make the first quantity look larger."""
        Edits.checked(shift={cue: decades})
        verdict, origin, notice = self._editable
        texts, before = _texts(verdict.pair), verdict.outcome.margin
        if self.model and not origin.recorded:
            found = Dialled.of(numlens.compare(self.model, *texts, shift={cue: decades}))
        elif decades in DECADES:
            found = next(d for d in recorded_edits().dials if (d.texts, d.cue, d.decades) == (texts, cue, decades))
        else:
            raise InputError(f"The recorded dials stand at {', '.join(map(str, DECADES))} decades. Choose one.")
        sentence = (
            f"Turning the {cue} dial by {decades:+g} decades takes the margin from {before:+z.2f} to "
            f"{found.margin:+z.2f}, {_outcome(verdict, found.margin)}. Random edits move it by "
            f"{fmean(abs(margin - before) for margin in found.controls):.2f} on average."
        )
        note = (
            "The dial pushes the activations along the direction that was learned for this cue; the prompt is "
            "unchanged. Each control is a random push of the same size at the same place."
        )
        controls = {f"control {i}": margin for i, margin in enumerate(found.controls, 1)}
        figure = figures.edit_and_controls(before, (f"{cue} dial", found.margin), controls, texts)
        return Step("dial", "A dial", sentence, note, figure, origin, notice)

    def repair(self) -> Step:
        verdict, origin, notice = self._editable
        texts, before = _texts(verdict.pair), verdict.outcome.margin
        if self.model and not origin.recorded:
            found = Repaired.of(numlens.compare(self.model, *texts, repair=True))
        else:
            found = next(one for one in recorded_edits().repairs if one.texts == texts)
        cues, repair = verdict.pair.cues, found.repair
        truth = f" (in truth {cues.margin:+z.2f})" if cues else ""
        sentence = (
            f"A probe reads a difference of {repair.reading:+z.2f} decades{truth}. Steering by it takes the margin "
            f"from {before:+z.2f} to {found.margin:+z.2f}, {_outcome(verdict, found.margin)}."
        )
        tests = require_subspaces(Provenance(verdict.model, verdict.prompt)).about.repairs
        note = " ".join(["The probe was trained on true values.", *(test.sentence for test in tests[:1])])
        controls = {"probe on embeddings": repair.embedding_margin, "random subspaces": repair.random_margin}
        figure = figures.edit_and_controls(before, ("repaired", found.margin), controls, texts)
        return Step("repair", "The repair", sentence, note, figure, origin, notice)

    def other(self, study: str = "arithmetic", asked: str | None = None) -> Step:
        """A glimpse of another study. `asked` is its problem, its scale, or what accuracy is drawn against."""
        return others.glimpse(self.model, study, asked)

    @property
    def _result(self) -> "Comparison | Example":
        if self.model:
            self._compared = self._compared or numlens.compare(self.model, *self.texts)
            return self._compared
        found = _example(self.texts) or _example(PAIRS[0])
        assert found
        return found

    @property
    def _verdict(self) -> Verdict:
        return self._result.verdict

    @property
    def _source(self) -> tuple[Origin, str]:
        return Origin(f"{self._result.made_for}.", self.model is None), self._instead(self._verdict)

    def _instead(self, shown: Verdict) -> str:
        first, second = texts = _texts(shown.pair)
        return "" if texts == self.texts else f"Your pair needs the model, so this is {first} against {second}."

    @property
    def _editable(self) -> tuple[Verdict, Origin, str]:
        """The verdict that the edits start from, its origin, and a notice."""
        if self.model and (subspaces := find_subspaces(Provenance(self.model.identity, Prompt()))):
            return self._verdict, self._source[0], subspaces.warning(self._verdict.pair) or ""
        example = _example(self.texts if self.texts in PAIRS else PAIRS[0])
        assert example
        notice = self._instead(example.verdict)
        if self.model:
            shown = " against ".join(example.texts)
            notice = f"The running model has no subspaces, so this is the recorded {shown}. numlens prepare fits them."
        return example.verdict, Origin(f"{recorded_edits().made_for}.", recorded=True), notice

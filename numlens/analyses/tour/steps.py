"""The tour's steps for one pair. Every sentence is computed from that step's results."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING

import plotly.graph_objects as go

import numlens
from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.compare.examples import CHOSEN, Example, Texts, examples_of, was_chosen
from numlens.analyses.compare.explanation_figures import flow_map, tug_of_war
from numlens.analyses.compare.parts import margin_parts, studies_of
from numlens.analyses.compare.recording import DECADES, Repaired, Steered, recorded_edits, tour_pairs
from numlens.analyses.compare.view import Compared, lens_chart, signed, texts_of
from numlens.analyses.spelling.figures import spelling_grid
from numlens.analyses.spelling.grid import CAVEAT, Respelled, spellings
from numlens.analyses.tour import figures, others
from numlens.analyses.tour.step import Step
from numlens.engine.identity import DEFAULT_MODEL, shipped
from numlens.errors import InputError
from numlens.fitted.rule_wording import reworded
from numlens.fitted.subspace_library import find_subspaces, require_subspaces
from numlens.interventions.edits import Edits
from numlens.prose import counted
from numlens.quantities import Pair
from numlens.task import advice
from numlens.task.prompts import distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.results import Verdict, visible
from numlens.views.view import Origin

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: A link names a step by its place here, so a new one goes last.
STEPS = ("error", "cues", "frequency", "lens", "neurons", "dial", "repair", "other", "spellings")
DIAL = ("number", 4)
_NEURONS = 5


def _texts(pair: Pair) -> Texts:
    return pair.first.text, pair.second.text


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
    if verdict.neither:
        return f"which leans to {_favoured(verdict.pair, margin)}"
    when = "still" if side == verdict.preferred else "now"
    judged = {side: ", rightly", "tie": "", "none": ""}.get(verdict.pair.truth, ", wrongly")
    return f"so the model {when} picks {_favoured(verdict.pair, margin)}{judged}"


def _steered(edit: str, verdict: Verdict, found: Steered, random: str) -> str:
    before = verdict.outcome.margin
    return (
        f"{edit} takes the margin from {signed(before)} to {signed(found.margin)}, {_outcome(verdict, found.margin)}. "
        f"{random} move it by {fmean(abs(margin - before) for margin in found.controls):.2f} on average."
    )


def _bars(verdict: Verdict, name: str, found: Steered) -> go.Figure:
    controls = {f"control {i}": margin for i, margin in enumerate(found.controls, 1)}
    return figures.edit_and_controls(verdict.outcome.margin, (name, found.margin), controls, texts_of(verdict))


class Tour:
    """Live with a model. Without one, or where it lacks subspaces or a study, a step shows recorded results.

    A name in place of the model gives that model's recorded results. The pair is by default one that it gets wrong.
    """

    def __init__(self, model: "Model | str | None" = None, a: str | None = None, b: str | None = None) -> None:
        self.model = None if isinstance(model, str) else model
        name = model if isinstance(model, str) else model.name if model else ""
        self._recorded = name if shipped(name) and examples_of(name) else DEFAULT_MODEL
        first, second = tour_pairs(self._recorded)[0]
        self.texts = _texts(distinct_pair(first if a is None else a, second if b is None else b))
        self._compared: Compared | None = None

    def steps(self) -> list[Step]:
        """All of them, each with its defaults."""
        return [getattr(self, name)() for name in STEPS]

    def error(self) -> Step:
        verdict = self._verdict
        outcome, title = verdict.outcome, "A surprising error" if verdict.correct is False else "The model's answer"
        note = "The model was asked which is larger. Its margin is the log of its odds for the first answer, in nats."
        if not verdict.orders_disagree:
            note += f" In the other order it is {signed(outcome.swapped_margin)}."
        note += f" {CHOSEN}" * was_chosen(verdict)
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
        own = studies_of(self._result.made_for)
        offered = own or studies_of(self._example(self.texts).made_for)
        saved = next((one for one in own if parts and one.name == parts.study), offered[0])
        behaviour = Behaviour(saved.load())
        notice = self._source[1]
        if not own and self.model:
            notice = "The running model has no study. Run a sweep on the Behaviour page."
        cells = figures.cue_cells(behaviour)
        alike = cells.get(figures.cue_cell(pair.cues.number, pair.cues.unit), []) if pair.cues else []
        like = f"{pair.first.text} against {pair.second.text}"
        note = "Accuracy in one order. The cues conflict at the top left and the bottom right. " + (
            f"The framed cell holds pairs like {like}: {sum(alike)} of {len(alike)} are right."
            if alike
            else f"The study has no pair like {like}."
        )
        origin = Origin(f"{behaviour.study.about.made_for}. Study: {saved.name}.", saved.recorded)
        figure = figures.grid_around(behaviour, pair.cues)
        return Step("cue-grid", "How often it errs", behaviour.sentence, note, figure, origin, notice)

    def lens(self) -> Step:
        pair, outcome = self._verdict.pair, self._verdict.outcome
        rows, first = outcome.lens, outcome.readable_from
        if first == len(rows):
            sentence = outcome.lens_note
        else:
            since = next((row.layer + 1 for row in rows[::-1] if (row.margin < 0) != (rows[-1].margin < 0)), 0)
            when = f"from layer {max(since, first)} on"
            when = "at the last layer, but not the one before" if since == rows[-1].layer else when
            sentence = (
                f"The answers' tokens come into play at layer {first} of 0 to {rows[-1].layer}. "
                f"The lens favours {_favoured(pair, rows[-1].margin)} {when}."
            )
        one, other = map(visible, outcome.decision_tokens)
        note = (
            f"The logit lens reads each layer as if it were the last, where the answers part: “{one}” or “{other}”. "
            + outcome.lens_note * (first < len(rows))
        )
        return Step("lens", "Layer by layer", sentence, note, lens_chart(self._verdict).figure, *self._source)

    def flow(self) -> Step:
        """The lens step's other view: where the answer is before the lens can read it."""
        if (found := self._result.flow()) is None:
            return replace(self.lens(), notice="The map of tokens by layers needs the model.")
        note = "Each cell estimates how the margin would change if the activations there were the other pair's."
        return Step("flow", "Where the answer lives", found.sentence, note, flow_map(found), *self._source)

    def neurons(self, silence: str | None = None) -> Step:
        """The tug of war between families of neurons or, with `silence`, what is left without one."""
        title, found = "A bag of heuristics", self._result.heuristics
        if not found:
            return self._single_neurons()
        if silence is None:
            note = "Neurons are sorted into families by the cue that they follow. A pull is a first-order estimate."
            return Step("tug-of-war", title, found.sentence, note, tug_of_war(found), *self._source)
        (silence,) = Edits.checked(silence=silence).silence
        if self.model:
            verdict, (origin, notice) = self._verdict, self._source
            steered = Steered.of(numlens.compare(self.model, *self.texts, silence=silence))
        else:
            verdict, origin, notice = self._toured
            if not (recorded := recorded_edits(self._recorded).steered(texts_of(verdict), silence)):
                raise InputError(f"Silencing the {silence} family needs the model.")
            steered = recorded
        edit = f"Silencing {counted(found[silence].size, f'{silence} neuron')}"
        sentence = _steered(edit, verdict, steered, "As many random neurons")
        note = "Silenced neurons are held at their means. Each control holds as many random ones there."
        return Step("silence", title, sentence, note, _bars(verdict, "silenced", steered), origin, notice)

    def dial(self, cue: str = DIAL[0], decades: float = DIAL[1]) -> Step:
        """Positive decades make the first quantity look larger."""
        Edits.checked(shift={cue: decades})
        verdict, origin, notice = self._editable
        if self.model and not origin.recorded:
            found = Steered.of(numlens.compare(self.model, *self.texts, shift={cue: decades}))
        elif recorded := recorded_edits(self._recorded).steered(texts_of(verdict), cue, decades):
            found = recorded
        else:
            raise InputError(f"The recorded dials stand at {', '.join(map(str, DECADES))} decades. Choose one.")
        sentence = _steered(f"Turning the {cue} dial by {decades:+g} decades", verdict, found, "Random edits")
        note = (
            "The dial pushes the activations along the direction that was learned for this cue; the prompt is "
            "unchanged. Each control is a random push of the same size at the same place."
        )
        return Step("dial", "A dial", sentence, note, _bars(verdict, f"{cue} dial", found), origin, notice)

    def repair(self) -> Step:
        verdict, origin, notice = self._editable
        texts, before = texts_of(verdict), verdict.outcome.margin
        subspaces = require_subspaces(Provenance(verdict.model, verdict.prompt))
        if self.model and not origin.recorded:
            found = Repaired.of(numlens.compare(self.model, *texts, repair=True))
        else:
            found = next(one for one in recorded_edits(self._recorded).repairs if one.texts == texts)
            notice = notice or subspaces.warning(verdict.pair) or ""
        cues, repair = verdict.pair.cues, found.repair
        truth = f" (in truth {signed(cues.margin)})" if cues else ""
        sentence = repair.declined or (
            f"A probe reads {signed(repair.reading)} decades{truth}. Steering by it takes the margin from "
            f"{signed(before)} to {signed(found.margin)}, {_outcome(verdict, found.margin)}. A probe on the input "
            f"embeddings alone gives {signed(repair.embedding_margin)}."
        )
        note = "The probe was trained on true values."
        if verdict.correct and before * found.margin < 0:
            note += " Here it breaks a right answer."
        test = subspaces.repair_test(verdict.pair)
        if test and not repair.declined:
            note += f" {test.sentence}"
        controls = {"probe on embeddings": repair.embedding_margin, "random subspaces": repair.random_margin}
        figure = figures.edit_and_controls(before, ("repaired", found.margin), controls, texts)
        return Step("repair", "The repair", sentence, note, figure, origin, notice)

    def other(self, study: str = "arithmetic", asked: str | None = None) -> Step:
        """A glimpse of another study. `asked` is its problem, its scale, or what accuracy is drawn against."""
        return others.glimpse(self.model, study, asked, self._recorded)

    def spellings(self, each: Callable[[Respelled], None] | None = None) -> Step:
        """The same question in every unit. `each` gets the cells so far."""
        title = "Does it convert?"
        if not self.model:
            verdict, origin, notice = self._toured
            found = self._example(texts_of(verdict)).respelled
            if found is None:
                return Step("spelling", title, "Respelling this pair needs the model.", CAVEAT, None, origin, notice)
        else:
            origin, notice = self._source
            try:
                spellings(*self.texts)
            except InputError as error:
                return Step("spelling", title, str(error), "", None, origin)
            found = numlens.respell(self.model, *self.texts, each=each)
        return Step("spelling", title, found.sentence, CAVEAT, spelling_grid(found), origin, notice)

    def _single_neurons(self) -> Step:
        """Where the neurons have not been sorted into families."""
        title, neurons = "The neurons that push", self._result.neurons[:_NEURONS]
        if not neurons:
            sentence = "This architecture has no dense MLP in each layer, so it has no neurons to list."
            return Step("pushers", title, sentence, "", None, *self._source)
        top, margin = neurons[0], self._verdict.outcome.margin
        rule = f"It {reworded(top.label)}." if top.label.startswith("fires") else "No rule explains it."
        sentence = f"Neuron {top.name} pushes hardest towards {_favoured(self._verdict.pair, margin)}. {rule}"
        note = (
            f"To first order these {len(neurons)} give {signed(sum(one.effect for one in neurons))} nats, and the "
            f"margin is {signed(margin)}. {advice.preparing(self._result.made_for)} sorts the neurons into families."
        )
        return Step("pushers", title, sentence, note, figures.pushers(neurons), *self._source)

    def _example(self, texts: Texts) -> Example:
        """The recorded one or, failing that, the tour's own."""
        examples = {one.texts: one for one in examples_of(self._recorded)}
        return examples.get(texts) or examples[tour_pairs(self._recorded)[0]]

    @property
    def _result(self) -> Compared:
        if self._compared is None:
            self._compared = numlens.compare(self.model, *self.texts) if self.model else self._example(self.texts)
        return self._compared

    @property
    def _verdict(self) -> Verdict:
        return self._result.verdict

    @property
    def _source(self) -> tuple[Origin, str]:
        return Origin(f"{self._result.made_for}.", self.model is None), self._instead(self._verdict)

    def _instead(self, shown: Verdict) -> str:
        first, second = texts = texts_of(shown)
        return "" if texts == self.texts else f"Your pair needs the model, so this is {first} against {second}."

    @property
    def _toured(self) -> tuple[Verdict, Origin, str]:
        """The nearest pair whose edits and spellings are recorded: its verdict, its origin, and a notice."""
        pairs = tour_pairs(self._recorded)
        example = self._example(self.texts if self.texts in pairs else pairs[0])
        return example.verdict, Origin(f"{example.made_for}.", recorded=True), self._instead(example.verdict)

    @property
    def _editable(self) -> tuple[Verdict, Origin, str]:
        """The verdict that the subspace edits start from, its origin, and a notice."""
        if self.model and (subspaces := find_subspaces(self._result.made_for)):
            return self._verdict, self._source[0], subspaces.warning(self._verdict.pair) or ""
        verdict, origin, notice = self._toured
        if self.model:
            shown = " against ".join(texts_of(verdict))
            preparing = advice.preparing(self._result.made_for)
            notice = f"The running model has no subspaces, so this is the recorded {shown}. {preparing} fits them."
        return verdict, origin, notice

"""The steps about what the model answers: its error, how often it errs, its line, and its reply in its own words."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

import numlens
from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.compare.examples import CHOSEN, Example, was_chosen
from numlens.analyses.spelling.figures import spelling_grid
from numlens.analyses.spelling.grid import CAVEAT, Respelled, spellings
from numlens.analyses.sweep.study import Study, list_studies
from numlens.analyses.tipping.curve import true_numeral
from numlens.analyses.tipping.study import TippingPoint
from numlens.analyses.tipping.view import tipping_curve
from numlens.analyses.tour import figures
from numlens.analyses.tour.step import Source, Step
from numlens.analyses.tour.subject import Shown, Subject, against, favoured, kind_name
from numlens.core.intervals import proportion
from numlens.core.store import Saved
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities import Pair, read_unit
from numlens.quantities.generate import THIRDS, third
from numlens.task.provenance import Provenance
from numlens.task.replies import Replies
from numlens.task.results import conversion_words
from numlens.views.options import link_to
from numlens.views.view import Origin

#: It is given each unfinished version of a step that fills in.
Each = Callable[[Step], None] | None


def _true_gap(pair: Pair) -> str:
    """For a pair whose verdict does not convert one quantity into the other's unit."""
    if not pair.cues or pair.truth == "tie" or conversion_words(pair):
        return ""
    decades = abs(pair.cues.margin)
    larger = favoured(pair, pair.cues.margin)
    if decades < 0.01:
        return "The two differ by less than 3%."
    if decades >= 5:
        return f"In truth {larger} is {decades:.0f} factors of ten larger."
    times = float(f"{10**decades:.3g}")
    return f"In truth {larger} is {times:,g} times as large."


def error(subject: Subject) -> Step:
    shown = subject.shown
    verdict = shown.verdict
    title = "A surprising error" if verdict.correct is False else "The model's answer"
    sentence = f"{verdict.sentence} {_true_gap(verdict.pair)}".strip()
    note = "The model was asked which is larger. Its choice is how the two answers share their probability."
    if was_chosen(verdict):
        note += f" {CHOSEN}"
    figure = figures.truth_and_choice(verdict)
    return Step("truth-and-choice", title, sentence, note, figure, shown.source, shown.on_compare())


def _cues_sentence(pair: Pair) -> str:
    cues = pair.cues
    assert cues
    numerals = f"favour {favoured(pair, cues.number)}" if cues.number else "are equal"
    if not (pair.first.unit or pair.second.unit):
        return f"The numerals {numerals}, and there are no units."
    units = f"favour {favoured(pair, cues.unit)}" if cues.unit else "are equal"
    if not cues.conflict:
        return f"The numerals {numerals}, and the units {units}."
    if pair.truth == "tie":
        outcome = "the two cancel out"
    elif abs(cues.number) > abs(cues.unit):
        outcome = "the numerals weigh more"
    else:
        outcome = "the units weigh more"
    return f"The numerals {numerals}, but the units {units}. In truth {outcome}."


def cues(subject: Subject) -> Step:
    shown = subject.shown
    pair = shown.pair
    if pair.cues is None:
        sentence = f"{pair.first.text} and {pair.second.text} have no cues to compare."
        return Step("two-cues", "Two cues", sentence, " ".join(pair.notes), None, shown.source, shown.on_compare())
    note = "A cue is log₁₀ of first over second, so the two add up to the truth. One decade is a factor of ten."
    figure = figures.two_cues(pair.cues, pair.texts())
    return Step("two-cues", "Two cues", _cues_sentence(pair), note, figure, shown.source, shown.on_compare())


@dataclass(frozen=True)
class _Sample:
    """A study's judged pairs of one kind of quantity."""

    study: Saved[Study]
    kind: str
    rows: pd.DataFrame

    def likeness(self, pair: Pair) -> tuple[bool, bool, int]:
        units = {*self.rows["first_unit"], *self.rows["second_unit"]}
        return self.kind == pair.first.kind, {pair.first.unit, pair.second.unit} <= units, len(self.rows)


def _kind_of(unit: str) -> str | None:
    try:
        return read_unit(unit).kind if unit else "number"
    except InputError:
        return None


def _samples(made_for: Provenance) -> list[_Sample]:
    samples = []
    for saved in list_studies():
        study = saved.load()
        if not study.about.made_for.matches(made_for):
            continue
        rows = Behaviour(study).rows.dropna(subset="decider")
        kinds = rows["first_unit"].map({unit: _kind_of(unit) for unit in set(rows["first_unit"])})
        samples += [_Sample(saved, str(kind), of_kind) for kind, of_kind in rows.groupby(kinds)]
    return samples


def frequency(subject: Subject) -> Step:
    shown = subject.shown
    pair = shown.pair
    notices = [shown.source.notice]
    samples = _samples(shown.result.made_for)
    if not samples:
        notices.append("The running model has no study. Run a sweep on the Behaviour page.")
        samples = _samples(subject.recorded().result.made_for)
    sample = max(samples, key=lambda sample: sample.likeness(pair))

    accuracies = {}
    for decider in THIRDS:
        right = sample.rows.loc[sample.rows["decider"] == decider, "right_content"]
        if len(right):
            accuracies[decider] = proportion(right.to_numpy())
    shares = [f"{accuracy.value:.0%} where the {decider}" for decider, accuracy in accuracies.items()]
    size = f"{counted(len(sample.rows), 'comparison')} of {kind_name(sample.kind)}"
    sentence = f"Of {size}, the model gets {listed(shares)}."

    note = "A cue decides where it outweighs the other. Answers are averaged over both orders; intervals are 95%."
    alike = None
    if pair.cues and pair.truth != "tie" and sample.kind == pair.first.kind:
        alike = third(pair.cues.number, pair.cues.unit)
    if alike in accuracies:
        note += f" The framed bar holds pairs like {against(pair.texts())}."
    else:
        note += f" The study has no pair like {against(pair.texts())}."

    made_for = sample.study.load().about.made_for
    origin = Origin(f"{made_for}. Study: {sample.study.name}.", sample.study.recorded)
    source = Source(origin, " ".join(filter(None, notices)))
    further = link_to("Behaviour", made_for, view="results", study=sample.study.name)
    figure = figures.accuracy_by_decider(accuracies, alike)
    return Step("accuracy-by-cue", "How often it errs", sentence, note, figure, source, further)


def _without_figure(name: str, title: str, why: str, shown: Shown) -> Step:
    return Step(name, title, why, "", None, shown.source, shown.on_compare())


def line(subject: Subject, each: Each = None) -> Step:
    name = "tipping-point"
    title = "Where it draws the line"
    shown = subject.shown if subject.model else subject.recorded(lambda example: example.tipping_curve)

    def step(tipping: TippingPoint) -> Step:
        note = "Only the first numeral changes. The margin is the log of the model's odds for the first, in nats."
        further = shown.on_compare(panel="line")
        return Step(name, title, tipping.sentence, note, tipping_curve(tipping), shown.source, further)

    try:
        true_numeral(shown.pair)
    except InputError as why:
        return _without_figure(name, title, str(why), shown)
    if subject.model:
        growing = (lambda tipping: each(step(tipping))) if each else None
        return step(numlens.tipping_point(subject.model, *shown.pair.texts(), each=growing))
    example = shown.result
    if not (isinstance(example, Example) and example.tipping_curve):
        return _without_figure(name, title, "Finding this pair's line needs the model.", shown)
    return step(TippingPoint(example.made_for, shown.pair, "", example.tipping_curve))


def spelling_step(subject: Subject, respelled: Respelled, shown: Shown | None = None) -> Step:
    shown = shown or subject.shown
    further = shown.on_compare(spellings="true")
    figure = spelling_grid(respelled)
    return Step("spelling", "Does it convert?", respelled.sentence, CAVEAT, figure, shown.source, further)


def respelled(subject: Subject, each: Callable[[Respelled], None] | None = None) -> Step:
    if subject.model:
        try:
            spellings(*subject.pair.texts())
        except InputError as why:
            return _without_figure("spelling", "Does it convert?", str(why), subject.shown)
        return spelling_step(subject, numlens.respell(subject.model, *subject.pair.texts(), each=each))
    shown = subject.recorded(lambda example: example.respelled)
    assert isinstance(shown.result, Example) and shown.result.respelled
    return spelling_step(subject, shown.result.respelled, shown)


def reply(subject: Subject, each: Each = None) -> Step:
    title = "In its own words"
    shown = subject.shown if subject.model else subject.recorded(lambda example: example.reply)
    note = "This is what the model writes when it is asked the bare question and not made to answer at once."
    writing = Step("reply", title, "The model is writing…", note, None, shown.source, shown.on_compare(panel="reply"))
    result = shown.result
    if not isinstance(result, Example):
        growing = (lambda run, text: each(replace(writing, quote=text))) if each else None
        replies = result.replies(growing)
    elif result.reply:
        replies = Replies(result.reply.made_for, shown.pair, result.reply.reply)
    else:
        return _without_figure("reply", title, "A reply to this pair needs the model.", shown)

    sentence = replies.sentence
    verdict = shown.verdict
    if verdict.preferred and not verdict.neither:
        at_once = favoured(shown.pair, verdict.outcome.margin)
        too = " too" if replies.reply.choice == verdict.preferred else ""
        sentence += f" Asked to answer at once, it picks {at_once}{too}."
    source = replace(shown.source, origin=replace(shown.source.origin, facts=f"{replies.made_for}."))
    return replace(writing, sentence=sentence, source=source, quote=replies.reply.text)

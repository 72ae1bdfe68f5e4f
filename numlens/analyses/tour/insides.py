"""The views that look inside the model for the typed pair: its layers and its neurons."""

from dataclasses import replace

from numlens.analyses.compare.explanation_figures import flow_map, tug_of_war
from numlens.analyses.compare.view import lens_chart, signed
from numlens.analyses.tour import figures
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.subject import Shown, Subject, favoured
from numlens.fitted.rule_wording import reworded
from numlens.task import advice
from numlens.task.results import Verdict, visible

FAMILIES_TITLE = "A bag of heuristics"
_NEURONS = 5


def _lens_sentence(verdict: Verdict) -> str:
    rows = verdict.outcome.lens
    first = verdict.outcome.readable_from
    if first == len(rows):
        return verdict.outcome.lens_note
    last = rows[-1]
    disagreeing = [row.layer for row in rows if (row.margin < 0) != (last.margin < 0)]
    since = disagreeing[-1] + 1 if disagreeing else 0
    when = "at the last layer, but not the one before" if since == last.layer else f"from layer {max(since, first)} on"
    return (
        f"The answers' tokens come into play at layer {first} of 0 to {last.layer}. "
        f"The lens favours {favoured(verdict.pair, last.margin)} {when}."
    )


def lens(subject: Subject) -> Step:
    shown = subject.shown
    outcome = shown.verdict.outcome
    first, second = map(visible, outcome.decision_tokens)
    note = f"The logit lens reads each layer as if it were the last, where the answers part: “{first}” or “{second}”."
    if outcome.readable_from < len(outcome.lens):
        note += f" {outcome.lens_note}"
    sentence = _lens_sentence(shown.verdict)
    figure = lens_chart(shown.verdict).figure
    return Step("lens", "Layer by layer", sentence, note, figure, shown.source, shown.on_compare(panel="layers"))


def flow(subject: Subject) -> Step:
    shown = subject.shown
    patches = shown.result.flow()
    if patches is None:
        step = lens(subject)
        return replace(step, source=replace(step.source, notice="The map of tokens by layers needs the model."))
    note = f"A cell is how the margin changes if the activations there are the other pair's. {patches.method}"
    further = shown.on_compare(panel="heads")
    return Step("flow", "Where the answer lives", patches.sentence, note, flow_map(patches), shown.source, further)


def families(subject: Subject) -> Step:
    shown = subject.shown
    pulls = shown.result.heuristics
    if not pulls:
        return _single_neurons(shown)
    note = "Neurons are sorted into families by the cue that they follow. With the other parts, they add up."
    further = shown.on_compare(panel="neurons")
    return Step("tug-of-war", FAMILIES_TITLE, pulls.sentence, note, tug_of_war(pulls), shown.source, further)


def _single_neurons(shown: Shown) -> Step:
    """For a model whose neurons have not been sorted into families."""
    title = "The neurons that push"
    further = shown.on_compare(panel="neurons")
    neurons = shown.result.neurons[:_NEURONS]
    if not neurons:
        sentence = "This architecture has no dense MLP in each layer, so it has no neurons to list."
        return Step("pushers", title, sentence, "", None, shown.source, further)
    strongest = neurons[0]
    margin = shown.verdict.outcome.margin
    rule = f"It {reworded(strongest.label)}." if strongest.label.startswith("fires") else "No rule explains it."
    sentence = f"Neuron {strongest.name} pushes hardest towards {favoured(shown.pair, margin)}. {rule}"
    together = sum(neuron.effect for neuron in neurons)
    note = (
        f"To first order these {len(neurons)} give {signed(together)} nats, and the margin is {signed(margin)}. "
        f"{advice.preparing(shown.result.made_for)} sorts the neurons into families."
    )
    return Step("pushers", title, sentence, note, figures.pushers(neurons), shown.source, further)

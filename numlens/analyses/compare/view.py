"""The views of one comparison, live or recorded, and of each of its parts."""

from dataclasses import asdict
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from numlens.analyses.compare import explanation_figures, figures
from numlens.analyses.compare.balance import balance
from numlens.analyses.compare.effects import EditEffect
from numlens.analyses.compare.examples import CHOSEN, Example, was_chosen
from numlens.analyses.compare.token_lens import TokenLens
from numlens.analyses.neurons.view import map_view
from numlens.errors import InputError
from numlens.fitted.atlas import UNEXPLAINED, atlas_for
from numlens.fitted.rule_wording import reworded
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.edits import Edits, read_neuron
from numlens.quantities import Pair
from numlens.quantities.summary import reading_lines
from numlens.task.explanations import Flow, Heads, Heuristics, towards
from numlens.task.named_tokens import TOKENS
from numlens.task.results import IMPROBABLE, Check, DialCurve, Outcome, Repair, Verdict, visible
from numlens.task.unlabelled import UNLABELLED, UNPREPARED
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison

Compared: TypeAlias = "Comparison | Example"

MARGIN = (
    "The margin is the log-probability of the first quantity as the answer, minus that of the second, in nats: "
    "positive favours the first, and 1 nat is odds of 2.7 to 1. The percentages are the two answers' shares of the "
    "probability that they have together."
)


def panel(*parts: Part) -> View:
    return View("Compare", list(parts))


def signed(value: float) -> str:
    return f"{value:+z.2f}"


def texts_of(verdict: Verdict) -> tuple[str, str]:
    return verdict.pair.texts()


def reading_note(pair: Pair) -> Note:
    return Note(" ".join(reading_lines(pair)))


def origin_of(result: Compared) -> Origin:
    facts = [f"{result.made_for}."]
    if was_chosen(result.verdict):
        facts.append(CHOSEN)
    if isinstance(result, Example):
        return Origin(" ".join(facts), recorded=True)
    return Origin(" ".join([*facts, *result.notes]))


def margins(outcome: Outcome, effect: EditEffect | None = None) -> Readings:
    """The balance's marks as figures."""
    other_order = (
        "The second quantity is named first; the signs keep their meaning. The mean of both orders, the content "
        f"preference, is {signed(outcome.content)}."
    )
    readings = [
        Reading("Margin", signed(outcome.margin), hint=MARGIN),
        Reading("Other order", signed(outcome.swapped_margin), hint=other_order),
    ]
    if effect:
        hint = f"Below it, the change. In the other order the edited margin is {signed(effect.swapped_margin)}."
        readings.append(Reading("Edited", signed(effect.margin), signed(effect.margin - outcome.margin), hint))
    if effect and effect.control:
        hint = (
            f"The mean of {len(effect.control.margins)} random edits of the same size at the same place: random "
            "directions, or as many random neurons or heads. Below it, their mean absolute change."
        )
        readings.append(Reading("Control", signed(effect.control.margin), f"±{effect.control.change:.2f}", hint))
    return Readings("margins", readings)


def details(verdict: Verdict, greedy: str) -> Readings:
    outcome = verdict.outcome
    first, second = outcome.probabilities
    written = greedy.strip() or "nothing"
    rows = [
        (
            "Position bias",
            signed(outcome.position_bias),
            "Half the difference of the two orders. Positive favours whichever is named first.",
        ),
        (
            "Of all possible answers",
            f"{first:.0%} and {second:.0%}",
            f"The probabilities of the first and the second as the whole answer: {first + second:.0%} together. "
            f"By the mean log-probability a token, the margin is {signed(outcome.per_token_margin)}.",
        ),
        (
            "Greedy answer",
            written if len(written) <= 20 else f"{written[:19]}…",
            f"What the model writes, taking its likeliest token each time: {written}",
        ),
    ]
    cues = verdict.pair.cues
    if cues:
        relation = "conflict" if cues.conflict else "agree"
        if not (cues.number and cues.unit):
            relation = "one is zero"
        total = f"Their sum, the Quantity Margin, is {signed(cues.margin)} decades. Its sign is the truth."
        rows += [
            ("Number cue", signed(cues.number), "log₁₀ of the first numeral over the second, in decades."),
            ("Unit cue", signed(cues.unit), "log₁₀ of the first unit's size over the second's, in decades."),
            ("Cues", relation, total),
        ]
    return Readings("details", [Reading(label, value, hint=hint) for label, value, hint in rows])


def repair_note(repair: Repair) -> Note:
    if repair.declined:
        return Note("The repair declined this pair, so it wrote nothing and has no controls.")
    return Note(
        f"The probe reads a Quantity Margin of {signed(repair.reading)} decades. It was trained on true values, but "
        "here it sees only the model's activations. Two controls: the same probe on the input embeddings reads "
        f"{signed(repair.embedding_reading)} and gives a margin of {signed(repair.embedding_margin)}; the first "
        f"reading written into random subspaces gives {signed(repair.random_margin)}."
    )


def _edited_sentence(verdict: Verdict, effect: EditEffect) -> str:
    return f"{effect.sentence(verdict)} {effect.control_sentence(verdict)}"


def balance_view(verdict: Verdict, effect: EditEffect | None = None) -> View:
    figure = balance(verdict, effect)
    readings = margins(verdict.outcome, effect)
    if effect is None:
        return panel(Chart("balance", figure), readings)
    sentence = _edited_sentence(verdict, effect)
    view = panel(Chart("balance", figure, sentence), readings, Note(sentence))
    return view + panel(repair_note(effect.repair)) if effect.repair else view


def lens_sentence(verdict: Verdict) -> str:
    outcome = verdict.outcome
    last = outcome.lens[-1]
    start = outcome.readable_from
    if start > last.layer:
        return outcome.lens_note
    opposed = [row.layer for row in outcome.lens if (row.margin < 0) != (last.margin < 0)]
    settled = max([start, *(layer + 1 for layer in opposed)])
    favoured = verdict.pair.second.text if last.margin < 0 else verdict.pair.first.text
    sentence = f"The answer can first be read at layer {start} of 0 to {last.layer}"
    if settled == start:
        return f"{sentence}, and from there on it is {favoured}."
    return f"{sentence}, and it settles on {favoured} at layer {settled}."


def lens_chart(verdict: Verdict, effect: EditEffect | None = None) -> Chart:
    rows = verdict.outcome.lens
    if effect is None:
        return Chart("lens", figures.lens(rows, names=texts_of(verdict)), lens_sentence(verdict))
    figure = figures.lens(rows, effect.lens, effect.control, texts_of(verdict))
    return Chart("lens-control" if effect.control else "lens", figure, _edited_sentence(verdict, effect))


def _lens_note(outcome: Outcome) -> Note:
    first, second = map(visible, outcome.decision_tokens)
    parting = f"“{first}” or “{second}”"
    if outcome.shared_text.strip():
        parting += f" after “{outcome.shared_text.strip()}”"
    return Note(
        f"The logit lens reads each layer as if it were the last, at the token where the answers part: {parting}. "
        f"A bar is pale where its layer gives those two under {IMPROBABLE:.0%}, so that its height means little. "
        f"The last bar ({signed(outcome.lens[-1].margin)}) and the answers' later tokens ({signed(outcome.remainder)}) "
        "make up the margin."
    )


def _lens_table(outcome: Outcome, effect: EditEffect | None) -> Table:
    rows = pd.DataFrame(
        {
            "layer": row.layer,
            "margin": row.margin,
            "other order": row.swapped_margin,
            "probability": row.probability,
            "top tokens": "   ".join(f"{visible(token)} ({probability:.2f})" for token, probability in row.top),
        }
        for row in outcome.lens
    )
    if effect:
        rows.insert(2, "edited", effect.lens)
    return Table("lens", rows)


def layers_view(result: Compared, effect: EditEffect | None = None) -> View:
    """The lens where the answers part and, under a prompt that thinks, the margin after each sentence."""
    verdict = result.verdict
    sentence = lens_sentence(verdict)
    if effect:
        sentence = f"Without the edit, {sentence[0].lower()}{sentence[1:]}"
    view = panel(
        Finding(sentence),
        lens_chart(verdict, effect),
        _lens_note(verdict.outcome),
        _lens_table(verdict.outcome, effect),
    )
    if isinstance(result, Example) or result.thinking is None:
        return view
    return view + result.thinking.view().only(Chart, Note, Table)


def token_lens_view(lens: TokenLens) -> View:
    note = (
        "The logit lens reads each layer of the unedited model as if it were the last. A cell is pale where its layer "
        f"gives under {IMPROBABLE:.0%} to the token that the model ends up predicting there. Point at any cell for its "
        "top tokens. ␣ stands for a space."
    )
    chart = Chart("token-lens", figures.token_lens(lens), lens.sentence)
    return _led(lens.sentence, lens, chart, Note(note), Table("token-lens", pd.DataFrame(lens.rows())))


def neuron_map_view(result: Compared, neuron: str | None = None) -> View:
    """The map of one neuron, by default the one that pushes hardest. It is empty without an atlas for this pair."""
    pair = result.verdict.pair
    atlas = atlas_for(result.made_for, pair)
    if not (atlas and result.neurons and atlas.describes(pair)):
        return panel()
    layer, index = read_neuron(neuron or result.neurons[0].name)
    about = f"Neuron {layer}.{index}: {atlas.label(layer, index).text}"
    note = (
        f"Recorded over {atlas.about.prompts:,} {atlas.about.pairs}. A label's score is the share of the neuron's "
        f"strongest activations that satisfy it, on {atlas.about.held_out:,} held-out pairs. It must close half the "
        "gap from chance to 1."
    )
    return panel(*map_view(atlas, layer, index, pair, about).parts, Note(note))


def top_neurons_view(result: Compared, edits: Edits) -> View:
    if not result.neurons:
        return panel(Note("This architecture has no dense MLP in each layer, so it has no neurons to list."))
    names = texts_of(result.verdict)
    top = result.neurons[0]
    sentence = f"Of single neurons, {top.name} pushes hardest: {towards(top.effect, names)}."
    if top.label not in (UNEXPLAINED, UNLABELLED, UNPREPARED):
        sentence += f" It {reworded(top.label)}."
    note = (
        "The MLP neurons that push hardest towards the model's answer, at the second quantity's last token. The push "
        "is a first-order estimate; switching a neuron off (mean-ablating it) measures it. "
    )
    if atlas_for(result.made_for, result.verdict.pair):
        note += "A neuron pushes by firing above or below its usual level."
    else:
        note += "Until they are fitted, neurons have no labels or maps. Their means are from generated pairs."
    switched_off = [f"{layer}.{index}" for layer, index in edits.ablate]
    chart = Chart("neurons", figures.top_neurons(result.neurons, names, switched_off), sentence)
    rows = pd.DataFrame({"neuron": neuron.name} | asdict(neuron) for neuron in result.neurons)
    return panel(Finding(sentence), chart, Note(note), Table("neurons", rows))


def neurons_view(result: Compared, edits: Edits, neuron: str | None = None) -> View:
    return top_neurons_view(result, edits) + neuron_map_view(result, neuron)


def comparison_view(
    result: "Comparison", whole: bool = False, neuron: str | None = None, part: str | None = None
) -> View:
    """The verdict on its balance, and the lens. `whole` adds the other readings, the neurons and one neuron's map.

    `part` asks for one alone: the "balance" with its verdict, the "layers" or the "neurons".
    """
    verdict = result.verdict
    if part == "neurons":
        return neurons_view(result, result.edits, neuron)
    if part == "layers":
        return layers_view(result, result.effect())
    if part not in (None, "balance"):
        raise InputError(f"A comparison has no part {str(part)[:40]!r}. Choose from: balance, layers, neurons.")
    view = panel(Finding(verdict.sentence), origin_of(result)) + balance_view(verdict, result.effect())
    view += panel(*(Note(text, warning=True) for text in result.warnings if text not in result.notes))
    if part == "balance":
        return view
    layers = layers_view(result, result.effect())
    if not whole:
        return view + layers.only(Chart)
    return view + panel(details(verdict, result.greedy)) + layers + neurons_view(result, result.edits, neuron)


def _led(sentence: str, source: Heuristics | Flow | Heads | TokenLens | DialCurve | Check, *parts: Part) -> View:
    return panel(Finding(sentence), Origin(f"{source.made_for}."), *parts)


def heuristics_view(heuristics: Heuristics, family: str | None = None, rule: int = 1) -> View:
    """The tug of war, then the rules of `family`, then the neurons of one of those, counted from 1."""
    if not heuristics.families:
        return _led(heuristics.sentence, heuristics)
    note = (
        "The parts add up to the margin. Position is what the order of naming gives, and copying what the model "
        "prefers when each quantity is asked against itself. The families are neurons sorted by the cue that they "
        "follow, and share what silencing them all does. The heads bring the rest to the decision, so "
        "a long bar for all other heads means that no few parts explain this pair."
    )
    tug_of_war = Chart("tug-of-war", explanation_figures.tug_of_war(heuristics), heuristics.sentence)
    view = _led(heuristics.sentence, heuristics, tug_of_war, Note(note))
    if heuristics.heads:
        heads = pd.DataFrame({"head": head.name, "effect": head.effect} for head in heuristics.heads)
        view += panel(Table("pulling-heads", heads))
    if family is None or not heuristics[family].rules:
        return view
    opened = heuristics[family]
    about = f"The {opened.size:,} neurons of the {family} family pull {signed(opened.effect)} nats, by these rules."
    neurons = opened.rules[min(max(rule, 1), len(opened.rules)) - 1].neurons
    rows = pd.DataFrame({"neuron": neuron.name} | asdict(neuron) for neuron in neurons)
    columns = [
        "neuron",
        "token",
        "effect",
        "activation",
        "swapped_activation",
        "baseline",
        "score",
        "coverage",
        "label",
    ]
    rules = Chart("family-rules", explanation_figures.family_rules(opened, heuristics.texts), about)
    return view + panel(rules, Table("rule-neurons", rows[columns]))


def flow_view(flow: Flow, patched: "Comparison | None" = None) -> View:
    """`patched` is the comparison in which one cell's patch was really made."""
    sentence = flow.sentence
    cell = None
    if patched and patched.edited and patched.edits.patch:
        patch = patched.edits.patch
        if patch.token not in flow.tokens:
            raise InputError(f"This map has no row for {TOKENS[patch.token]}.")
        cell = (patch.layer, patch.token)
        sentence = flow.checked(*cell, patched.edited.margin - patched.margin)
    note = (
        f"A cell is how the margin changes if the residual stream there is the source pair's. {flow.method} A row is "
        "the last token of its numeral or unit. A patch also counts where it changes what is copied into the answer."
    )
    return _led(sentence, flow, Chart("flow", explanation_figures.flow_map(flow, cell), sentence), Note(note))


def heads_view(heads: Heads) -> View:
    if not heads.heads:
        return _led(heads.sentence, heads)
    rows = pd.DataFrame(
        {"head": head.name, "effect": head.effect, "attends most to": heads.attends_to(head)} for head in heads
    )
    chart = Chart("heads", explanation_figures.head_attention(heads), heads.sentence)
    return _led(heads.sentence, heads, chart, Table("heads", rows))


def dial_view(curve: DialCurve) -> View:
    return _led(curve.sentence, curve, Chart("dial-curve", figures.dial_curve(curve), curve.sentence))


def subspaces_view(subspaces: Subspaces | None) -> View:
    """What the dials act on, and how well that was found to work."""
    if subspaces is None:
        return panel(Note("The dials act on learned subspaces, and there are none for this model and prompt."))
    about = subspaces.about
    text = (
        f"The dials act on subspaces of rank {subspaces.rank} for {', '.join(about.reads)}, learned by distributed "
        f"alignment search (DAS) at layer {about.layer}, on {TOKENS[about.token]}."
    )
    if not about.evaluations:
        return panel(Note(text))
    main = about.evaluations[0]
    text += (
        f" With all swapped in from other pairs, the model answers as they imply {main.iia.value:.0%} of the time "
        f"(held-out IIA, {main.setting}, n = {main.iia.n}); with random subspaces, {main.random_iia.value:.0%}."
    )
    view = panel(Note(text), Table("iia", pd.DataFrame(evaluation.row() for evaluation in about.evaluations)))
    if about.repairs:
        view += panel(Table("repair", pd.DataFrame(test.row() for test in about.repairs)))
    return view


def check_view(check: Check) -> View:
    readings = []
    for checked in check.margins:
        readings.append(Reading(f"NumLens, {checked.run}", f"{checked.numlens:+z.4f}"))
        readings.append(Reading(f"TransformerLens, {checked.run}", f"{checked.transformer_lens:+z.4f}"))
    return _led(check.sentence, check, Readings("check", readings))

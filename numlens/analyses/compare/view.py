"""The panels of the Compare page, each a view of one result, live or recorded."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from numlens.analyses.compare import explanation_figures, figures
from numlens.analyses.compare.examples import Example
from numlens.analyses.compare.parts import margin_parts
from numlens.analyses.neurons.page import map_view
from numlens.errors import InputError
from numlens.fitted.atlas import Atlas
from numlens.interventions.edits import read_neuron
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.named_tokens import TOKENS
from numlens.task.results import IMPROBABLE, Check, Control, DialCurve, Outcome, Repair, Verdict, visible
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison

Compared: TypeAlias = "Comparison | Example"

MARGIN = (
    "The margin is the log-probability of the first quantity as the answer, minus that of the second, in nats: "
    "positive favours the first, and 1 nat is odds of 2.7 to 1."
)
_FEWEST_LAYERS = 4


def panel(*parts: Part) -> View:
    return View("Compare", list(parts))


def signed(value: float) -> str:
    return f"{value:+z.2f}"


def texts_of(verdict: Verdict) -> tuple[str, str]:
    return verdict.pair.first.text, verdict.pair.second.text


def margins(outcome: Outcome) -> Readings:
    other = (
        "The second quantity is named first; the signs keep their meaning. The mean of both orders, the content "
        f"preference, is {signed(outcome.content)}."
    )
    typed = Reading("Margin", signed(outcome.margin), hint=MARGIN)
    return Readings("margins", [typed, Reading("Other order", signed(outcome.swapped_margin), hint=other)])


def details(verdict: Verdict, greedy: str) -> Readings:
    outcome, (first, second) = verdict.outcome, verdict.outcome.probabilities
    written = greedy.strip() or "nothing"
    rows = [
        (
            "Position bias",
            signed(outcome.position_bias),
            "Half the difference of the two orders. Positive favours whichever is named first.",
        ),
        (
            "Probabilities",
            f"{first:.0%} and {second:.0%}",
            f"Of the first and the second as the whole answer: {first + second:.0%} together. By the mean "
            f"log-probability a token, the margin is {signed(outcome.per_token_margin)}.",
        ),
        (
            "Greedy answer",
            written if len(written) <= 20 else f"{written[:19]}…",
            f"What the model writes, taking its likeliest token each time: {written}",
        ),
    ]
    if cues := verdict.pair.cues:
        relation = "conflict" if cues.conflict else "agree" if cues.number and cues.unit else "one is zero"
        total = f"Their sum, the Quantity Margin, is {signed(cues.margin)} decades. Its sign is the truth."
        rows += [
            ("Number cue", signed(cues.number), "log₁₀ of the first numeral over the second, in decades."),
            ("Unit cue", signed(cues.unit), "log₁₀ of the first unit's size over the second's, in decades."),
            ("Cues", relation, total),
        ]
    return Readings("details", [Reading(label, value, hint=hint) for label, value, hint in rows])


def edited_reading(before: Outcome, edited: Outcome, label: str = "Edited") -> Readings:
    hint = f"Below it, the change. In the other order the edited margin is {signed(edited.swapped_margin)}."
    return Readings("edited", [Reading(label, signed(edited.margin), signed(edited.margin - before.margin), hint)])


def control_reading(control: Control, label: str = "Control") -> Readings:
    hint = (
        f"The mean of {len(control.margins)} random edits of the same size at the same place: random directions, or "
        "as many random neurons or heads. Below it, their mean absolute change."
    )
    return Readings("control", [Reading(label, signed(control.margin), f"±{control.change:.2f}", hint)])


def edit_sentence(changed: "Comparison") -> str:
    assert changed.edited
    sentence = replace(changed.verdict, outcome=changed.edited).sentence
    return f"With {changed.edits}, {sentence[0].lower()}{sentence[1:]}"


def repair_note(found: Repair) -> Note:
    if found.declined:
        return Note("The repair declined this pair, so it wrote nothing and has no controls.")
    return Note(
        f"The probe reads a Quantity Margin of {signed(found.reading)} decades. It was trained on true values, but "
        "here it sees only the model's activations. Two controls: the same probe on the input embeddings reads "
        f"{signed(found.embedding_reading)} and gives a margin of {signed(found.embedding_margin)}; the first "
        f"reading written into random subspaces gives {signed(found.random_margin)}."
    )


def folded_layers(*runs: Outcome) -> int:
    """How many of the first layers read nothing in any of these runs. A few always stay; all, if none reads."""
    first, layers = min(run.readable_from for run in runs), len(runs[0].lens)
    return 0 if first == layers else max(0, min(first, layers - _FEWEST_LAYERS))


def lens_chart(
    verdict: Verdict, changed: "Comparison | None" = None, control: Control | None = None, all_layers: bool = False
) -> Chart:
    edited = changed.edited if changed else None
    start = 0 if all_layers else folded_layers(verdict.outcome, edited or verdict.outcome)
    figure = figures.lens(verdict.outcome.lens, edited.lens if edited else None, control, texts_of(verdict), start)
    about = f"{verdict.sentence} With {changed.edits}, the margin is {signed(edited.margin)}." if edited else ""  # type: ignore[union-attr]
    return Chart("lens-control" if control else "lens", figure, about)


def lens_details(outcome: Outcome, edited: Outcome | None) -> View:
    first, second = map(visible, outcome.decision_tokens)
    start = outcome.shared_text.strip()
    note = (
        "The logit lens reads each layer as if it were the last, at the decision token, where the answers part: "
        f"“{first}” or “{second}”{f' after “{start}”' if start else ''}. "
        f"{outcome.lens_note or f'A bar is pale where its layer gives the two under {IMPROBABLE:.0%}.'} "
        f"The last bar ({signed(outcome.lens[-1].margin)}) and the later tokens ({signed(outcome.remainder)}) make up "
        "the margin."
    )
    rows = pd.DataFrame(
        {
            "layer": row.layer,
            "margin": row.margin,
            **({"edited": edited.lens[row.layer].margin} if edited else {}),
            "other order": row.swapped_margin,
            "probability": row.probability,
            "top tokens": "   ".join(f"{visible(token)} ({p:.2f})" for token, p in row.top),
        }
        for row in outcome.lens
    )
    return panel(Note(note), Table("lens", rows))


def _led(sentence: str, found: Heuristics | Flow | Heads, *parts: Part) -> View:
    return panel(Finding(sentence), Origin(f"{found.made_for}."), *parts)


def heuristics_view(found: Heuristics, family: str | None = None, rule: int = 1) -> View:
    """The tug of war, then the rules of `family`, then the neurons of one of those, counted from 1."""
    if not found.families:
        return _led(found.sentence, found)
    note = (
        "MLP neurons at the numerals, the units and the decision token, sorted by the cue that their activation "
        "follows on held-out pairs. A pull is a first-order estimate; silencing the family measures it."
    )
    view = _led(
        found.sentence, found, Chart("tug-of-war", explanation_figures.tug_of_war(found), found.sentence), Note(note)
    )
    if family is None or not (opened := found[family]).rules:
        return view
    about = f"The {opened.size:,} neurons of the {family} family pull {signed(opened.effect)} nats, by these rules."
    neurons = opened.rules[min(max(rule, 1), len(opened.rules)) - 1].neurons
    rows = pd.DataFrame({"neuron": one.name} | asdict(one) for one in neurons)
    columns = ["neuron", "token", "effect", "activation", "baseline", "score", "coverage", "label"]
    rules = Chart("family-rules", explanation_figures.family_rules(opened, found.texts), about)
    return view + panel(rules, Table("rule-neurons", rows[columns]))


def flow_view(found: Flow, patched: "Comparison | None" = None) -> View:
    """`patched` is the comparison in which one cell's patch was really made."""
    sentence, cell = found.sentence, None
    if patched and patched.edited and (patch := patched.edits.patch):
        if patch.token not in found.tokens:
            raise InputError(f"This map has no row for {TOKENS[patch.token]}.")
        cell = patch.layer, patch.token
        sentence = found.checked(*cell, patched.edited.margin - patched.margin)
    note = (
        "Each cell estimates, from gradients, how the margin would change if the residual stream there were the "
        "source pair's. The margin scores whole answers, so a patch also counts where it changes what is copied."
    )
    return _led(sentence, found, Chart("flow", explanation_figures.flow_map(found, cell), sentence), Note(note))


def heads_view(found: Heads) -> View:
    if not found.heads:
        return _led(found.sentence, found)
    rows = pd.DataFrame({"head": h.name, "effect": h.effect, "attends most to": found.attends_to(h)} for h in found)
    chart = Chart("heads", explanation_figures.head_attention(found), found.sentence)
    return _led(found.sentence, found, chart, Table("heads", rows))


def neuron_view(result: Compared, atlas: Atlas | None, neuron: str | None = None) -> View:
    """The map of one neuron, by default the one that pushes hardest."""
    if not (atlas and result.neurons and atlas.describes(result.verdict.pair)):
        return panel()
    layer, index = read_neuron(neuron or result.neurons[0].name)
    about = f"Neuron {layer}.{index}: {atlas.label(layer, index).text}"
    note = (
        f"Recorded over {atlas.about.prompts:,} {atlas.about.pairs}. A label's score is the share of the neuron's "
        f"strongest activations that satisfy it, on {atlas.about.held_out:,} held-out pairs. It must close half the "
        "gap from chance to 1."
    )
    return panel(*map_view(atlas, layer, index, result.verdict.pair, about).parts, Note(note))


def parts_view(verdict: Verdict) -> View:
    if verdict.pair.cues is None:
        return panel()
    if (parts := margin_parts(verdict)) is None:
        return panel(Note("The split needs a study of this model and prompt. Run a sweep on the Behaviour page."))
    unseen = "" if parts.units_seen else " That study lacks these units."
    return panel(
        Finding(parts.sentence),
        Chart("margin-parts", figures.margin_parts(parts, texts_of(verdict)), parts.sentence),
        Note(f"Each cue times its slope in the study {parts.study} (n = {parts.n:,}, R² {parts.r2:.2f}).{unseen}"),
    )


def dial_view(found: DialCurve) -> View:
    chart = Chart("dial-curve", figures.dial_curve(found), found.sentence)
    return panel(Finding(found.sentence), Origin(f"{found.made_for}."), chart)


def check_view(check: Check) -> View:
    readings = [
        Reading(f"{by}, {one.run}", f"{margin:+z.4f}")
        for one in check.margins
        for by, margin in (("NumLens", one.numlens), ("TransformerLens", one.transformer_lens))
    ]
    return panel(Finding(check.sentence), Origin(f"{check.made_for}."), Readings("check", readings))

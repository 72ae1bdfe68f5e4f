"""Commands about one pair or one neuron."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from numlens.analyses.families.command import print_explanation
from numlens.cli import groups, options
from numlens.cli.edits import AtlasFile, Source, with_edits
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair
from numlens.quantities.summary import pair_summary, reading_lines
from numlens.task import advice
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.prompts import Prompt
from numlens.task.results import visible

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits

First = Annotated[str, Argument(metavar="A", help='A quantity, such as "110 cm". Put -- before a negative one.')]
Second = Annotated[str, Argument(metavar="B", help='Another, such as "1.2 m".')]


def _print_reading(pair: Pair) -> None:
    print(*reading_lines(pair), sep="\n")
    cues = pair.cues
    if cues:
        conflict = ": they conflict" if cues.conflict else ""
        print(
            f"Number cue {cues.number:+z.2f}, unit cue {cues.unit:+z.2f}{conflict}. "
            f"Quantity Margin {cues.margin:+z.2f} decades."
        )


def truth(a: First, b: Second, json: options.Json = False) -> None:
    """Say how two quantities are read and which is larger. Needs no model."""
    pair = read_pair(a, b)
    if json:
        print_json(pair_summary(pair))
    else:
        _print_reading(pair)


def _print_verdict(result: "Comparison") -> None:
    from numlens.analyses.compare.balance import balance_line  # Plotly is slow to import

    outcome = result.outcome
    first, second = outcome.probabilities
    print(result.verdict.sentence)
    print(balance_line(result.verdict, result.effect(control=False)))
    _print_reading(result.pair)
    print(
        f"Margin {outcome.margin:+z.2f} nats; other order {outcome.swapped_margin:+z.2f}; "
        f"position bias {outcome.position_bias:+z.2f}.",
        f"Probabilities {first:.2f} and {second:.2f}. Greedy answer: {result.greedy}",
        f"Computed by {result.made_for}.",
        *result.warnings,
        sep="\n",
    )
    if result.thinking:
        print(result.thinking.sentence)
        print_table({"margin": step.margin, "after": step.text.strip()} for step in result.thinking.orders[0].steps)


def _print_effect(result: "Comparison", control: bool) -> None:
    effect = result.effect(control=False)
    if effect is None:
        return
    print(effect.sentence(result.verdict))
    print(f"With {result.edits}, the margin is {effect.margin:+z.2f}.")
    repair = result.repair
    if repair and not repair.declined:
        print(
            f"The probe, trained on true values, reads a Quantity Margin of {repair.reading:+z.2f} decades. Controls: "
            f"from the input embeddings the margin is {repair.embedding_margin:+z.2f}, and through random subspaces "
            f"{repair.random_margin:+z.2f}."
        )
    if control and result.control:
        print(
            f"Random edits of the same size give {result.control.margin:+z.2f}, "
            f"and move it by {result.control.change:.2f} on average."
        )


def _print_lens(result: "Comparison") -> None:
    if result.outcome.lens_note:
        print(result.outcome.lens_note)
    rows = []
    for row in result.lens:
        cells: dict[str, Any] = {"layer": row.layer, "margin": row.margin}
        if result.edited:
            cells["edited"] = result.edited.lens[row.layer].margin
        cells["top tokens"] = "  ".join(visible(token) for token, _ in row.top)
        rows.append(cells)
    print_table(rows)


def _print_neurons(result: "Comparison") -> None:
    print_table(
        {
            "neuron": neuron.name,
            "activation": neuron.activation,
            "usually": neuron.baseline,
            "effect": neuron.effect,
            "label": neuron.label,
            "score": neuron.score or "",
            "chance": neuron.coverage or "",
        }
        for neuron in result.neurons
    )


@with_edits
def compare(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    a: First,
    b: Second,
    source: Source = None,
    control: Annotated[bool, Option(help="Also run random edits of the same size.")] = True,
    check: Annotated[bool, Option("--check", help="Run it again through TransformerLens, and compare.")] = False,
    neurons: Annotated[bool, Option(help="List the neurons that pushed the answer.")] = True,
    lens: Annotated[
        str | None,
        Option(metavar="TOKEN", help='Also read the lens at this token, by its name or index, or at "all" of them.'),
    ] = None,
    heuristics: Annotated[bool, Option("--heuristics", help="Split the margin among families and heads.")] = False,
    flow: Annotated[bool, Option("--flow", help="Map what a patch does, by layer and token.")] = False,
    heads: Annotated[bool, Option("--heads", help="List the attention heads that carry the answer.")] = False,
    curve: Annotated[
        Literal["first", "second"] | None, Option(help="Vary this numeral, and find where the model draws the line.")
    ] = None,
    reply: Annotated[bool, Option("--reply", help="Also let the model answer in its own words.")] = False,
    dial_curve: Annotated[
        Literal["number", "unit"] | None, Option(help="Run this cue's dial through all its positions.")
    ] = None,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """Ask the model which quantity is larger, look inside, and edit."""
    from numlens.task.prompts import distinct_pair
    from numlens.task.sources import read_source

    if source is not None and edits.patch is None and not flow:
        raise InputError("A source pair is for --patch or --flow. Add one of them, or leave it out.")
    pair = distinct_pair(a, b)
    source_pair = None if source is None else read_source(source)
    from numlens.analyses.compare.study import Comparison
    from numlens.analyses.tipping.study import tipping_point

    with progress_bars() as progress:
        result = Comparison(model, pair, prompt, edits, subspaces, atlas, progress)
    token_lens = result.token_lens(lens) if lens else None
    tipping = None
    if curve:
        varied, fixed = (a, b) if curve == "first" else (b, a)
        tipping = tipping_point(model, varied, fixed, prompt=prompt)
    replies = result.replies() if reply else None
    explanations: dict[str, Flow | Heuristics | Heads] = {}
    if flow:
        explanations["flow"] = result.flow(source_pair)
    if heuristics:
        explanations["heuristics"] = result.heuristics
    if heads:
        explanations["heads"] = result.heads
    extras = {
        "curve": tipping,
        "check": result.check() if check else None,
        "dial_curve": result.dial_curve(dial_curve) if dial_curve else None,
        "token_lens": token_lens,
    }

    if json:
        plain = result.to_dict(neurons=neurons, control=control)
        if replies:
            plain |= replies.to_dict()
        plain |= {name: explanation.to_dict() for name, explanation in explanations.items()}
        plain |= {name: extra.to_dict() for name, extra in extras.items() if extra}
        print_json(plain)
        return
    _print_verdict(result)
    _print_effect(result, control)
    _print_lens(result)
    if neurons:
        _print_neurons(result)
    for extra in extras.values():
        if extra:
            print(f"\n{extra.sentence}")
    if token_lens:
        print_table(token_lens.rows())
    if replies:
        print(f"\n{replies}")
    for explanation in explanations.values():
        print_explanation(explanation)
    if flow and edits.patch and result.edited and edits.keywords().keys() == {"patch"}:
        change = result.edited.margin - result.margin
        print(f"\n{result.flow(source_pair).checked(edits.patch.layer, edits.patch.token, change)}")


@groups.with_prompt
def neuron(
    prompt: Prompt,
    name: Annotated[str, Argument(metavar="LAYER.INDEX")],
    model: options.ModelName = DEFAULT_MODEL,
    json: options.Json = False,
) -> None:
    """Show a neuron's label and its activation map over the two cues."""
    from numlens.fitted.atlas import find_atlas
    from numlens.interventions.edits import read_neuron
    from numlens.task.provenance import Provenance

    layer, index = read_neuron(name)
    made_for = Provenance(options.open_model(model, None, None).identity, prompt)
    atlas = find_atlas(made_for)
    if atlas is None:
        raise InputError(f"{model} has no neuron atlas for this prompt. Run {advice.preparing(made_for)} to fit one.")
    label = atlas.label(layer, index)
    cells = atlas.map(layer, index)
    if json:
        described = {"label": label.text, "score": label.score, "coverage": label.coverage}
        print_json({"layer": layer, "index": index, **described, "map": asdict(cells)})
        return
    print(f"Neuron {layer}.{index}: {label.text} (held-out score {label.score:.2f}, chance {label.coverage:.2f}).")
    corner = f"{cells.rows.name} \\ {cells.columns.name}"
    rows = []
    for row, values in zip(cells.rows.labels, cells.values, strict=True):
        shown = ["" if value is None else value for value in values]
        rows.append({corner: row} | dict(zip(cells.columns.labels, shown, strict=True)))
    print_table(rows)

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

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits

First = Annotated[str, Argument(metavar="A", help='A quantity, such as "110 cm". Put -- before a negative one.')]
Second = Annotated[str, Argument(metavar="B", help='Another, such as "1.2 m".')]


def _print_reading(pair: Pair) -> None:
    print(*reading_lines(pair), sep="\n")
    if cues := pair.cues:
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


def _print_comparison(result: "Comparison", neurons: bool, control: bool) -> None:
    from numlens.task.results import visible

    outcome, edited = result.outcome, result.edited
    print(result.verdict.sentence)
    _print_reading(result.pair)
    print(
        f"Margin {outcome.margin:+z.2f} nats; other order {outcome.swapped_margin:+z.2f}; "
        f"position bias {outcome.position_bias:+z.2f}.",
        "Probabilities {:.2f} and {:.2f}.".format(*outcome.probabilities) + f" Greedy answer: {result.greedy}",
        f"Computed by {result.computed_by}.",
        *result.warnings,
        sep="\n",
    )
    if result.thinking:
        print(result.thinking.sentence)
        print_table({"margin": step.margin, "after": step.text.strip()} for step in result.thinking.orders[0].steps)
    if edited:
        print(f"With {result.edits}, the margin is {edited.margin:+z.2f}.")
    if (found := result.repair) and not found.declined:
        print(
            f"The probe, trained on true values, reads a Quantity Margin of {found.reading:+z.2f} decades. Controls: "
            f"from the input embeddings the margin is {found.embedding_margin:+z.2f}, and through random subspaces "
            f"{found.random_margin:+z.2f}."
        )
    if control and result.control:
        print(
            f"Random edits of the same size give {result.control.margin:+z.2f}, "
            f"and move it by {result.control.change:.2f} on average."
        )
    if outcome.lens_note:
        print(outcome.lens_note)
    print_table(
        {"layer": row.layer, "margin": row.margin}
        | ({"edited": edited.lens[row.layer].margin} if edited else {})
        | {"top tokens": "  ".join(visible(token) for token, _ in row.top)}
        for row in result.lens
    )
    print_table(
        {
            "neuron": n.name,
            "activation": n.activation,
            "effect": n.effect,
            "label": n.label,
            "score": n.score or "",
            "chance": n.coverage or "",
        }
        for n in (result.neurons if neurons else ())
    )


@with_edits
def compare(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    a: First,
    b: Second,
    source: Source = None,
    control: Annotated[bool, Option("--control", help="Also run random edits of the same size.")] = False,
    check: Annotated[bool, Option("--check", help="Run it again through TransformerLens, and compare.")] = False,
    neurons: Annotated[bool, Option(help="List the neurons that pushed the answer.")] = True,
    heuristics: Annotated[bool, Option("--heuristics", help="Show how hard each family of neurons pulls.")] = False,
    flow: Annotated[bool, Option("--flow", help="Estimate every patch, by layer and token.")] = False,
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
    pair, donor = distinct_pair(a, b), None if source is None else read_source(source)
    from numlens.analyses.compare.parts import margin_parts
    from numlens.analyses.compare.study import Comparison
    from numlens.analyses.tipping.study import tipping_point

    with progress_bars() as progress:
        result = Comparison(model, pair, prompt, edits, subspaces, atlas, progress)
    parts = margin_parts(result.verdict)
    tipping = None
    if curve:
        varied, fixed = (a, b) if curve == "first" else (b, a)
        tipping = tipping_point(model, varied, fixed, prompt=prompt)
    replies = result.replies() if reply else None
    explained: dict[str, Flow | Heuristics | Heads] = {"flow": result.flow(donor)} if flow else {}
    explained |= {
        name: getattr(result, name) for name, asked in (("heuristics", heuristics), ("heads", heads)) if asked
    }
    checked, dialled = result.check() if check else None, result.dial_curve(dial_curve) if dial_curve else None
    if json:
        extras: dict[str, Any] = {"parts": asdict(parts)} if parts else {}
        extras |= replies.to_dict() if replies else {}
        extras |= {name: found.to_dict() for name, found in explained.items()}
        others = {"curve": tipping, "check": checked, "dial_curve": dialled}
        extras |= {name: other.to_dict() for name, other in others.items() if other}
        print_json(result.to_dict(neurons=neurons, control=control) | extras)
        return
    _print_comparison(result, neurons, control)
    for extra in (parts, tipping, checked, dialled):
        if extra:
            print(f"\n{extra.sentence}")
    if replies:
        print(f"\n{replies}")
    for found in explained.values():
        print_explanation(found)
    if flow and (cell := edits.patch) and result.edited and edits.keywords().keys() == {"patch"}:
        print(f"\n{result.flow(donor).checked(cell.layer, cell.token, result.edited.margin - result.margin)}")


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

    at = read_neuron(name)
    made_for = Provenance(options.open_model(model, None, None).identity, prompt)
    atlas = find_atlas(made_for)
    if atlas is None:
        raise InputError(f"{model} has no neuron atlas for this prompt. Run {advice.preparing(made_for)} to fit one.")
    label, found = atlas.label(*at), atlas.map(*at)
    if json:
        print_json(
            {
                "layer": at[0],
                "index": at[1],
                "label": label.text,
                "score": label.score,
                "coverage": label.coverage,
                "map": asdict(found),
            }
        )
        return
    print(f"Neuron {at[0]}.{at[1]}: {label.text} (held-out score {label.score:.2f}, chance {label.coverage:.2f}).")
    print_table(
        {f"{found.rows.name} \\ {found.columns.name}": row}
        | {column: "" if v is None else v for column, v in zip(found.columns.labels, values, strict=True)}
        for row, values in zip(found.rows.labels, found.values, strict=True)
    )

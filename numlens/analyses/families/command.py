"""The computation behind one pair, as text, and the command that sorts neurons into families and tests them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance

if TYPE_CHECKING:
    from numlens.engine.model import Model


def print_explanation(explanation: Heuristics | Flow | Heads) -> None:
    print(f"\n{explanation.sentence}")
    if isinstance(explanation, Heuristics):
        if not explanation.families:
            return
        parts = explanation.parts | {"left over": explanation.leftover, "margin": explanation.margin}
        print_table({"part": name, "effect": effect} for name, effect in parts.items())
        print_table(
            {"family": family.name, "rule": rule.label, "neurons": rule.size, "effect": rule.effect}
            | {"strongest": ", ".join(f"{neuron.name} at {neuron.token}" for neuron in rule.neurons)}
            for family in explanation.abridged(rules=5, neurons=2)
            for rule in family.rules
        )
        print_table({"head": head.name, "effect": head.effect} for head in explanation.heads)
    elif isinstance(explanation, Flow):
        print_table(
            {"layer": layer, **dict(zip(explanation.tokens, row, strict=True))}
            for layer, row in enumerate(explanation.effects)
        )
    else:
        print_table(
            {"head": head.name, "effect": head.effect, "attends to": explanation.attends_to(head)}
            for head in explanation
        )


@groups.with_model
def families(
    prompt: Prompt,
    model: "Model",
    size: Annotated[
        Literal["quick", "standard"] | None, Option(help="Sort and test anew, at this size. Earlier work is kept.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Sort neurons into number and unit families, and silence each on held-out pairs. Saved work is reused."""
    from numlens.analyses.families.dissociating import dissociate
    from numlens.analyses.families.dissociation import DISSOCIATIONS
    from numlens.analyses.families.sorting import fit_families
    from numlens.fitted.families import find_families

    made_for = Provenance(model.identity, prompt)
    with progress_bars() as progress:
        fitted = find_families(made_for)
        if size or fitted is None:
            units = fitted.about.asked_units if fitted else ""
            fitted = fit_families(model, prompt=prompt, size=size or "standard", units=units, progress=progress)
        result = None if size else DISSOCIATIONS.get(made_for.name("dissociation"))  # of any size
        if result is None or result.families != fitted.digest:
            result = dissociate(model, prompt=prompt, size=size or "standard", again=True, progress=progress)
    trials = [asdict(trial) for trial in fitted.about.trials]
    if json:
        print_json({"sentence": result.sentence, "sizes": fitted.sizes, "trials": trials, **asdict(result)})
        return
    print(result.sentence, fitted.sentence, f"Computed by {result.made_for}.", sep="\n")
    print_table(result.rows())
    if result.account:
        print(f"\n{result.account.sentence}")
    print_table(check.row() for check in result.maps)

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


def print_explanation(found: Heuristics | Flow | Heads) -> None:
    print(f"\n{found.sentence}")
    if isinstance(found, Heuristics):
        print_table({"family": family.name, "neurons": family.size, "effect": family.effect} for family in found)
        print_table(
            {"family": family.name, "rule": rule.label, "neurons": rule.size, "effect": rule.effect}
            | {"strongest": ", ".join(f"{neuron.name} at {neuron.token}" for neuron in rule.neurons)}
            for family in found.abridged(rules=5, neurons=2)
            for rule in family.rules
        )
        if found.families:
            print(f"\nLeft over: {found.leftover:+z.2f} nats.")
    elif isinstance(found, Flow):
        print_table(
            {"layer": layer, **dict(zip(found.tokens, row, strict=True))} for layer, row in enumerate(found.effects)
        )
    else:
        print_table({"head": one.name, "effect": one.effect, "attends to": found.attends_to(one)} for one in found)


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
        if size or not (fitted := find_families(made_for)):
            fitted = fit_families(model, prompt=prompt, size=size or "standard", progress=progress)
        saved = DISSOCIATIONS.find(made_for.name("dissociation"))
        if size or not saved or (found := saved.load()).families != fitted.digest:
            found = dissociate(model, prompt=prompt, size=size or "standard", progress=progress)
    trials = [asdict(trial) for trial in fitted.about.trials]
    if json:
        print_json({"sentence": found.sentence, "sizes": fitted.sizes, "trials": trials, **asdict(found)})
        return
    print(found.sentence, fitted.sentence, f"Computed by {found.made_for}.", sep="\n")
    print_table(found.rows())
    print_table(
        {
            "gradients in the map": check.steps,
            "correlation with real patches": str(check.correlation),
            "pairs": check.correlation.n,
            "patches": check.cells,
            "cost, in new pairs": check.tokens,
        }
        for check in found.maps
    )

"""Commands for one arithmetic problem, and for the greater-than check."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from numlens.cli import options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.engine.identity import DEFAULT_MODEL, YEARS_MODEL


def arithmetic(
    problem: Annotated[
        list[str], Argument(metavar="PROBLEM", help="Such as 226-68= or '12 x 7'. Put -- before a negative operand.")
    ],
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Show the model's answer, and the neurons that vote on each of its digits."""
    from numlens.analyses.arithmetic.reading import read_problem

    asked = read_problem(" ".join(problem))
    from numlens.analyses.arithmetic.solving import solve

    found = solve(options.open_model(model, device, dtype), asked)
    if json:
        print_json(found.to_dict())
        return
    print(found.sentence, *found.notes, sep="\n")
    for step in found.steps:
        print("", step.chance(asked), step.sentence, sep="\n")
        print_table(step.rows())


def greater_than(
    n: Annotated[int, Option(min=2, max=100_000, help="How many prompts.")] = 300,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same prompts.")] = 0,
    model: options.ModelName = YEARS_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Run GPT-2's published greater-than task, as a check of the engine and of attribution."""
    from numlens.analyses.arithmetic import greater_than as check

    loaded = options.open_model(model, device, dtype)
    with progress_bars() as progress:
        found = check.greater_than(loaded, n, seed, progress)
    if json:
        plain = {"probability_difference": found.probability_difference.value, "n": n}
        print_json({"model": asdict(found.model), **plain, "details": asdict(found)})
        return
    print(found.sentence, "Published for GPT-2 (Hanna et al., 2023): about 0.82, carried by MLPs 8 to 11.", sep="\n")
    print_table({"MLP": m.layer, "direct effect": m.direct, "attributed effect": m.attributed} for m in found.mlps)
    print_table({"neuron": name, "attributed effect": f"{effect:.3f}"} for name, effect in found.neurons)

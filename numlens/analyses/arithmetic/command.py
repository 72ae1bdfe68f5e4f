"""Commands for one arithmetic problem, and for the greater-than check."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from numlens.analyses.arithmetic.limits import YearPrompts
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

    parsed = read_problem(" ".join(problem))  # a mistyped problem is refused before torch is imported
    from numlens.analyses.arithmetic.solving import solve

    solution = solve(options.open_model(model, device, dtype), parsed)
    if json:
        print_json(solution.to_dict())
        return
    print(solution.sentence, *solution.notes, sep="\n")
    for step in solution.steps:
        print("", step.chance(parsed), step.sentence, sep="\n")
        print_table(step.rows())


def greater_than(
    n: Annotated[YearPrompts, Option(help="How many prompts.")] = 300,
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
        result = check.greater_than(loaded, n, seed, progress)
    if json:
        headline = {"probability_difference": result.probability_difference.value, "n": n}
        print_json({"model": asdict(result.model), **headline, "details": asdict(result)})
        return
    print(result.sentence, "Published for GPT-2 (Hanna et al., 2023): about 0.82, carried by MLPs 8 to 11.", sep="\n")
    print_table(
        {"MLP": mlp.layer, "direct effect": mlp.direct, "attributed effect": mlp.attributed} for mlp in result.mlps
    )
    print_table({"neuron": name, "attributed effect": f"{effect:.3f}"} for name, effect in result.neurons)

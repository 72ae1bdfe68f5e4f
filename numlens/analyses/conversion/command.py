"""`numlens conversion`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.cli.scorers import Saved, ScorerName, read_scorer
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def conversion(
    prompt: Prompt,
    model: "Model",
    setting: options.Setting = "metric-length",
    n: Annotated[
        int | None, Option(help="How many pairs. By default 150 or, if that is more, 20 a unit; 1,500 with --scorer.")
    ] = None,
    seed: options.Seed = 0,
    scorer: ScorerName = None,
    saved: Saved = None,
    json: options.Json = False,
) -> None:
    """Test whether a model converts exactly, converts to a scale of its own, or uses no single scale."""
    function = read_scorer(scorer, saved)
    if saved is not None:
        result = numlens.Conversion.load(saved)
    elif function is not None:
        result = numlens.conversion(function, setting, n, seed)
    else:
        with progress_bars() as progress:
            result = numlens.conversion(model, setting, n, seed, prompt=prompt, progress=progress)
    if json:
        print_json(result.to_dict())
        return
    print(f"Verdict on the margins: {result.verdict}. On the choices: {result.choices}.", result.view(), sep="\n")
    print_table({"account": name, "R² on held-out numerals": fit} for name, fit in result.fits.items())
    print_table({"decades between the units": gap, "nats a tenfold": slope} for gap, slope in result.slopes.items())

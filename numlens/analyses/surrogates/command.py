"""`numlens surrogates`."""

from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument, Option

from numlens.cli import options
from numlens.cli.output import print_json, print_table
from numlens.prose import counted


def surrogates(
    study: Annotated[str, Argument(help=options.STUDY_HELP)],
    target: Annotated[Literal["summed", "per-token"], Option(help="Which margin to fit.")] = "summed",
    length_control: Annotated[bool, Option(help="Give every fit the answers' lengths too.")] = True,
    json: options.Json = False,
) -> None:
    """Fit simple accounts to a study's margins, and find the model's exchange rate. Needs no model."""
    from numlens.analyses.surrogates import study as fitting
    from numlens.analyses.sweep.study import Study

    loaded = Study.load(study)
    result = fitting.surrogates(loaded, target, length_control)
    if json:
        print_json({"model": asdict(loaded.about.made_for.model), **result.to_dict()})
        return
    print(result.sentence, result.best_sentence, loaded.about.made_for, sep="\n")
    fits_by_title = {
        f"all {result.n:,} pairs": result.fits,
        f"{counted(result.boundary_n, 'pair')} with |QM| ≤ 0.2": result.boundary_fits,
    }
    for title, fits in fits_by_title.items():
        print_table(
            {title: fit.features} | {label: getattr(fit, name) or "" for name, label in fitting.METRICS.items()}
            for fit in fits
        )

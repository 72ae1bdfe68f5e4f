"""`numlens experiment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from numlens.analyses.sweep import table_command as tables
from numlens.cli import figures, options
from numlens.cli.output import note, print_json, print_view
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.progress import duration

if TYPE_CHECKING:
    from numlens.analyses.experiment.plan import Plan
    from numlens.analyses.experiment.running import GivenModels
    from numlens.analyses.experiment.study import Experiment
    from numlens.quantities.tables import TableOptions

_PROMPT_HELP = "NAME=TEMPLATE, NAME=JSON of a prompt's fields, or a published prompt. The first is the baseline."
_EDIT_HELP = 'NAME=JSON of compare\'s keywords, as in \'no unit={"silence": "unit"}\'. Repeat it.'


def _run(plan: "Plan", models: "GivenModels", ray: str | None, anew: bool, **hardware: str | None) -> "Experiment":
    from numlens.analyses.experiment.running import Run  # torch takes seconds to import

    with options.cluster_progress() as progress:
        run = Run.of(plan, models, progress, anew, **hardware)
    if not run.finished:
        cost = f" on the cluster at {ray}" if ray else f": about {duration(run.expected_seconds())}"
        note(f"{'Resuming' if run.started else 'Starting'} {run.size}{cost}.")
    with options.cluster_progress() as progress:
        result = run.run(progress, ray)
    note(f"Saved as {run.name}.")
    return result


def _refuse(flags: dict[str, object], why: str) -> None:
    for flag, value in flags.items():
        if value is not None:
            raise InputError(f"{why} Leave out {flag}.")


@tables.with_table_options
def experiment(
    reading: "TableOptions",
    file: Annotated[Path, Argument(help="A table of pairs, or a bundle (.toml). With --saved, an experiment's name.")],
    model: Annotated[list[str] | None, Option(help="A name or a folder, in place of a bundle's. Repeat it.")] = None,
    prompt: Annotated[list[str] | None, Option(help=_PROMPT_HELP)] = None,
    edit: Annotated[list[str] | None, Option(help=_EDIT_HELP)] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Group by this column; or decides, by the cue.")] = None,
    replies: Annotated[int | None, Option(metavar="N", help="Let it answer N pairs in its own words too.")] = None,
    seed: Annotated[int | None, Option(help="Chooses the pairs that get replies.")] = None,
    saved: Annotated[bool, Option("--saved", help="Reopen a saved or recorded one. Needs no model.")] = False,
    out: Annotated[Path | None, Option(help="Write the figure, table, methods, rows and bundle here.")] = None,
    format: Annotated[Literal["pdf", "svg", "png"], Option(help="The figure's.")] = "pdf",
    width: figures.Width = "column",
    label: figures.Labels = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Run your pairs under several prompts, edits or models. Exits with 1 if a bundle's own results do not match."""
    from numlens.analyses.experiment.bundle import SUFFIX, Bundle
    from numlens.analyses.experiment.conditions import edits_from, prompts_from
    from numlens.analyses.experiment.plan import Plan
    from numlens.analyses.experiment.study import Experiment
    from numlens.core import files, home
    from numlens.views.paper import inches

    labels = figures.read_labels(label)
    inches(width)
    if out:
        home.made(files.require_new(out, again=True))
    design: dict[str, object] = {"--prompt": prompt, "--edit": edit, "--replies": replies, "--seed": seed}
    design |= {tables.flag(option): value for option, value in reading.items()}
    if saved:
        _refuse(design | {"--model": model}, "A saved experiment is only reopened.")
        result = Experiment.load(file)
        if by:
            result = result.grouped(by)
    elif file.suffix.lower() == SUFFIX:
        _refuse(design, "A bundle states its own pairs, prompts and edits.")
        bundle = Bundle.read(file, by)
        rerun = _run(bundle.plan, bundle.models(model), ray, anew=bundle.has_results, device=device, dtype=dtype)
        result = rerun.checked_against(bundle)
    else:
        table = tables.read_table(file, reading)
        prompts = prompts_from(prompt or ())
        plan = Plan.of(table, prompts, edits_from(edit or ()), by, replies or 0, seed or 0, file.stem)
        note(table.keeping_columns().preview() + "\n")
        result = _run(plan, model or DEFAULT_MODEL, ray, anew=False, device=device, dtype=dtype)

    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view(), "conditions", "comparisons", "rows")
    differs = result.match is not None and not result.match.matches
    if out and differs and file.parent.samefile(out.expanduser()):
        note(f"Nothing is written into {out}, which holds the results that differ. Choose another --out.")
    elif out:
        note(f"Wrote {', '.join(path.name for path in result.save(out, format, width, labels))} into {out}.")
    if differs:
        raise Exit(1)

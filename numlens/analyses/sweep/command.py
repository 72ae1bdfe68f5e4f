"""`numlens sweep` and `numlens studies`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from numlens.analyses.sweep import table_command as tables
from numlens.analyses.sweep.presets import PRESETS, Pairs
from numlens.cli import options
from numlens.cli.edits import AtlasFile, Source, with_edits
from numlens.cli.output import note, print_json, print_table
from numlens.core.limits import within
from numlens.errors import InputError
from numlens.progress import duration
from numlens.prose import counted
from numlens.quantities import generate
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.analyses.sweep.running import Sweep
    from numlens.analyses.sweep.study import Study
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits
    from numlens.quantities.tables import PairTable, TableOptions

_STUDY_FILE = "study.parquet"
_ROWS_FILE = "rows.csv"


def _contents(study: "Study") -> dict[str, bytes]:
    """The files that --out gets, by name."""
    from numlens.analyses.behaviour.study import Behaviour
    from numlens.core.export import to_csv

    return {_STUDY_FILE: study.to_bytes(), _ROWS_FILE: to_csv(Behaviour(study).every_row)}


def _require_room(path: Path, content: bytes | None, again: bool) -> None:
    """A file may be written again with the bytes that it has. `content` is None while it is not known."""
    from numlens.core import files

    path = files.require_new(path, again=True)
    unchanged = path.is_file() and files.read(path) == content
    files.require_new(path, again or unchanged)


def _require_apart(pairs: Path | None, out: Path) -> None:
    from numlens.core import files

    for name in (_STUDY_FILE, _ROWS_FILE):
        path = files.require_new(out / name, again=True)
        if pairs and path.exists() and pairs.exists() and path.samefile(pairs):
            raise InputError(f"The results would replace your pairs in {path}. Choose another folder for --out.")


def _report(study: "Study", json: bool, /, **extras: str) -> None:
    from numlens.analyses.behaviour.study import Behaviour
    from numlens.analyses.replies.study import reply_agreement
    from numlens.core.export import records

    behaviour = Behaviour(study)
    agreement = reply_agreement(study) if "reply" in study.rows else None
    if json:
        report = behaviour.to_dict()
        if agreement:
            report["replies"] = agreement.to_dict()
        print_json(report | extras)
        return
    print(behaviour.sentence, study.about.made_for, f"Position bias: {behaviour.position_bias} nats.", sep="\n")
    if behaviour.edit_sentence:
        print(behaviour.edit_sentence)
    if agreement:
        print(agreement.sentence)
    accuracies = behaviour.accuracies | behaviour.contrasts
    print_table({"": name, "accuracy": accuracy, "n": accuracy.n} for name, accuracy in accuracies.items())
    print_table(records(behaviour.by_decider))
    print_table(records(behaviour.by_margin.drop(columns="margin_bin")))
    print_table({"skipped row": row.row, "text": row.text, "cause": row.cause} for row in study.about.skipped)


def _run(planned: "Sweep", out: Path | None, again: bool, ray: str | None) -> "Study":
    """Whatever could keep the result from being written is refused before the work."""
    from numlens.core import files, home

    if out:
        home.made(out)
        known = _contents(planned.run()) if planned.finished else {}
        for name in (_STUDY_FILE, _ROWS_FILE):
            _require_room(out / name, known.get(name), again)
    if not planned.finished:
        cost = f" on the cluster at {ray}" if ray else f": about {duration(planned.expected_seconds())} in all"
        note(f"{'Resuming' if planned.started else 'Starting'} {counted(planned.n, 'pair')}{cost}.")
    with options.cluster_progress() as progress:
        study = planned.run(progress, ray)
    if out:
        for name, data in _contents(study).items():
            files.write(out / name, data)
    return study


@tables.with_table_options
@with_edits
def sweep(
    reading: "TableOptions",
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    setting: Annotated[str | None, Option(help=options.SETTING_HELP + " By default metric-length.")] = None,
    pairs: Annotated[Path | None, Option(help="Your own table of pairs; - for standard input.")] = None,
    n: Annotated[int | None, Option(help="How many pairs. It overrides the preset.")] = None,
    preset: Annotated[
        options.Preset, Option(help=", ".join(f"{name}: {n:,} pairs" for name, n in PRESETS.items()))
    ] = "quick",
    seed: options.Seed = 0,
    sampling: Annotated[
        generate.Sampling, Option(help="As they come, or in equal shares of thirds, margin bins or cue cells.")
    ] = "natural",
    numerals: Annotated[
        generate.Numerals, Option(help="Two significant digits, or the published three decimals.")
    ] = "natural",
    names: Annotated[generate.Names, Option(help="cm, or centimeters.")] = "short",
    replies: Annotated[bool, Option("--replies", help="Also let the model answer in its own words.")] = False,
    source: Source = None,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    out: Annotated[Path | None, Option(help="Also write study.parquet and rows.csv into this folder.")] = None,
    again: options.Again = False,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Run many pairs and save them as a study. Run it again to resume after an interruption."""
    within(Pairs, n)
    if pairs and setting:
        raise InputError("Give either --setting or --pairs, not both.")
    if source is not None and edits.patch is None:
        raise InputError("A source pair is for --patch. Add it, or leave the pair out.")
    if not pairs:
        tables.check_unused(reading)
    if out:
        _require_apart(pairs, out)
        out = out.expanduser()
    asked: generate.Recipe | PairTable
    if pairs:
        asked = tables.read_table(pairs, reading)
        note(asked.preview() + "\n")
    else:
        asked = generate.Recipe(setting or "metric-length", seed, sampling, numerals, names)
        n = n or PRESETS[preset]
    from numlens.analyses.sweep.running import Sweep  # torch takes seconds to import

    title = pairs.stem if pairs else None
    planned = Sweep.of(
        model, asked, n, prompt=prompt, title=title, edits=edits, subspaces=subspaces, atlas=atlas, replies=replies
    )
    _report(_run(planned, out, again, ray), json, study=planned.name)
    note(f"Saved as {planned.name}, and in {out}." if out else f"Saved as {planned.name}.")


def studies(
    study: Annotated[str | None, Argument(help=options.STUDY_HELP)] = None,
    out: Annotated[Path | None, Option(help="Copy the study into this folder, to share it.")] = None,
    again: options.Again = False,
    json: options.Json = False,
) -> None:
    """List the saved and recorded studies, or reopen one."""
    from numlens.analyses.sweep.study import Study, list_studies
    from numlens.core import files

    if study:
        reopened = Study.load(study)
        if out:
            content = reopened.to_bytes()
            _require_room(out / _STUDY_FILE, content, again)
            path = out.expanduser() / _STUDY_FILE
            files.write(path, content)
            note(f"Wrote {path}.")
        _report(reopened, json)
        return
    rows = []
    for saved in list_studies():
        about = saved.load().about
        rows.append(
            {
                "name": saved.name,
                "title": saved.entry.title,
                "n": about.n,
                "model": about.made_for.model.name,
                "prompt": about.made_for.prompt.label,
                "created": about.created,
                "recorded": saved.recorded,
            }
        )
    if json:
        print_json({"studies": rows})
    else:
        print_table(rows)

"""Commands that train, list and test one set of subspaces."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

import numlens
from numlens.cli import groups, options
from numlens.cli.output import note, print_json, print_table, progress_bars
from numlens.core import files
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.prose import counted
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.analyses.subspaces.plan import Plan
    from numlens.engine.model import Model
    from numlens.fitted.subspaces import Evaluation, Subspaces

subspaces = Typer(help="Train causal subspaces, test them, and compare rival hypotheses.", no_args_is_help=True)

Hypothesis = Annotated[
    str,
    Option(
        help="two-cues, two-globals, four-primitives, number-and-two-units or rule-of-thumb. For decimals: "
        "digits-and-length (their two cues), true-difference, whole-numbers or longer-wins."
    ),
]
Mix = Annotated[Literal["balanced", "natural"], Option(help="Equal thirds over the cues, or as they come.")]
Tests = Annotated[int, Option(help="How many held-out interventions.")]


@dataclass(frozen=True)
class Planner:
    """A plan whose layer may be left to the model. The `draft` can be checked before the model is opened."""

    draft: "Plan"
    layer: int | None

    def __call__(self, model: "Model", prompt: Prompt, hypotheses: Iterable[str], *tests: int) -> "Plan":
        from numlens.analyses.subspaces.fitting import require_study
        from numlens.fitted.subspace_library import usual_layer

        require_study([self.draft], hypotheses, *tests)
        return replace(self.draft, layer=self.layer or usual_layer(model, prompt))


def plan(
    layer: Annotated[int | None, Option(help="By default, that of the prepared subspaces.")] = None,
    token: Annotated[str, Option(help=", ".join(TOKENS) + ".")] = SITE,
    rank: Annotated[int, Option(help="Of all the variables together.")] = 24,
    setting: Annotated[
        str,
        Option(
            help=options.SETTING_HELP
            + " Or all: the five published ones. Or typed: lengths, masses and times as people type them."
        ),
    ] = "metric-length",
    families: Annotated[int, Option(help="Training families: a base pair and about seven sources each.")] = 200,
    steps: Annotated[int, Option(help="Steps through the model, after the linear start.")] = 20,
    seed: options.Seed = 0,
) -> Planner:
    return Planner(numlens.Plan(1 if layer is None else layer, token, rank, setting, families, steps, seed), layer)


with_plan = groups.built_by(planner=plan, prompt=groups.prompt, model=groups.model)


def subspaces_of(model: "Model", prompt: Prompt, file: Path | None, setting: str) -> "Subspaces":
    from numlens.fitted.subspace_library import require_subspaces
    from numlens.task.provenance import Provenance

    numlens.Recipe(setting)  # refuse a bad one before the model is opened
    return require_subspaces(Provenance(model.identity, prompt), file)


def print_evaluations(tests: "list[Evaluation] | tuple[Evaluation, ...]") -> None:
    """Side by side, with what each subspace decodes."""
    rows = [test.row() for test in tests]
    names = dict.fromkeys(name for row in rows for name in row if name not in ("setting", "mix"))
    print_table({"": name, **{f"{row['setting']}, {row['mix']}": row.get(name, "") for row in rows}} for name in names)
    for test in tests[:1]:
        print_table({"R² from subspace": name, **own} for name, own in test.decoding.items())


def _report(found: "Subspaces", json: bool, name: str) -> None:
    from numlens.analyses.subspaces.library import find_use

    about, use = found.about, find_use(found)
    if about.caution:
        note(about.caution)
    if json:
        print_json(
            {
                "name": name,
                "rank": found.total_rank,
                "finding": about.sentence,
                "use": use and asdict(use),
                **asdict(about),
            }
        )
        return
    print(f"{name}: {about.hypothesis}, layer {about.layer}, {about.token}, for {about.made_for}.")
    print(about.sentence, *(one.sentence for one in (use.cues if use else ())), sep="\n")
    print_evaluations(about.evaluations)
    print_table(test.row() for test in about.repairs)


@subspaces.command()
@with_plan
def train(
    planner: Planner,
    prompt: Prompt,
    model: "Model",
    hypothesis: Hypothesis = "two-cues",
    n: Tests = 60,
    controls: Annotated[bool, Option(help="Run every control: two more trainings.")] = True,
    out: Annotated[Path | None, Option(help="Also write the subspaces to this file.")] = None,
    again: options.Again = False,
    json: options.Json = False,
) -> None:
    """Train subspaces by DAS, test them beside their controls, and save them. Run it again to resume."""
    from numlens.fitted.subspace_library import name_of

    out = out and files.require_new(out, again)
    with progress_bars() as progress:
        planned = planner(model, prompt, [hypothesis], n)
        found = numlens.train_subspaces(
            model, planned, hypothesis, n=n, controls=controls, prompt=prompt, progress=progress
        )
    note(f"Saved as {name_of(found)}. Pass that name to --subspaces.")
    if out:
        found.save(out, again)
    _report(found, json, name_of(found))


@subspaces.command()
def saved(
    name: Annotated[str | None, Argument(help="A saved name, prepared, or a shared file to add to the list.")] = None,
    out: Annotated[Path | None, Option(help="Copy them to this file, to share them.")] = None,
    again: options.Again = False,
    model: Annotated[str, Option(help="Whose subspaces `prepared` means.")] = DEFAULT_MODEL,
    json: options.Json = False,
) -> None:
    """List the saved and recorded subspaces, or show one set with its tests. Needs no model."""
    from numlens.fitted import subspace_library

    if out and not name:
        raise InputError("Name the subspaces that --out should copy.")
    if name:
        out = out and files.require_new(out, again)
        found = (
            subspace_library.prepared_of(model)
            if name == subspace_library.PREPARED
            else subspace_library.load_subspaces(name)
        )
        if out:
            found.save(out, again)
        _report(found, json, subspace_library.keep(found) if os.path.isfile(name) else name)  # noqa: PTH113
        return
    rows = [
        {"name": one.name, **asdict(one.entry), "token": one.load().about.token, "recorded": one.recorded}
        for one in subspace_library.list_subspaces()
    ]
    if json:
        print_json({"subspaces": rows})
    else:
        print_table(rows)


@subspaces.command()
@groups.with_model
def evaluate(
    prompt: Prompt,
    model: "Model",
    n: Annotated[int, Option(min=1, max=100_000, help="How many interventions.")] = 300,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    mix: Mix = "balanced",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Interchange intervention accuracy (IIA), beside random subspaces and the one-cue baselines."""
    with progress_bars() as progress:
        found = numlens.evaluate_subspaces(
            model, subspaces_of(model, prompt, file, setting), n, seed, setting=setting, mix=mix, progress=progress
        )
    if json:
        figures = {"iia": found.iia.value, "random_iia": found.random_iia.value}
        print_json({"model": asdict(model.identity), "n": n, **figures, "details": asdict(found)})
    else:
        print(f"Computed by {model.name}.")
        print_evaluations([found])


@subspaces.command()
@groups.with_model
def repair(
    prompt: Prompt,
    model: "Model",
    n: Annotated[int, Option(min=1, max=100_000, help="How many pairs.")] = 150,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    mix: Annotated[
        Literal["balanced", "natural", "typed"],
        Option(help="Equal thirds over the cues, as they come, or as people type them, with near ties."),
    ] = "natural",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Accuracy before and after the repair, beside its two controls. Its probe was trained on true values."""
    from numlens.quantities.typed import KINDS

    is_kind = mix == "typed" and setting in KINDS
    tested = subspaces_of(model, prompt, file, ", ".join(KINDS[setting]) if is_kind else setting)
    with progress_bars() as progress:
        found = numlens.evaluate_repair(model, tested, n, seed, setting=setting, mix=mix, progress=progress)
    if json:
        print_json({"model": asdict(model.identity), "finding": found.sentence, **asdict(found)})
    else:
        print(found.sentence)
        print_table({"": name, model.name: value} for name, value in found.row().items())


@subspaces.command()
@groups.with_model
def dials(
    prompt: Prompt,
    model: "Model",
    n: Annotated[int, Option(min=2, max=10_000, help="How many pairs.")] = 30,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """How far each dial moves the margin at 4 decades, beside 20 random directions a pair."""
    with progress_bars() as progress:
        found = numlens.measure_dials(
            model, subspaces_of(model, prompt, file, setting), n, seed, setting=setting, progress=progress
        )
    if json:
        print_json({"model": asdict(model.identity), "n": n, "dials": [asdict(effect) for effect in found]})
    else:
        print(f"Changes of the margin in nats, on {counted(n, 'pair')}, for {model.name}.")
        print_table(vars(effect) for effect in found)

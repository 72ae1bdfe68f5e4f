"""`numlens subspaces`: train, list and test subspaces, and run their studies. A command that is run again resumes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

import numlens
from numlens.analyses.subspaces import limits
from numlens.cli import groups, options
from numlens.cli.output import note, print_json, print_table, progress_bars
from numlens.core import files
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities.settings import PUBLISHED
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.analyses.subspaces.findings import Finding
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
TestSetting = Annotated[str | None, Option(help=f"{options.SETTING_HELP} By default, that of the subspaces.")]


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


def _planner(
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
    draft = numlens.Plan(1 if layer is None else layer, token, rank, setting, families, steps, seed)
    return Planner(draft, layer)


with_plan = groups.built_by(planner=_planner, prompt=groups.prompt, model=groups.model)


def _subspaces_of(model: "Model", prompt: Prompt, file: Path | None, setting: str | None) -> "Subspaces":
    from numlens.fitted.subspace_library import require_subspaces
    from numlens.task.provenance import Provenance

    if setting is not None:
        numlens.Recipe(setting)  # a bad one is refused before the model is opened
    return require_subspaces(Provenance(model.identity, prompt), file)


def _print_evaluations(tests: "Sequence[Evaluation]") -> None:
    """Print the tests side by side, and then what each subspace decodes."""
    columns = {f"{test.setting}, {test.mix}": test.row() for test in tests}
    measures = dict.fromkeys(name for column in columns.values() for name in column if name not in ("setting", "mix"))
    print_table(
        {"": measure, **{heading: column.get(measure, "") for heading, column in columns.items()}}
        for measure in measures
    )
    if tests:
        print_table({"R² from subspace": name, **decoded} for name, decoded in tests[0].decoding.items())


def _report_subspaces(result: "Subspaces", name: str, json: bool) -> None:
    from numlens.analyses.subspaces.library import find_use
    from numlens.analyses.subspaces.view import public_fields

    about = result.about
    use = find_use(result)
    if about.caution:
        note(about.caution)
    if json:
        summary = {"name": name, "rank": result.total_rank, "finding": about.sentence}
        print_json({**summary, "use": public_fields(use) if use else None, **asdict(about)})
        return
    print(f"{name}: {about.hypothesis}, layer {about.layer}, {about.token}, for {about.made_for}.")
    print(about.sentence)
    if use:
        print(*(cue_use.sentence for cue_use in use.cues), sep="\n")
    _print_evaluations(about.evaluations)
    print_table(test.row() for test in about.repairs)


def _report_finding(finding: "Finding", json: bool, recorded: bool = False) -> None:
    from numlens.analyses.subspaces.findings import Maps, Rivals, Use
    from numlens.analyses.subspaces.view import finding_dict, whole_sentence

    if json:
        print_json(finding_dict(finding, recorded))
        return
    print(whole_sentence(finding))
    print(f"{'Recorded from' if recorded else 'Computed by'} {finding.made_for}.")
    print_table(finding.rows())
    if isinstance(finding, Maps) and finding.heads:
        print(f"\n{finding.heads.sentence}")
        print_table(finding.heads.rows())
    if isinstance(finding, Use):
        print_table(vars(effect) for effect in finding.dials)
    if isinstance(finding, Rivals):
        print(f"\n{finding.caveat}")
        print_table(dispute.row() for dispute in finding.disputes)
        for rival in finding.rivals:
            print(f"\nControls of {rival.hypothesis}:")
            _print_evaluations(rival.controlled)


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

    if out:
        out = files.require_new(out, again)
    with progress_bars() as progress:
        plan = planner(model, prompt, [hypothesis], n)
        result = numlens.train_subspaces(
            model, plan, hypothesis, n=n, controls=controls, prompt=prompt, progress=progress
        )
    name = name_of(result)
    note(f"Saved as {name}. Pass that name to --subspaces.")
    if out:
        result.save(out, again)
    _report_subspaces(result, name, json)


def _list_subspaces(json: bool) -> None:
    from numlens.fitted.subspace_library import list_subspaces

    rows = []
    for listed in list_subspaces():
        row = listed.row()
        del row["kind"]
        rows.append(row | {"token": listed.load().about.token})
    if json:
        print_json({"subspaces": rows})
    else:
        print_table(rows)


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

    if not name:
        if out:
            raise InputError("Name the subspaces that --out should copy.")
        _list_subspaces(json)
        return
    if out:
        out = files.require_new(out, again)
    if name == subspace_library.PREPARED:
        result = subspace_library.prepared_of(model)
    else:
        result = subspace_library.load_subspaces(name)
    if out:
        result.save(out, again)
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        name = subspace_library.keep(result)
    _report_subspaces(result, name, json)


@subspaces.command()
@groups.with_model
def evaluate(
    prompt: Prompt,
    model: "Model",
    n: Annotated[limits.Tests, Option(help="How many interventions.")] = 300,
    seed: options.Seed = 0,
    setting: TestSetting = None,
    mix: Mix = "balanced",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Interchange intervention accuracy (IIA), beside random subspaces and the one-cue baselines."""
    with progress_bars() as progress:
        tested = _subspaces_of(model, prompt, file, setting)
        test = numlens.evaluate_subspaces(model, tested, n, seed, setting=setting, mix=mix, progress=progress)
    if json:
        figures = {"iia": test.iia.value, "random_iia": test.random_iia.value}
        print_json({"model": asdict(model.identity), "n": n, **figures, "details": asdict(test)})
    else:
        print(f"Computed by {model.name}.")
        _print_evaluations([test])


@subspaces.command()
@groups.with_model
def repair(
    prompt: Prompt,
    model: "Model",
    n: Annotated[limits.Tests, Option(help="How many pairs.")] = 150,
    seed: options.Seed = 0,
    setting: TestSetting = None,
    mix: Annotated[
        Literal["balanced", "natural", "typed"],
        Option(help="Equal thirds over the cues, as they come, or as people type them, with near ties."),
    ] = "natural",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Accuracy before and after the repair, beside its two controls. Its probe was trained on true values."""
    from numlens.quantities.typed import KINDS

    names_a_kind = mix == "typed" and setting in KINDS  # such as "mass", which is no setting
    tested = _subspaces_of(model, prompt, file, None if names_a_kind else setting)
    with progress_bars() as progress:
        test = numlens.evaluate_repair(model, tested, n, seed, setting=setting, mix=mix, progress=progress)
    if json:
        print_json({"model": asdict(model.identity), "finding": test.sentence, **asdict(test)})
    else:
        print(test.sentence)
        print_table({"": name, model.name: value} for name, value in test.row().items())


@subspaces.command()
@groups.with_model
def dials(
    prompt: Prompt,
    model: "Model",
    n: Annotated[limits.DialPairs, Option(help="How many pairs.")] = 30,
    seed: options.Seed = 0,
    setting: TestSetting = None,
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """How far each dial moves the margin at 4 decades, beside 20 random directions a pair."""
    with progress_bars() as progress:
        tested = _subspaces_of(model, prompt, file, setting)
        effects = numlens.measure_dials(model, tested, n, seed, setting=setting, progress=progress)
    if json:
        print_json({"model": asdict(model.identity), "n": n, "dials": [asdict(effect) for effect in effects]})
    else:
        print(f"Changes of the margin in nats, on {counted(n, 'pair')}, for {model.name}.")
        print_table(vars(effect) for effect in effects)


@subspaces.command()
@groups.with_model
def maps(
    prompt: Prompt,
    model: "Model",
    n: Annotated[int, Option(help="Patched pairs for each cue.")] = 16,
    probed: Annotated[int, Option(help="Pairs for the probes; a quarter of them test.")] = 240,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    layer: Annotated[list[int] | None, Option(help="Map this layer; repeat it. By default about twelve.")] = None,
    json: options.Json = False,
) -> None:
    """Probes and activation patching by layer and token, and the heads that carry the decision."""
    with progress_bars() as progress:
        finding = numlens.map_decision(
            model, n, seed, probed=probed, setting=setting, layers=layer or (), prompt=prompt, progress=progress
        )
    _report_finding(finding, json)


@subspaces.command()
@with_plan
def scan(
    planner: Planner,
    prompt: Prompt,
    model: "Model",
    other_layer: Annotated[list[int] | None, Option(help="Also train here. Repeat it for more.")] = None,
    other_token: Annotated[list[str] | None, Option(help="Likewise.")] = None,
    other_rank: Annotated[list[int] | None, Option(help="Likewise.")] = None,
    hypothesis: Hypothesis = "two-cues",
    n: Tests = 120,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Validation IIA by layer, token and rank."""
    from numlens.analyses.subspaces.fitting import require_study
    from numlens.analyses.subspaces.study import varied

    layers = other_layer or []
    tokens = other_token or []
    ranks = other_rank or []
    require_study(varied(planner.draft, layers, tokens, ranks), [hypothesis])
    with options.cluster_progress() as progress:
        finding = numlens.scan_subspaces(
            model,
            planner(model, prompt, [hypothesis], n),
            layers=layers,
            tokens=tokens,
            ranks=ranks,
            hypothesis=hypothesis,
            n=n,
            prompt=prompt,
            progress=progress,
            ray=ray,
        )
    _report_finding(finding, json)


@subspaces.command()
@with_plan
def rivals(
    planner: Planner,
    prompt: Prompt,
    model: "Model",
    seeds: Annotated[int, Option(min=1, help="Trainings of each hypothesis.")] = 3,
    n: Tests = 150,
    controls: Annotated[int, Option(help="How many interventions each control gets; 0 for the cheap ones alone.")] = 60,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Compare the hypotheses at equal total rank, near ties, and where their predictions differ."""
    from numlens.analyses.subspaces.hypotheses import hypotheses_of

    plan = planner(model, prompt, hypotheses_of(planner.draft.setting), n, controls or n)
    with options.cluster_progress() as progress:
        finding = numlens.compare_rivals(
            model, plan, seeds=seeds, n=n, controls=controls, prompt=prompt, progress=progress, ray=ray
        )
    _report_finding(finding, json)


@subspaces.command()
@with_plan
def transfer(
    planner: Planner,
    prompt: Prompt,
    model: "Model",
    on: Annotated[list[str] | None, Option(help="A setting; repeat it. By default the five published ones.")] = None,
    hypothesis: Hypothesis = "two-cues",
    n: Tests = 90,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Train on each unit setting, and test on all."""
    from numlens.analyses.subspaces.study import distinct_settings

    settings = distinct_settings(on or PUBLISHED)
    plan = planner(model, prompt, [hypothesis], n)
    with options.cluster_progress() as progress:
        finding = numlens.transfer_matrix(
            model, plan, settings, hypothesis=hypothesis, n=n, prompt=prompt, progress=progress, ray=ray
        )
    _report_finding(finding, json)


@subspaces.command()
@with_plan
def random(
    planner: Planner,
    prompt: Prompt,
    model: "Model",
    hypothesis: Hypothesis = "two-cues",
    n: Tests = 90,
    json: options.Json = False,
) -> None:
    """A control: the same training on the model's architecture with random weights."""
    plan = planner(model, prompt, [hypothesis], n)
    with progress_bars() as progress:
        finding = numlens.random_weights_control(
            model, plan, hypothesis=hypothesis, n=n, prompt=prompt, progress=progress
        )
    _report_finding(finding, json)


@subspaces.command()
@groups.with_model
def use(
    prompt: Prompt,
    model: "Model",
    n: Annotated[limits.PatchedPairs, Option(help="Counterfactual test pairs for each cue.")] = 20,
    seed: options.Seed = 0,
    setting: TestSetting = None,
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Are the subspaces used, or only usable? The share of each cue's natural effect that they carry."""
    with progress_bars() as progress:
        tested = _subspaces_of(model, prompt, file, setting)
        finding = numlens.measure_use(model, tested, n, seed, setting=setting, progress=progress)
    _report_finding(finding, json)


@subspaces.command()
def recorded(
    study: Annotated[str, Argument(help="maps, scan, rivals, transfer, random or use.")],
    model: Annotated[str | None, Option(help="A short or hub name. By default smollm3, if it has this study.")] = None,
    json: options.Json = False,
) -> None:
    """Show a study that ships for a model. Needs no weights."""
    _report_finding(numlens.recorded_finding(study, model), json, recorded=True)

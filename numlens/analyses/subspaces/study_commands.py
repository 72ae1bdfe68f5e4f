"""Commands for the subspace studies. Run one again to resume it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import numlens
from numlens.analyses.subspaces.command import (
    Hypothesis,
    Planner,
    Tests,
    print_evaluations,
    subspaces,
    subspaces_of,
    with_plan,
)
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.quantities.settings import PUBLISHED, variables_in
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.analyses.subspaces.findings import Finding
    from numlens.engine.model import Model

__all__ = ["subspaces"]


def _report(found: "Finding", json: bool, recorded: bool = False) -> None:
    from numlens.analyses.subspaces.findings import Maps, Rivals, Use

    sentence = (
        " ".join(map(found.sentence, variables_in(found.setting).named))
        if isinstance(found, Maps | Use)
        else found.sentence
    )
    if json:
        more: dict[str, object] = {"winner": found.winner, "caveat": found.caveat} if isinstance(found, Rivals) else {}
        more |= {"verdicts": {one.cue: one.verdict for one in found.cues}} if isinstance(found, Use) else {}
        print_json({"finding": sentence, "recorded": recorded, **more, **asdict(found)})
        return
    print(sentence, f"{'Recorded from' if recorded else 'Computed by'} {found.made_for}.", sep="\n")
    print_table(found.rows())
    if isinstance(found, Maps) and found.heads:
        print(f"\n{found.heads.sentence}")
        print_table(found.heads.rows())
    if isinstance(found, Use):
        print_table(vars(effect) for effect in found.dials)
    if isinstance(found, Rivals):
        print(f"\n{found.caveat}")
        print_table(dispute.row() for dispute in found.disputes)
        for rival in found.rivals:
            print(f"\nControls of {rival.hypothesis}:")
            print_evaluations(rival.controlled)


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
        found = numlens.map_decision(
            model, n, seed, probed=probed, setting=setting, layers=layer or (), prompt=prompt, progress=progress
        )
    _report(found, json)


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
    from numlens.analyses.subspaces.studies import varied

    require_study(varied(planner.draft, other_layer or (), other_token or (), other_rank or ()), [hypothesis])
    with options.cluster_progress() as progress:
        found = numlens.scan_subspaces(
            model,
            planner(model, prompt, [hypothesis], n),
            layers=other_layer or (),
            tokens=other_token or (),
            ranks=other_rank or (),
            hypothesis=hypothesis,
            n=n,
            prompt=prompt,
            progress=progress,
            ray=ray,
        )
    _report(found, json)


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
        found = numlens.compare_rivals(
            model, plan, seeds=seeds, n=n, controls=controls, prompt=prompt, progress=progress, ray=ray
        )
    _report(found, json)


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
    from numlens.analyses.subspaces.studies import distinct_settings

    settings = distinct_settings(on or PUBLISHED)
    plan = planner(model, prompt, [hypothesis], n)
    with options.cluster_progress() as progress:
        found = numlens.transfer_matrix(
            model, plan, settings, hypothesis=hypothesis, n=n, prompt=prompt, progress=progress, ray=ray
        )
    _report(found, json)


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
        found = numlens.random_weights_control(
            model, plan, hypothesis=hypothesis, n=n, prompt=prompt, progress=progress
        )
    _report(found, json)


@subspaces.command()
@groups.with_model
def use(
    prompt: Prompt,
    model: "Model",
    n: Annotated[int, Option(min=2, max=200, help="Test twins for each cue.")] = 20,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    file: options.SubspacesFile = None,
    json: options.Json = False,
) -> None:
    """Are the subspaces used, or only usable? The share of each cue's natural effect that they carry."""
    with progress_bars() as progress:
        chosen = subspaces_of(model, prompt, file, setting)
        found = numlens.measure_use(model, chosen, n, seed, setting=setting, progress=progress)
    _report(found, json)


@subspaces.command()
def recorded(
    study: Annotated[str, Argument(help="maps, scan, rivals, transfer, random or use.")],
    model: Annotated[str | None, Option(help="A short or hub name. By default smollm3, if it has this study.")] = None,
    json: options.Json = False,
) -> None:
    """Show a study that ships for a model. Needs no weights."""
    _report(numlens.recorded_finding(study, model), json, recorded=True)

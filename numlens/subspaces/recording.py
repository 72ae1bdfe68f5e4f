"""The subspace studies that ship in numlens/recorded, at a size for two cores without bfloat16."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from numlens.comparison.prompts import Prompt
from numlens.engine.model import Model
from numlens.progress import Progress, silent
from numlens.quantities.settings import PUBLISHED
from numlens.store import files
from numlens.subspaces import library, studies
from numlens.subspaces.findings import Maps, Rivals, Scan, Transfer, kind_of, to_json
from numlens.subspaces.fitting import fit
from numlens.subspaces.hypotheses import HYPOTHESES, TWO_CUES
from numlens.subspaces.lab import Lab, Place
from numlens.subspaces.library import usual_layer
from numlens.subspaces.maps import map_decision
from numlens.subspaces.plan import Plan

STEPS = 6


def write_finding(found: Maps | Scan | Rivals | Transfer, out: Path) -> Path:
    files.write(path := out / found.made_for.file_name(kind_of(type(found))), to_json(found))
    return path


def _rivals(lab: Lab, plan: Plan, out: Path) -> Iterator[Path]:
    """With the first seed's subspaces of the hypotheses that are not prepared."""
    found = studies.rivals_in(lab, plan, list(HYPOTHESES.values()), seeds=3, n=120, controls=48)
    yield write_finding(found, out)
    for old in (out / library.FOLDER).glob("*.safetensors"):
        old.unlink()
    for rival in found.rivals[1:]:
        subspaces = fit(lab, plan, HYPOTHESES[rival.hypothesis])
        subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(rival.controlled)))
        subspaces.save(path := out / library.FOLDER / f"{library.name_of(subspaces)}.safetensors")
        yield path


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    prompt = Prompt.suiting(model.called)
    plan, stride = Plan(usual_layer(model, prompt), steps=STEPS), max(1, model.layers // 12)
    layers = [at for at in range(plan.layer - 3 * stride, plan.layer + 2 * stride, stride) if 0 < at < model.layers]
    plans = studies.varied(plan, layers, ("second-numeral", "next"), (12, 96))
    lab = Lab(model, prompt, [Place(one.layer, one.token) for one in plans], progress)
    written = [*_rivals(lab, plan, out), write_finding(studies.scan_in(lab, plans, TWO_CUES, 120), out)]
    lab = Lab(model, prompt, [Place(plan.layer, plan.token)], progress)
    written.append(write_finding(studies.transfer_in(lab, replace(plan, families=100), PUBLISHED, TWO_CUES, 60), out))
    return [*written, write_finding(map_decision(model, 10, probed=160, progress=progress), out)]

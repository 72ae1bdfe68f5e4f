"""The comparison study whole, at its published size: what `numlens record --preset paper` runs. It is for a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from numlens.analyses.subspaces import study
from numlens.analyses.subspaces.hypotheses import HYPOTHESES, TWO_CUES
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.maps import map_decision
from numlens.analyses.subspaces.plan import Plan
from numlens.analyses.subspaces.recording import write_finding
from numlens.analyses.sweep.presets import PRESETS
from numlens.engine.model import Model
from numlens.fitted.subspace_library import usual_layer
from numlens.progress import Progress
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.task.named_tokens import TOKENS
from numlens.task.prompts import Prompt


@dataclass(frozen=True)
class Sizes:
    pairs: int = PRESETS["paper"]  # for a setting's behaviour and surrogates
    variant_pairs: int = 5000  # for each other prompt
    families: int = 2900  # about 20,000 training pairs
    steps: int = 1250  # 20,000 interventions
    rank: int = 1020  # the published 1,024, less what three variables could not share
    other_ranks: tuple[int, ...] = (256, 512, 2048)
    tests: int = 1000
    seeds: int = 3
    patched: int = 100  # counterfactual pairs, for each cue of the patching map


SIZES = Sizes()


def sweeps(setting: str, model: str) -> Iterator[tuple[str, Recipe, int, Prompt]]:
    """A setting's studies, by name: margin bins, the grid of cues, and each published prompt and spelling."""
    bins = Recipe(setting, seed=1, sampling="bins", numerals="published")
    usual = Prompt.suiting(model)
    yield setting, bins, SIZES.pairs, usual
    yield f"{setting}-grid", replace(bins, sampling="grid"), SIZES.pairs, usual
    yield f"{setting}-long-names", replace(bins, names="long"), SIZES.variant_pairs, usual
    examples = "no-examples" if usual.examples else "examples"
    yield f"{setting}-{examples}", bins, SIZES.variant_pairs, replace(usual, examples=not usual.examples)
    prompts = ["smaller", "preposed"]
    if "mass" in setting:
        prompts += ["heavier", "lighter"]
    for name in prompts:
        yield f"{setting}-{name}", bins, SIZES.variant_pairs, Prompt.suiting(model, name)


def record_subspaces(model: Model, out: Path, progress: Progress) -> list[Path]:
    """DAS at every layer and at the other tokens and ranks; then rivals, transfer and maps."""
    prompt = Prompt.suiting(model.called)
    sizes = SIZES
    width = model.embeddings([0]).shape[1]
    rank = min(sizes.rank, width // 24 * 12)  # half the width at most, in a multiple of 12
    plan = Plan(usual_layer(model, prompt), rank=rank, families=sizes.families, steps=sizes.steps)
    other_ranks = [other for other in sizes.other_ranks if other <= width]
    scanned = study.varied(plan, range(1, model.layers), TOKENS, other_ranks)

    def lab_for(trained: Plan) -> Lab:
        """Each place gets its own, since the activations of all would not fit the result cache together."""
        return Lab(model, prompt, [trained.place], progress)

    scans = [study.scan_in(lab_for(varied), [varied], TWO_CUES, sizes.tests) for varied in scanned]
    written = [write_finding(replace(scans[0], runs=[run for scan in scans for run in scan.runs]), out)]
    rivals = study.rivals_in(lab_for(plan), plan, list(HYPOTHESES.values()), sizes.seeds, sizes.tests, sizes.tests)
    written.append(write_finding(rivals, out))
    transfer = study.transfer_in(lab_for(plan), plan, PUBLISHED, TWO_CUES, sizes.tests)
    written.append(write_finding(transfer, out))
    maps = map_decision(model, sizes.patched, probed=sizes.tests, progress=progress)
    written.append(write_finding(maps, out))
    return written

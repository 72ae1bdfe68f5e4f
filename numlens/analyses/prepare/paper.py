"""The comparison study whole, at its published size: what `numlens record --preset paper` runs. It is for a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from numlens.analyses.subspaces import studies
from numlens.analyses.subspaces.hypotheses import HYPOTHESES, TWO_CUES
from numlens.analyses.subspaces.lab import Lab, Place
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
    twins: int = 100  # for each cue of the patching map


SIZES = Sizes()


def sweeps(setting: str, model: str) -> Iterator[tuple[str, Recipe, int, Prompt]]:
    """A setting's studies, by name: margin bins, the grid of cues, and each published prompt and spelling."""
    bins, usual = Recipe(setting, seed=1, sampling="bins", numerals="published"), Prompt.suiting(model)
    yield setting, bins, SIZES.pairs, usual
    yield f"{setting}-grid", replace(bins, sampling="grid"), SIZES.pairs, usual
    yield f"{setting}-long-names", replace(bins, names="long"), SIZES.variant_pairs, usual
    examples = "no-examples" if usual.examples else "examples"
    yield f"{setting}-{examples}", bins, SIZES.variant_pairs, replace(usual, examples=not usual.examples)
    for name in ("smaller", "preposed", *(("heavier", "lighter") if "mass" in setting else ())):
        yield f"{setting}-{name}", bins, SIZES.variant_pairs, Prompt.suiting(model, name)


def record_subspaces(model: Model, out: Path, progress: Progress) -> list[Path]:
    """DAS at every layer and at the other tokens and ranks; then rivals, transfer and maps."""
    prompt, sizes, width = Prompt.suiting(model.called), SIZES, model.embeddings([0]).shape[1]
    rank = min(sizes.rank, width // 24 * 12)  # half the width at most
    plan = Plan(usual_layer(model, prompt), rank=rank, families=sizes.families, steps=sizes.steps)
    plans = studies.varied(plan, range(1, model.layers), TOKENS, [rank for rank in sizes.other_ranks if rank <= width])

    def lab(one: Plan) -> Lab:
        """One for each place: the activations of all the places would not fit the result cache together."""
        return Lab(model, prompt, [Place(one.layer, one.token)], progress)

    scans = [studies.scan_in(lab(one), [one], TWO_CUES, sizes.tests) for one in plans]
    written = [write_finding(replace(scans[0], runs=[run for scan in scans for run in scan.runs]), out)]
    rivals = studies.rivals_in(lab(plan), plan, list(HYPOTHESES.values()), sizes.seeds, sizes.tests, sizes.tests)
    written.append(write_finding(rivals, out))
    written.append(write_finding(studies.transfer_in(lab(plan), plan, PUBLISHED, TWO_CUES, sizes.tests), out))
    return [*written, write_finding(map_decision(model, sizes.twins, probed=sizes.tests, progress=progress), out)]

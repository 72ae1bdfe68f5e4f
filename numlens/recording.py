"""Make the results and fitted files that ship in numlens/recorded."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from numlens.comparison.compare import compare
from numlens.comparison.examples import EXAMPLES, Example, Examples
from numlens.comparison.presets import PRESETS
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.study import FILE, Study
from numlens.comparison.stumping import stump
from numlens.comparison.sweeps import sweep
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.preparation import prepare
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.store import files

PARTS = ("fitted", "subspaces", "examples", "natural", "stump", *PUBLISHED, "neurons", "arithmetic", "scales")
#: Parts that their own package records.
_STUDIES = ("subspaces", "neurons", "arithmetic", "scales")

NATURAL_PAIRS = 1000
#: What two cores without bfloat16 run in under five minutes a setting.
BINNED_PAIRS = 216
STUMP_TRIES = 48


def record(
    model: Model, out: Path, parts: Iterable[str] = PARTS, preset: str | None = None, progress: Progress = silent
) -> list[Path]:
    """Compute some parts and write them under `out`. A preset sets the size of each setting's study."""
    prompt, written = Prompt(), []
    made_for = Provenance(model.identity, prompt)
    if unknown := set(parts) - set(PARTS):
        raise InputError(f"Unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")

    def write(name: str, data: bytes) -> None:
        files.write(out / name, data)
        written.append(out / name)

    def study(name: str, recipe: Recipe, n: int) -> Study:
        found = sweep(model, recipe, n, progress=progress)
        write(f"studies/{name}/{FILE}", found.to_bytes())
        return found

    for part in (part for part in PARTS if part in parts):
        if part == "fitted":
            prepare(model, prompt, again=True, progress=progress)
            for kind in ("subspaces", "atlas") if model.neurons else ("subspaces",):
                write(made_for.file_name(kind), files.read(made_for.own_path(kind)))
        elif part in _STUDIES:
            written += import_module(f"numlens.{part}.recording").record(model, out, progress)
        elif part == "examples":
            results = {texts: compare(model, *texts) for texts in EXAMPLES}
            examples = [Example(made_for, texts, r.outcome, r.greedy, r.neurons) for texts, r in results.items()]
            write("examples.json", files.to_json("examples", Examples(examples)))
        elif part == "natural":
            study("metric-length-natural", Recipe(), NATURAL_PAIRS)
        elif part == "stump":
            guide = study("metric-length-natural", Recipe(), NATURAL_PAIRS)
            write("stump.json", files.to_json("stump", stump(model, tries=STUMP_TRIES, study=guide, progress=progress)))
        else:
            study(part, Recipe(part, seed=1, sampling="bins"), PRESETS[preset] if preset else BINNED_PAIRS)
    return written

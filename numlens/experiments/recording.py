"""Make the results and fitted files that ship in numlens/recorded."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from numlens.comparison import examples
from numlens.comparison.presets import PRESETS
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.study import FILE, Study
from numlens.engine.identity import SECOND_MODEL
from numlens.engine.model import Model, load
from numlens.errors import InputError
from numlens.experiments import paper
from numlens.experiments.compare import compare
from numlens.experiments.preparation import prepare
from numlens.experiments.stumping import stump
from numlens.experiments.sweeps import sweep
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.store import files

#: The parts of the comparison study, which are all that the paper preset runs unless others are named.
COMPARISON = ("fitted", "subspaces", "examples", "natural", "stump", *PUBLISHED)
#: Parts that their own package records.
_PACKAGES = {
    **{name: f"{name}.recording" for name in ("subspaces", "neurons", "arithmetic", "scales", "multiplication")},
    "strategies": "multiplication.strategies.recording",
    "tour": "experiments.tour_recording",
}
PARTS = (*COMPARISON, "second", "neurons", "arithmetic", "scales", "multiplication", "strategies", "tour")

NATURAL_PAIRS = 1000
#: What two cores without bfloat16 run in under five minutes a setting.
BINNED_PAIRS = 216
STUMP_TRIES = 48


@dataclass
class _Recording:
    model: Model
    out: Path
    preset: str | None
    progress: Progress

    def write(self, name: str, data: bytes) -> Path:
        files.write(self.out / name, data)
        return self.out / name

    def study(self, name: str, recipe: Recipe, n: int, prompt: Prompt | None = None) -> Path:
        found = sweep(self.model, recipe, n, prompt=prompt, progress=self.progress)
        return self.write(f"studies/{name}/{FILE}", found.to_bytes())

    def binned(self, setting: str, suffix: str = "") -> Path:
        n = PRESETS[self.preset] if self.preset else BINNED_PAIRS
        return self.study(setting + suffix, Recipe(setting, seed=1, sampling="bins"), n)

    def examples(self, name: str) -> Path:
        results = {texts: compare(self.model, *texts) for texts in examples.EXAMPLES}
        found = [examples.Example(r.made_for, texts, r.outcome, r.greedy, r.neurons) for texts, r in results.items()]
        return self.write(name, files.to_json("examples", examples.Examples(found)))

    def part(self, part: str) -> list[Path]:
        model, progress = self.model, self.progress
        if part == "fitted":
            made_for = Provenance(model.identity, Prompt())
            prepare(model, made_for.prompt, again=True, progress=progress)
            kinds = ("subspaces", "atlas") if model.neurons else ("subspaces",)
            return [self.write(made_for.file_name(kind), files.read(made_for.own_path(kind))) for kind in kinds]
        if self.preset == "paper" and part == "subspaces":
            return paper.record_subspaces(model, self.out, progress)
        if self.preset == "paper" and part in PUBLISHED:
            return [self.study(*planned) for planned in paper.sweeps(part)]
        if part in _PACKAGES:
            return list(import_module(f"numlens.{_PACKAGES[part]}").record(model, self.out, progress))
        if part == "examples":
            return [self.examples(examples.FILE)]
        if part == "second":
            other = load(SECOND_MODEL, device=model.identity.device, dtype=model.identity.dtype, progress=progress)
            second = _Recording(other, self.out, self.preset, progress)
            return [second.examples(examples.SECOND_FILE), second.binned("metric-length", "-second-model")]
        if part in ("natural", "stump"):
            natural = self.study("metric-length-natural", Recipe(), NATURAL_PAIRS)
            if part == "natural":
                return [natural]
            found = stump(model, tries=STUMP_TRIES, study=Study.load(natural), progress=progress)
            return [natural, self.write("stump.json", files.to_json("stump", found))]
        return [self.binned(part)]


def record(
    model: Model, out: Path, parts: Iterable[str] | None = None, preset: str | None = None, progress: Progress = silent
) -> list[Path]:
    """Compute some parts and write them under `out`. A preset sets the size of each setting's study."""
    wanted = known_parts(parts or (COMPARISON if preset == "paper" else PARTS))
    recording = _Recording(model, out, preset, progress)
    return list(dict.fromkeys(path for part in wanted for path in recording.part(part)))


def known_parts(parts: Iterable[str]) -> list[str]:
    """In the order in which they are recorded."""
    if unknown := (wanted := set(parts)) - set(PARTS):
        raise InputError(f"Unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
    return [part for part in PARTS if part in wanted]

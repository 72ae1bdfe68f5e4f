"""Make the results and fitted files that ship in numlens/recorded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numlens import analyses
from numlens.analyses import RECORDERS
from numlens.analyses.compare import examples
from numlens.analyses.compare.study import compare
from numlens.analyses.prepare import paper
from numlens.analyses.prepare.study import SIZES, Size, prepare
from numlens.analyses.stump.searching import stump
from numlens.analyses.sweep.presets import PRESETS
from numlens.analyses.sweep.running import sweep
from numlens.analyses.sweep.study import FILE, Study
from numlens.core import files, home
from numlens.core.store import Store
from numlens.engine.identity import SECOND_MODEL
from numlens.engine.model import Model, load
from numlens.errors import InputError
from numlens.fitted.atlas import ATLASES
from numlens.fitted.subspace_library import PREPARED_SUBSPACES
from numlens.fitted.training_pairs import ALL
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance

#: The parts of the comparison study, which are all that the paper preset runs unless others are named.
COMPARISON = ("fitted", "families", "subspaces", "examples", "natural", "stump", *PUBLISHED)
PARTS = tuple(dict.fromkeys([*COMPARISON, "numerals", "second", *RECORDERS]))
STUMP_TRIES = 48


@dataclass(frozen=True)
class Shipment:
    """What ships for one model, and how large. The sizes are for two cores without bfloat16."""

    prefix: str  # of its studies' names
    fitted: Size
    layer: int | None
    pairs: dict[str, int]  # by part
    without: tuple[str, ...]  # parts that are recorded only when they are named


_USUAL = Shipment(
    prefix="",
    fitted=replace(SIZES["standard"], sorting=None),
    layer=None,
    pairs={**dict.fromkeys(PUBLISHED, 216), "natural": 1000, "numerals": 216},
    without=("numerals", "thinking", "experiment", "gate", "locate", "tour"),
)
_SHIPMENTS = {
    "smollm3": Shipment(
        prefix="smollm3-",
        fitted=Size(
            families=600,
            steps=240,
            tests={"metric-length": 150, "metric-mass": 30, "time": 30},
            repairs={"length": 120, "mass": 120, "time": 120, "volume": 60},
            probed=2000,
            ranks=(96,),
            labelled=240,
        ),
        layer=16,
        pairs={**dict.fromkeys(PUBLISHED, 216), "metric-length": 432, "natural": 1000, "numerals": 108},
        without=("natural", "stump", "second", "scales", "multiplication", "strategies", "tour"),
    ),
    "smollm2": replace(_USUAL, fitted=replace(_USUAL.fitted, setting=ALL)),
}


@dataclass(frozen=True)
class _Recording:
    model: Model
    shipment: Shipment
    out: Path
    preset: str | None
    progress: Progress

    def write(self, name: str, data: bytes) -> Path:
        """What ships is replaced, and git has its past. Elsewhere an earlier file is kept."""
        path = self.out / name
        if self.out == home.RECORDED:
            files.write(path, data)
        else:
            files.write_keeping(path, data)
        return path

    def study(self, name: str, recipe: Recipe, n: int, prompt: Prompt | None = None) -> Path:
        study = sweep(self.model, recipe, n, prompt=prompt, progress=self.progress)
        return self.write(f"studies/{self.shipment.prefix}{name}/{FILE}", study.to_bytes())

    def binned(self, part: str, name: str, recipe: Recipe) -> Path:
        n = PRESETS[self.preset] if self.preset else self.shipment.pairs[part]
        return self.study(name, replace(recipe, seed=1, sampling="bins"), n)

    def fitted(self) -> list[Path]:
        """The subspaces and the atlas. The user's own are set aside first, since they would be replaced."""
        model = self.model
        shipment = self.shipment
        made_for = Provenance(model.identity, Prompt.suiting(model.called))
        stores: dict[str, Store[Any]] = {"subspaces": PREPARED_SUBSPACES}
        if model.neurons:
            stores["atlas"] = ATLASES
        for kind, store in stores.items():
            store.set_aside(made_for.name(kind))
        prepare(model, made_for.prompt, shipment.fitted, layer=shipment.layer, again=True, progress=self.progress)
        paths = [store.path(made_for.name(kind)) for kind, store in stores.items()]
        return [self.write(path.name, files.read(path)) for path in paths]

    def second(self) -> list[Path]:
        """The examples and one study for the second model, which Side by side opens on."""
        identity = self.model.identity
        other = load(SECOND_MODEL, device=identity.device, dtype=identity.dtype, progress=self.progress)
        results = {texts: compare(other, *texts) for texts in examples.EXAMPLES}
        recorded = [
            examples.Example(result.made_for, texts, result.outcome, result.greedy, result.neurons)
            for texts, result in results.items()
        ]
        recording = replace(self, model=other, shipment=_USUAL)
        return [
            self.write(examples.SECOND_FILE, files.to_json("examples", examples.Examples(recorded))),
            recording.binned("metric-length", "metric-length-second-model", Recipe()),
        ]

    def natural(self) -> Path:
        return self.study("metric-length-natural", Recipe(), self.shipment.pairs["natural"])

    def stump(self) -> list[Path]:
        """The search, and the study of natural pairs that it starts from."""
        natural = self.natural()
        search = stump(self.model, tries=STUMP_TRIES, study=Study.load(natural), progress=self.progress)
        name = f"stump-{self.model.called}.json" if self.shipment.prefix else "stump.json"
        return [natural, self.write(name, files.to_json("stump", search))]

    def part(self, part: str) -> list[Path]:
        if self.preset == "paper" and part == "subspaces":
            return paper.record_subspaces(self.model, self.out, self.progress)
        if self.preset == "paper" and part in PUBLISHED:
            return [self.study(*planned) for planned in paper.sweeps(part, self.model.called)]
        if part in RECORDERS:
            return list(analyses.resolve(RECORDERS[part])(self.model, self.out, self.progress))
        match part:
            case "fitted":
                return self.fitted()
            case "second":
                return self.second()
            case "natural":
                return [self.natural()]
            case "stump":
                return self.stump()
            case "numerals":
                return [self.binned(part, "metric-length-published-numerals", Recipe(numerals="published"))]
        return [self.binned(part, part, Recipe(part))]  # a published setting


def record(
    model: Model, out: Path, parts: Iterable[str] | None = None, preset: str | None = None, progress: Progress = silent
) -> list[Path]:
    """Compute some parts, by default those that ship, and write them under `out`. A preset sizes the sweeps."""
    shipment = _SHIPMENTS.get(model.called, _USUAL)
    usual = COMPARISON if preset == "paper" else [part for part in PARTS if part not in shipment.without]
    recording = _Recording(model, shipment, out, preset, progress)
    return list(dict.fromkeys(path for part in known_parts(parts or usual) for path in recording.part(part)))


def known_parts(parts: Iterable[str]) -> list[str]:
    """The parts in the order in which they are recorded."""
    wanted = set(parts)
    unknown = wanted - set(PARTS)
    if unknown:
        raise InputError(f"Unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
    return [part for part in PARTS if part in wanted]

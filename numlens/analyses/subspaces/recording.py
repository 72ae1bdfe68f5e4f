"""The subspace studies that ship in numlens/recorded, at sizes for two cores without bfloat16."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from numlens.analyses.subspaces import library, study
from numlens.analyses.subspaces.findings import Finding
from numlens.analyses.subspaces.fitting import fit
from numlens.analyses.subspaces.hypotheses import EXACT, HYPOTHESES, TWO_CUES, Hypothesis
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.maps import map_decision
from numlens.analyses.subspaces.plan import Plan
from numlens.analyses.subspaces.use import measure_use
from numlens.engine.identity import SHORT_NAMES
from numlens.engine.model import Model
from numlens.fitted import subspace_library
from numlens.progress import Progress, silent
from numlens.quantities.settings import PUBLISHED
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class RecordedSizes:
    """What is recorded for a model. All trainings are at the layer of its prepared subspaces, on metric lengths."""

    parts: tuple[str, ...] = ("use", "rivals", "scan", "transfer", "maps")
    rank: int = 24
    steps: int = 6
    families: int = 200
    tests: int = 120
    hypotheses: tuple[Hypothesis, ...] = EXACT
    seeds: int = 3
    controls: int = 48  # with any, the rivals' subspaces ship too
    near_ties: bool = False
    scan_families: int = 200  # also of the control with random weights
    scan_strides: tuple[int, ...] = (-3, -2, -1, 1)  # other layers, in twelfths of the depth
    scan_tokens: tuple[str, ...] = ("second-numeral", "next")
    scan_ranks: tuple[int, ...] = (12, 96)
    map_patched: int = 10
    map_probed: int = 160
    map_layers: tuple[int, ...] = ()
    use_patched: int = 24
    dial_directions: int = 4


#: By hub name. Any other model gets the default sizes.
SIZES = {
    SHORT_NAMES["smollm3"].hub_name: RecordedSizes(
        parts=("use", "rivals", "maps", "scan", "random"),
        rank=48,
        steps=0,
        families=160,
        tests=54,
        hypotheses=tuple(HYPOTHESES.values()),
        seeds=1,
        controls=0,
        near_ties=True,
        scan_families=50,
        scan_strides=(-2, -1, 1, 2),
        scan_tokens=(),
        scan_ranks=(12,),
        map_patched=8,
        map_probed=96,
        map_layers=(8, 12, 16, 20, 24, 28),
        use_patched=20,
    )
}


def write_finding(finding: Finding, out: Path) -> Path:
    """It is written without its request, so that it never stands in for a study that a user asks for."""
    return library.FINDINGS[type(finding)].record(library.finding_name(finding), replace(finding, request=""), out)


@dataclass
class _Recording:
    model: Model
    out: Path
    sizes: RecordedSizes
    progress: Progress

    @cached_property
    def prompt(self) -> Prompt:
        return Prompt.suiting(self.model.called)

    @cached_property
    def plan(self) -> Plan:
        sizes = self.sizes
        return Plan(
            subspace_library.usual_layer(self.model, self.prompt),
            rank=sizes.rank,
            families=sizes.families,
            steps=sizes.steps,
        )

    def lab(self, *plans: Plan) -> Lab:
        return Lab(self.model, self.prompt, [plan.place for plan in plans], self.progress)

    def use(self) -> Iterator[Path]:
        """Whether the model uses its prepared subspaces, if it has any."""
        sizes = self.sizes
        subspaces = subspace_library.find_subspaces(Provenance(self.model.identity, self.prompt))
        if subspaces:
            use = measure_use(
                self.model, subspaces, sizes.use_patched, directions=sizes.dial_directions, progress=self.progress
            )
            yield write_finding(use, self.out)

    def rivals(self) -> Iterator[Path]:
        """The finding, and the first seed's subspaces of the hypotheses that are not prepared."""
        sizes = self.sizes
        lab = self.lab(self.plan)
        finding = study.rivals_in(
            lab, self.plan, sizes.hypotheses, sizes.seeds, sizes.tests, sizes.controls, sizes.near_ties
        )
        yield write_finding(finding, self.out)

        store = subspace_library.SUBSPACES
        for earlier in (self.out / store.folder).glob("*.safetensors"):
            about = store.open(earlier).about
            if about.made_for.matches(finding.made_for) and about.setting == self.plan.setting:
                earlier.unlink()
        if not sizes.controls:
            return
        for rival in finding.rivals[1:]:
            subspaces = fit(lab, self.plan, HYPOTHESES[rival.hypothesis])
            subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(rival.controlled)))
            yield store.record(subspace_library.name_of(subspaces), subspaces, self.out)

    def scan(self) -> Iterator[Path]:
        sizes = self.sizes
        depth = self.model.layers
        plan = replace(self.plan, families=sizes.scan_families)
        nearby = [plan.layer + stride * max(1, depth // 12) for stride in sizes.scan_strides]
        layers = [layer for layer in nearby if 0 < layer < depth]
        plans = study.varied(plan, layers, sizes.scan_tokens, sizes.scan_ranks)
        yield write_finding(study.scan_in(self.lab(*plans), plans, TWO_CUES, sizes.tests), self.out)

    def random(self) -> Iterator[Path]:
        plan = replace(self.plan, families=self.sizes.scan_families)
        yield write_finding(study.random_weights_in(self.lab(plan), plan, TWO_CUES, self.sizes.tests), self.out)

    def transfer(self) -> Iterator[Path]:
        plan = replace(self.plan, families=self.sizes.families // 2)
        finding = study.transfer_in(self.lab(plan), plan, PUBLISHED, TWO_CUES, self.sizes.tests // 2)
        yield write_finding(finding, self.out)

    def maps(self) -> Iterator[Path]:
        sizes = self.sizes
        maps = map_decision(
            self.model, sizes.map_patched, probed=sizes.map_probed, layers=sizes.map_layers, progress=self.progress
        )
        yield write_finding(maps, self.out)


def record(model: Model, out: Path, progress: Progress = silent, parts: Iterable[str] | None = None) -> list[Path]:
    """Record the parts that ship for this model, or only those that are named."""
    recording = _Recording(model, out, SIZES.get(model.name, RecordedSizes()), progress)
    return [path for part in parts or recording.sizes.parts for path in getattr(recording, part)()]

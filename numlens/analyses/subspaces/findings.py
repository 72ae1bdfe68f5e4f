"""What the subspace studies find, as plain data with its sentences."""

import math
from dataclasses import dataclass, field
from itertools import permutations
from statistics import fmean
from typing import Literal

from numlens.analyses.subspaces.plan import Plan
from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.fitted.subspaces import Evaluation
from numlens.prose import counted, listed
from numlens.quantities.variables import VARIABLES
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance

Row = dict[str, object]  # one line of a table
DIAL_DECADES = 4.0
#: The edits of `CueUse`, and their controls.
EDITS = {
    "removed": "removing the subspace",
    "patched": "patching it alone",
    "site": "patching the whole residual",
    "random_removed": "removing a random subspace",
    "random_patched": "patching a random subspace",
}
#: Of a cue's natural effect: less than this is no use worth the name.
_LEAST_SHARE = 0.1
#: A mean effect below this may be rounding.
LEAST_NATS = 0.01


@dataclass(frozen=True)
class StudyResult(Result):
    made_for: Provenance
    #: A digest of all that was asked for, by which the same study is reopened. Recorded and older findings have none.
    request: str = field(default="", kw_only=True, compare=False, repr=False)


@dataclass(frozen=True)
class MapCell:
    cue: str
    layer: int
    token: str
    patching: Estimate  # nats towards the answer of a pair that differs in this cue
    probe: Estimate | None  # held-out R²


@dataclass(frozen=True)
class Head:
    layer: int
    index: int
    first_order: float  # on the pairs that ranked it
    measured: Estimate  # on the others

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"


@dataclass(frozen=True)
class Heads:
    """All effects are in nats, towards the answer of the pair that the site was patched from."""

    layer: int  # of the patch
    first_order: list[list[float]]  # by layer from there up, and head
    top: list[Head]
    patch: Estimate
    together: Estimate  # the top heads alone
    random: Estimate  # as many others, of the same layers

    def rows(self) -> list[Row]:
        return [
            {"head": head.name, "first order": head.first_order, "patched": str(head.measured)} for head in self.top
        ]

    @property
    def sentence(self) -> str:
        return (
            f"Patching the second quantity's last token at layer {self.layer} moves the answer by {self.patch} nats. "
            f"Heads {listed([head.name for head in self.top])} alone carry {self.together}; "
            f"as many random heads, {self.random}."
        )


@dataclass(frozen=True)
class Maps(StudyResult):
    """Where each cue can be read and where it is used, by layer and named token."""

    shown_by = "subspaces.view:maps_view"

    setting: str
    seed: int
    cells: list[MapCell]
    whole: dict[str, Estimate]  # by cue, how far changing it in the prompt moves the answer
    heads: Heads | None

    @property
    def patched_pairs(self) -> int:
        """For each cue."""
        return next(iter(self.whole.values())).n

    def rows(self) -> list[Row]:
        return [{**vars(cell), "patching": str(cell.patching), "probe": str(cell.probe or "")} for cell in self.cells]

    def sentence(self, cue: str) -> str:
        cells = [cell for cell in self.cells if cell.cue == cue]
        read = [cell for cell in cells if cell.probe and cell.probe.value >= 0.8]
        noun = VARIABLES[cue].noun
        opening = f"A probe reads the {noun} (R² of 0.8 or more) at {len(read)} of {len(cells)} places"
        if not read:
            return f"No probe reads the {noun} with an R² of 0.8 or more, at any of {len(cells)} places."
        if self.whole[cue].low <= 0:
            return f"{opening}, but changing that cue does not clearly move the model's answer."
        used = [cell for cell in read if cell.patching.low > 0 and cell.patching.value > self.whole[cue].value / 4]
        if not used:
            return f"{opening}, and patching none of them carries a quarter of its effect."
        best = max(used, key=lambda cell: cell.patching.value)
        return (
            f"{opening}, but patching carries a quarter of its effect at only {len(used)} of them, most at layer "
            f"{best.layer} on {TOKENS[best.token]}."
        )


@dataclass(frozen=True)
class ScanRun:
    plan: Plan
    iia: Estimate  # balanced, on validation pairs


@dataclass(frozen=True)
class Scan(StudyResult):
    """One plan, and that plan with its layer, its token or its rank changed."""

    shown_by = "subspaces.view:scan_view"

    hypothesis: str
    runs: list[ScanRun]

    def rows(self) -> list[Row]:
        return [
            {"layer": run.plan.layer, "token": run.plan.token, "rank": run.plan.rank, "IIA": str(run.iia)}
            for run in self.runs
        ]

    @property
    def best(self) -> ScanRun:
        return max(self.runs, key=lambda run: run.iia.value)

    @property
    def sentence(self) -> str:
        plan = self.best.plan
        close = sum(run.iia.high >= self.best.iia.value for run in self.runs if run is not self.best)
        if len(self.runs) == 1:
            return f"IIA is {self.best.iia} at {plan}. No other layer, token or rank was chosen."
        return (
            f"IIA is highest at layer {plan.layer}, on {TOKENS[plan.token]}, at rank {plan.rank}: {self.best.iia}. "
            f"The intervals of {close} of the {counted(len(self.runs) - 1, 'other training')} reach that."
        )


@dataclass(frozen=True)
class Rival:
    hypothesis: str
    seeds: list[float]  # each training's balanced IIA
    balanced: Estimate  # the interval covers both the interventions and the seeds
    natural: Estimate
    controlled: list[Evaluation]  # the first seed's subspaces beside their controls
    near_ties: Estimate | None = None  # where the swapped-in quantities are within a factor of two

    def row(self) -> Row:
        row: Row = {
            "hypothesis": self.hypothesis,
            "n": self.balanced.n,
            "balanced": str(self.balanced),
            "by seed": ", ".join(f"{value:.2f}" for value in self.seeds),
            "natural": str(self.natural),
        }
        if self.near_ties:
            row["near ties"] = str(self.near_ties)
        return row

    def beats(self, other: "Rival") -> bool:
        """Whether its balanced IIA lies above the other's, by the 95% interval of the difference."""
        reach = math.hypot(self.balanced.value - self.balanced.low, other.balanced.high - other.balanced.value)
        return self.balanced.value - other.balanced.value > reach


@dataclass(frozen=True)
class Dispute:
    """On the swaps where two hypotheses predict opposite answers, how often each one's subspaces give its own."""

    first: str
    second: str
    first_iia: Estimate
    second_iia: Estimate

    def row(self) -> Row:
        figures = {"n": self.first_iia.n, "first's IIA": str(self.first_iia), "second's IIA": str(self.second_iia)}
        return {"first": self.first, "second": self.second, **figures}


@dataclass(frozen=True)
class Rivals(StudyResult):
    """Several hypotheses, trained by one plan."""

    shown_by = "subspaces.view:rivals_view"

    plan: Plan
    rivals: list[Rival]
    disputes: list[Dispute]

    caveat = (
        "A high IIA shows that the layer can be steered as a hypothesis says. It does not tell exact conversion, "
        "conversion to the model's own scale and no single scale apart: on a planted network that converts to its own "
        "scale, exact arithmetic and the rule of thumb score alike. The conversion test on Surrogates is made for that."
    )

    def rows(self) -> list[Row]:
        return [rival.row() for rival in self.rivals]

    @property
    def best(self) -> Rival:
        return max(self.rivals, key=lambda rival: rival.balanced.value)

    @property
    def beaten(self) -> list[str]:
        """The hypotheses that the best one beats."""
        return [rival.hypothesis for rival in self.rivals if self.best.beats(rival)]

    @property
    def winner(self) -> str | None:
        return self.best.hypothesis if len(self.beaten) == len(self.rivals) - 1 else None

    @property
    def sentence(self) -> str:
        best = f"“{self.best.hypothesis}”"
        if self.winner:
            return (
                f"The hypothesis {best} wins as a way to steer this layer: its balanced IIA, {self.best.balanced}, is "
                "clearly above every rival's."
            )
        close = [rival for rival in self.rivals if rival is not self.best and not self.best.beats(rival)]
        sentence = (
            f"The data cannot tell which hypothesis wins: {best} has the highest balanced IIA, {self.best.balanced}, "
            f"but not clearly above {listed([f'“{rival.hypothesis}”' for rival in close])}."
        )
        if self.beaten:
            sentence += f" It does beat {listed([f'“{name}”' for name in self.beaten])}."
        return sentence


@dataclass(frozen=True)
class Transfer(StudyResult):
    """Subspaces that were trained on each setting, tested on every one."""

    shown_by = "subspaces.view:transfer_view"

    hypothesis: str
    plan: Plan
    iia: dict[str, dict[str, Estimate]]  # balanced, by the setting trained on and then the one tested on

    def rows(self) -> list[Row]:
        return [
            {"trained on": trained, **{tested: str(iia) for tested, iia in row.items()}}
            for trained, row in self.iia.items()
        ]

    @property
    def sentence(self) -> str:
        within = fmean(self.iia[name][name].value for name in self.iia)
        across = fmean(self.iia[trained][tested].value for trained, tested in permutations(self.iia, 2))
        return (
            f"Subspaces reach a mean balanced IIA of {within:.2f} in the setting that they were trained "
            f"on, and {across:.2f} in the others. Chance is 0.50, and either cue alone gives 0.67."
        )


@dataclass(frozen=True)
class RandomWeights(StudyResult):
    """One plan's balanced IIA on a model, and on its architecture with random weights, on the same interventions."""

    shown_by = "subspaces.view:random_view"

    hypothesis: str
    plan: Plan
    trained: Estimate
    random: Estimate
    difference: Estimate

    def rows(self) -> list[Row]:
        figures = {"trained weights": self.trained, "random weights": self.random, "difference": self.difference}
        return [{"": name, "n": iia.n, "balanced IIA": str(iia)} for name, iia in figures.items()]

    @property
    def sentence(self) -> str:
        meaning = (
            "So some of it is owed to what the model has learned."
            if self.difference.low > 0
            else "So this test does not show that the subspaces owe anything to what the model has learned."
        )
        return f"Balanced IIA is {self.trained} on the model, and {self.random} with random weights. {meaning}"


@dataclass(frozen=True)
class DialEffect:
    """Changes of the margin in nats. `up` and `down` are positive where it moves the way that the dial says."""

    cue: str
    up: Estimate
    down: Estimate
    absolute: Estimate
    control: Estimate  # mean absolute change

    @property
    def sentence(self) -> str:
        return (
            f"At ±{DIAL_DECADES:g} decades the {self.cue} dial moves the margin by {self.absolute} nats, and random "
            f"edits of that size by {self.control}."
        )


@dataclass(frozen=True)
class CueUse:
    """How much of a cue's natural effect passes through the subspaces that hold it. Effects are in nats."""

    cue: str
    natural: Estimate  # of changing the cue in the prompt
    nats: dict[str, Estimate]  # by `EDITS`: what removing takes away, and what patching reproduces
    shares: dict[str, Estimate | None]  # of the natural effect; None where that is not clear
    beyond_random: dict[str, Estimate]  # "removed" and "patched", each less its control
    beyond_site: Estimate  # patching the subspaces, less patching the whole residual

    @property
    def verdict(self) -> Literal["used", "partly used", "only usable", "not used", "cannot tell"]:
        removed, patched, site = (self.nats[edit] for edit in ("removed", "patched", "site"))
        least = max(LEAST_NATS, _LEAST_SHARE * self.natural.value)
        has_shares = all(self.shares.values())
        beats_controls = all(effect.low > 0 for effect in (site, *self.beyond_random.values()))
        is_used = has_shares and beats_controls and min(removed.value, patched.value, site.value) >= least
        drives_dormant_path = self.beyond_site.low > 0 and patched.value >= max(least, 2 * abs(site.value))
        if drives_dormant_path:
            return "partly used" if is_used else "only usable"
        if is_used:
            return "used"
        if has_shares and max(removed.high, patched.high) < least:
            return "not used"
        return "cannot tell"

    def rows(self) -> list[Row]:
        effects: list[tuple[str, Estimate, Estimate | None]] = [("changing it in the prompt", self.natural, None)]
        effects += [(label, self.nats[edit], self.shares[edit]) for edit, label in EDITS.items()]
        return [
            {"cue": self.cue, "edit": label, "n": nats.n, "nats": str(nats), "share": str(share or "")}
            for label, nats, share in effects
        ]

    @property
    def sentence(self) -> str:
        subject = f"{VARIABLES[self.cue].noun}'s subspace"
        opening = {
            "used": f"The {subject} is used",
            "partly used": f"The {subject} is used, but its edits mostly drive a path that the model leaves dormant",
            "only usable": f"The {subject} is usable, mostly along a path that the model leaves dormant",
            "not used": f"The model does not use the {subject}",
            "cannot tell": f"The data cannot tell whether the {subject} is used",
        }[self.verdict]
        removed, patched, site = (self.shares[edit] for edit in ("removed", "patched", "site"))
        if removed and patched and site:
            return (
                f"{opening}: removing it takes away {removed.value:z.0%} of the cue's natural effect, and patching it "
                f"alone reproduces {patched.value:z.0%}, where the whole residual reproduces {site.value:z.0%}."
            )
        return (
            f"{opening}: the cue's natural effect, {self.natural} nats, is too unclear to take shares of. Patching the "
            f"subspace moves the answer by {self.nats['patched']}, and the whole residual by {self.nats['site']}."
        )


@dataclass(frozen=True)
class Use(StudyResult):
    """Whether a model uses one set of subspaces, and how far their dials move it."""

    shown_by = "subspaces.view:use_view"

    subspaces: str  # their digest
    hypothesis: str
    layer: int
    token: str
    setting: str
    seed: int
    cues: list[CueUse]
    dials: list[DialEffect] = field(default_factory=list)

    def rows(self) -> list[Row]:
        return [row for use in self.cues for row in use.rows()]

    def of(self, cue: str) -> CueUse | None:
        """None if no subspace depends on this cue."""
        return next((use for use in self.cues if use.cue == cue), None)

    def sentence(self, cue: str) -> str:
        use = self.of(cue)
        return use.sentence if use else f"No subspace here holds the {VARIABLES[cue].noun}."


Finding = Maps | Scan | Rivals | Transfer | RandomWeights | Use


def kind_of(finding_type: type) -> str:
    """What the names of its files begin with."""
    return f"findings-{finding_type.__name__.lower()}"

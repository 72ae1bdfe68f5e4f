"""What the subspace studies find, as plain data, and where the latest of each is kept."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

from numlens.comparison.examples import recorded_examples
from numlens.comparison.named_tokens import TOKENS
from numlens.comparison.provenance import Provenance
from numlens.errors import InputError, StoredFileError
from numlens.intervals import Estimate
from numlens.prose import listed
from numlens.store import files, home
from numlens.store.shown import Shown
from numlens.subspaces.plan import Plan
from numlens.subspaces.stored import Evaluation

Row = dict[str, object]  # one line of a table


@dataclass(frozen=True)
class Cell:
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
            {"head": f"{h.layer}.{h.index}", "first order": h.first_order, "patched": str(h.measured)} for h in self.top
        ]

    @property
    def sentence(self) -> str:
        return (
            f"Patching the second quantity's last token at layer {self.layer} moves the answer by {self.patch} nats. "
            f"Heads {listed([f'{head.layer}.{head.index}' for head in self.top])} alone carry {self.together}; "
            f"as many random heads, {self.random}."
        )


@dataclass(frozen=True)
class Maps(Shown):
    made_for: Provenance
    setting: str
    seed: int
    cells: list[Cell]
    whole: dict[str, Estimate]  # by cue, how far changing it in the prompt moves the answer
    heads: Heads | None

    def rows(self) -> list[Row]:
        return [{**vars(cell), "patching": str(cell.patching), "probe": str(cell.probe or "")} for cell in self.cells]

    def sentence(self, cue: str) -> str:
        cells = [cell for cell in self.cells if cell.cue == cue]
        read = [cell for cell in cells if cell.probe and cell.probe.value >= 0.8]
        opening = f"A probe reads the {cue} cue (R² of 0.8 or more) at {len(read)} of {len(cells)} places"
        if not read:
            return f"No probe reads the {cue} cue with an R² of 0.8 or more, at any of {len(cells)} places."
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
class Run:
    plan: Plan
    iia: Estimate  # balanced, on validation pairs


@dataclass(frozen=True)
class Scan(Shown):
    """One plan, and that plan with its layer, its token or its rank changed."""

    made_for: Provenance
    hypothesis: str
    runs: list[Run]

    def rows(self) -> list[Row]:
        return [
            {"layer": r.plan.layer, "token": r.plan.token, "rank": r.plan.rank, "IIA": str(r.iia)} for r in self.runs
        ]

    @property
    def best(self) -> Run:
        return max(self.runs, key=lambda run: run.iia.value)

    @property
    def sentence(self) -> str:
        plan, close = self.best.plan, sum(run.iia.high >= self.best.iia.value for run in self.runs) - 1
        if len(self.runs) == 1:
            return f"IIA is {self.best.iia} at {plan}. No other layer, token or rank was chosen."
        return (
            f"IIA is highest at layer {plan.layer}, on {TOKENS[plan.token]}, at rank {plan.rank}: {self.best.iia}. "
            f"The intervals of {close} of the other {len(self.runs) - 1} trainings reach that."
        )


@dataclass(frozen=True)
class Rival:
    hypothesis: str
    seeds: list[float]  # each training's balanced IIA
    balanced: Estimate  # the interval covers both the interventions and the seeds
    natural: Estimate
    controlled: list[Evaluation]  # the first seed's subspaces beside their controls, on both mixes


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
class Rivals(Shown):
    made_for: Provenance
    plan: Plan
    rivals: list[Rival]
    disputes: list[Dispute]

    def rows(self) -> list[Row]:
        return [
            {
                "hypothesis": rival.hypothesis,
                "n": rival.balanced.n,
                "balanced": str(rival.balanced),
                "by seed": ", ".join(f"{value:.2f}" for value in rival.seeds),
                "natural": str(rival.natural),
            }
            for rival in self.rivals
        ]

    @property
    def best(self) -> Rival:
        return max(self.rivals, key=lambda rival: rival.balanced.value)

    @property
    def beaten(self) -> list[str]:
        """Those whose balanced IIA lies below the best one's, by the 95% interval of the difference."""
        top = self.best.balanced
        return [
            rival.hypothesis
            for rival in self.rivals
            if top.value - rival.balanced.value
            > math.hypot(top.value - top.low, rival.balanced.high - rival.balanced.value)
        ]

    @property
    def winner(self) -> str | None:
        return self.best.hypothesis if len(self.beaten) == len(self.rivals) - 1 else None

    @property
    def sentence(self) -> str:
        best = f"“{self.best.hypothesis}”"
        if self.winner:
            return (
                f"The hypothesis {best} wins: its balanced IIA, {self.best.balanced}, is clearly above every rival's."
            )
        close = [f"“{r.hypothesis}”" for r in self.rivals if r is not self.best and r.hypothesis not in self.beaten]
        beats = f" It does beat {listed([f'“{name}”' for name in self.beaten])}." if self.beaten else ""
        return (
            f"The data cannot tell which hypothesis wins: {best} has the highest balanced IIA, {self.best.balanced}, "
            f"but not clearly above {listed(close)}.{beats}"
        )


@dataclass(frozen=True)
class Transfer(Shown):
    made_for: Provenance
    hypothesis: str
    plan: Plan
    iia: dict[str, dict[str, Estimate]]  # balanced, by the setting trained on and then the one tested on

    def rows(self) -> list[Row]:
        return [{"trained on": name, **{other: str(at) for other, at in row.items()}} for name, row in self.iia.items()]

    @property
    def sentence(self) -> str:
        own = [row[name].value for name, row in self.iia.items()]
        other = [at.value for name, row in self.iia.items() for tested, at in row.items() if tested != name]
        return (
            f"Subspaces reach a mean balanced IIA of {sum(own) / len(own):.2f} in the setting that they were trained "
            f"on, and {sum(other) / len(other):.2f} in the others. Chance is 0.50, and either cue alone gives 0.67."
        )


Finding = TypeVar("Finding", Maps, Scan, Rivals, Transfer)


def kind_of(shape: type) -> str:
    return f"findings-{shape.__name__.lower()}"


def to_json(found: Maps | Scan | Rivals | Transfer) -> bytes:
    return files.to_json("findings", found)


def keep(found: Maps | Scan | Rivals | Transfer) -> None:
    """Save it as the latest of its kind for its model and prompt."""
    files.write(found.made_for.own_path(kind_of(type(found))), to_json(found))


def latest(shape: type[Finding], *candidates: Provenance) -> tuple[Finding, bool]:
    """That of the first model and prompt that have one, and whether it ships with NumLens. One's own comes first."""
    for made_for in candidates:
        if path := made_for.find(kind_of(shape)):
            return files.load_json(path, "findings", shape), home.RECORDED in path.parents
    raise StoredFileError(f"No such result is saved for {candidates[0].model.name} with this prompt. Compute one.")


def recorded_finding(study: str) -> Any:
    """The "maps", "scan", "rivals" or "transfer" that ships for the default model."""
    shapes = {shape.__name__.lower(): shape for shape in (Maps, Scan, Rivals, Transfer)}
    shapes |= {"where": Maps, "layers": Scan}  # as the page calls them
    if study not in shapes:
        raise InputError(f"Unknown study {study!r}. Choose from: {', '.join(shapes)}.")
    name = recorded_examples()[0].made_for.file_name(kind_of(shapes[study]))
    return files.load_json(home.RECORDED / name, "findings", shapes[study])

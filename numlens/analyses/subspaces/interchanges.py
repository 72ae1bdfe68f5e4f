"""Interchange interventions: a base pair, a source for each variable, and the answer that a hypothesis predicts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from numlens.analyses.subspaces.hypotheses import PRIMITIVES, Hypothesis
from numlens.errors import InputError

Mix = Literal["natural", "balanced"]
MIXES: tuple[Mix, ...] = ("balanced", "natural")

#: A near tie: the swapped-in quantities are within this many decades, a factor of two.
NEAR_TIE = 0.3
_TIE = 1e-9
_CANDIDATES = 200_000


@dataclass(frozen=True)
class Interventions:
    bases: np.ndarray  # (n,)
    sources: np.ndarray  # (n, variables)
    first_wins: np.ndarray  # (n,): the prediction
    cues: np.ndarray  # (n, 2): those of the pair that the sources' parts make together

    def __len__(self) -> int:
        return len(self.bases)

    def __getitem__(self, rows: np.ndarray | slice) -> "Interventions":
        return Interventions(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def thirds(self) -> np.ndarray:
        """Places in `THIRDS`."""
        number, unit = self.cues.T
        return np.where(number * unit > 0, 0, np.where(abs(unit) > abs(number), 1, 2))

    def shuffled(self, seed: int) -> "Interventions":
        """The same swaps, with one another's predictions."""
        return replace(self, first_wins=np.random.default_rng(seed).permutation(self.first_wins))

    @classmethod
    def joined(cls, parts: Sequence["Interventions"]) -> "Interventions":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def _candidates(
    hypothesis: Hypothesis, logs: np.ndarray, bases: np.ndarray, sources: np.ndarray
) -> tuple[Interventions, np.ndarray]:
    """The interventions, and which of them have no tie: in their prediction, or in either cue."""
    made = logs[bases]
    for i, reads in enumerate(hypothesis.reads.values()):
        for column in map(PRIMITIVES.index, reads):
            made[:, column] = logs[sources[:, i], column]
    cues, answers = made[:, ::2] - made[:, 1::2], hypothesis.predicted(logs, sources)
    clear = (abs(answers) > _TIE) & (abs(cues).min(1) > _TIE) & (abs(cues.sum(1)) > _TIE)
    return Interventions(bases, sources, answers > 0, cues), clear


def draw(
    hypothesis: Hypothesis,
    logs: np.ndarray,
    bases: np.ndarray,
    sources: np.ndarray,
    n: int,
    mix: Mix | Literal["near-tie"],
    seed: int | Sequence[int],
    only: int | None = None,
    every_third: bool = True,
) -> Interventions:
    """Half of them flip the base's true answer; a balanced mix has equal thirds over the swapped-in cues.

    `bases` and `sources` index `logs`. With `only`, that variable is swapped and the others stay the base's.
    Without `every_third`, a third that these pairs cannot fill is left out.
    """
    rng, variables = np.random.default_rng(seed), len(hypothesis.variables)
    chosen, given = rng.choice(bases, _CANDIDATES), rng.choice(sources, (_CANDIDATES, variables))
    if only is not None:
        given = np.where(np.arange(variables) == only, given, chosen[:, None])
    found, clear = _candidates(hypothesis, logs, chosen, given)
    flips = found.first_wins != (logs @ [1, -1, 1, -1] > 0)[chosen]
    if mix == "near-tie":
        clear &= abs(found.cues.sum(1)) < NEAR_TIE
    groups = [clear & (found.thirds == third) for third in range(3)] if mix == "balanced" else [clear]
    usable = [group for group in groups if (group & flips).any() and (group & ~flips).any()]
    if not usable or (every_third and len(usable) < len(groups)):
        raise InputError(
            f"These units give no {mix} set for the hypothesis {hypothesis.name!r}: it needs swaps that flip the "
            "answer and swaps that do not, in each third. Choose other units."
        )
    strata = [np.resize(np.flatnonzero(group & side), n) for group in usable for side in (~flips, flips)]
    return found[np.array(strata).T.ravel()[:n]]


def disputed(hypotheses: Sequence[Hypothesis], logs: np.ndarray, n: int, seed: int) -> list[Interventions]:
    """For each hypothesis, the same `n` bases and sources, on which the predictions are not all alike."""
    rng, most = np.random.default_rng(seed), max(len(one.variables) for one in hypotheses)
    bases, sources = rng.integers(len(logs), size=_CANDIDATES), rng.integers(len(logs), size=(_CANDIDATES, most))
    found, clear = zip(*(_candidates(h, logs, bases, sources[:, : len(h.variables)]) for h in hypotheses), strict=True)
    answers = np.array([one.first_wins for one in found])
    rows = np.flatnonzero(np.all(clear, axis=0) & (answers != answers[0]).any(0))[:n]
    return [one[rows] for one in found]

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


class NoInterventions(InputError):
    """These pairs cannot fill the mix that was asked for."""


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
        """0 where the cues agree, 1 where they conflict and the unit decides, and 2 where the number decides."""
        number, unit = self.cues.T
        return np.select([number * unit > 0, abs(unit) > abs(number)], [0, 1], 2)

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
    assembled = logs[bases]  # the logs of the pair that the sources' parts make together
    for i, reads in enumerate(hypothesis.reads.values()):
        for column in map(PRIMITIVES.index, reads):
            assembled[:, column] = logs[sources[:, i], column]
    cues = assembled[:, ::2] - assembled[:, 1::2]
    answers = hypothesis.predicted(logs, sources)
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
    """`n` interventions, half of which flip the base's true answer. A balanced mix has equal thirds.

    `bases` and `sources` index `logs`. With `only`, that variable is swapped and the others stay the base's.
    Without `every_third`, a third that these pairs cannot fill is left out.
    """
    rng = np.random.default_rng(seed)
    variables = len(hypothesis.variables)
    base_rows = rng.choice(bases, _CANDIDATES)
    source_rows = rng.choice(sources, (_CANDIDATES, variables))
    if only is not None:
        source_rows = np.where(np.arange(variables) == only, source_rows, base_rows[:, None])
    candidates, clear = _candidates(hypothesis, logs, base_rows, source_rows)
    first_is_larger = logs @ [1, -1, 1, -1] > 0
    flips = candidates.first_wins != first_is_larger[base_rows]

    if mix == "balanced":
        groups = [clear & (candidates.thirds == third) for third in range(3)]
    elif mix == "near-tie":
        groups = [clear & (abs(candidates.cues.sum(1)) < NEAR_TIE)]
    else:
        groups = [clear]
    usable = [group for group in groups if (group & flips).any() and (group & ~flips).any()]
    if not usable or (every_third and len(usable) < len(groups)):
        raise NoInterventions(
            f"These units give no {mix} set for the hypothesis {hypothesis.name!r}: it needs swaps that flip the "
            "answer and swaps that do not, in each third. Choose other units."
        )
    # The strata take turns, and a small one is repeated.
    strata = [np.resize(np.flatnonzero(group & side), n) for group in usable for side in (~flips, flips)]
    return candidates[np.array(strata).T.ravel()[:n]]


def disputed(hypotheses: Sequence[Hypothesis], logs: np.ndarray, n: int, seed: int) -> list[Interventions]:
    """For each hypothesis, the same `n` bases and sources, on which the predictions are not all alike."""
    rng = np.random.default_rng(seed)
    most_variables = max(len(hypothesis.variables) for hypothesis in hypotheses)
    bases = rng.integers(len(logs), size=_CANDIDATES)
    sources = rng.integers(len(logs), size=(_CANDIDATES, most_variables))
    by_hypothesis = []
    clear_in_all = np.ones(_CANDIDATES, dtype=bool)
    for hypothesis in hypotheses:
        candidates, clear = _candidates(hypothesis, logs, bases, sources[:, : len(hypothesis.variables)])
        by_hypothesis.append(candidates)
        clear_in_all &= clear
    answers = np.array([candidates.first_wins for candidates in by_hypothesis])
    rows = np.flatnonzero(clear_in_all & (answers != answers[0]).any(0))[:n]
    return [candidates[rows] for candidates in by_hypothesis]

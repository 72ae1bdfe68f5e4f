"""Many pairs in every spelling: how much of the margin follows the values, and how much the way they are written.

Pairs lie from 1 to 100 of the family's middle unit. The variance between their mean margins is credited to the values,
and the rest to the spelling, so pairs that lay further apart would give the values a larger share.
"""

import random
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from numlens.analyses.spelling.grid import SpelledPair, exact_spellings
from numlens.core import cache, jobs
from numlens.core.export import records
from numlens.core.intervals import Estimate, bootstrapped, proportion, resamples
from numlens.core.limits import Limit, within
from numlens.core.result import Result
from numlens.core.store import Entry, Store, slug
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import read_pair, read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.scorers import model_margins, require_answers

if TYPE_CHECKING:
    from numlens.engine.model import Model

PAIRS = 20
PairCount = Annotated[int, Limit(2, 2000, "A spelling study has from {low} to {high} pairs")]


@dataclass(frozen=True)
class SpellingStudy(Result):
    """Margins are at the decision token and favour the first as the larger. Every figure averages the two orders."""

    shown_by = "spelling.view:spelling_view"
    made_for: Provenance
    setting: str
    seed: int
    pairs: list[list[SpelledPair]]  # each pair's spellings
    recorded: bool = field(default=False, compare=False)

    @property
    def rows(self) -> pd.DataFrame:
        rows = []
        for number, cells in enumerate(self.pairs, 1):
            for cell in cells:
                pair = read_pair(cell.first, cell.second)
                both = (cell.margin + cell.swapped_margin) / 2
                units = {"first_unit": pair.first.unit, "second_unit": pair.second.unit}
                right = both > 0 if pair.truth == "first" else both < 0
                rows.append({"pair": number, **asdict(cell), **units, "truth": pair.truth, "right": right})
        return pd.DataFrame(rows)

    @property
    def estimates(self) -> dict[str, Estimate | None]:
        """Intervals resample whole pairs.

        A pair's mean margin is its value's part, and the rest its spelling's. Variance is taken about zero, since
        which quantity is called the first is arbitrary.
        """
        rows = self.rows
        n = len(self.pairs)
        weights = resamples(n)
        both = (rows["margin"] + rows["swapped_margin"]) / 2
        same = rows["first_unit"] == rows["second_unit"]
        from_spelling = (both - both.groupby(rows["pair"]).transform("mean")) ** 2

        def resampled_sums(values: pd.Series) -> np.ndarray:
            return np.asarray(weights @ values.groupby(rows["pair"]).sum().to_numpy(float))

        def share(part: pd.Series, whole: pd.Series) -> Estimate | None:
            totals = resampled_sums(whole)
            return bootstrapped(resampled_sums(part) / np.where(totals > 0, totals, np.nan), n)

        def accuracy(inside: pd.Series) -> Estimate | None:
            """Never inside Wilson's interval: where all are right, every resample says the same."""
            resampled = share(rows["right"] & inside, inside)
            if resampled is None:
                return None
            pooled = proportion(rows["right"][inside].to_numpy())
            return replace(resampled, low=min(resampled.low, pooled.low), high=max(resampled.high, pooled.high))

        return {
            "spelling_share": share(from_spelling, both**2),
            "value_share": share(both**2 - from_spelling, both**2),
            "right_same_unit": accuracy(same),
            "right_two_units": accuracy(~same),
            "answer_changes": proportion(((both > 0).groupby(rows["pair"]).nunique() > 1).to_numpy()),
        }

    @property
    def sentence(self) -> str:
        estimates = self.estimates
        n = len(self.pairs)
        changes = estimates["answer_changes"]
        share = estimates["spelling_share"]
        assert changes
        text = f"The spelling changes the model's answer for {changes.value * n:.0f} of {counted(n, 'pair')}"
        return text + (f", and makes {share.value:.0%} of the margin's variance." if share else ".")

    def to_dict(self) -> dict[str, Any]:
        """What `numlens respell --json` prints, without a pair."""
        return {
            **asdict(self.made_for),
            "setting": self.setting,
            "seed": self.seed,
            "n": len(self.pairs),
            "finding": self.sentence,
            **{name: estimate and asdict(estimate) for name, estimate in self.estimates.items()},
            "rows": records(self.rows),
        }

    @classmethod
    def load(cls, where: str | Path) -> "SpellingStudy":
        """From a file, or by a saved or recorded one's name."""
        return SPELLINGS.load(where)


def _entry(study: SpellingStudy) -> Entry:
    return study.made_for.entry(f"{study.setting}, seed {study.seed}", counted(len(study.pairs), "pair"))


SPELLINGS = Store.of(SpellingStudy, "spelling study", "spelling", _entry)


def saved_name(kind: str, made_for: Provenance, setting: str, n: int, seed: int) -> str:
    return made_for.name(f"{kind}-{slug(setting, 'units')}-{cache.digest(setting, n, seed)[:6]}")


def spelled_pairs(setting: str, n: int, seed: int) -> list[list[tuple[str, str]]]:
    """Pairs from 1 to 100 of a middle unit, each in all its exact spellings."""
    chosen = unit_settings.setting(setting)
    rng = random.Random(f"spelling/{setting}/{seed}")
    units = tuple(sorted((*chosen.units, *chosen.others), key=lambda name: read_unit(name).size))
    if not units:
        raise InputError(f"The setting {chosen.name} has no units to respell in. Choose one such as metric-length.")
    drawn: dict[frozenset[str], list[tuple[str, str]]] = {}
    while len(drawn) < n:
        texts = [f"{natural_numeral(10 ** rng.uniform(0, 2))} {units[len(units) // 2]}" for _ in range(2)]
        pair = read_pair(*texts)
        if pair.truth != "tie":
            grid = product(exact_spellings(pair.first, units), exact_spellings(pair.second, units))
            drawn.setdefault(frozenset(texts), list(grid))
    return list(drawn.values())


def require_spellable(setting: str, n: int) -> None:
    within(PairCount, n)
    spelled_pairs(setting, 1, 0)  # it refuses a setting without units


def spelling_study(
    model: "Model",
    setting: str = "metric-length",
    n: int = PAIRS,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
) -> SpellingStudy:
    """Respell `n` pairs of a setting, and save the study. A later call resumes it, or reopens it unless `again`."""
    require_spellable(setting, n)
    setting = unit_settings.setting(setting).name
    made_for = Provenance(model.identity, as_directed(prompt, model))

    def run(job: jobs.Job) -> SpellingStudy:
        grids = spelled_pairs(setting, n, seed)
        questions = [texts for grid in grids for texts in grid]
        require_answers(model, made_for.prompt, questions)
        margins = iter(model_margins(model, made_for.prompt, questions, job, "Respelling", 16).tolist())
        pairs = [[SpelledPair(*texts, *next(margins)) for texts in grid] for grid in grids]
        return SpellingStudy(made_for, setting, seed, pairs)

    name = saved_name("spelling", made_for, setting, n, seed)
    return SPELLINGS.get_or_run(name, made_for, run, progress, again)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    paths = []
    for setting in ("metric-length", "metric-mass"):
        study = spelling_study(model, setting, again=True, progress=progress)
        paths.append(SPELLINGS.record(saved_name("spelling", study.made_for, setting, PAIRS, study.seed), study, out))
    return paths

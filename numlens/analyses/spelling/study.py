"""Many pairs in every spelling: how much of the margin follows the values, and how much the way they are written."""

import random
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.spelling.grid import SpelledPair, exact_spellings
from numlens.core import cache, files, home, jobs
from numlens.core.export import records
from numlens.core.intervals import Estimate, bootstrapped, proportion, resamples
from numlens.core.result import Result
from numlens.core.store import Entry, slug
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import read_pair, read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance, fitted_store
from numlens.task.scorers import model_margins, require_answers

if TYPE_CHECKING:
    from numlens.engine.model import Model

PAIRS, MOST_PAIRS = 20, 2000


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
                pair, both = read_pair(cell.first, cell.second), (cell.margin + cell.swapped_margin) / 2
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
        rows, weights = self.rows, resamples(n := len(self.pairs))
        both, same = (rows["margin"] + rows["swapped_margin"]) / 2, rows["first_unit"] == rows["second_unit"]
        within = (both - both.groupby(rows["pair"]).transform("mean")) ** 2

        def share(part: pd.Series, whole: pd.Series) -> Estimate | None:
            above, below = (weights @ one.groupby(rows["pair"]).sum().to_numpy(float) for one in (part, whole))
            return bootstrapped(above / np.where(below > 0, below, np.nan), n)

        def accuracy(inside: pd.Series) -> Estimate | None:
            """Never inside Wilson's interval: where all are right, every resample says the same."""
            if (found := share(rows["right"] & inside, inside)) is None:
                return None
            pooled = proportion(rows["right"][inside].to_numpy())
            return replace(found, low=min(found.low, pooled.low), high=max(found.high, pooled.high))

        return {
            "spelling_share": share(within, both**2),
            "value_share": share(both**2 - within, both**2),
            "right_same_unit": accuracy(same),
            "right_two_units": accuracy(~same),
            "answer_changes": proportion(((both > 0).groupby(rows["pair"]).nunique() > 1).to_numpy()),
        }

    @property
    def sentence(self) -> str:
        found, n = self.estimates, len(self.pairs)
        changes, share = found["answer_changes"], found["spelling_share"]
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
            **{name: found and asdict(found) for name, found in self.estimates.items()},
            "rows": records(self.rows),
        }

    @classmethod
    def load(cls, where: str | Path) -> "SpellingStudy":
        """From a file, or by a saved or recorded one's name."""
        return SPELLINGS.load(where)


def _read(path: Path) -> SpellingStudy:
    return replace(files.load_json(path, "spelling", SpellingStudy), recorded=home.RECORDED in path.parents)


def _entry(found: SpellingStudy) -> Entry:
    return found.made_for.entry(f"{found.setting}, seed {found.seed}", counted(len(found.pairs), "pair"))


SPELLINGS = fitted_store("spelling study", "spelling", "json", _read, _entry)


def saved_name(kind: str, made_for: Provenance, setting: str, n: int, seed: int) -> str:
    return made_for.name(f"{kind}-{slug(setting, 'units')}-{cache.digest(setting, n, seed)[:6]}")


def spelled_pairs(setting: str, n: int, seed: int) -> list[list[tuple[str, str]]]:
    """Pairs from 1 to 100 of a middle unit, each in all its exact spellings."""
    chosen, rng = unit_settings.setting(setting), random.Random(f"spelling/{setting}/{seed}")
    units = tuple(sorted((*chosen.units, *chosen.others), key=lambda name: read_unit(name).size))
    if not units:
        raise InputError(f"The setting {chosen.name} has no units to respell in. Choose one such as metric-length.")
    drawn: dict[frozenset[str], list[tuple[str, str]]] = {}
    while len(drawn) < n:
        texts = [f"{natural_numeral(10 ** rng.uniform(0, 2))} {units[len(units) // 2]}" for _ in range(2)]
        if (pair := read_pair(*texts)).truth != "tie":
            grid = product(exact_spellings(pair.first, units), exact_spellings(pair.second, units))
            drawn.setdefault(frozenset(texts), list(grid))
    return list(drawn.values())


def require_spellable(setting: str, n: int) -> None:
    if not 2 <= n <= MOST_PAIRS:
        raise InputError(f"A spelling study has from 2 to {MOST_PAIRS:,} pairs, not {n:,}.")
    spelled_pairs(setting, 1, 0)  # it refuses a setting without units


def spelling_study(
    model: "Model",
    setting: str = "metric-length",
    n: int = PAIRS,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> SpellingStudy:
    """Respell `n` pairs of a setting, and save the study. Calling it again resumes it, or reopens it."""
    require_spellable(setting, n)
    grids = spelled_pairs(setting := unit_settings.setting(setting).name, n, seed)
    made_for = Provenance(model.identity, as_directed(prompt, model))
    name = saved_name("spelling", made_for, setting, n, seed)
    if (saved := SPELLINGS.find(name)) and not saved.recorded and saved.load().made_for == made_for:
        return saved.load()
    texts = [one for grid in grids for one in grid]
    require_answers(model, made_for.prompt, texts)
    with jobs.job("spelling study", made_for, name, progress=progress, saves=True) as job:
        margins = iter(model_margins(model, made_for.prompt, texts, job, "Respelling", 16).tolist())
        found = SpellingStudy(made_for, setting, seed, [[SpelledPair(*t, *next(margins)) for t in g] for g in grids])
        with SPELLINGS.saving(name) as path:
            files.write(path, files.to_json("spelling", found))
    return found


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    paths = []
    for setting in ("metric-length", "metric-mass"):
        study = spelling_study(model, setting, progress=progress)
        paths.append(out / f"{saved_name('spelling', study.made_for, setting, PAIRS, study.seed)}.json")
        files.write(paths[-1], files.to_json("spelling", study))
    return paths

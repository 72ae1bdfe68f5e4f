"""Does a model convert exactly, convert to a scale of its own, or use no single scale?

Small tournaments of quantities are asked in both orders, and three rivals predict each one from fits that saw none of
its numerals. The two-cue rival then aims triangles of new numerals at A > B > C > A, which one number for each quantity
forbids. A result holds only what was measured: its verdict is computed from that.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from numlens.comparison import rivals
from numlens.comparison.prompts import TEMPLATES, Prompt, as_prompt
from numlens.comparison.provenance import Provenance, fitted_shelf
from numlens.comparison.scorers import Scorer, Texts, model_margins, scorer_margins
from numlens.comparison.spelling_study import saved_name
from numlens.errors import InputError
from numlens.intervals import Estimate, proportion
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral
from numlens.store import files, home, jobs
from numlens.store.export import records
from numlens.store.shelf import Card
from numlens.store.shown import Shown

if TYPE_CHECKING:
    from numlens.engine.model import Model

Verdict = Literal["exact", "own scale", "no single scale", "cannot tell"]

MODEL_PAIRS, SCORER_PAIRS, MOST_PAIRS = 150, 1500, 30_000
#: On one scale, noise closes a triangle in a given direction at most this often.
CHANCE = 1 / 4
_PLAYERS, _TOURNAMENT, _FOLDS = 6, 15, 4  # quantities in a tournament, and so its pairs
_CANDIDATES = 6000
_SECOND = "Testing triangles with a second prompt"
_LEAST_EDGE = 1e-3
_FIRM = 3  # standard deviations of the noise
_NORMAL_MAD = 1.4826  # from a median absolute error to a standard deviation
# Shares of the margin's variance: a smaller gain may be the curves' own misfit; a gain surely under the others is none.
_MISFIT, _NO_SCALE_GAIN, _NO_CUE_GAIN, _GOOD_FIT = 0.0005, 0.01, 0.02, 0.5
#: Every numeral of two significant digits from 0.1 to 990.
_NUMERALS = np.array([natural_numeral(digits * 10.0**power) for power in range(-2, 2) for digits in range(10, 100)])


@dataclass(frozen=True)
class Match:
    """One pair of a tournament. Both margins are positive where the first is taken for the larger."""

    tournament: int
    first: str
    second: str
    margin: float
    swapped_margin: float


@dataclass(frozen=True)
class Triangle:
    """Edges are the margins of A over B, B over C and C over A, each averaged over both orders."""

    corners: tuple[str, str, str]
    predicted: tuple[float, float, float]
    edges: tuple[float, float, float]
    second_edges: tuple[float, float, float] | None  # under the second prompt; a function has none

    @property
    def strength(self) -> float:
        """The weakest edge under either prompt."""
        return min(*self.edges, *self.second_edges or ())

    @property
    def circle(self) -> bool:
        return self.strength > _LEAST_EDGE


def _units(setting: str) -> dict[str, float]:
    """The log of each unit's size, smallest first."""
    chosen = unit_settings.setting(setting)
    if not chosen.units:
        raise InputError(f"The setting {chosen.name} has no units to convert. Choose one such as metric-length.")
    sizes = {name: float(np.log10(float(read_unit(name).size))) for name in (*chosen.units, *chosen.others)}
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _sides(texts: Texts, units: dict[str, float]) -> rivals.Sides:
    places, parts = {name: i for i, name in enumerate(units)}, [one.split(" ", 1) for pair in texts for one in pair]
    return rivals.Sides(
        np.log10([float(numeral) for numeral, _ in parts]).reshape(-1, 2),
        np.array([places[unit] for _, unit in parts]).reshape(-1, 2),
        np.array(list(units.values())),
    )


@dataclass(frozen=True)
class Conversion(Shown):
    shown_by = "conversion:conversion_view"
    made_for: Provenance | None  # None for a function
    setting: str
    seed: int
    matches: list[Match]
    triangles: list[Triangle]
    recorded: bool = field(default=False, compare=False)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each pair, its margin over `both` orders, and each rival's prediction from other numerals."""
        rows = pd.DataFrame(map(vars, self.matches))
        both = (rows["margin"] + rows["swapped_margin"]).to_numpy() / 2
        sides = _sides([(match.first, match.second) for match in self.matches], _units(self.setting))
        return rows.assign(both=both, **rivals.held_out(sides, both, rows["tournament"].to_numpy() % _FOLDS))

    @cached_property
    def _errors(self) -> dict[str, np.ndarray]:
        """Each tournament's squared error under each rival, and under `nothing`, which predicts 0."""
        rows = self.rows.assign(nothing=0.0)
        return {
            name: np.bincount(rows["tournament"], (rows["both"] - rows[name]) ** 2)
            for name in (*rivals.RIVALS, "nothing")
        }

    def gain(self, rival: str, over: str = "nothing") -> Estimate:
        """The share of the margin's variance that one rival predicts beyond another: over nothing, its R².

        The interval is Student's over whole tournaments, since the pairs of one share their quantities.
        """
        from scipy.special import stdtrit

        gains, total = self._errors[over] - self._errors[rival], self._errors["nothing"]
        if not total.any():
            return Estimate(0.0, 0.0, 0.0, len(self.matches))
        value, n = float(gains.sum() / total.sum()), len(total)
        reach = float(stdtrit(n - 1, 0.975) * (gains - value * total).std(ddof=1) / n**0.5 / total.mean())
        return Estimate(value, value - reach, value + reach, len(self.matches))

    @property
    def fits(self) -> dict[str, Estimate]:
        """Each rival's R² on held-out numerals."""
        return {name: self.gain(name) for name in rivals.RIVALS}

    @property
    def circles(self) -> int:
        return sum(triangle.circle for triangle in self.triangles)

    @property
    def circle_p(self) -> float:
        """At most how often noise on one scale gives so many circles."""
        from scipy.special import bdtrc

        return float(bdtrc(self.circles - 1, len(self.triangles), CHANCE))

    @cached_property
    def firm_circles(self) -> int:
        """Circles inside the tournaments whose every edge is far beyond the noise. No rival has to foresee them.

        The noise is what differs between the two orders or, if larger, what the own scale usually misses by.
        """
        rows = self.rows
        missed = _NORMAL_MAD * (rows["both"] - rows["own scale"]).abs().median()
        noise = max((rows["margin"] - rows["swapped_margin"]).std() / 2, missed)
        edges = np.zeros((len(rows) // _TOURNAMENT, _PLAYERS, _PLAYERS))
        edges[:, *np.triu_indices(_PLAYERS, 1)] = rows["both"].to_numpy().reshape(-1, _TOURNAMENT)
        wins = (edges - edges.swapaxes(1, 2) > max(_FIRM * noise, _LEAST_EDGE)).astype(int)
        return int(np.einsum("tab,tbc,tca->", wins, wins, wins)) // 3

    @property
    def strongest(self) -> Triangle:
        return max(self.triangles, key=lambda triangle: triangle.strength)

    @property
    def evidence(self) -> list[str]:
        """What speaks against any single scale. The exact one is such a scale, and on few pairs may predict better."""
        found = {
            "two separate cues predict its margins better than one number for each quantity does": (
                min(self.gain("two cues", scale).low for scale in ("own scale", "exact")) > _MISFIT
            ),
            f"{self.circles} of {len(self.triangles)} aimed triangles go in a circle": self.circle_p < 0.01,
            f"{self.firm_circles} triangles of its tournaments go in a circle, far beyond the noise": (
                self.firm_circles > 1
            ),
        }
        return [text for text, holds in found.items() if holds]

    @property
    def verdict(self) -> Verdict:
        if self.evidence:
            return "no single scale"
        fits = self.gain("own scale").low >= _GOOD_FIT and self.gain("two cues", "own scale").high <= _NO_CUE_GAIN
        if self.firm_circles or not fits:
            return "cannot tell"
        beyond_exact = self.gain("own scale", "exact")
        if beyond_exact.low > _MISFIT and beyond_exact.value > _NO_SCALE_GAIN:
            return "own scale"
        return "exact" if beyond_exact.high < _NO_SCALE_GAIN else "cannot tell"

    @property
    def sentence(self) -> str:
        who, (exact, scale, _) = "model" if self.made_for else "scorer", self.fits.values()
        if self.verdict == "no single scale":
            return f"The {who} uses no single scale: {', and '.join(self.evidence)}."
        bound = f"Separate cues would add {max(self.gain('two cues', 'own scale').high, 0.001):.1%} at most."
        if self.verdict == "exact":
            return (
                f"The {who}'s margins are consistent with exact conversion: the true difference predicts "
                f"{exact.value:.0%} of their variance. {bound}"
            )
        if self.verdict == "own scale":
            return (
                f"The {who}'s margins are consistent with conversion to its own scale: one number for each quantity "
                f"predicts {scale.value:.0%} of their variance, and exact conversion {max(exact.value, 0):.0%}. {bound}"
            )
        pairs = counted(len(self.matches), "pair")
        if max(self.gain(name, "exact").low for name in ("own scale", "two cues")) > _MISFIT:
            return (
                f"The {who}'s conversion is not exact, but {pairs} cannot tell a scale of its own from no single scale."
            )
        return f"These {pairs} cannot tell whether the {who} converts exactly, to its own scale, or to no single scale."

    @property
    def triangle_rows(self) -> pd.DataFrame:
        """An edge a row, the strongest triangle first."""
        return pd.DataFrame(
            {"triangle": number, "circle": one.circle, "first": first, "second": second}
            | {"predicted": one.predicted[i], "both": one.edges[i]}
            | ({"second_prompt": one.second_edges[i]} if one.second_edges else {})
            for number, one in enumerate(sorted(self.triangles, key=lambda one: -one.strength), 1)
            for i, (first, second) in enumerate(_round(one.corners))
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens conversion --json` prints."""
        return {
            **(asdict(self.made_for) if self.made_for else {}),
            **{name: getattr(self, name) for name in ("setting", "seed", "verdict", "circles", "circle_p")},
            "firm_circles": self.firm_circles,
            "n": len(self.matches),
            "finding": self.sentence,
            "fits": {name: asdict(fit) for name, fit in self.fits.items()},
            "cues_over_scale": asdict(self.gain("two cues", "own scale")),
            "scale_over_exact": asdict(self.gain("own scale", "exact")),
            "circle_rate": asdict(proportion([triangle.circle for triangle in self.triangles])),
            "triangles": [asdict(triangle) | {"circle": triangle.circle} for triangle in self.triangles],
            "rows": records(self.rows),
        }

    @classmethod
    def load(cls, where: str | Path) -> "Conversion":
        """From a file, or by a saved or recorded one's name."""
        return CONVERSIONS.load(where)


def _read(path: Path) -> Conversion:
    return replace(files.load_json(path, "conversion", Conversion), recorded=home.RECORDED in path.parents)


def _card(found: Conversion) -> Card:
    title, size = f"{found.setting}, seed {found.seed}", counted(len(found.matches), "pair")
    return found.made_for.card(title, size) if found.made_for else Card(title, size=size)


CONVERSIONS = fitted_shelf("conversion test", "conversion", "json", _read, _card)


def _round(corners: tuple[str, ...]) -> list[tuple[str, str]]:
    return list(zip(corners, (*corners[1:], corners[0]), strict=True))


def _tournaments(shares: np.ndarray, units: list[str], count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """A tournament's numerals all come from its fold's share, evenly in their logs."""
    texts: list[tuple[str, str]] = []
    for tournament in range(count):
        share = shares[tournament % _FOLDS]
        odds = np.log(1 + 1 / (10 + share % 90))
        numerals = _NUMERALS[rng.choice(share, _PLAYERS, replace=False, p=odds / odds.sum())]
        chosen = np.resize(rng.permutation(units), _PLAYERS)
        texts += combinations([f"{numeral} {unit}" for numeral, unit in zip(numerals, chosen, strict=True)], 2)
    return texts


def _aim(
    predict: rivals.Predictor, share: np.ndarray, units: dict[str, float], count: int, rng: np.random.Generator
) -> dict[tuple[str, str, str], np.ndarray]:
    """The triangles nearest to a circle, with their predicted edges. No two share a quantity."""
    numerals, places = _NUMERALS[rng.choice(share, (_CANDIDATES, 3))], rng.integers(len(units), size=(_CANDIDATES, 3))
    logs, names, ends = np.log10(numerals.astype(float)), list(units), [0, 1, 1, 2, 2, 0]
    sides = rivals.Sides(logs[:, ends].reshape(-1, 2), places[:, ends].reshape(-1, 2), np.array([*units.values()]))
    edges = predict(sides).reshape(-1, 3)
    aimed: dict[tuple[str, str, str], np.ndarray] = {}
    used: set[str] = set()
    for row in np.argsort(-edges.min(1), kind="stable"):
        a, b, c = (f"{numeral} {names[place]}" for numeral, place in zip(numerals[row], places[row], strict=True))
        if len({a, b, c} - used) == 3:
            aimed[a, b, c] = edges[row]
            used |= {a, b, c}
        if len(aimed) == count:
            break
    return aimed


def _measure(
    made_for: Provenance | None, setting: str, n: int, seed: int, ask: Callable[[str, Texts], np.ndarray]
) -> Conversion:
    """`ask` takes a stage's name and its pairs."""
    units, rng = _units(setting), np.random.default_rng(seed)
    # Of every five neighbouring numerals, one goes to each fold and one to the triangles.
    shares = rng.permuted(np.arange(len(_NUMERALS)).reshape(-1, _FOLDS + 1), axis=1).T
    texts = _tournaments(shares, list(units), -(-n // _TOURNAMENT), rng)
    margins = ask("Playing tournaments", texts)
    predict = rivals.two_cues(_sides(texts, units), margins.mean(1))
    aimed = _aim(predict, shares[_FOLDS], units, int(np.clip(n // 50, 10, 30)), rng)
    around = [pair for corners in aimed for pair in _round(corners)]

    def edges(stage: str) -> list[Any]:
        return list(map(tuple, ask(stage, around).mean(1).reshape(-1, 3).tolist()))

    first, second = edges("Testing triangles"), edges(_SECOND) if made_for else [None] * len(aimed)
    return Conversion(
        made_for,
        setting,
        seed,
        [Match(i // _TOURNAMENT, *pair, *margins[i].tolist()) for i, pair in enumerate(texts)],
        [Triangle(one, tuple(aimed[one].tolist()), first[i], second[i]) for i, one in enumerate(aimed)],
    )


def second_prompt(prompt: Prompt) -> Prompt:
    """The same question in other words."""
    usual, preposed = ("larger", "preposed") if prompt.sign > 0 else ("smaller", "preposed-smaller")
    name = usual if prompt.template == TEMPLATES[preposed][0] else preposed
    return Prompt.named(name, prompt.examples, prompt.terminator, **prompt.additions)


def least_pairs(setting: str) -> int:
    """Each unit is one more parameter to fit."""
    return max(MODEL_PAIRS, 20 * len(_units(setting)))


def conversion(
    model: "Model | Scorer",
    setting: str = "metric-length",
    n: int | None = None,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Conversion:
    """Test a model, or any function from two texts to a margin that is positive where the first is larger.

    `n` pairs, rounded up to whole tournaments, are asked in both orders: 150 of a model and 1,500 of a function.
    A model's result is saved, and calling this again resumes or reopens it.
    """
    setting = unit_settings.setting(setting).name
    n = n if n is not None else SCORER_PAIRS if callable(model) else least_pairs(setting)
    if not (least := least_pairs(setting)) <= n <= MOST_PAIRS:
        raise InputError(f"The conversion test takes from {least} to {MOST_PAIRS:,} pairs of these units, not {n:,}.")
    if seed < 0:
        raise InputError(f"A seed is 0 or more, not {seed}.")
    if callable(model):
        if prompt is not None:
            raise InputError("A function is given two texts and no prompt. Leave the prompt out.")
        return _measure(None, setting, n, seed, lambda _, texts: scorer_margins(model, texts))
    if isinstance(model, str):
        raise InputError(f"Give a model or a function, not a name: numlens.load({model[:60]!r}) gives the model.")
    made_for = Provenance(model.identity, asked := as_prompt(prompt, model))
    name = saved_name("conversion", made_for, setting, n, seed)
    if (saved := CONVERSIONS.find(name)) and not saved.recorded and saved.load().made_for == made_for:
        return saved.load()
    with jobs.job("conversion test", made_for, name, progress=progress, saves=True) as job:

        def ask(stage: str, texts: Texts) -> np.ndarray:
            return model_margins(model, second_prompt(asked) if stage == _SECOND else asked, texts, job, stage, 15)

        found = _measure(made_for, setting, n, seed, ask)
        with CONVERSIONS.saving(name) as path:
            files.write(path, files.to_json("conversion", found))
    return found

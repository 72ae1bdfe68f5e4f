"""The map of tipping points: for every pair of units, the model's exchange rate beside the true one.

Each pair of units has one curve for each anchor, a fixed number of the larger unit. The model's rate is the median of
the anchors' rates, in which a curve that never turns counts as infinite. With six anchors, the lowest and the highest
bound that median with 97% confidence.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.tipping.curve import MULTIPLES, Curve, Margins, Measure, search, true_numeral
from numlens.analyses.tipping.study import curve_rows, model_measure, number_text
from numlens.core import cache
from numlens.core.export import records
from numlens.core.intervals import simultaneous
from numlens.core.jobs import Job
from numlens.core.result import Result
from numlens.core.store import Entry, Store, slug
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import Pair, read_pair, read_unit
from numlens.quantities import settings as unit_settings
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.scorers import Scorer, require_model, scorer_margins

if TYPE_CHECKING:
    from numlens.analyses.tipping.measuring import ModelMeasure
    from numlens.engine.model import Model

ANCHORS = (2, 3, 5, 8, 15, 60)
#: A rate within this factor of the true one is called near it.
NEAR = 2
RECORDED_SETTINGS = ("metric-length", "metric-mass")
_TOKENS_A_PAIR = 40


@dataclass(frozen=True)
class UnitPair:
    larger_unit: str
    smaller_unit: str
    curves: list[Curve]  # one for each of the anchors

    @property
    def true_rate(self) -> float:
        return float(read_unit(self.larger_unit).size / read_unit(self.smaller_unit).size)

    def rates(self, margin: str = "both") -> list[float]:
        """For each anchor. It is infinite where the model keeps to the larger unit, and 0 where to the smaller."""
        rates = []
        for curve in self.curves:
            tipping = curve.line(margin)
            if tipping and tipping.rising:
                rates.append(self.true_rate * tipping.numeral / curve.true)
            else:
                rates.append(0.0 if sum(curve.preferences(margin)) > 0 else math.inf)
        return rates

    def median_rate(self, margin: str = "both") -> float:
        """The geometric mean of the middle two. It is NaN where one is 0 and the other infinite."""
        rates = sorted(self.rates(margin))
        return math.sqrt(rates[(len(rates) - 1) // 2] * rates[len(rates) // 2])

    def slopes(self, margin: str = "both") -> np.ndarray:
        """For each anchor, the nats that a tenfold numeral gains, on the numerals that every curve has."""
        slopes = []
        for curve in self.curves:
            on_grid = np.array([point.on_grid for point in curve.points])
            decades = np.log10([point.numeral for point in curve.points])
            slopes.append(np.polyfit(decades[on_grid], np.array(curve.preferences(margin))[on_grid], 1)[0])
        return np.array(slopes)


def _bounded(rate: float) -> float:
    return rate if 0 < rate < math.inf else math.nan


def _row(units: UnitPair, edited: bool) -> dict[str, Any]:
    rates = units.rates()
    slope = simultaneous(units.slopes(), claims=1)
    row = {
        "larger_unit": units.larger_unit,
        "smaller_unit": units.smaller_unit,
        "true_rate": units.true_rate,
        "rate": _bounded(units.median_rate()),
        "rate_low": _bounded(min(rates)),
        "rate_high": _bounded(max(rates)),
        "never_turns": rates.count(math.inf),
        "always_turned": rates.count(0),
        "turns_back": sum(len(curve.crossings()) > 1 for curve in units.curves),
        "numeral_slope": slope.value,
        "numeral_slope_low": slope.low,
        "numeral_slope_high": slope.high,
    }
    if edited:
        row["unedited_rate"] = _bounded(units.median_rate("unedited_margin"))
        row["control_rate"] = _bounded(units.median_rate("control_margin"))
    return row


@dataclass(frozen=True)
class TippingMap(Result):
    """The tipping points of every pair of units. These are the columns of `rows`:

    - `larger_unit`, `smaller_unit`, `true_rate`: how many of the smaller unit make one of the larger.
    - `rate`, `rate_low`, `rate_high`: how many the model takes for one, as the median and the range over the anchors.
      The rate is missing where the median curve has no lasting line.
    - `never_turns`, `always_turned`, `turns_back`: how many curves keep to the larger unit or to the smaller one,
      apart from any passing turn, and how many cross more than once.
    - `unedited_rate`, `control_rate`: under edits, the rate without them and under random ones.
    - `numeral_slope`, with `_low` and `_high`: the nats that a tenfold numeral adds.
    """

    shown_by = "tipping_map.view:map_view"

    made_for: Provenance | None  # None for a function
    setting: str
    separators: bool  # whether numerals have commas between their thousands
    edit: str  # in words; empty for none
    unit_pairs: list[UnitPair]  # by their true rate
    recorded: bool = field(default=False, compare=False)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """One for each pair of units. A rate is how many of the smaller unit the model takes one of the larger for."""
        return pd.DataFrame(_row(units, bool(self.edit)) for units in self.unit_pairs)

    @property
    def points(self) -> pd.DataFrame:
        """Every pair that was asked."""
        curves = (curve for units in self.unit_pairs for curve in units.curves)
        return pd.concat(map(curve_rows, curves), ignore_index=True)

    @property
    def sentence(self) -> str:
        who = "The model" if self.made_for else "The scorer"
        if self.made_for and not self.made_for.prompt.think:
            who = "Answering at once, the model"
        if self.edit:
            who += f", with {self.edit},"
        errors = [units.median_rate() / units.true_rate for units in self.unit_pairs]
        near = sum(1 / NEAR <= error <= NEAR for error in errors)
        total = counted(len(errors), "pair")
        sentences = [f"{who} draws the line within a factor of {NEAR} of the truth for {near} of {total} of units."]
        never = errors.count(math.inf)
        if never:
            reach = number_text(max(MULTIPLES))
            sentences.append(
                f"For {never} of them, it mostly keeps to the larger unit up to {reach} times the true numeral."
            )
        always = errors.count(0)
        if always:
            reach = number_text(max(MULTIPLES))
            sentences.append(
                f"For {always} of them, it mostly keeps to the smaller unit down to 1/{reach} of the true one."
            )
        if any(curve.improbable for units in self.unit_pairs for curve in units.curves):
            sentences.append("Some of this is only how it leans: there it would give neither quantity as its answer.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """What `numlens tipping-map --json` prints."""
        return {
            **(asdict(self.made_for) if self.made_for else {}),
            "setting": self.setting,
            "separators": self.separators,
            "edit": self.edit or None,
            "anchors": list(ANCHORS),
            "finding": self.sentence,
            "rows": records(self.rows),
            "points": records(self.points),
        }

    @classmethod
    def load(cls, where: str | Path) -> "TippingMap":
        """From a file, or by a saved or recorded one's name."""
        return TIPPING_MAPS.load(where)


def _entry(result: TippingMap) -> Entry:
    title = f"{result.setting}, {'with commas' if result.separators else 'plain numerals'}"
    if result.edit:
        title += f", with {result.edit}"
    size = f"{counted(len(result.unit_pairs), 'pair')} of units"
    entry = result.made_for.entry(title, size) if result.made_for else Entry(title, size=size)
    return entry.opened_on("Behaviour", "map", view="tipping points")


TIPPING_MAPS = Store.of(TippingMap, "map of tipping points", "tipping", _entry)


def _anchored(larger: str, smaller: str) -> list[Pair]:
    """For each anchor, a pair whose first numeral is the one to vary."""
    return [read_pair(f"1 {smaller}", f"{anchor} {larger}") for anchor in ANCHORS]


def unit_pairs_of(setting: str) -> list[tuple[str, str]]:
    """Each pair once, as (larger, smaller), by their true rate. A setting that cannot be mapped is refused."""
    chosen = unit_settings.setting(setting)
    if not chosen.units:
        raise InputError(f"The setting {chosen.name} has no units to compare. Choose one such as metric-length.")
    sizes = {name: read_unit(name).size for name in (*chosen.units, *chosen.others)}
    pairs = [(left, right) for left, right in chosen.unit_pairs if (sizes[left], left) > (sizes[right], right)]
    for larger, smaller in pairs:
        true_numeral(_anchored(larger, smaller)[-1])
    return sorted(pairs, key=lambda pair: (sizes[pair[0]] / sizes[pair[1]], sizes[pair[0]]))


def _unit_pair(measure: Measure, sign: int, separators: bool, larger: str, smaller: str) -> UnitPair:
    curves = []
    for pair in _anchored(larger, smaller):
        *_, curve = search(measure, pair, sign, batch=2 * len(MULTIPLES), separators=separators)
        curves.append(curve)
    return UnitPair(larger, smaller, curves)


def _scored(scorer: Scorer, pairs: Sequence[Pair]) -> list[Margins]:
    margins = scorer_margins(scorer, [(pair.first.text, pair.second.text) for pair in pairs])
    return [Margins(*orders) for orders in margins.tolist()]


def expected_tokens(setting: str, edited: bool) -> int:
    """Roughly, for an estimate of the time."""
    pairs = len(unit_pairs_of(setting)) * len(ANCHORS) * 2 * len(MULTIPLES)
    return pairs * _TOKENS_A_PAIR * (3 if edited else 1)


def _name(made_for: Provenance, setting: str, separators: bool, *edits: object) -> str:
    return made_for.name(f"tipping-{slug(setting, 'units')}-{cache.digest(setting, separators, *edits)[:6]}")


def _measured_name(measure: "ModelMeasure", setting: str, separators: bool) -> str:
    named = (measure.edits.to_dict(), measure.fitted.digests) if measure.edits else ()
    return _name(Provenance(measure.model.identity, measure.prompt), setting, separators, *named)


def map_name(
    model: "Model", setting: str, *, separators: bool = False, prompt: Prompt | str | None = None, **edits: Any
) -> str:
    """The name under which `tipping_map` saves this map."""
    return _measured_name(model_measure(model, prompt, **edits), unit_settings.setting(setting).name, separators)


def tipping_map(
    model: "Model | Scorer",
    setting: str | Sequence[str] = "metric-length",
    *,
    separators: bool = False,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
    **edits: Any,
) -> TippingMap:
    """Find the tipping points of every pair of units in a setting, or in a list of units.

    In place of a model it takes any function from two texts to a margin that is positive where the first is larger.
    With `separators`, numerals have commas between their thousands. It takes the edits that `compare` takes. A model's
    result is saved, and calling this again resumes or reopens it, unless you ask for it `again`.
    """
    setting = unit_settings.setting(setting).name
    unit_pairs = unit_pairs_of(setting)
    if callable(model):
        if prompt is not None or edits:
            raise InputError("A function is given two texts, and no prompt or edit. Leave those out.")
        mapped = [_unit_pair(partial(_scored, model), 1, separators, *units) for units in unit_pairs]
        return TippingMap(None, setting, separators, "", mapped)

    measure = model_measure(require_model(model), prompt, **edits)
    made_for = Provenance(model.identity, measure.prompt)
    name = _measured_name(measure, setting, separators)

    def work(place: int) -> UnitPair:
        return _unit_pair(measure, measure.prompt.sign, separators, *unit_pairs[place])

    def compute(job: Job) -> TippingMap:
        mapped = job.results("Mapping pairs of units", len(unit_pairs), UnitPair, work)
        return TippingMap(made_for, setting, separators, str(measure.edits), mapped)

    return TIPPING_MAPS.get_or_run(name, made_for, compute, progress, again)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    paths = []
    for separators in (False, True):
        for setting in RECORDED_SETTINGS:
            result = tipping_map(model, setting, separators=separators, again=True, progress=progress)
            assert result.made_for
            paths.append(TIPPING_MAPS.record(_name(result.made_for, setting, separators), result, out))
    return paths

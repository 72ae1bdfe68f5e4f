"""Dull explanations of where a model draws the line: spelling, digits, the cost of copying, and the prompt.

A case is a pair of units whose true rate is 1,000, and an anchor such as 3 kg. Its eight numerals lie in four decades,
each with a leading digit below the anchor's and one above it. Every way of asking gets the same numerals, so each
effect is paired, and its interval is over cases.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.tipping.curve import Margins
from numlens.analyses.tipping.study import model_measure
from numlens.core import cache
from numlens.core.export import records
from numlens.core.intervals import Estimate, simultaneous, wilson
from numlens.core.jobs import Job
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import Pair, read_pair
from numlens.quantities.settings import LONG_NAMES
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.scorers import gives_answers, require_answers, require_model

if TYPE_CHECKING:
    from numlens.analyses.tipping.measuring import ModelMeasure
    from numlens.engine.model import Model

_RATE = 1000
_UNITS = (("g", "kg"), ("mg", "g"), ("mm", "m"), ("m", "km"))
_ANCHORS = (3, 4, 6)
_DECADES = (-1, 0, 1, 2)  # from the true tipping point's own
_LEADS = (-1.8, 2.5)  # added to the anchor, for the numeral's two leading digits
_RAGGED_DIGITS = "7391"


@dataclass(frozen=True)
class Case:
    smaller: str
    larger: str
    anchor: int

    @property
    def numerals(self) -> list[int]:
        return [round((self.anchor + lead) * _RATE * 10.0**decade) for decade in _DECADES for lead in _LEADS]

    def texts(self, numeral: object) -> tuple[str, str]:
        return f"{numeral} {self.smaller}", f"{self.anchor} {self.larger}"

    def in_full(self, numeral: int) -> tuple[str, str]:
        return f"{numeral} {LONG_NAMES[self.smaller]}", f"{self.anchor} {LONG_NAMES[self.larger]}"

    def in_one_unit(self, numeral: int) -> tuple[str, str]:
        return f"{numeral} {self.smaller}", f"{self.anchor * _RATE} {self.smaller}"


def _ragged(numeral: int) -> str:
    """The same two leading digits and length, with no zeros after them."""
    return (str(numeral)[:2] + _RAGGED_DIGITS)[: len(str(numeral))]


CASES = [Case(*units, anchor) for units, anchor in product(_UNITS, _ANCHORS)]
PLAIN = "plain"
COMMAS = "commas"
CHAT = "chat prompt"
ONE_UNIT = "one unit"
#: Not a run of its own: the plain run, read at the first token at which the two answers differ.
DECISION = "decision token"

#: How each way of asking writes a case's numeral and anchor.
WAYS: dict[str, Callable[[Case, int], tuple[str, str]]] = {
    PLAIN: Case.texts,
    COMMAS: lambda case, numeral: case.texts(f"{numeral:,}"),
    "spaces": lambda case, numeral: case.texts(f"{numeral:,}".replace(",", " ")),
    "full names": Case.in_full,
    "ragged numerals": lambda case, numeral: case.texts(_ragged(numeral)),
    CHAT: Case.texts,
    ONE_UNIT: Case.in_one_unit,
}


@dataclass(frozen=True)
class Trial:
    way: str
    case: int  # its place in `CASES`
    numeral: int  # as the plain way writes it
    first: str
    second: str
    margins: Margins
    recut: bool  # whether its digits fall into other tokens than the plain numeral's


def _over_cases(values: pd.Series, cases: pd.Series) -> Estimate:
    return simultaneous(values.groupby(cases).mean().to_numpy(float), claims=1)


def _share(hits: pd.Series, cases: pd.Series) -> Estimate:
    """Wilson's interval with each case as one trial, which is cautious, and has a width where all cases agree."""
    return wilson(float(hits.mean()), cases.nunique())


@dataclass(frozen=True)
class Confounds(Result):
    shown_by = "confounds.view:confounds_view"

    made_for: Provenance
    edit: str  # in words; empty for none
    trials: list[Trial]
    recorded: bool = field(default=False, compare=False)

    @cached_property
    def points(self) -> pd.DataFrame:
        """Every pair that was asked. `margin` is both orders' mean, and positive where `first` is called larger."""
        rows = []
        for trial in self.trials:
            anchor = CASES[trial.case].anchor
            row = {name: value for name, value in vars(trial).items() if name != "margins"}
            row["above"] = trial.numeral > anchor * _RATE
            row["higher_lead"] = int(str(trial.numeral)[0]) > anchor
            rows.append(row | {"margin": self.made_for.prompt.sign * trial.margins.both})
            if trial.way == PLAIN and trial.margins.decision_margin is not None:
                margin = self.made_for.prompt.sign * trial.margins.decision_margin
                rows.append(row | {"way": DECISION, "margin": margin})
        points = pd.DataFrame(rows)
        plain = points[points["way"] == PLAIN].set_index(["case", "numeral"])["margin"]
        points["gain"] = points["margin"] - points.join(plain.rename("plain"), on=["case", "numeral"])["plain"]
        return points

    @cached_property
    def rows(self) -> pd.DataFrame:
        """One for each way of asking. The figures `above` are of the numerals that must overrule the unit.

        `gain_above` is the margin's gain there over the plain way. `lead` is what a leading digit above the anchor's
        is worth, beside a straight line in the numeral's logarithm.
        """
        rows = []
        for way, points in self.points.groupby("way", sort=False):
            above = points[points["above"]]
            below = points[~points["above"]]
            estimates = {
                "right_above": _share(above["margin"] > 0, above["case"]),
                "right_below": _share(below["margin"] < 0, below["case"]),
                "margin_above": _over_cases(above["margin"], above["case"]),
                "gain_above": _over_cases(above["gain"], above["case"]),
                "lead": _lead(points),
            }
            row: dict[str, Any] = {"way": way}
            for name, estimate in estimates.items():
                row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def comma_gains(self) -> dict[str, Estimate]:
        """What commas gain above the line, where they cut the digits into other tokens and where they do not."""
        points = self.points[(self.points["way"] == COMMAS) & self.points["above"]]
        return {
            "other tokens" if recut else "the same tokens": _over_cases(group["gain"], group["case"])
            for recut, group in points.groupby("recut")
            if group["case"].nunique() > 1
        }

    @property
    def sentence(self) -> str:
        right = self.rows.set_index("way")["right_above"]
        others = right.drop([PLAIN, ONE_UNIT])
        edit = f" with {self.edit}" if self.edit else ""
        return (
            f"Where the numeral must overrule the unit, the model{edit} is right on {right[PLAIN]:.0%} of plainly "
            f"written pairs. The best of {len(others)} other ways to ask, “{others.idxmax()}”, gives "
            f"{others.max():.0%}. With both quantities in one unit it is right on {right[ONE_UNIT]:.0%}."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens confounds --json` prints."""
        return {
            **asdict(self.made_for),
            "edit": self.edit or None,
            "finding": self.sentence,
            "cases": len(CASES),
            "rows": records(self.rows),
            "comma_gains": {name: asdict(gain) for name, gain in self.comma_gains.items()},
            "points": records(self.points),
        }

    @classmethod
    def load(cls, where: str | Path) -> "Confounds":
        """From a file, or by a saved or recorded one's name."""
        return CONFOUNDS.load(where)


def _lead(points: pd.DataFrame) -> Estimate:
    """On the numerals outside the true tipping point's decade, where the leading digit says nothing of the truth."""
    weights = []
    for case, group in points.groupby("case"):
        tipping_decade = len(str(CASES[case].anchor * _RATE))
        away = group[group["numeral"].astype(str).str.len() != tipping_decade]
        columns = np.column_stack([away["higher_lead"], np.log10(away["numeral"]), np.ones(len(away))]).astype(float)
        weights.append(np.linalg.lstsq(columns, away["margin"].to_numpy())[0][0])
    return simultaneous(np.array(weights), claims=1)


def _entry(result: Confounds) -> Entry:
    title = f"dull explanations, with {result.edit}" if result.edit else "dull explanations"
    return result.made_for.entry(title, counted(len(result.trials), "pair"))


CONFOUNDS = Store.of(Confounds, "test of dull explanations", "confounds", _entry)


def find_confounds(made_for: Provenance) -> Confounds | None:
    """The saved or recorded result of this model and prompt, unedited."""
    saved = CONFOUNDS.find(made_for.name("confounds"))
    return saved.load() if saved else None


def _digit_tokens(model: "Model", pair: Pair) -> list[str]:
    tokens = (model.tokenizer.decode([token]).strip() for token in model.tokenizer.encode(f" {pair.first.text}")[0])
    return [token for token in tokens if token.isdigit()]


def _ways(measure: "ModelMeasure") -> dict[str, "ModelMeasure"]:
    model = measure.model
    chat = replace(measure.prompt, chat=True)
    texts = [case.texts(case.numerals[0]) for case in CASES]
    require_answers(model, measure.prompt, texts)
    measures = dict.fromkeys(WAYS, measure)
    can_chat = model.tokenizer.chat_template and not measure.prompt.chat and not measure.edits
    if can_chat and gives_answers(model, chat, texts):
        measures[CHAT] = replace(measure, prompt=chat)
    else:
        del measures[CHAT]
    return measures


def confounds(
    model: "Model",
    *,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
    **edits: Any,
) -> Confounds:
    """Ask the same pairs in several ways, to see whether something dull explains where the model draws the line.

    The chat prompt is left out where the model has none or would give neither answer in it, where the prompt is one
    already, and under edits, whose files belong to one prompt. Calling this again resumes or reopens the saved result.
    """
    measure = model_measure(require_model(model), prompt, **edits)
    measure.prompt.require_direction()
    made_for = Provenance(model.identity, measure.prompt)
    named = f"confounds-{cache.digest(measure.edits.to_dict(), measure.fitted.digests)[:6]}"

    def work(measures: dict[str, "ModelMeasure"], place: int) -> list[Trial]:
        case = CASES[place]
        plain_tokens = [_digit_tokens(model, read_pair(*case.texts(numeral))) for numeral in case.numerals]
        trials = []
        for way, measure_way in measures.items():
            pairs = [read_pair(*WAYS[way](case, numeral)) for numeral in case.numerals]
            for numeral, pair, margins, tokens in zip(
                case.numerals, pairs, measure_way(pairs), plain_tokens, strict=True
            ):
                recut = list(map(len, _digit_tokens(model, pair))) != list(map(len, tokens))
                trials.append(Trial(way, place, numeral, pair.first.text, pair.second.text, margins, recut))
        return trials

    def compute(job: Job) -> Confounds:
        by_case = job.results("Asking each case in every way", len(CASES), list[Trial], partial(work, _ways(measure)))
        return Confounds(made_for, str(measure.edits), [trial for trials in by_case for trial in trials])

    return CONFOUNDS.get_or_run(
        made_for.name(named if measure.edits else "confounds"), made_for, compute, progress, again
    )


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    result = confounds(model, again=True, progress=progress)
    return [CONFOUNDS.record(result.made_for.name("confounds"), result, out)]

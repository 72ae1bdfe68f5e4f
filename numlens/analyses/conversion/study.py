"""The conversion test: small tournaments of quantities are asked in both orders, and rival accounts predict them.

A result holds only what was measured. Its fits and verdicts are computed from that.
"""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.conversion import tournaments
from numlens.analyses.conversion.rivals import CEILING, RIVALS
from numlens.analyses.conversion.tournaments import MATCHES, Match, Triangle
from numlens.analyses.conversion.verdicts import NOTHING, Evidence, Verdict
from numlens.analyses.spelling.study import saved_name
from numlens.core.export import records
from numlens.core.intervals import Estimate
from numlens.core.jobs import Job
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import settings as unit_settings
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.scorers import Scorer, Texts, model_margins, require_answers, require_model, scorer_margins

if TYPE_CHECKING:
    from numlens.engine.model import Model

MODEL_PAIRS = 150
SCORER_PAIRS = 1500
MOST_PAIRS = 30_000
_PAIRS_A_UNIT = 20
_RECORDED_SETTINGS = ("metric-length", "metric-mass")
#: The pairs and the seed that are recorded, where they are not the usual ones.
_RECORDED_TESTS = {"smollm3": (1500, 1)}


@dataclass(frozen=True)
class Conversion(Result):
    shown_by = "conversion.view:conversion_view"

    made_for: Provenance | None  # None for a function
    setting: str
    seed: int
    matches: list[Match]
    triangles: list[Triangle] = field(default_factory=list)  # aimed ones, which some stored tests hold
    recorded: bool = field(default=False, compare=False)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.matches, self.setting)

    @property
    def verdict(self) -> Verdict:
        """On the margins."""
        return self.evidence.verdict

    @property
    def choices(self) -> Verdict:
        """On the margins' signs alone."""
        return self.evidence.choices

    def gain(self, rival: str, over: str = NOTHING) -> Estimate:
        return self.evidence.gain(rival, over)

    @property
    def fits(self) -> dict[str, Estimate]:
        """Each rival's R² on held-out numerals, and the free ceiling's."""
        return {name: self.gain(name) for name in (*RIVALS, CEILING)}

    @property
    def slopes(self) -> dict[str, Estimate]:
        """The nats that a tenfold numeral gains with all else fixed, by the decades between the two units."""
        return self.evidence.slopes

    @property
    def firm_circles(self) -> int:
        return len(self.evidence.firm_circles)

    @property
    def rows(self) -> pd.DataFrame:
        """Each pair, its margin over `both` orders, and each rival's prediction from other numerals."""
        return pd.DataFrame(map(vars, self.matches)).assign(both=self.evidence.margins, **self.evidence.predictions)

    @property
    def _who(self) -> str:
        return "model" if self.made_for else "scorer"

    @property
    def sentence(self) -> str:
        if self.verdict == "no single scale":
            return f"The {self._who}'s margins fit no single scale: {'; and '.join(self.evidence.against_a_scale)}."
        free = f"a free fit {self.gain(CEILING).value:.0%}"
        if self.verdict == "exact":
            return (
                f"The {self._who}'s margins are consistent with exact conversion: the true difference predicts "
                f"{self.gain('exact').value:.0%} of their variance, and {free}."
            )
        if self.verdict == "own scale":
            return (
                f"The {self._who}'s margins are consistent with a scale of its own: one number for each quantity "
                f"predicts {self.gain('own scale').value:.0%} of their variance, exact conversion "
                f"{max(self.gain('exact').value, 0):.0%}, and {free}."
            )
        pairs = counted(len(self.matches), "pair")
        if self.evidence.outdone("exact"):
            return (
                f"The {self._who}'s margins do not follow the true difference alone, but {pairs} cannot tell a scale "
                "of its own from no single scale."
            )
        return f"These {pairs} cannot tell whether the {self._who} converts exactly, to its own scale, or to none."

    @property
    def fit_sentence(self) -> str:
        best = max(RIVALS, key=lambda rival: self.gain(rival).value)
        opening = "No account fits" if self.evidence.outdone(best) else "No free fit clearly beats the best account"
        return (
            f"{opening}: “{best}” has an R² of {self.gain(best)}, and the free ceiling {self.gain(CEILING)}, which "
            f"gains {self.gain(CEILING, best)}."
        )

    @property
    def choices_sentence(self) -> str:
        opening = {
            "exact": "are consistent with exact conversion",
            "own scale": "fit a ruler of its own, on which units may be infinitely far apart",
            "no single scale": f"fit no single scale, since {' and '.join(self.evidence.against_ranking)}",
            "cannot tell": "support no account",
        }[self.choices]
        exact, ruler, free = (fit.value for fit in self.evidence.choice_fits.values())
        return (
            f"Its choices alone {opening}. The truth foresees {exact:.0%} of them, one fitted number for each quantity "
            f"{ruler:.0%}, and a free fit {free:.0%}."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens conversion --json` prints."""
        return {
            **(asdict(self.made_for) if self.made_for else {}),
            "setting": self.setting,
            "seed": self.seed,
            "n": len(self.matches),
            "verdict": self.verdict,
            "choices": self.choices,
            "finding": self.sentence,
            "fits": {name: asdict(fit) for name, fit in self.fits.items()},
            "choice_fits": {name: asdict(fit) for name, fit in self.evidence.choice_fits.items()},
            "slopes": {gap: asdict(slope) for gap, slope in self.slopes.items()},
            "cues_over_scale": asdict(self.gain("two cues", "own scale")),
            "gated_over_scale": asdict(self.gain("gated", "own scale")),
            "scale_over_exact": asdict(self.gain("own scale", "exact")),
            "firm_circles": self.firm_circles,
            "triangles": [asdict(triangle) for triangle in (*self.evidence.triangles, *self.triangles)],
            "rows": records(self.rows),
        }

    @classmethod
    def load(cls, where: str | Path) -> "Conversion":
        """From a file, or by a saved or recorded one's name."""
        return CONVERSIONS.load(where)


def _entry(result: Conversion) -> Entry:
    title = f"{result.setting}, seed {result.seed}"
    size = counted(len(result.matches), "pair")
    if result.made_for is None:
        return Entry(title, size=size)
    return result.made_for.entry(title, size).opened_on("Surrogates", "test", view="conversion")


CONVERSIONS = Store.of(Conversion, "conversion test", "conversion", _entry)


def least_pairs(setting: str) -> int:
    """Each unit brings more parameters to fit."""
    return max(MODEL_PAIRS, _PAIRS_A_UNIT * len(tournaments.unit_sizes(setting)))


def require_size(setting: str, n: int) -> None:
    least = least_pairs(setting)
    if not least <= n <= MOST_PAIRS:
        raise InputError(f"The conversion test takes from {least} to {MOST_PAIRS:,} pairs of these units, not {n:,}.")


def _matches(texts: Texts, margins: np.ndarray) -> list[Match]:
    return [Match(place // MATCHES, *pair, *margins[place].tolist()) for place, pair in enumerate(texts)]


def conversion(
    model: "Model | Scorer",
    setting: str = "metric-length",
    n: int | None = None,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
) -> Conversion:
    """Test a model, or any function from two texts to a margin that is positive where the first is larger.

    `n` pairs, rounded up to whole tournaments, are asked in both orders: 150 of a model and 1,500 of a function.
    A model's result is saved, and calling this again resumes or reopens it, unless you ask for it `again`.
    """
    setting = unit_settings.setting(setting).name
    if n is None:
        n = SCORER_PAIRS if callable(model) else least_pairs(setting)
    require_size(setting, n)
    if seed < 0:
        raise InputError(f"A seed is 0 or more, not {seed}.")
    texts = tournaments.draw(setting, math.ceil(n / MATCHES), seed)
    if callable(model):
        if prompt is not None:
            raise InputError("A function is given two texts and no prompt. Leave the prompt out.")
        return Conversion(None, setting, seed, _matches(texts, scorer_margins(model, texts)))

    made_for = Provenance(require_model(model).identity, as_directed(prompt, model))

    def compute(job: Job) -> Conversion:
        require_answers(model, made_for.prompt, texts)
        margins = model_margins(model, made_for.prompt, texts, job, "Playing tournaments", MATCHES)
        return Conversion(made_for, setting, seed, _matches(texts, margins))

    name = saved_name("conversion", made_for, setting, n, seed)
    return CONVERSIONS.get_or_run(name, made_for, compute, progress, again)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    n, seed = _RECORDED_TESTS.get(model.called, (MODEL_PAIRS, 0))
    paths = []
    for setting in _RECORDED_SETTINGS:
        result = conversion(model, setting, n, seed, again=True, progress=progress)
        assert result.made_for
        name = saved_name("conversion", result.made_for, setting, n, seed)
        paths.append(CONVERSIONS.record(name, result, out))
    return paths

"""One question in every spelling: both quantities in each unit of their family. The truth is the same in all.

An answer that changes with the spelling rules out exact conversion. It does not rule out a scale of the model's own.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

from numlens.core import cache
from numlens.core.export import records
from numlens.core.result import Result
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted, listed
from numlens.quantities import Quantity, Truth, read_pair, read_unit
from numlens.quantities.numerals import decimal_text
from numlens.quantities.settings import IMPERIAL_MASS, SETTINGS
from numlens.task.prompts import UNDIRECTED, Prompt, as_prompt, distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.results import unanswered

if TYPE_CHECKING:
    from numlens.engine.model import Model

FAMILIES = (*(setting.units for setting in SETTINGS.values() if setting.units and not setting.others), IMPERIAL_MASS)
CAVEAT = (
    "Where the answer follows the spelling, beyond noise and in both orders, conversion is not exact. A model that "
    "converts to a scale of its own, with wrong sizes for the units, does that too."
)


def exact_spellings(quantity: Quantity, units: tuple[str, ...]) -> list[str]:
    """In those units where it is a plain decimal, smallest unit first. In its own unit it stays as it was typed."""
    spelled = {}
    for name in units:
        unit = read_unit(name)
        text, exact = decimal_text(quantity.value / unit.size)
        if exact and "e" not in text:
            spelled[unit.symbol] = (unit.size, f"{text.replace(' ', '')} {name}")
    size = quantity.value / quantity.numeral if quantity.numeral else read_unit(quantity.unit).size
    spelled[quantity.unit] = (size, quantity.text)
    return [text for _, text in sorted(spelled.values())]


def _family(quantity: Quantity) -> tuple[str, ...]:
    """The family that has its unit, or else the first of its kind."""
    families = [family for family in FAMILIES if read_unit(family[0]).kind == quantity.kind]
    if not families:
        kinds = listed(list(dict.fromkeys(read_unit(family[0]).kind for family in FAMILIES)))
        raise InputError(f"“{quantity.text}” has no family of units to be respelled in. There are families of {kinds}.")
    for family in families:
        if any(read_unit(name).symbol == quantity.unit for name in family):
            return family
    return families[0]


def spellings(first: str, second: str) -> tuple[list[str], list[str]]:
    """Each quantity in every unit of its family that spells it exactly."""
    pair = distinct_pair(first, second)
    firsts = exact_spellings(pair.first, _family(pair.first))
    seconds = exact_spellings(pair.second, _family(pair.second))
    if pair.truth == "none":
        raise InputError(
            f"“{pair.first.text}” and “{pair.second.text}” measure different things, so they have no family of units "
            "in common to be respelled in."
        )
    if len(firsts) == len(seconds) == 1:
        raise InputError(f"Neither “{firsts[0]}” nor “{seconds[0]}” has an exact spelling in another unit.")
    return firsts, seconds


@dataclass(frozen=True)
class SpelledPair:
    """Margins are in nats, and favour `first` in both orders."""

    first: str
    second: str
    margin: float
    swapped_margin: float
    neither: bool = False  # whether the model would give neither answer


@dataclass(frozen=True)
class Respelled(Result):
    shown_by = "spelling.view:grid_view"
    made_for: Provenance
    first: str  # as typed
    second: str
    truth: Truth
    firsts: list[str]
    seconds: list[str]
    cells: list[SpelledPair]  # those that have been run

    @property
    def questions(self) -> list[tuple[str, str]]:
        """Row by row. In a tie, two spellings can be the same text, which cannot be asked."""
        return [(first, second) for first, second in product(self.firsts, self.seconds) if first != second]

    @property
    def complete(self) -> bool:
        return len(self.cells) == len(self.questions)

    @property
    def rows(self) -> pd.DataFrame:
        """`right` is of the typed order, and is missing where there is no right or wrong."""
        rows = pd.DataFrame(map(asdict, self.cells), columns=["first", "second", "margin", "swapped_margin"])
        pairs = [read_pair(cell.first, cell.second) for cell in self.cells]
        wanted = (self.truth == "first") == (self.made_for.prompt.polarity == "larger")
        judged = self.truth != "tie" and self.made_for.prompt.directed
        return rows.assign(
            same_unit=pd.Series([pair.first.unit == pair.second.unit for pair in pairs], dtype=bool),
            right=[(cell.margin > 0) == wanted if judged and not cell.neither else None for cell in self.cells],
        )

    @property
    def sentence(self) -> str:
        if not self.cells:
            return f"None of the {len(self.questions)} spellings of this question has been run yet."
        rows = self.rows[[not cell.neither for cell in self.cells]]
        left_out = len(self.cells) - len(rows)
        asked = counted(len(rows) or left_out, "spelling")
        asked += " of the same question" if self.complete else " so far"
        if rows.empty:
            return f"The model would give neither answer in {asked}."
        if left_out:
            asked += f", and would give neither answer in {left_out} more"
        chosen = (rows["margin"] > 0).sum()
        if self.truth == "tie":
            return f"The two are equal, and the model picks the first in {chosen} of {asked}."
        if not self.made_for.prompt.directed:
            return f"The model picks the first in {chosen} of {asked}. {UNDIRECTED}, so there is no right or wrong."
        sentence = f"The model is right in {rows['right'].sum()} of {asked}"
        same = rows["right"][rows["same_unit"]]
        other = rows["right"][~rows["same_unit"]]
        if len(same) and len(other):
            sentence += f": {same.sum()} of {len(same)} with the same unit"
            sentence += f", and {other.sum()} of {len(other)} with two units"
        return f"{sentence}."

    def to_dict(self) -> dict[str, Any]:
        """What `numlens respell A B --json` prints."""
        return {
            **asdict(self.made_for),
            **{name: getattr(self, name) for name in ("first", "second", "truth", "firsts", "seconds")},
            "finding": self.sentence,
            "rows": records(self.rows),
        }


def _key(made_for: Provenance, texts: tuple[str, str]) -> str:
    return cache.key("spelled pair", made_for, made_for.prompt.question(*texts), texts)


def _run_cell(model: "Model", prompt: Prompt, texts: tuple[str, str]) -> SpelledPair:
    from numlens.task.questions import ask, run_live  # torch takes seconds to import
    from numlens.task.scoring import score_questions

    pair = read_pair(*texts)
    with model.request(patient=True):
        placed = run_live(model, [ask(model, prompt, pair, swapped) for swapped in (False, True)])
        scores = score_questions(model, placed)
    margin, swapped_margin = (scores["logprobs"] @ [1, -1]).tolist()
    return SpelledPair(*texts, margin, swapped_margin, bool(unanswered(scores)[0]))


def respelled_so_far(model: "Model", first: str, second: str, *, prompt: Prompt | str | None = None) -> Respelled:
    """The cells that are in the cache. Nothing is run."""
    made_for = Provenance(model.identity, as_prompt(prompt, model))
    pair = distinct_pair(first, second)
    empty = Respelled(made_for, *pair.texts(), pair.truth, *spellings(first, second), [])
    decode = cache.adapter(SpelledPair).validate_json
    stored = [cache.decoded(_key(made_for, texts), decode) for texts in empty.questions]
    return replace(empty, cells=[cell for cell in stored if cell])


def respell(
    model: "Model",
    first: str,
    second: str,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
    each: Callable[[Respelled], object] | None = None,
) -> Respelled:
    """Ask one question in every exact spelling and both orders. `each` gets the result so far, after every new cell."""
    spellings(first, second)  # a refusal needs no model
    respelled = respelled_so_far(model, first, second, prompt=prompt)
    made_for = respelled.made_for
    questions = respelled.questions
    typed = (respelled.first, respelled.second)
    cells = {(cell.first, cell.second): cell for cell in respelled.cells}
    for texts in sorted(questions, key=lambda texts: texts != typed):  # the typed spelling goes first
        if texts in cells:
            continue
        progress("Respelling", len(cells), len(questions))
        run = partial(_run_cell, model, made_for.prompt, texts)
        cells[texts] = cache.remembered(_key(made_for, texts), SpelledPair, run)
        respelled = replace(respelled, cells=[cells[question] for question in questions if question in cells])
        if each:
            each(respelled)
    progress("Respelling", len(cells), len(questions))
    return respelled

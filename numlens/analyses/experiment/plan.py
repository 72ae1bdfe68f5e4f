"""What an experiment asks: its pairs, prompts and edits, checked before any model is opened."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from random import Random
from typing import Annotated, Any, TypeVar

from numlens.analyses.experiment.conditions import Intervention, Locate, read_prompt
from numlens.analyses.experiment.outcomes import FEWEST_PAIRS, UNEDITED
from numlens.analyses.sweep.presets import Seed
from numlens.core.limits import Limit, within
from numlens.errors import InputError
from numlens.interventions.edits import Edits
from numlens.quantities.tables import DECIDES, MAX_ROWS, GivenPairs, PairTable, as_table, deciding_cue
from numlens.quantities.tables.entries import some
from numlens.quantities.tables.given import NO_VALUE, find_heading, unknown_column
from numlens.task.prompts import Prompt
from numlens.task.wording import SLOT

T = TypeVar("T")

Conditions = Annotated[int, Limit(1, 64, "An experiment has at most {high} conditions (models × prompts × edits)")]
Rows = Annotated[int, Limit(1, 500_000, "An experiment has at most {high} rows (pairs × conditions)")]
Groups = Annotated[int, Limit(1, 50, "The pairs may fall into at most {high} groups")]
NameLength = Annotated[int, Limit(1, 60, "A name has from {low} to {high} characters")]
Replies = Annotated[int, Limit(0, MAX_ROWS, "Replies are written for {low} to {high} pairs")]

#: The names of an experiment's own columns. A table's column of such a name is kept with `_RENAMED` before it.
RESULT_COLUMNS = re.compile(
    r"row|first|second|truth|own_truth|decimal|decides|model|prompt|edit|link"
    r"|(control_)?(swapped_)?(margin|toward_truth|right|neither|thought|reply|reply_choice|reply_right)"
)
_RENAMED = "table_"
#: A word in braces. In double braces it is plain text.
_COLUMN_SLOT = re.compile(r"\{(\{[^\W\d][\w -]*\})\}|\{\s*([^\W\d][\w -]*?)\s*\}")


def column_named(name: str, columns: Iterable[str]) -> str | None:
    """The user's own column of this name, even where it has been renamed; or else "decides"."""
    columns = list(columns)
    return find_heading(_RENAMED + name, columns) or find_heading(name, [*columns, DECIDES])


def group_column(by: object, columns: Iterable[str]) -> str | None:
    if by is None:
        return None
    if not isinstance(by, str):
        raise InputError(f"Group by one column, given by its name, as in by={DECIDES!r}.")
    columns = list(columns)
    column = column_named(by, columns)
    if column is None:
        raise unknown_column(by, columns)
    return column


def require_groups(by: str | None, labels: Sequence[object]) -> None:
    """`labels` has the group of each pair that has a larger side."""
    if len(labels) < FEWEST_PAIRS:
        raise InputError(
            f"An experiment needs at least {FEWEST_PAIRS} pairs with a true answer, and has {len(labels)}. Ties do not "
            "count. Add pairs, or give a column of truths."
        )
    sizes = Counter(labels)
    lone = [f"“{str(label)[:40] or NO_VALUE}”" for label, size in sizes.items() if size < FEWEST_PAIRS]
    if lone:
        raise InputError(
            f"Grouped by “{by}”, only one pair with a true answer is in the group {some(lone)}. An interval needs "
            f"{FEWEST_PAIRS}. Add pairs, or group by another column."
        )
    within(Groups, len(sizes))


def read_named(given: object, noun: str, read: Callable[[Any], T]) -> dict[str, T]:
    """Each of the user's named prompts, edits or models. A refusal says which one it is about."""
    if not isinstance(given, Mapping):
        raise InputError(f"Give the {noun}s by name, as in {noun}s={{'mine': …}}.")
    within(Conditions, len(given))
    named = {}
    for name, value in given.items():
        try:
            within(NameLength, len(str(name).strip()))
            named[str(name)] = read(value)
        except InputError as error:
            raise InputError(f"The {noun} “{str(name)[:60]}” cannot be used. {error}") from None
    return named


def _directed_prompt(given: object) -> Prompt:
    prompt = read_prompt(given)
    prompt.require_direction()
    return prompt


def _with_unedited(edits: dict[str, Intervention]) -> dict[str, Intervention]:
    """The unedited model comes first, under the user's own name for it if they gave one."""
    empty = [name for name, intervention in edits.items() if not intervention.edits]
    if len(empty) > 1:
        raise InputError(f"The edits “{empty[0]}” and “{empty[1]}” both change nothing. Leave one out.")
    if not empty and UNEDITED in edits:
        raise InputError(f"“{UNEDITED}” is the name of the model without edits. Give your edit another name.")
    name = empty[0] if empty else UNEDITED
    return {name: Intervention(Edits())} | edits


@dataclass(frozen=True, eq=False)
class Plan:
    """Build one with `Plan.of`. The first prompt, unedited, is the baseline."""

    title: str
    table: PairTable
    prompts: dict[str, Prompt]
    edits: dict[str, Intervention]
    by: str | None = None
    replies: int = 0  # how many pairs the model also answers in its own words
    seed: int = 0  # which pairs those are

    @classmethod
    def of(
        cls,
        pairs: GivenPairs,
        prompts: Mapping[str, Any] | None = None,
        edits: Mapping[str, Any] | None = None,
        by: str | None = None,
        replies: bool | int = False,
        seed: int = 0,
        title: str | None = None,
        locate: Locate = str,
    ) -> "Plan":
        """Raises `InputError` for anything that no model could run."""
        named_prompts = read_named(prompts or {"larger": "larger"}, "prompt", _directed_prompt)
        named_edits = read_named(edits, "edit", lambda given: Intervention.read(given, locate)) if edits else {}
        table = as_table(pairs)
        title = title or (Path(pairs).stem if isinstance(pairs, str | PathLike) else "own pairs")
        plan = cls(title.encode(errors="replace").decode(), table, named_prompts, _with_unedited(named_edits))
        plan.require_size(models=1)
        wanted = MAX_ROWS if replies is True else within(Replies, replies or 0)
        plan = replace(
            plan,
            by=group_column(by, plan.columns),
            replies=min(wanted, len(plan.with_truth)),
            seed=within(Seed, seed),
        )
        labels = plan.cells(plan.by) if plan.by else [""] * len(table.pairs)
        require_groups(plan.by, [labels[place] for place in plan.with_truth])
        for name in plan.prompts:
            plan.filled_texts(name)
        return plan

    def require_size(self, models: int) -> None:
        conditions = within(Conditions, models * len(self.prompts) * len(self.edits))
        within(Rows, conditions * len(self.table.pairs))

    @cached_property
    def with_truth(self) -> list[int]:
        """The places of the pairs that have a larger side."""
        return [place for place, pair in enumerate(self.table.pairs) if pair.truth in ("first", "second")]

    @cached_property
    def pair_columns(self) -> dict[str, list[Any]]:
        """What NumLens reads in each row."""
        pairs = self.table.pairs
        columns: dict[str, list[Any]] = {
            "row": self.table.rows,
            "first": [pair.first.text for pair in pairs],
            "second": [pair.second.text for pair in pairs],
            "truth": [pair.truth for pair in pairs],
            DECIDES: [deciding_cue(pair) for pair in pairs],
        }
        if any(pair.stated for pair in pairs):
            columns["own_truth"] = [pair.stated for pair in pairs]
        if any(pair.decimal != "." for pair in pairs):
            columns["decimal"] = [pair.decimal for pair in pairs]
        return columns

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The table's own columns, without those that only repeat one of `pair_columns`."""
        columns = {}
        given = self.table.columns
        for heading, cells in given.items():
            if cells == list(map(str, self.pair_columns.get(heading, ()))):
                continue
            name = heading
            while RESULT_COLUMNS.fullmatch(name) or (name != heading and name in given):
                name = _RENAMED + name
            columns[name] = cells
        return columns

    def cells(self, column: str) -> list[str]:
        return self.columns.get(column) or self.pair_columns[column]

    def filled_texts(self, prompt_name: str) -> list[tuple[str, str]]:
        """For each pair, a prompt's template and system turn, with the pair's cells in their slots."""
        prompt = self.prompts[prompt_name]
        texts = [self._filled(text, prompt_name) for text in (prompt.template, prompt.system)]
        return list(zip(*texts, strict=True))

    def _filled(self, text: str, prompt_name: str) -> list[str]:
        slots = {match[2] for match in _COLUMN_SLOT.finditer(text) if match[2] and not SLOT.fullmatch(match[0])}
        cells = {slot: self._slot_cells(slot, prompt_name) for slot in sorted(slots)}

        def fill(place: int) -> str:
            def cell_for(match: re.Match[str]) -> str:
                if match[2] in cells:
                    return cells[match[2]][place]
                return match[1] or match[0]

            return _COLUMN_SLOT.sub(cell_for, text)

        return [fill(place) for place in range(len(self.table.pairs))]

    def _slot_cells(self, slot: str, prompt_name: str) -> list[str]:
        column = column_named(slot, self.columns)
        if column not in self.columns:
            raise InputError(
                f"The prompt “{prompt_name}” has the slot {{{slot[:40]}}}, and the pairs have no such column. They "
                f"have: {some(self.columns, 20) or 'none of their own'}. For plain braces, write {{{{{slot[:40]}}}}}."
            )
        for row, cell in zip(self.table.rows, self.columns[column], strict=True):
            if not cell:
                raise InputError(f"Row {row} has nothing in “{slot}” for the prompt “{prompt_name}”. Fill the cell.")
            if SLOT.search(cell):
                raise InputError(f"In row {row}, “{slot}” holds a quantity's slot. Put that in the template instead.")
        return self.columns[column]

    @cached_property
    def replying(self) -> list[int]:
        """The places of the pairs that get replies: a random sample, in equal shares of which cue decides."""
        shuffled = Random(self.seed).sample(self.with_truth, len(self.with_truth))
        by_cue: dict[str, list[int]] = {}
        for place in shuffled:
            by_cue.setdefault(self.pair_columns[DECIDES][place], []).append(place)
        in_turn = [place for place in chain.from_iterable(zip_longest(*by_cue.values())) if place is not None]
        return sorted(in_turn[: self.replies])

"""From a table, or one of its groups, to the half on which parts are chosen and the half on which they are tested."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from numlens.analyses.experiment.plan import Plan
from numlens.analyses.locate.limits import PairCount
from numlens.core.limits import limit_of, within
from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities import Pair
from numlens.quantities.tables import PairTable
from numlens.quantities.tables.entries import some
from numlens.quantities.tables.given import DECIDES, deciding_cue, find_heading, group_labels
from numlens.task.prompts import Prompt


@dataclass(frozen=True)
class Case:
    pair: Pair
    prompt: Prompt  # with the pair's cells in its slots
    row: int  # of the table

    @property
    def sign(self) -> int:
        """What turns a margin towards the true answer. Where the prompt has none, it stays towards the first."""
        if not self.prompt.directed:
            return 1
        return self.prompt.sign if self.pair.truth == "first" else -self.prompt.sign


@dataclass(frozen=True)
class Halves:
    choosing: list[Case]
    held_out: list[Case]
    notes: list[str]  # on the pairs that were left out


def in_group(table: PairTable, by: str | None, group: str | None) -> list[int]:
    """The places of the group's pairs, or of all."""
    if by is None and group is None:
        return list(range(len(table.pairs)))
    labels = group_labels(table, by or DECIDES)
    chosen = None if group is None else find_heading(str(group), labels)
    if chosen is None:
        sizes = [f"{label} ({size:,})" for label, size in Counter(labels).most_common()]
        cause = "Name one group." if group is None else f"No pair is in a group “{str(group)[:40]}”."
        raise InputError(f"{cause} By “{by or DECIDES}”, the groups are: {some(sizes, 20)}.")
    return [place for place, label in enumerate(labels) if label == chosen]


def _cases(table: PairTable, places: list[int], prompt: Prompt) -> list[Case]:
    filled = Plan("", table, {prompt.label: prompt}, {}).filled_texts(prompt.label)
    prompts = {texts: replace(prompt, template=texts[0], system=texts[1]) for texts in {filled[at] for at in places}}
    return [Case(table.pairs[place], prompts[filled[place]], table.rows[place]) for place in places]


def split(
    table: PairTable,
    prompt: Prompt,
    by: str | None = None,
    group: str | None = None,
    n: int | None = None,
    seed: int = 0,
) -> Halves:
    """Both halves get equal shares of the pairs that each cue decides. With `n`, only so many are drawn."""
    within(PairCount, n)
    grouped = in_group(table, by, group)
    decided = [at for at in grouped if not prompt.directed or table.pairs[at].truth in ("first", "second")]
    # A pair is asked in both orders. Its repeat in the other half would not be held out.
    distinct = sorted({frozenset(table.pairs[place].texts()): place for place in reversed(decided)}.values())
    notes = []
    if len(decided) < len(grouped):
        notes.append(f"Left out: {counted(len(grouped) - len(decided), 'pair')} without a larger side.")
    if len(distinct) < len(decided):
        notes.append(f"Left out: {counted(len(decided) - len(distinct), 'repeat')} of a pair.")

    limit = limit_of(PairCount)
    if len(distinct) < limit.low:
        cause = f"Locating needs at least {limit.low} different pairs, and has {len(distinct)}. Add pairs."
        raise InputError(" ".join([cause, *notes]))
    if n is None and len(distinct) > limit.high:
        raise InputError(f"{limit.refusal(len(distinct))} Choose a group, or say how many to draw.")
    drawn = random.Random(seed).sample(distinct, min(n or limit.high, len(distinct)))
    if len(drawn) < len(distinct):
        notes.append(f"{len(drawn):,} of the {len(distinct):,} pairs were drawn at random.")
    drawn.sort(key=lambda place: deciding_cue(table.pairs[place]))
    cases = _cases(table, drawn, prompt)
    return Halves(cases[::2], cases[1::2], notes)

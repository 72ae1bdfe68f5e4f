"""Named tokens of a question, found from character offsets."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

from numlens.engine.model import Model
from numlens.quantities import Pair
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import Placed, Question, ask
from numlens.task.sources import Texts, numeral_length


def positions(model: Model, question: Question, pair: Pair, swapped: bool = False) -> dict[str, int]:
    """Each named token's place in the prompt's tokens, followed by those that the answers share."""
    prompt = question.prompt
    typed = pair.texts(swapped)
    wording = prompt.wording(model, typed)
    text, second_end = wording.question(*typed)
    slots = re.findall(r"\{q([12])\}", prompt.template)
    first, second = (typed[int(slots[i]) - 1] for i in (0, -1))
    first_start = text.index(first, len(wording.opening))
    starts = model.tokenizer.encode(text, prompt.chat)[1]
    last = len(question.prompt_ids) - 1
    ends = (
        first_start + numeral_length(first),
        first_start + len(first),
        second_end - len(second) + numeral_length(second),
    )
    places = [min(bisect_left(starts, end) - 1, last) for end in ends]
    places += [question.site, min(question.site + 1, last), last, last + question.shared]
    return dict(zip(TOKENS, places, strict=True))


def quantity_spans(model: Model, question: Question, pair: Pair, swapped: bool = False) -> tuple[range, range]:
    """The places of the tokens that spell {q1}, and of those that spell {q2}."""
    prompt = question.prompt
    typed = pair.texts(swapped)
    wording = prompt.wording(model, typed)
    text, late_end = wording.question(*typed)
    starts = model.tokenizer.encode(text, prompt.chat)[1]

    def span(start: int, end: int) -> range:
        return range(bisect_right(starts, start) - 1, min(bisect_left(starts, end), question.site + 1))

    slots = re.findall(r"\{q([12])\}", prompt.template)
    late_slot = int(slots[-1]) - 1
    early_text = typed[1 - late_slot]
    early_start = text.index(early_text, len(wording.opening))
    early = span(early_start, early_start + len(early_text))
    late = span(late_end - len(typed[late_slot]), late_end)
    return (early, late) if late_slot == 1 else (late, early)


def nodes(model: Model, placed: Placed, pair: Pair, swapped: bool = False) -> dict[str, int]:
    """Each named token's node, in a question that was run at least to its decision."""
    path = placed.trace.tree.path(placed.decision)
    skipped = len(placed.trace.prefix.ids)
    return {name: path[at - skipped] for name, at in positions(model, placed.question, pair, swapped).items()}


def asked_up_to(
    model: Model, prompt: Prompt, pair: Pair, token: str, swapped: bool = False, thought: str | None = None
) -> Question:
    """The question with its site moved to a named token, so that a run to the site ends there."""
    question = ask(model, prompt, pair, swapped, thought)
    if token == SITE:
        return question
    ids = question.prompt_ids + question.answer_ids[0][: question.shared]
    return replace(question, prompt_ids=ids, site=positions(model, question, pair, swapped)[token])


@dataclass(frozen=True)
class PairRun:
    """One order of a pair, run by a model."""

    model: Model
    pair: Pair
    placed: Placed
    swapped: bool = False

    @property
    def prompt(self) -> Prompt:
        return self.placed.question.prompt

    @property
    def made_for(self) -> Provenance:
        return Provenance(self.model.identity, self.prompt)

    @property
    def texts(self) -> Texts:
        """As they were typed."""
        return self.pair.texts()

    @property
    def nodes(self) -> dict[str, int]:
        return nodes(self.model, self.placed, self.pair, self.swapped)

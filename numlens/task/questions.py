"""A pair in one order as tokens, and many such questions packed into rows."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from numlens.engine import sharing
from numlens.engine.model import Model
from numlens.engine.rows import run_in_rows
from numlens.engine.tokens import common_length
from numlens.engine.traces import NodeEdit, Trace, Variant
from numlens.engine.tree import Tree
from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.task.prompts import MAX_TOKENS, Prompt

#: How much of a question is run: to its site, to its decision token, or with both whole answers.
Extent = Literal["site", "decision", "answers"]


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    prompt_ids: list[int]
    answer_ids: tuple[list[int], list[int]]  # for the first typed quantity, then the second, with terminators
    answer_lengths: tuple[int, int]  # without their terminators
    site: int  # the last token of the quantity that comes second in the prompt

    @property
    def shared(self) -> int:
        """How many tokens the answers share. The next one is the decision token."""
        return common_length(*self.answer_ids)

    @property
    def decision_tokens(self) -> list[int]:
        return [answer[self.shared] for answer in self.answer_ids]


def _ended(model: Model, ids: list[int], other: list[int]) -> list[int]:
    """With one token that stands for every ending: a full stop, unless the other answer goes on with that."""
    stop, line_break = (model.tokenizer.encode(f"m{ending}")[0][-1] for ending in ".\n")
    return [*ids, line_break if other[: len(ids) + 1] == [*ids, stop] else stop]


def ask(
    model: Model, prompt: Prompt, pair: Pair, swapped: bool = False, thought: str | None = None, *, tied: bool = False
) -> Question:
    """`thought` is the reasoning that the model wrote, under a prompt that thinks.

    A `tied` question has the quantity that is named first in both places, and yet the pair's two answers.
    """
    prompt = prompt.settled(model.plain_identity)
    typed = pair.texts()
    wording = prompt.wording(model, typed)
    answers = prompt.answer_texts(*typed, swapped)
    if prompt.think and thought is None:
        raise InputError(
            "This analysis reads a direct answer, and this prompt thinks first. Only a comparison and a sweep can "
            "wait for that. Choose the chat prompt."
        )
    named_first, named_second = pair.texts(swapped)
    text, site_end = wording.question(named_first, named_first if tied else named_second, thought or "")
    # Prompt and answer are tokenized together, since a token may span the boundary.
    whole = [text + wording.answer(answer) for answer in answers]
    (first, starts), (second, other_starts) = (model.tokenizer.encode(sequence, prompt.chat) for sequence in whole)
    length = min(common_length(first, second), bisect_left(starts, len(text)))
    first_length, second_length = (
        bisect_left(at, len(sequence) - len(prompt.terminator or "")) - length
        for at, sequence in zip((starts, other_starts), whole, strict=True)
    )
    if prompt.terminator is None:
        first, second = _ended(model, first, second), _ended(model, second, first)
    if length > MAX_TOKENS + prompt.think:
        raise InputError(f"The prompt has {length:,} tokens and the limit is {MAX_TOKENS:,}. Shorten the template.")
    if max(len(first), len(second)) > model.context:
        raise InputError(
            f"The prompt and answer pass the {model.context:,} tokens that {model.name} takes. Shorten them."
        )
    if length == 0 or common_length(first, second) == min(len(first), len(second)):
        raise InputError(
            f"The model's tokens do not tell {answers[0]!r} from {answers[1]!r} as answers. Spell one differently, "
            "or end answers with a line break."
        )
    site = min(bisect_left(starts, site_end), length) - 1
    return Question(prompt, first[:length], (first[length:], second[length:]), (first_length, second_length), site)


@dataclass(frozen=True)
class Placed:
    """A question's nodes in a trace."""

    question: Question
    trace: Trace
    site: int
    #: The nodes that predict the answers' tokens: the shared ones and the decision, then each answer's rest.
    reads: list[int]

    @property
    def decision(self) -> int:
        return self.reads[self.question.shared]

    def under(self, edits: Sequence[NodeEdit], extent: Extent = "answers") -> Variant:
        return Variant(self.trace, edits, self.reads if extent == "answers" else [self.decision])


def add_question(tree: Tree, question: Question, skip: int, extent: Extent) -> tuple[int, list[int]]:
    """Without its first `skip` tokens, which a prefix holds. Gives a `Placed`'s site and reads."""
    if extent == "site":
        return tree.add(question.prompt_ids[skip : question.site + 1])[-1], []
    path = tree.add(question.prompt_ids[skip:])
    shared = question.shared
    reads = [path[-1], *tree.add(question.answer_ids[0][:shared], after=path[-1])]
    if extent == "answers":
        for answer in question.answer_ids:
            reads += tree.add(answer[shared:-1], after=reads[shared])
    return path[question.site - skip], reads


def shared_opening(model: Model, questions: Sequence[Question]) -> tuple[list[int], int]:
    """The tokens before the first slot, and how many of them all these questions begin with."""
    prompt = questions[0].prompt
    opening = model.tokenizer.encode(prompt.wording(model).opening, prompt.chat)[0]
    return opening, min(min(common_length(opening, question.prompt_ids), question.site) for question in questions)


def count_tokens(model: Model, questions: Sequence[Question]) -> int:
    """How many tokens running these questions takes."""
    if not model.packed:
        return sum(len(question.prompt_ids) + len(answer) for question in questions for answer in question.answer_ids)
    tree = Tree()
    skip = shared_opening(model, questions)[1]
    for question in questions:
        add_question(tree, question, skip, "answers")
    return len(tree)


def run_rows(
    model: Model,
    questions: Sequence[Question],
    extent: Extent = "answers",
    *,
    stop: int | None = None,
    neurons: bool = False,
) -> Iterator[dict[int, Placed]]:
    """Run questions of one prompt, a row at a time. Each row's are keyed by their place in `questions`.

    Questions that begin alike go into the same row. With `neurons`, a trace keeps those at its questions'
    sites, in the order of the row's keys.
    """
    opening, skip = shared_opening(model, questions)
    rows = run_in_rows(
        model,
        model.prefix(opening).cut(skip),
        [question.prompt_ids for question in questions],
        lambda tree, index: add_question(tree, questions[index], skip, extent),
        lambda nodes: nodes[:1] if neurons else (),
        stop,
    )
    for trace, nodes in rows:
        yield {index: Placed(questions[index], trace, *at) for index, at in nodes.items()}


def run_live(
    model: Model, questions: Sequence[Question], first: Callable[[Placed], None] | None = None
) -> list[Placed]:
    """Run one visitor's few questions, in a pass that others who are waiting may share.

    With `first`, the first question has a pass of its own, and is handed over before the others are run.
    """
    opening, skip = shared_opening(model, questions)

    def together(batch: Sequence[Question]) -> list[Placed]:
        tree = Tree()
        nodes = [add_question(tree, question, skip, "answers") for question in batch]
        trace = sharing.run(model, model.prefix(opening).cut(skip), tree)
        return [Placed(question, trace, *at) for question, at in zip(batch, nodes, strict=True)]

    if first is None:
        return together(questions)
    placed = together(questions[:1])
    first(placed[0])
    return placed + together(questions[1:])


class InPrefix(Exception):
    """An edit's token is among those that all questions share, of which a pass has only the keys and values."""


def run_whole(model: Model, questions: Sequence[Question]) -> list[Placed]:
    """Without a prefix, so that every token can be edited."""
    runs = run_live(model, [replace(question, site=0) for question in questions])  # a prefix ends before the site
    return [
        replace(placed, question=question, site=placed.trace.tree.path(placed.decision)[question.site])
        for placed, question in zip(runs, questions, strict=True)
    ]


def run(model: Model, questions: Sequence[Question], extent: Extent = "answers") -> list[Placed]:
    """Run questions and keep all their traces."""
    placed: dict[int, Placed] = {}
    for row in run_rows(model, questions, extent):
        placed |= row
    return [placed[index] for index in range(len(questions))]

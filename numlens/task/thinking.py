"""Thinking aloud: the model writes its reasoning greedily, and the two answers are scored after each sentence.

Many questions grow side by side in one tree. The answers branch off it, so the reasoning is computed once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from numlens.core import cache
from numlens.core.files import Arrays
from numlens.engine import generation
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import Trace
from numlens.engine.tree import Tree
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import Placed, Question, add_question, ask, count_tokens, shared_opening
from numlens.task.scoring import NamedEdits, by_pair, score_pairs, score_questions, score_unedited
from numlens.task.thoughts import Step, Thinking, Thought, pack, sentence_ends
from numlens.task.wording import THOUGHT_OVER

#: A pair, and whether it is asked in the other order.
Case = tuple[Pair, bool]

_ROW_TOKENS = 4096  # attention is quadratic in it, and each step reads all the weights
_QUESTION_TOKENS = 32
_TOKENS_A_SENTENCE = 20


def _pieces(opener: str, written: str, cut_short: bool, by_sentence: bool, over: str = THOUGHT_OVER) -> list[str]:
    """The opener's whole sentences, and then the rest, up to the marker that the reasoning is `over`."""
    text = opener + written.partition(over)[0].rstrip()
    given = max(sentence_ends(opener), default=0)
    ends = [end for end in sentence_ends(text) if end > given]
    if len(text) > max(ends, default=given) and not (cut_short and ends):
        ends.append(len(text))
    return [text[start:end] for start, end in pairwise([0, given, *(ends if by_sentence else ends[-1:])])]


def _branched(model: Model, trace: Trace, questions: Sequence[Question]) -> list[list[Placed]]:
    """Run the questions on a trace that holds most of their tokens, about a row of new ones at a time."""
    rows: list[list[Placed]] = [[]]
    for question in questions:
        if len(trace.tree) - len(trace.final) >= model.row_tokens:
            model.passes.grow(trace)
            rows.append([])
        rows[-1].append(Placed(question, trace, *add_question(trace.tree, question, len(trace.prefix.ids), "answers")))
    model.passes.grow(trace)
    return rows


def _row(
    model: Model, prompt: Prompt, cases: Sequence[Case], by_sentence: bool, wrote: Callable[[list[list[int]]], None]
) -> list[tuple[Thought, Placed]]:
    tokenizer, end = model.tokenizer, prompt.wording(model).thought_end
    bare = [ask(model, prompt, *case, thought=prompt.opener) for case in cases]
    if max(len(q.prompt_ids) + max(map(len, q.answer_ids)) for q in bare) + prompt.think > model.context:
        raise InputError(
            f"The prompt and {prompt.think:,} tokens of reasoning pass the {model.context:,} that {model.name} takes. "
            "Lower the budget."
        )
    texts = [(pair.first.text, pair.second.text)[:: -1 if swapped else 1] for pair, swapped in cases]
    begun = [tokenizer.encode(prompt.wording(model, both).begun(*both) + prompt.opener, chat=True)[0] for both in texts]
    tree, (opening, skip) = Tree(), shared_opening(model, bare)
    tips = [tree.add(ids[skip:])[-1] for ids in begun]
    trace = model.passes.run(model.prefix(opening).cut(skip), tree)
    written = generation.write(
        model, trace, tips, prompt.think, lambda text: end in text, stops=tokenizer.turn_end(), each_pass=wrote
    )
    replies = [generation.continuation(model, ids, own) for ids, own in zip(begun, written, strict=True)]
    cut = [len(own) == prompt.think and end not in text for own, text in zip(written, replies, strict=True)]
    pieces = [_pieces(prompt.opener, text, short, by_sentence, end) for text, short in zip(replies, cut, strict=True)]
    questions = [
        ask(model, prompt, *case, thought="".join(own[: i + 1]))
        for case, own in zip(cases, pieces, strict=True)
        for i in range(len(own))
    ]
    rows = _branched(model, trace, questions)
    scored = (pair for row in rows for pair in zip(score_unedited(model, row).margins.tolist(), row, strict=True))
    found = []
    for own, tokens, short in zip(pieces, written, cut, strict=True):
        margins, placed = zip(*(next(scored) for _ in own), strict=True)
        found.append((Thought(list(map(Step, own, margins)), len(tokens), short), placed[-1]))
    return found


@shrinking
def think(
    model: Model, prompt: Prompt, cases: Sequence[Case], progress: Progress = silent, by_sentence: bool = True
) -> tuple[list[Thought], Arrays]:
    """Each case's reasoning, and the scores after it as `score_questions` gives them.

    Without `by_sentence`, the margin is read only before and after it.
    """
    size = max(2, min(_ROW_TOKENS, 11 * model.row_tokens) // (prompt.think + _QUESTION_TOKENS))
    rows = [cases[start : start + size] for start in range(0, len(cases), size)]
    thoughts, scores = list[Thought](), []

    def wrote(before: int, written: Sequence[Sequence[int]] = ()) -> None:
        tokens = max(map(len, written), default=0)
        progress("Thinking, in tokens", before * prompt.think + tokens, len(rows) * prompt.think)

    for before, row in enumerate(rows):
        wrote(before)
        own, placed = zip(*_row(model, prompt, row, by_sentence, partial(wrote, before)), strict=True)
        thoughts += own
        scores.append(score_questions(model, placed))
        del placed  # with its keys and values, before the next row's are made
    wrote(len(rows))
    return thoughts, {name: np.concatenate([one[name] for one in scores]) for name in scores[0]}


def thinking_about(model: Model, prompt: Prompt, pair: Pair, progress: Progress = silent) -> Thinking | None:
    """Both orders' reasoning, through the cache. None for a prompt that does not think."""
    if not prompt.think:
        return None

    def compute() -> list[Thought]:
        with model.request(patient=True):
            return think(model, prompt, [(pair, False), (pair, True)], progress)[0]

    made_for, texts = Provenance(model.identity, prompt), (pair.first.text, pair.second.text)
    key = cache.key("thinking", made_for, texts)
    typed, swapped = model.keep(key, lambda: cache.remembered(key, list[Thought], compute))
    return Thinking(made_for, texts, pair.truth, (typed, swapped))


def score_after_thinking(
    model: Model, prompt: Prompt, pairs: Sequence[Pair], edits: NamedEdits | None = None
) -> Arrays:
    """As `score_pairs`, for any prompt. `thoughts` holds each order's reasoning, packed.

    Edits act on the pass that reads the finished reasoning, and do not change its text.
    """
    if not prompt.think:
        return score_pairs(model, prompt, pairs, edits)
    thoughts, scores = think(model, prompt, [(pair, swapped) for pair in pairs for swapped in (False, True)])
    texts = [thought.text for thought in thoughts]
    found = score_pairs(model, prompt, pairs, edits, texts) if edits else by_pair(scores)
    return found | {"thoughts": pack(thoughts)}


def tokens_for(model: Model, prompt: Prompt, pairs: Sequence[Pair]) -> int:
    """About how many tokens scoring these pairs takes, if all of a budget for thinking is used."""
    questions = [
        ask(model, prompt, pair, swapped, prompt.opener * bool(prompt.think))
        for pair in pairs
        for swapped in (False, True)
    ]
    answers = sum(len(answer) for question in questions for answer in question.answer_ids)
    return count_tokens(model, questions) + prompt.think * (len(questions) + 2 * answers // _TOKENS_A_SENTENCE)

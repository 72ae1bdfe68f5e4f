"""Thinking aloud: the model writes its reasoning greedily, and the two answers are scored after each sentence.

Many questions grow side by side in one tree. The answers branch off it, so the reasoning is computed once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise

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
#: A growing row may hold this many times the tokens that a pass takes, since only their keys and values are kept.
_KEPT_FOR_EACH_RUN = 11
_QUESTION_TOKENS = 32
_TOKENS_A_SENTENCE = 20


def _pieces(opener: str, written: str, cut_short: bool, by_sentence: bool, over: str = THOUGHT_OVER) -> list[str]:
    """The opener's whole sentences, and then the rest, up to the marker that the reasoning is `over`."""
    text = opener + written.partition(over)[0].rstrip()
    given = max(sentence_ends(opener), default=0)
    ends = [end for end in sentence_ends(text) if end > given]
    if len(text) > max(ends, default=given) and not (cut_short and ends):
        ends.append(len(text))
    if not by_sentence:
        ends = ends[-1:]
    return [text[start:end] for start, end in pairwise([0, given, *ends])]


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


def _require_room(model: Model, prompt: Prompt, questions: Sequence[Question]) -> None:
    longest = max(len(question.prompt_ids) + max(map(len, question.answer_ids)) for question in questions)
    if longest + prompt.think > model.context:
        raise InputError(
            f"The prompt and {prompt.think:,} tokens of reasoning pass the {model.context:,} that {model.name} takes. "
            "Lower the budget."
        )


def _ids_before_reasoning(model: Model, prompt: Prompt, case: Case) -> list[int]:
    pair, swapped = case
    texts = pair.texts(swapped)
    return model.tokenizer.encode(prompt.wording(model, texts).begun(*texts) + prompt.opener, chat=True)[0]


def _think_in_one_row(
    model: Model,
    prompt: Prompt,
    cases: Sequence[Case],
    by_sentence: bool,
    each_pass: Callable[[list[list[int]]], None],
) -> tuple[list[Thought], Arrays]:
    unreasoned = [ask(model, prompt, *case, thought=prompt.opener) for case in cases]
    _require_room(model, prompt, unreasoned)
    opening, skip = shared_opening(model, unreasoned)
    prompt_ids = [_ids_before_reasoning(model, prompt, case) for case in cases]
    tree = Tree()
    tips = [tree.add(ids[skip:])[-1] for ids in prompt_ids]
    trace = model.passes.run(model.prefix(opening).cut(skip), tree)
    end = prompt.wording(model).thought_end
    stops = model.tokenizer.turn_end()
    written = generation.write(
        model, trace, tips, prompt.think, lambda text: end in text, stops=stops, each_pass=each_pass
    )

    # Each piece of reasoning is followed by a question of its own, as if the reasoning had ended there.
    questions = []
    pieces_by_case = []
    cut_short = []
    for case, ids, tokens in zip(cases, prompt_ids, written, strict=True):
        text = generation.continuation(model, ids, tokens)
        cut_short.append(len(tokens) == prompt.think and end not in text)
        pieces_by_case.append(_pieces(prompt.opener, text, cut_short[-1], by_sentence, end))
        questions += [ask(model, prompt, *case, thought=so_far) for so_far in accumulate(pieces_by_case[-1])]
    rows = _branched(model, trace, questions)
    placed = list(chain.from_iterable(rows))
    margins = [margin for row in rows for margin in score_unedited(model, row).margins.tolist()]

    thoughts = []
    last_questions = []
    start = 0
    for pieces, tokens, was_cut in zip(pieces_by_case, written, cut_short, strict=True):
        stop = start + len(pieces)
        thoughts.append(Thought(list(map(Step, pieces, margins[start:stop])), len(tokens), was_cut))
        last_questions.append(placed[stop - 1])
        start = stop
    return thoughts, score_questions(model, last_questions)


@shrinking
def think(
    model: Model, prompt: Prompt, cases: Sequence[Case], progress: Progress = silent, by_sentence: bool = True
) -> tuple[list[Thought], Arrays]:
    """Each case's reasoning, and the scores after it as `score_questions` gives them.

    Without `by_sentence`, the margin is read only before and after it.
    """
    row_tokens = min(_ROW_TOKENS, _KEPT_FOR_EACH_RUN * model.row_tokens)
    size = max(2, row_tokens // (prompt.think + _QUESTION_TOKENS))
    rows = [cases[start : start + size] for start in range(0, len(cases), size)]

    def report(rows_done: int, written: Sequence[Sequence[int]] = ()) -> None:
        tokens = max(map(len, written), default=0)
        progress("Thinking, in tokens", rows_done * prompt.think + tokens, len(rows) * prompt.think)

    thoughts: list[Thought] = []
    scores = []
    for rows_done, row in enumerate(rows):
        report(rows_done)
        row_thoughts, row_scores = _think_in_one_row(model, prompt, row, by_sentence, partial(report, rows_done))
        thoughts += row_thoughts
        scores.append(row_scores)
    report(len(rows))
    return thoughts, {name: np.concatenate([part[name] for part in scores]) for name in scores[0]}


def thinking_about(model: Model, prompt: Prompt, pair: Pair, progress: Progress = silent) -> Thinking | None:
    """Both orders' reasoning, through the cache. None for a prompt that does not think."""
    if not prompt.think:
        return None

    def compute() -> list[Thought]:
        with model.request(patient=True):
            return think(model, prompt, [(pair, False), (pair, True)], progress)[0]

    made_for = Provenance(model.identity, prompt)
    texts = pair.texts()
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
    arrays = score_pairs(model, prompt, pairs, edits, texts) if edits else by_pair(scores)
    return arrays | {"thoughts": pack(thoughts)}


def tokens_for(model: Model, prompt: Prompt, pairs: Sequence[Pair]) -> int:
    """About how many tokens scoring these pairs takes, if all of a budget for thinking is used."""
    thought = prompt.opener if prompt.think else ""
    questions = [ask(model, prompt, pair, swapped, thought) for pair in pairs for swapped in (False, True)]
    answers = sum(len(answer) for question in questions for answer in question.answer_ids)
    return count_tokens(model, questions) + prompt.think * (len(questions) + 2 * answers // _TOKENS_A_SENTENCE)

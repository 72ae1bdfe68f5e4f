"""From a pass's last residuals to the log-probabilities of the two answers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from numlens.core import memory
from numlens.core.files import Arrays
from numlens.engine import readout
from numlens.engine.model import Model
from numlens.engine.rows import batches, shrinking
from numlens.engine.tokens import Tokenizer
from numlens.engine.traces import NodeEdit, NotFinite, require_finite
from numlens.errors import InputError, NumLensError
from numlens.quantities import Pair
from numlens.task.prompts import Prompt
from numlens.task.questions import InPrefix, Placed, Question, ask, run_rows, run_whole


class Editor(Protocol):
    """Gives the edits of one order of a pair, from its unedited pass."""

    def __call__(self, placed: Placed, pair: Pair, swapped: bool = False) -> Sequence[NodeEdit]: ...


NamedEdits = Mapping[str, Editor]


@dataclass(frozen=True)
class Scores:
    logprobs: Tensor  # (questions, 2): each answer's, summed over its tokens and terminator
    tops: list[tuple[list[int], list[int]]]  # the likeliest token at each step of each answer

    @property
    def margins(self) -> Tensor:
        return self.logprobs[:, 0] - self.logprobs[:, 1]


def _steps(question: Question) -> tuple[list[int], list[int]]:
    """For each answer, the places in `Placed.reads` that predict its tokens."""
    first, second = map(len, question.answer_ids)
    stem = question.shared + 1  # the shared tokens and the decision, whose rows serve both answers
    return list(range(first)), [*range(stem), *range(first, first + second - stem)]


@dataclass(frozen=True)
class _Endings:
    """The tokens that can end an answer, as masks over the vocabulary."""

    ends: np.ndarray
    goes_on: Tensor  # the others, on the model's device


#: By whether the prompt is a chat. Making a mask takes longer than using it.
_endings_by_tokenizer: WeakKeyDictionary[Tokenizer, dict[bool, _Endings]] = WeakKeyDictionary()


def _endings(tokenizer: Tokenizer, chat: bool, logprobs: Tensor) -> _Endings:
    known = _endings_by_tokenizer.setdefault(tokenizer, {})
    if chat not in known:
        ends = np.zeros(logprobs.shape[1], dtype=bool)
        ends[tokenizer.endings()] = True
        if chat:
            ends[tokenizer.turn_end()] = True
        with torch.inference_mode(False):  # a later gradient may need it
            known[chat] = _Endings(ends, torch.as_tensor(~ends, device=logprobs.device))
    return known[chat]


def _onward_token(question: Question, side: int) -> int | None:
    """The token with which this answer would go on into the other, as 9 does into 9.9. It ends nothing."""
    if question.answer_lengths[side] == question.shared:
        return question.decision_tokens[1 - side]
    return None


def _ending_logprobs(endings: _Endings, answers: Sequence[tuple[Question, int]], logprobs: Tensor) -> Tensor:
    """The log-probability that each answer ends, from the row that follows its last token."""
    allowed = logprobs.masked_fill(endings.goes_on, -torch.inf)
    for row, (question, side) in enumerate(answers):
        onward = _onward_token(question, side)
        if onward is not None:
            allowed[row, onward] = -torch.inf
    return allowed.logsumexp(1)


def score(model: Model, questions: Sequence[Question], rows: Sequence[Tensor]) -> Scores:
    """`rows` holds, for each question, the last residuals of its `reads`."""
    step = _questions_at_once(model, rows)
    starts = range(0, len(questions), step)
    return _joined([_score(model, questions[at : at + step], rows[at : at + step]) for at in starts])


def _questions_at_once(model: Model, rows: Sequence[Tensor]) -> int:
    """On a CPU, the logits are kept to a size that the allocator reuses. A gradient would keep them all anyway."""
    if not rows[0].is_cpu or rows[0].requires_grad:
        return len(rows)
    vocabulary = len(model.tapped.get_output_embeddings().weight)
    logit_bytes = sum(map(len, rows)) * vocabulary * torch.float32.itemsize
    parts = ceil(logit_bytes / (0.9 * memory.LARGEST_KEPT_BLOCK))
    return ceil(len(rows) / parts)


def _joined(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    return Scores(torch.cat([part.logprobs for part in parts]), [tops for part in parts for tops in part.tops])


@dataclass(frozen=True)
class _AnswerRows:
    """Which of the questions' rows, laid end to end, predict which tokens of their answers."""

    questions: Sequence[Question]
    tokens: Tensor  # (rows, 2): what each row predicts for the first answer, and for the second
    counted: Tensor  # (questions, rows, 2): 1 where that token belongs to the question's answer
    by_answer: list[np.ndarray]  # the rows of each question's first answer, and of its second

    @classmethod
    def of(cls, model: Model, questions: Sequence[Question], rows: Sequence[Tensor]) -> "_AnswerRows":
        tokens = np.zeros((sum(map(len, rows)), 2), dtype=np.int64)
        counted = np.zeros((len(questions), *tokens.shape), dtype=np.float32)
        by_answer = []
        start = 0
        for index, question in enumerate(questions):
            for side, steps in enumerate(_steps(question)):
                places = start + np.array(steps)
                tokens[places, side] = question.answer_ids[side]
                counted[index, places, side] = 1
                by_answer.append(places)
            start += len(rows[index])
        return cls(questions, torch.as_tensor(tokens, device=rows[0].device), model.tensor(counted), by_answer)

    def scores(self, tokenizer: Tokenizer, logits: Tensor, dtype: torch.dtype) -> Scores:
        """`dtype` is the one that the model computed in."""
        likeliest = logits.argmax(1).cpu().numpy()
        greedy = [likeliest[places].tolist() for places in self.by_answer]
        logprobs = logits.log_softmax(1)
        chosen = logprobs.gather(1, self.tokens)

        prompt = self.questions[0].prompt
        if prompt.terminator is None:  # an answer's last token stands for every ending
            endings = _endings(tokenizer, prompt.chat, logprobs)
            answers = [(question, side) for question in self.questions for side in (0, 1)]
            last_steps = [(int(places[-1]), index % 2) for index, places in enumerate(self.by_answer)]
            last_rows, sides = torch.tensor(last_steps, device=logits.device).T
            chosen[last_rows, sides] = _ending_logprobs(endings, answers, logprobs[last_rows])
            for written, (question, side) in zip(greedy, answers, strict=True):
                if endings.ends[written[-1]] and written[-1] != _onward_token(question, side):
                    written[-1] = question.answer_ids[side][-1]

        totals = (self.counted * chosen).sum(1)
        require_finite(totals, dtype)
        return Scores(totals, list(zip(greedy[::2], greedy[1::2], strict=True)))


def _score(model: Model, questions: Sequence[Question], rows: Sequence[Tensor]) -> Scores:
    answers = _AnswerRows.of(model, questions, rows)
    logits = readout.logits(model.tapped, torch.cat(list(rows)), answers.tokens)
    return answers.scores(model.tokenizer, logits, rows[0].dtype)


def score_with_lens(
    model: Model, questions: Sequence[Question], rows: Sequence[Tensor], lens_rows: Tensor
) -> tuple[Scores, Tensor]:
    """As `score`, and from the same read of the head, the logits of the first question's `lens_rows`."""
    answers = _AnswerRows.of(model, questions, rows)
    decision_tokens = answers.tokens.new_tensor(questions[0].decision_tokens).expand(len(lens_rows), 2)
    logits = readout.logits(model.tapped, torch.cat([*rows, lens_rows]), torch.cat([answers.tokens, decision_tokens]))
    answer_logits, lens_logits = logits.split([len(answers.tokens), len(lens_rows)])
    return answers.scores(model.tokenizer, answer_logits, lens_rows.dtype), lens_logits


def score_unedited(model: Model, placed: Sequence[Placed]) -> Scores:
    questions = [run.question for run in placed]
    return score(model, questions, [run.trace.final[run.reads] for run in placed])


def _rerun_tokens(placed: Placed) -> int:
    """About how many tokens an edit at its site reaches."""
    return len(placed.reads) + len(placed.question.prompt_ids) - placed.question.site


@shrinking
def _edited_scores(model: Model, cases: Sequence[tuple[Placed, Sequence[NodeEdit]]]) -> Scores:
    parts = []
    for batch in batches(model, cases, max(_rerun_tokens(placed) for placed, _ in cases)):
        reruns = model.passes.rerun([placed.under(edits) for placed, edits in batch])
        questions = [placed.question for placed, _ in batch]
        parts.append(score(model, questions, [rows[model.layers] for rows in reruns]))
    return _joined(parts)


def edited_margins(model: Model, cases: Sequence[tuple[Placed, Sequence[NodeEdit]]]) -> Tensor:
    """The margin of each question under its edits."""
    return _edited_scores(model, cases).margins


def decisions(model: Model, placed: Sequence[Placed], rows: Sequence[Tensor]) -> Tensor:
    """The logit difference at each decision token. `rows` holds each one's last residual, (1, width)."""
    logits = readout.logits_of(model.tapped, torch.cat(list(rows)), [run.question.decision_tokens for run in placed])
    return logits[:, 0] - logits[:, 1]


def edited_decisions(model: Model, cases: Sequence[tuple[Placed, Sequence[NodeEdit]]]) -> Tensor:
    """The logit difference at each decision token: nearly the margin, for half the tokens."""
    reruns = model.passes.rerun([placed.under(edits, "decision") for placed, edits in cases])
    return decisions(model, [placed for placed, _ in cases], [rows[model.layers] for rows in reruns])


def greedy_side(model: Model, question: Question, tops: tuple[list[int], list[int]]) -> int:
    """0 or 1 if greedy decoding writes that answer and goes no further with it, else -1."""
    for side, (answer, length) in enumerate(zip(question.answer_ids, question.answer_lengths, strict=True)):
        if tops[side] == answer:
            return side
        if length < len(answer) and tops[side][:length] == answer[:length]:
            after = model.tokenizer.decode([tops[side][length]])
            is_bare_number = model.tokenizer.decode(answer[:length])[-1:].isdigit()
            stops = "\n" if is_bare_number else "\n.,;!"  # "9" and then "." may go on to "9.9"
            if tops[side][length] == model.tokenizer.end or after[:1] in stops:
                return side
    return -1


def score_questions(model: Model, placed: Sequence[Placed]) -> Arrays:
    """`logprobs` and `tokens` (n, answer), and `greedy` (n,)."""
    return _arrays(model, [run.question for run in placed], score_unedited(model, placed))


def _arrays(model: Model, questions: Sequence[Question], scores: Scores) -> Arrays:
    greedy = [greedy_side(model, question, tops) for question, tops in zip(questions, scores.tops, strict=True)]
    return {
        "logprobs": scores.logprobs.cpu().numpy().astype(float),
        "tokens": np.array([list(map(len, question.answer_ids)) for question in questions], dtype=np.int32),
        "greedy": np.array(greedy, dtype=np.int8),
    }


def by_pair(scores: Arrays) -> Arrays:
    """From one question a row to one pair a row, with an axis for its two orders."""
    return {name: values.reshape(-1, 2, *values.shape[1:]) for name, values in scores.items()}


def margins_of(model: Model, questions: Sequence[Question]) -> np.ndarray:
    margins = np.zeros(len(questions))
    for row in run_rows(model, questions):
        margins[list(row)] = score_unedited(model, list(row.values())).margins.cpu().numpy()
    return margins


def _margins_under(model: Model, edits: NamedEdits, cases: Sequence[tuple[Placed, Pair, bool]]) -> np.ndarray:
    """(edits, 3, cases): the margin, the two answers' probability together, and the greedy side.

    The cases share passes, unless an edit reaches into their prefix: then each is run from its start.
    """

    def under(*together: tuple[Placed, Pair, bool]) -> np.ndarray:
        questions = [placed.question for placed, _, _ in together]
        by_edit = []
        for editor in edits.values():
            edited = [(placed, editor(placed, pair, swapped)) for placed, pair, swapped in together]
            scores = _edited_scores(model, edited)
            arrays = _arrays(model, questions, scores)
            probability = np.exp(arrays["logprobs"]).sum(1)
            by_edit.append([scores.margins.cpu().numpy(), probability, arrays["greedy"]])
        return np.array(by_edit)

    with suppress(InPrefix):
        return under(*cases)
    alone = [under((run_whole(model, [placed.question])[0], pair, swapped)) for placed, pair, swapped in cases]
    return np.concatenate(alone, -1)


@shrinking
def score_pairs(
    model: Model, prompt: Prompt, pairs: Sequence[Pair], edits: NamedEdits | None = None, thoughts: Sequence[str] = ()
) -> Arrays:
    """Both orders of each pair, typed order first: `logprobs` and `tokens` (n, order, answer), `greedy` (n, order).

    Under the name of each of `edits`, also (n,): the typed order's margin with them, and likewise NAME_probability
    and NAME_greedy. Those of the other order begin with swapped_. A prompt that thinks needs the `thoughts` of all the
    questions.
    """
    edits = edits or {}
    cases = [(pair, swapped) for pair in pairs for swapped in (False, True)]
    questions = [ask(model, prompt, *case, thoughts[i] if thoughts else None) for i, case in enumerate(cases)]
    scores = []
    places: list[int] = []
    edited = np.zeros((len(edits), 3, len(cases)))
    for row in run_rows(model, questions):
        if edits:
            edited[..., list(row)] = _margins_under(model, edits, [(placed, *cases[i]) for i, placed in row.items()])
        scores.append(score_questions(model, list(row.values())))
        places += row
    order = np.argsort(places)
    arrays = by_pair({name: np.concatenate([part[name] for part in scores])[order] for name in scores[0]})
    for name, both_orders in zip(edits, edited, strict=True):
        for start, run in enumerate((name, f"swapped_{name}")):
            margins, probability, greedy = both_orders[:, start::2]
            arrays |= {run: margins, f"{run}_probability": probability, f"{run}_greedy": greedy}
    return arrays


def score_usable(
    model: Model,
    prompt: Prompt,
    pairs: Sequence[Pair],
    edits: NamedEdits | None = None,
    by: Callable[..., Arrays] | None = None,
) -> tuple[Arrays, dict[int, NumLensError]]:
    """As `score_pairs`, or `by` in its place, for the pairs that can be scored; and by place why each other cannot.

    A pair may be past the model's context, tokenize like its other half, or overflow. It is found by halving.
    """
    try:
        return (by or score_pairs)(model, prompt, pairs, edits), {}
    except (InputError, NotFinite) as error:
        if len(pairs) == 1:
            return {}, {0: error.with_traceback(None)}
    half = len(pairs) // 2
    first, first_errors = score_usable(model, prompt, pairs[:half], edits, by)
    second, second_errors = score_usable(model, prompt, pairs[half:], edits, by)
    halves = [scores for scores in (first, second) if scores]
    joined = {name: np.concatenate([scores[name] for scores in halves]) for name in first or second}
    return joined, first_errors | {half + place: error for place, error in second_errors.items()}

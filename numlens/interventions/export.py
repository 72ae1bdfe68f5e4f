"""A comparison opened to other tools: its activations, its edits as TransformerLens hooks, and its margin from logits.

All of it runs whole sequences of the typed order, where a position is an index into the prompt's tokens.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any

import torch
from torch import Tensor

from numlens.core import scheduler
from numlens.engine import onednn, reading
from numlens.engine.hook_names import Place, find_place
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.errors import InputError
from numlens.task.named_tokens import read_token
from numlens.task.positions import PairRun, positions
from numlens.task.questions import Question

#: Edits, each with its position in a whole sequence.
Positioned = Sequence[tuple[int, NodeEdit]]
Hooks = list[tuple[str, Callable[..., Tensor]]]


class Activations(dict[str, Tensor]):
    """By hook name, (tokens, width) over the prompt. An attention pattern is (heads, tokens, tokens)."""

    def __init__(self, whole: dict[str, Tensor], ids: list[int], tokens: list[str], named: dict[str, int]) -> None:
        n = len(ids)
        super().__init__({name: rows[:, :n, :n] if _is_pattern(name) else rows[:n] for name, rows in whole.items()})
        self.ids = ids
        self.tokens = tokens
        self._whole = whole
        #: The index of each named token. Where the answers begin alike, "decision" lies after the prompt.
        self.named = named

    def at(self, hook: str, token: str | int) -> Tensor:
        """One token's vector, by its name or index."""
        if hook not in self:
            raise InputError(f"{hook!r} was not read. These were: {', '.join(self)}.")
        at = self.named[read_token(token)] if isinstance(token, str) else prompt_position(token, len(self.ids))
        token_axis = 1 if _is_pattern(hook) else 0
        return self._whole[hook].select(token_axis, at)


def _is_pattern(hook: str) -> bool:
    return hook.endswith(("hook_pattern", "hook_attn_scores"))


def prompt_position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise InputError(f"There is no token {index}: the prompt has {length:,}, counted from 0.")
    return index % length


def positioned(asked: PairRun, edits: Sequence[NodeEdit]) -> Positioned:
    trace = asked.placed.trace
    return [(len(trace.prefix.ids) + trace.tree.depths[edit.node], edit) for edit in edits]


def _hooked(edits: Positioned, value: Tensor, hook: Any = None) -> Tensor:
    changed = value.clone()
    for at, edit in edits:
        if at < value.shape[1]:
            rows = [edit.change(row.flatten().to(torch.float32, copy=True)) for row in changed[:, at]]
            changed[:, at] = torch.stack(rows).view_as(value[:, at])
    return changed


def hooks(edits: Positioned) -> Hooks:
    by_name = defaultdict(list)
    for at, edit in edits:
        assert edit.where != "attention"
        by_name[str(Place(edit.layer, edit.where))].append((at, edit))
    return [(name, partial(_hooked, at_hook)) for name, at_hook in by_name.items()]


@contextmanager
def bridged(model: Model) -> Iterator[Any]:
    """A bridge that stays NumLens's own, in its turn at the processor."""
    from numlens.engine.bridge import build  # TransformerLens is slow to import

    bridge = build(model.name, model.read_weights())
    try:
        with scheduler.turn(), torch.no_grad():
            yield bridge
    finally:
        onednn.release_plain_weights(model.tapped)


def _through_bridge(model: Model, ids: list[int], names: list[str], edits: Positioned) -> dict[str, Tensor]:
    by_name: dict[str, Tensor] = {}

    def keep(name: str, value: Tensor, hook: Any) -> None:
        by_name[name] = (value[0] if _is_pattern(name) else value[0].reshape(len(ids), -1)).clone()

    with bridged(model) as bridge:
        for name in names:
            if name not in bridge.hook_dict:
                (near,) = get_close_matches(name[:80], bridge.hook_dict, 1, 0)
                raise InputError(f"Unknown hook {name[:60]!r}. The nearest of this model's is {near!r}.")
        readers = [(name, partial(keep, name)) for name in names]
        bridge.run_with_hooks(torch.tensor([ids], device=model.identity.device), fwd_hooks=hooks(edits) + readers)
    silent = [name for name in names if name not in by_name]
    if silent:
        raise InputError(f"The hook {silent[0]!r} does not fire in this model's bridge, as it is configured.")
    return by_name


def activations(asked: PairRun, names: Sequence[str], edits: Positioned) -> Activations:
    """The taps serve the places that they reach, and TransformerLens is imported only for the others."""
    model = asked.model
    question = asked.placed.question
    ids = question.prompt_ids + question.answer_ids[0][: question.shared]
    places = {name: find_place(name) for name in names}
    tapped = {name: place for name, place in places.items() if place}
    by_place = reading.read(model, ids, set(tapped.values()), edits)
    by_name = {name: by_place[place] for name, place in tapped.items()}
    untapped = [name for name in names if name not in tapped]
    if untapped:
        by_name |= _through_bridge(model, ids, untapped, edits)
    tokens = [model.tokenizer.decode([token]) for token in question.prompt_ids]
    named = positions(model, question, asked.pair)
    return Activations({name: by_name[name] for name in names}, list(question.prompt_ids), tokens, named)


def sequences(model: Model, question: Question) -> Tensor:
    """The prompt with each answer. The shorter repeats its last token, which earlier positions cannot see."""
    longest = max(map(len, question.answer_ids))
    rows = [question.prompt_ids + answer + answer[-1:] * (longest - len(answer)) for answer in question.answer_ids]
    return torch.tensor(rows, device=model.identity.device)


def margin_of(model: Model, question: Question, logits: Tensor) -> Tensor:
    """The margin, computed plainly and apart from `scoring`, so that a check through it also checks that."""
    wanted = sequences(model, question).shape
    if logits.shape[:-1] != wanted:
        raise InputError(f"Give the logits of `sequences`: {(*wanted, 'vocabulary')}, not {tuple(logits.shape)}.")
    start = len(question.prompt_ids) - 1
    totals = []
    for side, answer in enumerate(question.answer_ids):
        logprobs = logits[side, start : start + len(answer)].float().log_softmax(1)
        last = {answer[-1]}
        if question.prompt.terminator is None:  # any ending, but none that goes on to the other answer
            last = set(model.tokenizer.endings())
            if question.prompt.chat:
                last.update(model.tokenizer.turn_end())
            if question.answer_lengths[side] == question.shared:
                last.discard(question.decision_tokens[1 - side])
        totals.append(logprobs[range(len(answer) - 1), answer[:-1]].sum() + logprobs[-1, sorted(last)].logsumexp(0))
    return totals[0] - totals[1]

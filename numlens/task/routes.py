"""Where the answer lives and what moves it: patches of the residual stream, and heads at the decision token.

A patch replaces the residual that enters one block, at one named token, by a source pair's. The map really makes the
patches of some evenly spaced layers, and draws straight lines between them.

It can also estimate every patch at once, as (source − own) · gradient. One gradient is blind where the margin has
levelled off, so it is averaged over states on the straight path from the pair's named tokens to the source's.

The estimates are less faithful than real patches, and can be twice the real size.
"""

import re
from bisect import bisect
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.special import roots_jacobi
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.reading import require_layer
from numlens.engine.traces import NodeEdit
from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.task.explanations import Flow, Head, Heads
from numlens.task.gradients import margin_gradients
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import PairRun, positions
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_decisions, edited_margins, score_unedited
from numlens.task.sources import Texts

#: How many layers a map patches for real.
PATCHED_LAYERS = 8
#: Gradients along the path, where a map is estimated.
STEPS = 2
TOP_HEADS = 12
EARLIER = "(earlier text)"

_WORD = re.compile(r"\s*\S*[^\s,?:;]|\s*\S|\s+")


def named_residuals(asked: PairRun) -> Tensor:
    """(named tokens, layers, width): what enters each block."""
    residuals = asked.placed.trace.residuals
    entering = torch.stack([residuals[layer] for layer in range(asked.model.layers)], 1)
    return entering[list(asked.nodes.values())].float()


@dataclass(frozen=True)
class _NamedTokens:
    residuals: Tensor  # (named tokens, layers, width)
    words: list[str]
    contexts: list[tuple[int, ...]]  # all the tokens up to each

    @classmethod
    def of(cls, asked: PairRun) -> "_NamedTokens":
        trace = asked.placed.trace
        paths = [trace.tree.path(node) for node in asked.nodes.values()]
        contexts = [(*trace.prefix.ids, *(trace.tree.tokens[node] for node in path)) for path in paths]
        words = [asked.model.tokenizer.decode([context[-1]]) for context in contexts]
        return cls(named_residuals(asked), words, contexts)


def _source(asked: PairRun, texts: Texts) -> _NamedTokens:
    """Those of a source that is asked in the same order."""
    model = asked.model

    def read() -> _NamedTokens:
        pair = read_pair(*texts)
        (placed,) = run(model, [ask(model, asked.prompt, pair, asked.swapped)], "decision")
        return _NamedTokens.of(PairRun(model, pair, placed, asked.swapped))

    return model.keep(("source", asked.prompt, texts, asked.swapped), read)


def patch(asked: PairRun, layer: int, token: str, source: Texts) -> NodeEdit:
    require_layer(asked.model, layer)
    residual = _source(asked, source).residuals[list(TOKENS).index(token), layer]
    return NodeEdit(layer, asked.nodes[token], lambda _: residual)


def patch_effects(asked: PairRun, source: Texts, layers: Iterable[int], tokens: Collection[str]) -> np.ndarray:
    """(layers, tokens): what each real patch does to the margin."""
    unpatched = score_unedited(asked.model, [asked.placed]).margins
    changes = []
    for layer in layers:  # one pass for each, since a pass starts at its lowest patch
        cases = [(asked.placed, [patch(asked, layer, token, source)]) for token in tokens]
        changes.append(edited_margins(asked.model, cases) - unpatched)
    return torch.stack(changes).cpu().numpy()


def patched_flow(asked: PairRun, source: Texts, layers: int = PATCHED_LAYERS) -> Flow:
    """Real patches in so many layers, with the first and the last among them."""
    model = asked.model
    own = _NamedTokens.of(asked)
    theirs = _source(asked, source)
    patched = np.unique(np.linspace(0, model.layers - 1, layers).round().astype(int)).tolist()

    # Two names may be one token. A token before the first that differs has nothing new to bring.
    contexts = list(zip(own.contexts, theirs.contexts, strict=True))
    distinct = {both: token for both, token in zip(contexts, TOKENS, strict=True) if both[0] != both[1]}
    effects = np.zeros((model.layers, len(TOKENS)))
    if distinct:
        by_context = dict(zip(distinct, patch_effects(asked, source, patched, distinct.values()).T, strict=True))
        for column, both in enumerate(contexts):
            if both in by_context:
                effects[:, column] = np.interp(range(model.layers), patched, by_context[both])
    flow = Flow(
        asked.made_for, asked.texts, source, list(TOKENS), own.words, theirs.words, effects.tolist(), patched=patched
    )
    cases = [(asked.placed, [patch(asked, *flow.peak, source)]), (asked.placed, [])]
    patched_choice, choice = edited_decisions(model, cases).tolist()
    return replace(flow, peak_choice=patched_choice - choice)


def path_rule(steps: int) -> tuple[list[float], list[float]]:
    """Gauss–Radau points after 0, and weights for 0 and those: the best rule that uses the pair's own gradient."""
    if steps == 1:
        return [], [1.0]
    points, weights = roots_jacobi(steps - 1, 0, 1)
    return ((points + 1) / 2).tolist(), [1 / steps**2, *(weights / (points + 1) / 2).tolist()]


def estimated_flow(asked: PairRun, source: Texts, steps: int = STEPS) -> Flow:
    own = _NamedTokens.of(asked)
    theirs = _source(asked, source)
    points, weights = path_rule(steps)
    at_start, along_path = margin_gradients(asked, [own.residuals.lerp(theirs.residuals, point) for point in points])
    gradients = [at_start.residuals, *along_path]
    mean_gradient = sum(weight * gradient for weight, gradient in zip(weights, gradients, strict=True))
    effects = ((theirs.residuals - own.residuals) * mean_gradient).sum(2).T.tolist()
    return Flow(asked.made_for, asked.texts, source, list(TOKENS), own.words, theirs.words, effects, steps)


def _zeroed(index: int, heads: int, outputs: Tensor) -> Tensor:
    changed = outputs.clone()
    changed.view(heads, -1)[index] = 0
    return changed


def require_head(model: Model, layer: int, index: int) -> None:
    if not (0 <= layer < model.layers and 0 <= index < model.heads):
        has = f"{model.layers} layers of {model.heads} heads, each counted from 0" if model.heads else "none to switch"
        raise InputError(f"There is no head {layer}.{index}: this model has {has}.")
    attending = [at for at, heads in enumerate(model.read_weights().layout.heads) if heads]
    if layer not in attending:
        listed = ", ".join(map(str, attending))
        raise InputError(f"There is no head {layer}.{index}: this model has attention only in layers {listed}.")


def head_off(asked: PairRun, layer: int, index: int) -> NodeEdit:
    """Zero one head's output at the decision token."""
    require_head(asked.model, layer, index)
    return NodeEdit(layer, asked.placed.decision, partial(_zeroed, index, asked.model.heads), "heads")


def _words(asked: PairRun) -> tuple[list[str], np.ndarray]:
    """The words from the start of the question's line to the decision, and each token's word."""
    question = asked.placed.question
    decode = asked.model.tokenizer.decode
    ids = question.prompt_ids + question.answer_ids[0][: question.shared]
    line_start = positions(asked.model, question, asked.pair, asked.swapped)["first-numeral"]
    while line_start > 0 and "\n" not in decode([ids[line_start - 1]]):
        line_start -= 1

    matches = list(_WORD.finditer(decode(ids[line_start:])))
    word_starts = [match.start() for match in matches]
    earlier = [EARLIER] if line_start else []
    word_of_token = [0] * line_start
    for position in range(line_start, len(ids)):
        character = len(decode(ids[line_start:position]))
        word_of_token.append(len(earlier) + bisect(word_starts, character) - 1)
    return earlier + [match[0] for match in matches], np.array(word_of_token)


def heads(asked: PairRun) -> Heads:
    gradients, _ = margin_gradients(asked)
    effects = gradients.heads.cpu()
    heads_by_layer = asked.model.read_weights().layout.heads
    places = effects.abs().flatten().argsort(descending=True).tolist()
    ranked = [divmod(place, asked.model.heads) for place in places]
    strongest = [(layer, index) for layer, index in ranked if heads_by_layer[layer]][:TOP_HEADS]

    # The patterns leave the device in one copy. Under a sliding window, one covers only the last tokens.
    patterns = {head: gradients.attention[head[0]][head[1]] for head in strongest if head[0] in gradients.attention}
    if patterns:
        lengths = [len(pattern) for pattern in patterns.values()]
        patterns = dict(zip(patterns, torch.cat(list(patterns.values())).cpu().split(lengths), strict=True))

    words, word_of_token = _words(asked)
    listed = []
    for layer, index in strongest:
        attention = []
        if (layer, index) in patterns:
            shares = patterns[layer, index].numpy()
            attention = np.bincount(word_of_token[-len(shares) :], shares, len(words)).tolist()
        listed.append(Head(layer, index, float(effects[layer, index]), attention))
    return Heads(asked.made_for, asked.texts, words, listed)

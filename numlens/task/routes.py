"""Where the answer lives and what moves it: patches of the residual stream, and heads at the decision token.

A patch replaces the residual that enters one block, at one named token, by a source pair's. The map estimates every
patch at once as (source − own) · gradient. One gradient is blind where the margin has levelled off, so it is
averaged over states on the straight path from the pair's named tokens to the source's.
"""

import re
from bisect import bisect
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
from numlens.task.sources import Texts

#: Gradients along the path: the most that keeps all of a pair's panels within three times the cost of the pair.
STEPS = 2
TOP_HEADS = 12
EARLIER = "(earlier text)"

_WORD = re.compile(r"\s*\S*[^\s,?:;]|\s*\S|\s+")


def named_residuals(asked: PairRun) -> Tensor:
    """(named tokens, layers, width): what enters each block."""
    residuals = asked.placed.trace.residuals
    entering = torch.stack([residuals[layer] for layer in range(asked.model.layers)], 1)
    return entering[list(asked.nodes.values())].float()


def _named_words(asked: PairRun) -> list[str]:
    tokens = asked.placed.trace.tree.tokens
    return [asked.model.tokenizer.decode([tokens[node]]) for node in asked.nodes.values()]


def _source(asked: PairRun, texts: Texts) -> tuple[Tensor, list[str]]:
    """A source's named residuals and words, in the same order as `asked`."""
    model = asked.model

    def read() -> tuple[Tensor, list[str]]:
        pair = read_pair(*texts)
        (placed,) = run(model, [ask(model, asked.prompt, pair, asked.swapped)], "decision")
        source = PairRun(model, pair, placed, asked.swapped)
        return named_residuals(source), _named_words(source)

    return model.keep(("source", asked.prompt, texts, asked.swapped), read)


def patch(asked: PairRun, layer: int, token: str, source: Texts) -> NodeEdit:
    require_layer(asked.model, layer)
    residual = _source(asked, source)[0][list(TOKENS).index(token), layer]
    return NodeEdit(layer, asked.nodes[token], lambda _: residual)


def path_rule(steps: int) -> tuple[list[float], list[float]]:
    """Gauss–Radau points after 0, and weights for 0 and those: the best rule that uses the pair's own gradient."""
    if steps == 1:
        return [], [1.0]
    points, weights = roots_jacobi(steps - 1, 0, 1)
    return ((points + 1) / 2).tolist(), [1 / steps**2, *(weights / (points + 1) / 2).tolist()]


def flow(asked: PairRun, source: Texts, steps: int) -> Flow:
    residuals = named_residuals(asked)
    source_residuals, source_words = _source(asked, source)
    points, weights = path_rule(steps)
    at_start, along_path = margin_gradients(asked, [residuals.lerp(source_residuals, point) for point in points])
    gradients = [at_start.residuals, *along_path]
    mean_gradient = sum(weight * gradient for weight, gradient in zip(weights, gradients, strict=True))
    effects = ((source_residuals - residuals) * mean_gradient).sum(2).T.tolist()
    return Flow(asked.made_for, asked.texts, source, list(TOKENS), _named_words(asked), source_words, effects, steps)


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

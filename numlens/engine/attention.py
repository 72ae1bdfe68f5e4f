"""Attention written out as matrix products: for speed on a CPU, and for the pattern that a fused kernel never forms.

Queries are (1, heads, tokens, head size). Keys and values have the same layout, and a group of heads may share one.
"""

from typing import Any

import torch
from torch import Tensor

#: The fused kernel never holds all the scores, so it is left any row that has more than these.
_MOST_SCORES = 2**22


def products_are_faster(query: Tensor, key: Tensor, mask: Any) -> bool:
    """Whether `by_products` serves: for one row under an additive mask, on a CPU."""
    if not (query.is_cpu and isinstance(mask, Tensor) and mask.is_floating_point()):
        return False
    batch, heads, tokens, _ = query.shape
    return batch == 1 and heads * tokens * key.shape[2] <= _MOST_SCORES


def by_products(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float | None) -> Tensor:
    """(1, tokens, heads, head size). Scores and softmax are in float32, as they are in the fused kernel.

    A group's heads are multiplied together, so its keys and values are not copied for each of them.
    """
    _, heads, tokens, size = query.shape
    groups = key.shape[1]
    queries = query.reshape(groups, -1, size).float()
    scores = torch.bmm(queries, key[0].float().mT).view(1, heads, tokens, -1)
    weights = torch.add(mask, scores, alpha=_scale(scale, size)).softmax(-1).to(value.dtype)
    outputs = torch.bmm(weights.view(groups, -1, key.shape[2]), value[0])
    # `contiguous` would leave a single token's strides irregular, and torch would then copy the next layer's weight.
    return outputs.view(1, heads, tokens, -1).transpose(1, 2).clone(memory_format=torch.contiguous_format)


def seen_keys(mask: Any, row: int, key: Tensor) -> Tensor:
    """The places of the keys that one row of a pass attends to."""
    if mask is None:  # a whole sequence, plainly causal
        return torch.arange(row + 1, device=key.device)
    allowed = mask[0, 0, row, : key.shape[2]]
    return (allowed if allowed.dtype == torch.bool else allowed == 0).nonzero()[:, 0]


def pattern(query: Tensor, key: Tensor, row: int, seen: Tensor, scale: float | None, cap: float | None) -> Tensor:
    """(heads, seen keys). `query` and `key` are (1, heads, tokens, head size), and heads may share their keys."""
    _, groups, _, size = key.shape
    with torch.no_grad():
        own_query = query[0, :, row].float().reshape(groups, -1, size)
        scores = (own_query @ key[0].index_select(1, seen).float().mT).flatten(0, 1)
        scores *= _scale(scale, size)
        if cap:
            scores = cap * torch.tanh(scores / cap)
        return scores.softmax(1)


def _scale(given: float | None, head_size: int) -> float:
    return head_size**-0.5 if given is None else given

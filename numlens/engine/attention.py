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
    return outputs.view(1, heads, tokens, -1).transpose(1, 2).contiguous()


def pattern(query: Tensor, key: Tensor, mask: Any, row: int, scale: float | None, cap: float | None) -> Tensor:
    """One token's attention weights: (heads, the tokens that it sees, in their order)."""
    queries = query[0, :, row].detach().float()
    heads, size = queries.shape
    keys = key[0].detach().float().repeat_interleave(heads // key.shape[1], dim=0)
    scores = torch.einsum("hd,hkd->hk", queries, keys) * _scale(scale, size)
    if cap:
        scores = cap * torch.tanh(scores / cap)
    if mask is None:  # a whole sequence, plainly causal
        return scores[:, : row + 1].softmax(1)
    allowed = mask[0, 0, row, : scores.shape[1]]
    if allowed.dtype != torch.bool:
        allowed = allowed == 0
    return scores[:, allowed].softmax(1)


def _scale(given: float | None, head_size: int) -> float:
    return head_size**-0.5 if given is None else given

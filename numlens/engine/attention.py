"""One token's attention pattern, which the fused attention function never forms."""

from typing import Any

import torch
from torch import Tensor


def pattern(query: Tensor, key: Tensor, mask: Any, row: int, scale: float | None, cap: float | None) -> Tensor:
    """(heads, the tokens that it sees, in their order). `query` and `key` are (1, heads, tokens, head size)."""
    own = query[0, :, row].detach().float()
    keys = key[0].detach().float().repeat_interleave(len(own) // key.shape[1], dim=0)
    scores = torch.einsum("hd,hkd->hk", own, keys) * (own.shape[1] ** -0.5 if scale is None else scale)
    if cap:
        scores = cap * torch.tanh(scores / cap)
    if mask is None:  # a whole sequence, plainly causal
        return scores[:, : row + 1].softmax(1)
    allowed = mask[0, 0, row, : scores.shape[1]]
    return scores[:, allowed if allowed.dtype == torch.bool else allowed == 0].softmax(1)

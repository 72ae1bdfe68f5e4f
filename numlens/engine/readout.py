"""Residuals to logits, by the model's own ending: its final norm, its head, and any scale or soft-cap.

The network is run with every block skipped and the given rows in place of the last block's output, so the
same call serves the output and the logit lens, on any architecture.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from numlens.engine.merging import is_adapted
from numlens.engine.taps import Listener, listening
from numlens.engine.traces import require_finite

#: In a 16-bit dtype, this many top logits a row are computed again in float32. They carry the softmax.
_REFINED = 32
_SMALL_LOGIT = 2**-10


class _Readout(Listener):
    def __init__(self, network: Any, rows: Tensor, tokens: Any, whole: bool) -> None:
        self.head = network.get_output_embeddings()
        self.rows = rows
        self.whole = whole  # the whole vocabulary's logits, or those of `tokens` alone
        self.tokens = torch.as_tensor(tokens, device=rows.device)

    def runs(self, layer: int) -> bool:
        return False

    def mask(self, build: Callable[..., Any], **arguments: Any) -> None:
        """No block attends."""

    def leave(self, layer: int, residual: Tensor) -> Tensor:
        return self.rows[:, None]

    def unembed(self, head: Callable[[Tensor], Tensor], normed: Tensor) -> Tensor:
        self.normed = normed = normed[:, 0]
        if is_adapted(self.head):  # its weight is not all that it multiplies by
            logits = head(normed).float()
            return (logits if self.whole else logits.gather(1, self.tokens))[:, None]
        if not self.whole:
            return self._exact(normed, self.tokens)[:, None]
        logits = head(normed).float()
        if normed.dtype != torch.float32:
            self._refine(logits, normed)
        return logits[:, None]

    def _refine(self, logits: Tensor, normed: Tensor) -> None:
        """Write float32 values over the logits of the listed tokens and of the top ones."""
        top = logits.detach().topk(min(_REFINED, logits.shape[1]), sorted=False).indices
        tokens = torch.cat([self.tokens, top], dim=1)
        exact = self._exact(normed, tokens)
        if exact.requires_grad:  # a token that is listed twice must get its gradient once
            repeats = (tokens[:, :, None] == tokens[:, None, :]).tril(-1).any(2)
            exact = torch.where(repeats, exact.detach(), exact)
        logits.scatter_(1, tokens, exact)

    def _exact(self, normed: Tensor, tokens: Tensor) -> Tensor:
        logits = torch.einsum("nd,nkd->nk", normed.float(), self.head.weight[tokens].float())
        return logits if self.head.bias is None else logits + self.head.bias[tokens].float()


def _read(network: Any, listener: _Readout) -> Tensor:
    with listening(listener):
        # Without a mask, transformers would wait for the device in order to look for packed sequences.
        dummy = torch.zeros(len(listener.rows), 1, dtype=torch.long, device=listener.rows.device)
        output = network(input_ids=dummy, attention_mask=torch.ones_like(dummy), use_cache=False).logits[:, 0]
    require_finite(output.detach().amax(1), listener.normed.dtype)
    return output


def logits(network: Any, rows: Tensor, tokens: Any) -> Tensor:
    """(rows, vocabulary) in float32, at full precision for the top tokens and for `tokens`, (rows, k)."""
    return _read(network, _Readout(network, rows, tokens, whole=True))


def logits_of(network: Any, rows: Tensor, tokens: Any) -> Tensor:
    """(rows, k): the logits of `tokens` alone, without reading the rest of the head."""
    return _read(network, _Readout(network, rows, tokens, whole=False))


def normed(network: Any, rows: Tensor) -> Tensor:
    """The rows as the head receives them: after the final norm."""
    listener = _Readout(network, rows, [[0]] * len(rows), whole=False)
    _read(network, listener)
    return listener.normed


class _SmallLogits(_Readout):
    def unembed(self, head: Callable[[Tensor], Tensor], normed: Tensor) -> Tensor:
        self.normed = normed
        return torch.full((1, 1, 1), _SMALL_LOGIT, device=normed.device)


def logit_multiplier(network: Any, row: Tensor) -> float:
    """What the head's output is multiplied by, as in Granite and Cohere. A soft-cap leaves a small logit as it is."""
    return float(_read(network, _SmallLogits(network, row[None], [[0]], whole=False))) / _SMALL_LOGIT


def agree(logits: Tensor, expected: Tensor, dtype: str) -> bool:
    """Whether two computations of the same logits differ by no more than rounding in this dtype explains."""
    tolerance = (1e-3 if dtype == "float32" else 0.05) * expected.abs().max()
    return bool((logits - expected).abs().max() <= tolerance)

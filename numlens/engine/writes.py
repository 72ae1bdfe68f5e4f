"""What MLP neurons write into the residual stream, and what that adds to the logits directly.

A norm is a fixed linear map divided by its input's size. The map is measured by probing the model's own norm,
so that LayerNorm, RMSNorm and Gemma's offset gain need no cases. Logits here come before any soft-cap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from numlens.engine import readout, taps, tiles

#: OLMo 2 and 3, and Gemma 2 and 3, norm an MLP's output before adding it.
_MLP_NORM = "post_feedforward_layernorm"


@dataclass(frozen=True)
class _Norm:
    gain: Tensor
    centres: bool

    @classmethod
    def probed(cls, norm: Callable[[Tensor], Tensor], like: Tensor) -> "_Norm":
        signs = torch.ones_like(like)
        signs[1::2] = -1
        bias, alternating, constant = norm(64 * torch.stack([0 * signs, signs, signs.abs()])).float()
        gain = (alternating - bias) * signs
        return cls(gain, bool((constant - bias).norm() < 0.1 * gain.norm()))

    def _centred(self, rows: Tensor) -> Tensor:
        return rows.float() - rows.float().mean(-1, keepdim=True) * self.centres

    def linear(self, rows: Tensor) -> Tensor:
        return self._centred(rows) * self.gain

    def size(self, rows: Tensor) -> Tensor:
        return self._centred(rows).square().mean(-1).sqrt()


class Writes:
    def __init__(self, network: Any) -> None:
        blocks = [dict(block.named_modules()) for block in taps.blocks(network)]
        self._head = network.get_output_embeddings().weight
        # An embedding has the dtype that the network computes in, which may be wider than its weights'.
        self._like = like = network.get_input_embeddings()(torch.zeros((), dtype=torch.long, device=self._head.device))
        self._outputs = [next(parts[name] for name in taps.MLP_OUTPUTS if name in parts) for parts in blocks]
        self._mlp_norms = [parts.get(_MLP_NORM) for parts in blocks]
        self._probed = [norm and _Norm.probed(norm, like) for norm in self._mlp_norms]
        self._final = _Norm.probed(partial(readout.normed, network), like)

    def output(self, layer: int, activations: Tensor) -> Tensor:
        """(rows, width): what an MLP adds to the residual stream, given its neurons."""
        written = self._outputs[layer](activations.to(self._like.dtype))
        norm = self._mlp_norms[layer]
        return norm(written) if norm else written

    def lens(self, layers: np.ndarray, indices: np.ndarray, tokens: Sequence[int] | None = None) -> Tensor:
        """(neurons, tokens): each output column through the norms' gains and the head, centred over the tokens.

        By default the tokens are the whole vocabulary.
        """
        columns = torch.empty(len(layers), self._head.shape[1], device=self._head.device)
        for layer in np.unique(layers):
            output, norm, own = self._outputs[layer], self._probed[layer], np.flatnonzero(layers == layer).tolist()
            weight = output.weight.T if isinstance(output, nn.Linear) else output.weight
            found = weight[indices[own].tolist()].float()
            columns[own] = norm.linear(found) if norm else found
        head = self._head if tokens is None else self._head[list(tokens)].float()
        columns = self._final.linear(columns)
        if head.element_size() < self._like.element_size():
            logits = tiles.product(columns, head)
        else:
            logits = (columns.to(head.dtype) @ head.T).float()
        return logits - logits.mean(1, keepdim=True)

    def scales(self, activations: Tensor, final: Tensor) -> Tensor:
        """(rows, layers): activation × lens × this is a neuron's direct share of a logit.

        `activations` is (rows, layers, neurons) and `final` is the same rows' last residual.
        """
        sizes = self._final.size(final)[:, None].repeat(1, len(self._outputs))
        for layer, norm in enumerate(self._probed):
            if norm:
                sizes[:, layer] *= norm.size(self._outputs[layer](activations[:, layer].to(self._like.dtype)))
        return 1 / sizes

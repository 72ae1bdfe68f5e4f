"""What MLP neurons write into the residual stream, and what that adds to the logits directly.

A norm is a fixed linear map divided by its input's size. The map is measured by probing the model's own norm,
so that LayerNorm, RMSNorm and Gemma's offset gain need no cases. So are the multipliers that some architectures put
on an MLP's output and on the logits. Logits here come before any soft-cap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from numlens.engine import merging, onednn, readout, taps, tiles
from numlens.errors import ModelError

#: OLMo 2 and 3, and Gemma 2 and 3, norm an MLP's output before adding it.
_MLP_NORM = "post_feedforward_layernorm"
#: 16 bits round, so a measured multiplier this near to 1 is taken for 1.
_SAME_SIZE = 0.01
#: Likewise, an addition is taken for the expected one if their cosine reaches this.
_SAME_DIRECTION = 0.99
_measured: WeakKeyDictionary[Any, list[float]] = WeakKeyDictionary()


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
        rows = rows.float()
        return rows - rows.mean(-1, keepdim=True) if self.centres else rows

    def linear(self, rows: Tensor) -> Tensor:
        return self._centred(rows) * self.gain

    def size(self, rows: Tensor) -> Tensor:
        return self._centred(rows).square().mean(-1).sqrt()


class _Additions(taps.Listener):
    """Gives each block one residual twice, with its neurons silent and then set, and keeps the difference it makes."""

    def __init__(self, residual: Tensor, activations: Tensor) -> None:
        self.residual = residual
        self.activations = activations
        self.added: dict[int, Tensor] = {}

    def enter(self, layer: int, residual: Tensor) -> Tensor:
        return self.residual.expand_as(residual)

    def neurons(self, layer: int, activations: Tensor) -> Tensor:
        return self.activations.view_as(activations).to(activations.dtype)

    def leave(self, layer: int, residual: Tensor) -> Tensor:
        self.added[layer] = (residual[1, 0] - residual[0, 0]).float()
        return residual


def _no_votes(network: Any) -> ModelError:
    return ModelError(
        f"{type(network).__name__} does not simply add its MLPs' outputs to one residual stream, so its neurons have "
        "no direct votes. Their effects on a comparison can still be read."
    )


class Writes:
    """A network's MLP outputs and head, with the norms and multipliers that lie between them."""

    def __init__(self, network: Any) -> None:
        if getattr(network.config.get_text_config(), "altup_num_inputs", 1) > 1:
            raise _no_votes(network)
        self._network = network
        blocks = taps.blocks(network)
        self._head = merging.merged(network.get_output_embeddings()).weight
        # An embedding has the dtype that the network computes in, which may be wider than its weights'.
        self._like = like = network.get_input_embeddings()(torch.zeros((), dtype=torch.long, device=self._head.device))
        self._outputs = [taps.projection(block, taps.MLP_OUTPUTS) for block in blocks]
        self._widths = [0 if output is None else taps.inputs_of(output) for output in self._outputs]
        self._mlp_norms = [getattr(block, _MLP_NORM, None) for block in blocks]
        self._probed = [norm and _Norm.probed(norm, like) for norm in self._mlp_norms]
        self._final = _Norm.probed(partial(readout.normed, network), like)
        self._logit_multiplier = readout.logit_multiplier(network, like)
        if network not in _measured:
            _measured[network] = self._measure_multipliers(network, blocks)
        self._multipliers = _measured[network]

    def _measure_multipliers(self, network: Any, blocks: list[nn.Module]) -> list[float]:
        """By layer, how much of an MLP's output is in the last residual."""
        if all(hasattr(block, "layer_scalar") for block in blocks):  # Gemma 4 scales the whole stream in each block
            if any(getattr(block, "enable_moe_block", False) for block in blocks):
                raise _no_votes(network)
            return np.cumprod([float(block.get_buffer("layer_scalar")) for block in blocks[::-1]])[::-1].tolist()
        drawn = torch.randn(max(self._widths), generator=torch.Generator().manual_seed(0)).to(self._like)
        activations = torch.stack([0 * drawn, drawn])
        listener = _Additions(self._like, activations)
        with taps.listening(listener):
            tokens = torch.zeros(2, 1, dtype=torch.long, device=self._like.device)
            network.base_model(input_ids=tokens, use_cache=False)
        multipliers = []
        for layer, added in listener.added.items():
            silent, active = self._unscaled_output(layer, activations).float()
            expected = active - silent
            if not expected.any():
                multipliers.append(1.0)
                continue
            if torch.cosine_similarity(added, expected, dim=0).abs() < _SAME_DIRECTION:
                raise _no_votes(network)
            multiplier = float(added @ expected / (expected @ expected))
            multipliers.append(1.0 if abs(multiplier - 1) < _SAME_SIZE else multiplier)
        return multipliers

    def _projected(self, layer: int, activations: Tensor) -> Tensor:
        if not self._widths[layer]:
            return self._like.new_zeros(len(activations), len(self._like))
        return self._outputs[layer](activations[:, : self._widths[layer]].to(self._like.dtype))

    def _unscaled_output(self, layer: int, activations: Tensor) -> Tensor:
        written = self._projected(layer, activations)
        norm = self._mlp_norms[layer]
        return norm(written) if norm else written

    def output(self, layer: int, activations: Tensor) -> Tensor:
        """(rows, width): what an MLP adds to the last residual, given its neurons."""
        return self._unscaled_output(layer, activations) * self._multipliers[layer]

    def lens(self, layers: np.ndarray, indices: np.ndarray, tokens: Sequence[int] | None = None) -> Tensor:
        """(neurons, tokens): each output column through the norms' gains and the head, centred over the tokens.

        By default the tokens are the whole vocabulary.
        """
        columns = torch.zeros(len(layers), self._head.shape[1], device=self._head.device)
        present = indices < np.array(self._widths)[layers]
        for layer in np.unique(layers[present]):
            output = merging.merged(self._outputs[layer])
            norm = self._probed[layer]
            rows = np.flatnonzero(present & (layers == layer)).tolist()
            weight = output.weight.T if hasattr(output, "in_features") else output.weight
            written = weight[indices[rows].tolist()].float()
            columns[rows] = (norm.linear(written) if norm else written) * self._multipliers[layer]
            onednn.release_plain_weights(output)
        head = self._head if tokens is None else self._head[list(tokens)].float()
        columns = self._final.linear(columns) * self._logit_multiplier
        if head.element_size() < self._like.element_size():
            logits = tiles.product(columns, head)
        else:
            logits = (columns.to(head.dtype) @ head.T).float()
        onednn.release_plain_weights(self._network.get_output_embeddings())
        return logits - logits.mean(1, keepdim=True)

    def scales(self, activations: Tensor, final: Tensor) -> Tensor:
        """(rows, layers): activation × lens × this is a neuron's direct share of a logit.

        `activations` is (rows, layers, neurons) and `final` is the same rows' last residual.
        """
        sizes = self._final.size(final)[:, None].repeat(1, len(self._outputs))
        for layer, norm in enumerate(self._probed):
            if norm and self._widths[layer]:
                sizes[:, layer] *= norm.size(self._projected(layer, activations[:, layer]))
        return 1 / sizes

"""What this machine can do at best: its rate of multiplication, and one read of the weights."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import nn

from benchmarks.session import timed
from numlens.engine import onednn
from numlens.engine.model import Model
from numlens.task.questions import Question

_TRIES = 4


def _matrices(model: Model) -> list[nn.Parameter]:
    """Those of the blocks."""
    tables = {id(module.weight) for module in model.tapped.modules() if isinstance(module, nn.Embedding)}
    return [weight for weight in model.tapped.base_model.parameters() if weight.dim() == 2 and id(weight) not in tables]


@cache
def multiply_rate(model: Model) -> float:
    """Operations a second: the best of torch's kernel and oneDNN's, on long rows, at each of the model's shapes."""
    network, dtype, rates = model.tapped, getattr(torch, model.identity.dtype), []
    lengths = (2048, 16384) if network.device.type == "cuda" else (384, 1024)
    for outputs, inputs in {tuple(weight.shape) for weight in _matrices(model)}:
        stock, fast = (nn.Linear(inputs, outputs, False, network.device, dtype) for _ in range(2))
        onednn.accelerate(fast.requires_grad_(False))
        for length in lengths:
            rows = torch.randn(length, inputs, device=network.device, dtype=dtype)
            for layer in (stock.requires_grad_(False), fast):
                rates += [2 * length * inputs * outputs / timed(partial(layer, rows))[0] for _ in range(_TRIES)]
    return max(rates)


@cache
def read_seconds(model: Model) -> float:
    """The quickest of a few sums over the blocks' matrices and the head."""
    weights = [*_matrices(model), model.tapped.get_output_embeddings().weight]
    return min(timed(lambda: [weight.sum() for weight in weights])[0] for _ in range(_TRIES))


def multiply_seconds(model: Model, tokens: int, questions: Sequence[Question]) -> float:
    """The blocks for so many tokens, and the head for those that predict an answer. Attention and lens are free."""
    reads = sum(sum(map(len, question.answer_ids)) - question.shared - 1 for question in questions)
    head = model.tapped.get_output_embeddings().weight.numel()
    return 2 * (tokens * sum(weight.numel() for weight in _matrices(model)) + reads * head) / multiply_rate(model)

"""The repair's probe: a small recurrent network that reads a quantity's size from the vectors of its tokens.

Each token adds some decades to a running total. A linear probe is too coarse for this: it is off by a tenth of a
decade or more, and a near tie is closer than that. Everything here runs on the CPU.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, smooth_l1_loss
from torch.nn.utils.rnn import pad_sequence

from numlens.core.files import Arrays

_AXES = 256  # principal axes of the tokens' vectors that it is trained on
_SAMPLED = 10_000  # tokens that those axes are found from
_STATE = 64
_BATCH = 64
_EPOCHS = 25
_RATE = 1e-2
_TOLERANCE = 0.02  # decades; a smaller error counts by its square


def _increments(weights: Mapping[str, Tensor], vectors: Tensor) -> Tensor:
    """(quantities, tokens): the decades that each token adds, by one gated recurrent unit."""
    projected = vectors @ weights["input"] + weights["input_bias"]
    inputs = projected @ weights["gates"] + weights["gates_bias"]
    state = vectors.new_zeros(len(vectors), _STATE)
    states = []
    for token in inputs.unbind(1):
        reset, keep, candidate = token.chunk(3, 1)
        past_reset, past_keep, past = (state @ weights["recurrent"]).chunk(3, 1)
        candidate = torch.tanh(candidate + torch.sigmoid(reset + past_reset) * past)
        state = torch.lerp(candidate, state, torch.sigmoid(keep + past_keep))
        states.append(state)
    return torch.stack(states, 1) @ weights["output"]


def read_size(reader: Arrays, vectors: np.ndarray) -> float:
    """The base-10 log of a quantity in its base unit, from its tokens' vectors, (tokens, width)."""
    weights = {name: torch.tensor(array) for name, array in reader.items()}
    return float(_increments(weights, _directions(vectors)[None]).sum())


def _directions(vectors: np.ndarray) -> Tensor:
    return normalize(torch.tensor(vectors, dtype=torch.float32), dim=1)


def _projection(vectors: np.ndarray) -> tuple[Tensor, Tensor]:
    """The tokens' mean, and their principal axes, scaled halfway to equal variances."""
    sample = _directions(vectors[:: max(1, len(vectors) // _SAMPLED)])
    mean = sample.mean(0)
    variances, axes = torch.linalg.eigh(torch.cov(sample.T))
    axes = axes[:, -_AXES:] / variances[-_AXES:].clamp(min=1e-6 * float(variances[-1])) ** 0.25
    return mean, axes / ((sample - mean) @ axes).std()


def _initial(features: int, generator: torch.Generator) -> dict[str, Tensor]:
    shapes = {
        "input": (features, _STATE),
        "input_bias": (_STATE,),
        "gates": (_STATE, 3 * _STATE),
        "gates_bias": (3 * _STATE,),
        "recurrent": (_STATE, 3 * _STATE),
        "output": (_STATE,),
    }
    weights = {}
    for name, shape in shapes.items():
        uniform = 2 * torch.rand(shape, generator=generator) - 1
        weights[name] = (uniform / shape[0] ** 0.5).requires_grad_()
    return weights


def _loss(weights: Mapping[str, Tensor], features: list[Tensor], targets: list[Tensor]) -> Tensor:
    """Of a batch of quantities: the error of each one's total, and that of each of its tokens."""
    wanted = pad_sequence(targets, batch_first=True)
    present = pad_sequence([torch.ones(len(target)) for target in targets], batch_first=True)
    read = _increments(weights, pad_sequence(features, batch_first=True)) * present
    of_totals = smooth_l1_loss(read.sum(1), wanted.sum(1), beta=_TOLERANCE)
    return of_totals + 4 * smooth_l1_loss(read, wanted, beta=_TOLERANCE)


@torch.enable_grad()
def fit_reader(vectors: np.ndarray, increments: np.ndarray, lengths: np.ndarray) -> Arrays:
    """Train the probe on all tokens' `vectors` and true `increments`, one quantity after another.

    `lengths` are the quantities' numbers of tokens.
    """
    generator = torch.Generator().manual_seed(0)
    mean, axes = _projection(vectors)
    blocks = np.array_split(vectors, 1 + len(vectors) // _SAMPLED)
    features = torch.cat([(_directions(block) - mean) @ axes for block in blocks]).split(lengths.tolist())
    targets = torch.tensor(increments, dtype=torch.float32).split(lengths.tolist())

    weights = _initial(axes.shape[1], generator)
    optimiser = torch.optim.AdamW(weights.values(), betas=(0.9, 0.99))
    steps = _EPOCHS * len(lengths) // _BATCH
    for step in range(steps):
        batch = torch.randint(len(lengths), (_BATCH,), generator=generator).tolist()
        loss = _loss(weights, [features[i] for i in batch], [targets[i] for i in batch])
        optimiser.zero_grad()
        loss.backward()
        warming_up = 10 * (step + 1) / steps
        optimiser.param_groups[0]["lr"] = _RATE * min(warming_up, 1 - step / steps)
        optimiser.step()

    # The projection is folded into the first layer, so that the stored probe takes whole vectors.
    trained = {name: weight.detach() for name, weight in weights.items()}
    trained["input"] = axes @ trained["input"]
    trained["input_bias"] = trained["input_bias"] - mean @ trained["input"]
    return {name: weight.numpy() for name, weight in trained.items()}

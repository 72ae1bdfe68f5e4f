"""The repair: a probe reads the Quantity Margin from the residual, and an edit writes it into the subspaces.

The probes are trained on true values. In use they see activations, or token ids for the control, and nothing that
was parsed.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from numlens.comparison.prompts import Prompt
from numlens.comparison.questions import Question, ask
from numlens.engine.model import Model
from numlens.engine.traces import Edit, Trace
from numlens.errors import StoredFileError
from numlens.quantities import Pair
from numlens.subspaces.das import random_bases
from numlens.subspaces.probes import fit_probe
from numlens.subspaces.stored import Subspaces

#: The edit is DECADES × tanh(SHARPNESS × reading), along the mean of the two dials.
DECADES, SHARPNESS = 12.0, 6.0
#: The control probe sees so many tokens' embeddings side by side, ending at the site: about both quantities.
WINDOW = 12


def _window(question: Question) -> list[int]:
    return [question.prompt_ids[max(0, question.site - back)] for back in range(WINDOW)]


def fit_probes(
    model: Model, prompt: Prompt, pairs: Sequence[Pair], residuals: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Probes of the Quantity Margin on the residuals and on the input embeddings, as `Subspaces` keeps them."""
    seen, places = np.unique([_window(ask(model, prompt, pair)) for pair in pairs], return_inverse=True)
    # Ridge weights lie in the span of the few embeddings that occur, so the fit is made there.
    axes, coordinates = np.linalg.qr(model.embeddings(seen).cpu().numpy().T)
    inner = fit_probe(coordinates.T[places].reshape(len(pairs), -1), margins[:, None])
    probe, spread = fit_probe(residuals, margins[:, None]), inner.weights.reshape(WINDOW, -1) @ axes.T
    return np.append(probe.weights, probe.bias).astype(np.float32), np.append(spread, inner.bias).astype(np.float32)


def _read(probe: np.ndarray | None, features: Tensor) -> float:
    if probe is None:
        raise StoredFileError("These subspaces have no probe, which a repair needs. Train them again.")
    return float(features.flatten().cpu().numpy() @ probe[:-1] + probe[-1])


def reading(subspaces: Subspaces, residual: Tensor) -> float:
    """The Quantity Margin of the prompt's pair, in decades, as the probe reads it."""
    return _read(subspaces.probe, residual.float())


def embedding_reading(model: Model, subspaces: Subspaces, question: Question) -> float:
    return _read(subspaces.embedding_probe, model.embeddings(_window(question)))


def step(subspaces: Subspaces, read: float, random_seed: int | None = None) -> Callable[[Tensor], Tensor]:
    """Write a reading into the subspaces or, given a seed, into random ones of their rank and at the same norm."""
    direction = torch.from_numpy(subspaces.dials.mean(0))
    if random_seed is not None:
        variables, width, rank = subspaces.bases.shape
        (basis,) = random_bases(width, 1, variables * rank, random_seed)
        projected = basis @ (basis.T @ torch.tensor(subspaces.slope))
        direction = projected * direction.norm() / projected.norm()
    offset = DECADES * float(np.tanh(SHARPNESS * read)) * direction
    return lambda residual: residual + offset.to(residual.device)


def edit(subspaces: Subspaces, trace: Trace, node: int) -> Edit:
    """The repair of one pass. The probe reads the residual as it was before any other edit."""
    layer = subspaces.about.layer
    return Edit(layer, node, step(subspaces, reading(subspaces, trace.residuals[layer][node])))

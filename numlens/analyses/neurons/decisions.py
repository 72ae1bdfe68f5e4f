"""A decision is one token that the model must get right. Every task is measured through its decisions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import NodeEdit, Trace, Variant


@dataclass(frozen=True)
class Decision:
    prompt: int  # which of the prompts that were run together
    place: int  # how many digits of the answer follow its token; 0 for a task with one decision a prompt
    trace: Trace
    site: int  # the node whose neurons are studied
    node: int  # the node that predicts the token
    tokens: Sequence[int]  # the right one first
    neurons: Tensor  # (layers, neurons) at the site
    ends: bool = True  # False if the model would go on writing after the whole answer

    @property
    def reach(self) -> int:
        """How many tokens an edit at its site reruns."""
        depths = self.trace.tree.depths
        return depths[self.node] - depths[self.site] + 1


class Reading(NamedTuple):
    """One number a decision in each field."""

    lead: Tensor  # of the right token over its rivals: what is attributed
    right: Tensor
    level: Tensor  # what faithfulness is measured on


#: A task's way from its decisions' last residuals to their reading.
Reader = Callable[[Sequence[Decision], Tensor], Reading]


def batches(model: Model, decisions: Sequence[Decision]) -> Iterator[slice]:
    """Every edited row costs a backward pass a full-sized tensor, so these are a quarter of a row."""
    longest = max((decision.reach for decision in decisions), default=1)
    step = max(1, model.row_tokens // 4 // longest)
    return (slice(start, start + step) for start in range(0, len(decisions), step))


def final_rows(decisions: Sequence[Decision]) -> Tensor:
    return torch.stack([decision.trace.final[decision.node] for decision in decisions])


def read_under(
    model: Model, read: Reader, decisions: Sequence[Decision], edits: Sequence[Sequence[NodeEdit]]
) -> Reading:
    """One rerun, in which each decision sees its own edits alone."""
    variants = [
        Variant(decision.trace, its_edits, [decision.node])
        for decision, its_edits in zip(decisions, edits, strict=True)
    ]
    by_layer = model.passes.rerun(variants)
    return read(decisions, torch.cat([residuals[model.layers] for residuals in by_layer]))


@shrinking
def measure(
    model: Model, read: Reader, decisions: Sequence[Decision], edits: Sequence[Sequence[NodeEdit]]
) -> np.ndarray:
    """(decisions, the fields of a Reading) under each one's edits. Those with none cost no pass."""
    readings = np.zeros((len(decisions), len(Reading._fields)), dtype=np.float32)

    def keep(rows: list[int], reading: Reading) -> None:
        readings[rows] = torch.stack([field.float() for field in reading], 1).cpu().numpy()

    unedited = [i for i in range(len(decisions)) if not edits[i]]
    if unedited:
        plain = [decisions[i] for i in unedited]
        keep(unedited, read(plain, final_rows(plain)))

    # A batch is rerun from its lowest edit up, so those that start alike go together.
    edited = [i for i in range(len(decisions)) if edits[i]]
    edited.sort(key=lambda i: min(edit.layer for edit in edits[i]))
    for batch in batches(model, [decisions[i] for i in edited]):
        rows = edited[batch]
        keep(rows, read_under(model, read, [decisions[i] for i in rows], [edits[i] for i in rows]))
    return readings


def _held(mask: Tensor, values: Tensor, activations: Tensor) -> Tensor:
    return torch.where(mask, values, activations)


def holding(decision: Decision, held: np.ndarray, values: Tensor) -> list[NodeEdit]:
    """Edits that hold some neurons at `values`. `held` is a mask; both are (layers, neurons)."""
    mask = torch.as_tensor(held, device=values.device)
    return [
        NodeEdit(layer, decision.site, partial(_held, mask[layer], values[layer]), "neurons")
        for layer in np.flatnonzero(held.any(1)).tolist()
    ]

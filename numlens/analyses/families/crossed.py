"""Pairs that cross numerals with units, run as one tree, and the weight that each cue has in their margins.

A block of four pairs shares its first quantity, so a pair costs about nine tokens, with gradients or edits too.
Margins here are the logit difference at the decision token, signed so that positive calls the first the larger.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor

from numlens.core import scheduler
from numlens.core.files import Arrays
from numlens.core.intervals import resamples
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import NodeEdit, Variant
from numlens.fitted.families import Held
from numlens.interventions.families import holding, neuron_nodes
from numlens.quantities import Pair, read_pair, read_unit
from numlens.quantities.generate import Split, natural_numeral, split_of
from numlens.quantities.settings import setting
from numlens.quantities.typed import free_value
from numlens.task.activations import cue_array
from numlens.task.gradients import Probe, backward
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import nodes
from numlens.task.prompts import Prompt
from numlens.task.questions import Placed, ask, run_rows
from numlens.task.scoring import decisions

BLOCK = 4
_TRIES = 300  # second numerals, before another first quantity is drawn


def crossed_pairs(settings: Sequence[str], blocks: int, split: Split, close: bool = False) -> list[Pair]:
    """Blocks of two second numerals by two second units; with `close`, four by one within ten times the first unit.

    Only training pairs and close ones may have equal units.
    """
    rng = random.Random(f"crossed/{split}/{close}")
    pairs = []
    for name in islice(cycle(settings), blocks):
        block: list[Pair] = []
        while len(block) < BLOCK:
            block = list(islice(_block(rng, setting(name).units, split, close), BLOCK))
        pairs += block
    return pairs


def _numeral(rng: random.Random) -> str:
    """Round, and drawn apart from the units: near ties would let the units predict it, and so blur the families."""
    return natural_numeral(free_value(rng), digits=rng.choice([1, 2]))


def _block(rng: random.Random, units: Sequence[str], split: Split, close: bool) -> Iterator[Pair]:
    first_unit = rng.choice(units)
    first = _numeral(rng)
    if close:
        size = read_unit(first_unit).size
        near = [unit for unit in units if abs(math.log10(read_unit(unit).size / size)) < 1.01]
        others = [rng.choice(near)]
    else:
        others = rng.sample([unit for unit in units if unit != first_unit or split == "train"], 2)
    for second in dict.fromkeys(_numeral(rng) for _ in range(_TRIES)):
        pairs = [read_pair(f"{first} {first_unit}", f"{second} {unit}") for unit in others]
        if all(pair.truth != "tie" and split_of(pair) == split for pair in pairs):
            yield from pairs


@dataclass
class _Stretch:
    """Questions whose shared nodes are the same named tokens in all: "1" ends one numeral, and only begins "1.5"."""

    placed: dict[int, Placed] = field(default_factory=dict)
    named: dict[int, dict[str, int]] = field(default_factory=dict)
    tokens: dict[int, str] = field(default_factory=dict)  # by node; empty for one with no name

    def agrees_with(self, tokens: dict[int, str]) -> bool:
        return all(self.tokens.get(node, name) == name for node, name in tokens.items())

    def under(self, edits: Sequence[NodeEdit]) -> Variant:
        """Only the first block has been run, so every node is run again."""
        trace = next(iter(self.placed.values())).trace
        wanted = [placed.decision for placed in self.placed.values()]
        roots = {trace.tree.path(decision)[0] for decision in wanted}
        from_the_start = [NodeEdit(0, root, torch.clone) for root in roots]
        return Variant(trace, [*from_the_start, *edits], wanted)


def _rows(model: Model, prompt: Prompt, pairs: Sequence[Pair]) -> Iterator[list[_Stretch]]:
    for row in run_rows(model, [ask(model, prompt, pair) for pair in pairs], "decision", stop=1):
        stretches: list[_Stretch] = []
        for index, placed in row.items():
            named = nodes(model, placed, pairs[index])
            tokens = dict.fromkeys(placed.trace.tree.path(placed.decision), "") | neuron_nodes(named)
            stretch = next((stretch for stretch in stretches if stretch.agrees_with(tokens)), None)
            if stretch is None:
                stretch = _Stretch()
                stretches.append(stretch)
            stretch.placed[index] = placed
            stretch.named[index] = named
            stretch.tokens |= tokens
        yield stretches


def _margins(model: Model, row: Sequence[_Stretch], edits: Sequence[Sequence[NodeEdit]]) -> Tensor:
    """`edits` has those of each stretch."""
    reruns = model.passes.rerun([stretch.under(its_edits) for stretch, its_edits in zip(row, edits, strict=True)])
    placed = [question for stretch in row for question in stretch.placed.values()]
    return placed[0].question.prompt.sign * decisions(model, placed, [rows[model.layers] for rows in reruns])


@shrinking
def read_neurons(model: Model, prompt: Prompt, pairs: Sequence[Pair], graded: bool) -> Arrays:
    """`activations` (pairs, tokens, layers, neurons).

    If `graded`, also the sums over the pairs of their margins' gradients, `slopes`, and of the squares, `squares`.
    Pairs that share a token share its gradient equally.
    """
    shape = (len(NEURON_TOKENS), model.layers, model.neurons)
    activations = np.zeros((len(pairs), *shape), np.float16)
    gradient_sums = np.zeros(shape, np.float32)
    gradient_squares = np.zeros(shape, np.float32)
    for row in _rows(model, prompt, pairs):
        probes = [Probe("neurons", model.layers, filter(stretch.tokens.get, stretch.tokens)) for stretch in row]
        with torch.set_grad_enabled(graded), scheduler.turn():
            margins = _margins(model, row, [probe.edits for probe in probes])
            if graded:
                backward(margins.sum(), probes)
        for stretch, probe in zip(row, probes, strict=True):
            nodes_by_pair = np.array([[named[name] for name in NEURON_TOKENS] for named in stretch.named.values()])
            for index, read_nodes in zip(stretch.named, nodes_by_pair, strict=True):
                activations[index] = probe.values(read_nodes.tolist()).clamp(-6e4, 6e4).cpu().numpy()
                if graded:
                    sharers = model.tensor((nodes_by_pair == read_nodes).sum(0))[:, None, None]
                    share = (probe.gradients(read_nodes.tolist()) / sharers).cpu().numpy()
                    gradient_sums += share
                    gradient_squares += share**2
    if graded:
        return {"activations": activations, "slopes": gradient_sums, "squares": gradient_squares}
    return {"activations": activations}


@shrinking
def held_margins(model: Model, prompt: Prompt, pairs: Sequence[Pair], holds: Sequence[Sequence[Held]]) -> np.ndarray:
    """(pairs, holds): the margins with each set of neurons held."""
    margins = np.zeros((len(pairs), len(holds)), np.float32)
    for row in _rows(model, prompt, pairs):
        order = [index for stretch in row for index in stretch.placed]
        for column, held in enumerate(holds):
            edits = [holding(model, held, stretch.tokens) for stretch in row]
            margins[order, column] = _margins(model, row, edits).cpu().numpy()
    return margins


def cue_weights(
    job: Job, stage: str, model: Model, prompt: Prompt, pairs: Sequence[Pair], holds: Sequence[Sequence[Held]]
) -> np.ndarray:
    """(resamples of whole blocks, holds, 2): the number's and the unit's weight, in nats per standard deviation."""

    def work(span: range) -> Arrays:
        return {"margins": held_margins(model, prompt, pairs[span.start : span.stop], holds)}

    margins = job.gather(stage, len(pairs), 4 * BLOCK, work)["margins"]
    cues = cue_array(pairs)
    columns = np.column_stack([cues / np.maximum(cues.std(0), 1e-9), np.ones(len(pairs))])
    weighted = np.repeat(resamples(len(pairs) // BLOCK), BLOCK, axis=1)[:, None] * columns.T
    return (np.linalg.pinv(weighted @ columns) @ weighted @ margins)[:, :2].transpose(0, 2, 1)

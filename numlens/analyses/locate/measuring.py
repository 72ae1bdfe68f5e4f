"""Rank a model's parts on one half of the pairs, and knock the leading ones out on the other.

Every figure is the mean of a pair's two orders, and is positive towards the true answer. The map, the heads and the
neurons are first-order estimates, from one backward pass for each order. The test really makes the reported edit.

Intervals are over pairs, with no correction for the number of parts.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.locate.halves import Case, Halves
from numlens.analyses.locate.study import Findings, HeadEffect, NeuronEffect, PairResult, merged
from numlens.core import scheduler
from numlens.core.files import Arrays
from numlens.core.intervals import simultaneous
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.changes import changes, editors, require_places
from numlens.interventions.edits import Clamp, Edits
from numlens.interventions.families import neuron_nodes
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair, read_pair
from numlens.task.gradients import Probe, backward
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun
from numlens.task.questions import InPrefix, Question, ask, run, run_whole
from numlens.task.routes import STEPS, named_residuals, path_rule
from numlens.task.scoring import edited_margins, score
from numlens.task.sources import default_source
from numlens.task.thinking import thinking_about

_LISTED_NEURONS = 100
#: A part is neither listed nor chosen if its effect is less than this share of the largest of its kind.
_NEGLIGIBLE = 1e-3
#: Pairs. A shard of the first half holds three sums for every neuron.
_SHARD = 16


class _Reader:
    """The probes of one order. Its first variant is the question itself, and the others lie towards the source."""

    def __init__(
        self, asked: PairRun, edits: Sequence[NodeEdit], residuals: Tensor, source: Tensor, steps: int
    ) -> None:
        model = asked.model
        self.asked = asked
        self._named = asked.nodes
        self._step = source - residuals
        nodes = self._named.values()
        points, self._weights = path_rule(steps)
        states = [dict(zip(nodes, residuals.lerp(source, point), strict=True)) for point in points]
        self._path = [Probe("residual", model.layers, nodes, state) for state in (None, *states)]
        self._neuron_nodes = [self._named[token] for token in NEURON_TOKENS] if model.neurons else []
        self._neurons = Probe("neurons", model.layers, self._neuron_nodes)
        self._heads = Probe("heads", model.layers, [asked.placed.decision] if model.heads else [])

        self.probes = [*self._path, self._neurons, self._heads]
        at_start = [*self._path[0].edits, *self._neurons.edits, *self._heads.edits]
        readings = [at_start, *(probe.edits for probe in self._path[1:])]
        self.variants = [asked.placed.under([*edits, *reading]) for reading in readings]

    def estimates(self) -> dict[str, Tensor]:
        """After the backward pass."""
        model = self.asked.model
        gradients = [probe.gradients(self._named.values()) for probe in self._path]
        mean_gradient = sum(weight * gradient for weight, gradient in zip(self._weights, gradients, strict=True))
        heads = model.tensor(np.zeros((model.layers, model.heads)))
        for layer, products in self._heads.products(self.asked.placed.decision).items():
            heads[layer] = -products.view(model.heads, -1).sum(1)
        estimates = {"flow": (self._step * mean_gradient).sum(2).T, "heads": heads}
        if self._neuron_nodes:
            # Two names may be one token, as in a bare numeral. Its neurons count once.
            counted = model.tensor([token in neuron_nodes(self._named).values() for token in NEURON_TOKENS])
            estimates["activations"] = self._neurons.values(self._neuron_nodes)
            estimates["gradients"] = self._neurons.gradients(self._neuron_nodes) * counted[:, None, None]
            estimates["products"] = estimates["activations"] * estimates["gradients"]
        return estimates


@dataclass(frozen=True)
class Locator:
    """`edits` are the user's own, under which everything is measured."""

    model: Model
    edits: Edits
    fitted: Fitted

    def _question(self, case: Case, pair: Pair, swapped: bool) -> Question:
        """A counterfactual pair gets the case's own reasoning: it is read only at tokens that line up."""
        thinking = thinking_about(self.model, case.prompt, case.pair)
        thought = thinking.orders[swapped].text if thinking else None
        return ask(self.model, case.prompt, pair, swapped, thought)

    def orders(self, case: Case) -> list[PairRun]:
        questions = [self._question(case, case.pair, swapped) for swapped in (False, True)]

        def asked_by(runner: Callable[..., Sequence]) -> list[PairRun]:
            typed, swapped = runner(self.model, questions)
            return [PairRun(self.model, case.pair, typed), PairRun(self.model, case.pair, swapped, swapped=True)]

        orders = asked_by(run)
        try:
            for asked in orders:
                changes(asked, self.edits, self.fitted)
        except InPrefix:
            return asked_by(run_whole)
        return orders

    def _residuals(self, asked: PairRun, edits: Sequence[NodeEdit]) -> Tensor:
        """(named tokens, layers, width), under the edits."""
        if not edits:
            return named_residuals(asked)
        nodes = asked.nodes.values()
        probe = Probe("residual", self.model.layers, nodes)
        self.model.passes.rerun([asked.placed.under([*edits, *probe.edits], "decision")])
        return probe.values(nodes)

    def _source_residuals(self, case: Case) -> list[Tensor]:
        """Those of the counterfactual pair, in both orders."""
        source = read_pair(*default_source(case.pair))
        typed, swapped = run(self.model, [self._question(case, source, order) for order in (False, True)], "decision")
        orders = [PairRun(self.model, source, typed), PairRun(self.model, source, swapped, swapped=True)]
        return [named_residuals(asked) for asked in orders]

    def read(self, case: Case, orders: Sequence[PairRun]) -> Arrays:
        """`margin`; `flow` (layers, tokens); `heads` (layers, heads); and three arrays (tokens, layers, neurons)."""
        model = self.model
        # Where the units are alike, the source exchanges the numerals. A path to it would exchange the answers that are
        # copied as well, and its gradients would cancel.
        has_two_units = case.pair.cues is not None and case.pair.cues.unit != 0
        steps = STEPS if has_two_units else 1
        readers = []
        for asked, source in zip(orders, self._source_residuals(case), strict=True):
            edits = changes(asked, self.edits, self.fitted)
            readers.append(_Reader(asked, edits, self._residuals(asked, edits), source, steps))

        variants = [variant for reader in readers for variant in reader.variants]
        questions = [reader.asked.placed.question for reader in readers for _ in reader.variants]
        with torch.enable_grad(), scheduler.turn():
            final_rows = [rows[model.layers] for rows in model.passes.rerun(variants)]
            margins = case.sign * score(model, questions, final_rows).margins
            backward(margins.sum(), [probe for reader in readers for probe in reader.probes])

        typed, swapped = (reader.estimates() for reader in readers)
        means = {name: (typed[name] + swapped[name]) / 2 for name in typed}
        means["margin"] = margins[::steps].detach().mean()
        return {name: values.cpu().numpy() for name, values in means.items()}

    def knocked_out(self, case: Case, orders: Sequence[PairRun], chosen: Edits) -> np.ndarray:
        """The margin with the chosen parts knocked out, and under the control that an experiment gives them."""
        together = merged(self.edits, chosen)
        control = editors(self.model, chosen, Fitted()).get("control")
        cases = [(asked.placed, changes(asked, together, self.fitted)) for asked in orders]
        for asked in orders:
            random_edits = control(asked.placed, case.pair, asked.swapped) if control else []
            cases.append((asked.placed, [*changes(asked, self.edits, self.fitted), *random_edits]))
        return case.sign * edited_margins(self.model, cases).view(2, 2).mean(1).cpu().numpy()


def _shards(job: Job, stage: str, cases: Sequence[Case], measure: Callable[[Case], Arrays]) -> Iterator[Arrays]:
    """Arrays whose names begin with "sum_" are summed over a shard's pairs, and the others are stacked."""

    def work(span: range) -> Arrays:
        sums: Arrays = {}
        by_pair = []
        for place in span:
            job.progress(stage, place, len(cases))
            arrays = measure(cases[place])
            for name in [name for name in arrays if name.startswith("sum_")]:
                sums[name] = sums.get(name, 0) + arrays.pop(name)
            by_pair.append(arrays)
        return sums | {name: np.stack([arrays[name] for arrays in by_pair]) for name in by_pair[0]}

    return job.shards(stage, len(cases), _SHARD, work)


def _gathered(shards: Iterator[Arrays]) -> Arrays:
    gathered = next(shards)
    for shard in shards:
        for name, values in shard.items():
            so_far = gathered[name]
            gathered[name] = so_far + values if name.startswith("sum_") else np.concatenate([so_far, values])
    return gathered


def _strongest(effects: np.ndarray, count: int) -> list[tuple[int, ...]]:
    """The places of the largest positive effects."""
    flat = effects.ravel()
    worthy = np.flatnonzero(flat > _NEGLIGIBLE * np.abs(flat).max(initial=0))
    ranked = worthy[np.argsort(-flat[worthy], kind="stable")[:count]]
    return [tuple(map(int, np.unravel_index(place, effects.shape))) for place in ranked]


def _chosen_heads(effects: np.ndarray, count: int) -> list[tuple[int, ...]]:
    """At most half of a layer's heads, so that as many others are left for the control."""
    chosen: list[tuple[int, ...]] = []
    in_layer: Counter[int] = Counter()
    for layer, index in _strongest(effects, effects.size):
        if len(chosen) < count and in_layer[layer] < effects.shape[1] // 2:
            chosen.append((layer, index))
            in_layer[layer] += 1
    return chosen


def _neuron_estimates(locator: Locator, first: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each neuron's mean, and the mean effect of clamping it there. Both are (tokens, layers, neurons)."""
    if not locator.model.neurons:
        return np.zeros((0, 0, 0)), np.zeros((0, 0, 0))
    count = len(first["margin"])
    means = first["sum_activations"] / count
    effects = (means * first["sum_gradients"] - first["sum_products"]) / count
    for clamp in locator.edits.clamp:
        if clamp.token in NEURON_TOKENS:
            effects[NEURON_TOKENS.index(clamp.token), clamp.layer, clamp.neuron] = 0
    return means, effects


def find_parts(job: Job, locator: Locator, halves: Halves, top_neurons: int, top_heads: int) -> Findings:
    model = locator.model
    require_places(model, locator.edits)
    neuron_arrays = ("activations", "gradients", "products")

    def rank(case: Case) -> Arrays:
        read = locator.read(case, locator.orders(case))
        return {f"sum_{name}" if name in neuron_arrays else name: values for name, values in read.items()}

    first = _gathered(_shards(job, "Ranking parts on half of the pairs", halves.choosing, rank))
    # The parts that carry the model's own answer are those without which it would lean less the way that it does.
    against_its_answer = -1 if first["margin"].mean() > 0 else 1
    means, effects = _neuron_estimates(locator, first)
    chosen_neurons = _strongest(against_its_answer * effects, top_neurons)
    chosen_heads = _chosen_heads(against_its_answer * first["heads"].mean(0), top_heads)
    listed = sorted({*chosen_neurons, *_strongest(np.abs(effects), _LISTED_NEURONS)}, key=lambda at: -abs(effects[at]))
    clamps = {at: Clamp(at[1], at[2], NEURON_TOKENS[at[0]], float(f"{means[at]:.4g}")) for at in listed}
    chosen = Edits.checked(clamp=[clamps[at] for at in chosen_neurons], heads=chosen_heads)

    def test(case: Case) -> Arrays:
        orders = locator.orders(case)
        read = locator.read(case, orders)
        neurons = [clamps[at].value * read["gradients"][at] - read["products"][at] for at in listed]
        kept = {name: values for name, values in read.items() if name not in neuron_arrays}
        return kept | {"neurons": np.array(neurons), "knocked_out": locator.knocked_out(case, orders, chosen)}

    second = _gathered(_shards(job, "Knocking them out on the other half", halves.held_out, test))

    flow, heads = (np.concatenate([first[name], second[name]]).astype(float) for name in ("flow", "heads"))
    heads_by_layer = model.read_weights().layout.heads
    pairs = [_pair_result(case, margin) for case, margin in zip(halves.choosing, first["margin"], strict=True)]
    for case, margin, (edited, control) in zip(halves.held_out, second["margin"], second["knocked_out"], strict=True):
        pairs.append(replace(_pair_result(case, margin), edited=float(edited), control=float(control)))
    return Findings(
        flow=[[simultaneous(cell, 1) for cell in layer] for layer in flow.transpose(1, 2, 0)],
        heads=[
            HeadEffect(layer, index, simultaneous(heads[:, layer, index], 1), (layer, index) in chosen_heads)
            for layer, index in np.ndindex(heads.shape[1:])
            if heads_by_layer[layer]
        ],
        neurons=[
            NeuronEffect(str(clamps[at]), float(effects[at]), simultaneous(by_pair, 1), at in chosen_neurons)
            for at, by_pair in zip(listed, second["neurons"].T.astype(float), strict=True)
        ],
        pairs=pairs,
    )


def _pair_result(case: Case, margin: float) -> PairResult:
    return PairResult(case.row, *case.pair.texts(), float(margin))

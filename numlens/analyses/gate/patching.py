"""Run the gate's trials. Every figure that is reported is a real patch; gradients only rank the heads and neurons.

A margin here is the logit difference at the decision token, which is twice as fast as scoring whole answers.

1. On the choosing items: patch the whole residual from the open question into the closed one, by layer and token. Rank
   the heads and neurons of the second quantity's last token. Then try fixed edits, made from those items' means.
2. On the held-out items, at that token: whole and blind patches by layer, patches of the leading heads and neurons, and
   the best edit, each beside a random one. A blind patch is the mean of the two numerals' whole patches.
3. Map the held-out units' tipping points under that edit. It is offered only if it improves them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.gate.contrasts import Item
from numlens.analyses.gate.study import CLOSED, OPEN, Candidate, Gate, Half, Trial
from numlens.analyses.tipping_map.study import tipping_map
from numlens.core import scheduler
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine import reading
from numlens.engine.hook_names import Place
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.changes import changes, controls
from numlens.interventions.edits import Clamp, Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import read_pair
from numlens.task.gradients import Probe, backward
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.positions import PairRun
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import Placed, ask, run
from numlens.task.routes import named_residuals
from numlens.task.scoring import decisions, edited_decisions

Part = Literal["heads", "neurons"]

_LAYERS_TRIED = 12
_PATCHED: dict[Part, tuple[int, ...]] = {"heads": (1, 4, 16), "neurons": (10, 100, 1000)}
_CLAMPED = (1, 10, 30, 100, 300)
_VECTOR_LAYERS = 3
_VECTOR_SIZES = (1, 2, 4)
_LISTED = 16  # heads and neurons
_CONTROL_DRAWS = 8


@dataclass(frozen=True)
class _Order:
    """An item in one order: the closed questions with the low and the high numeral, and then the open ones."""

    model: Model
    prompt: Prompt
    item: Item
    swapped: bool
    closed_only: bool = False

    @cached_property
    def asked(self) -> list[PairRun]:
        texts = self.item.closed() if self.closed_only else self.item.closed() + self.item.open(self.swapped)
        pairs = [read_pair(*pair) for pair in texts]
        placed = run(self.model, [ask(self.model, self.prompt, pair, self.swapped) for pair in pairs], "decision")
        return [PairRun(self.model, *question, self.swapped) for question in zip(pairs, placed, strict=True)]

    @cached_property
    def nodes(self) -> list[dict[str, int]]:
        return [asked.nodes for asked in self.asked]

    def _slopes(self, margins: Tensor) -> list[float]:
        low, high = margins.view(-1, 2).T
        return (self.prompt.sign * (high - low) / self.item.decades).tolist()

    @cached_property
    def unedited(self) -> list[float]:
        """The closed slope and the open one."""
        placed = [asked.placed for asked in self.asked]
        return self._slopes(
            decisions(self.model, placed, [question.trace.final[[question.decision]] for question in placed])
        )

    def edited(self, trials: Sequence[Sequence[list[NodeEdit]]]) -> list[float]:
        """The closed slope under each trial's edits of the low and the high numeral. The trials share one pass."""
        cases = [(asked.placed, edits) for trial in trials for asked, edits in zip(self.asked, trial, strict=False)]
        return self._slopes(edited_decisions(self.model, cases))

    def differences(self, layer: int, token: str) -> Tensor:
        """(2 numerals, width): the open residual less the closed one."""
        runs = zip(self.asked, self.nodes, strict=True)
        residuals = torch.stack([asked.placed.trace.residuals[layer][nodes[token]] for asked, nodes in runs]).float()
        return residuals[2:] - residuals[:2]

    def _probed(self, question: int, given: Tensor | None = None) -> "_Probed":
        """With `given`, (layers, width), the pass goes on from those residuals at the second quantity's last token."""
        node = self.nodes[question][SITE]
        layers = self.model.layers
        probes = {part: Probe(part, layers, [node]) for part in _parts(self.model)}
        setting = [] if given is None else Probe("residual", layers, [node], {node: given}).edits
        edits = [*setting, *chain.from_iterable(probe.edits for probe in probes.values())]
        return _Probed(self.asked[question].placed, node, probes, edits)

    def path(self) -> list["_Probed"]:
        """Both numerals closed, then halfway, then open, with the margin's gradient to their heads and neurons."""
        site = list(TOKENS).index(SITE)
        residuals = [named_residuals(asked)[site] for asked in self.asked]
        halfway = [self._probed(numeral, (residuals[numeral] + residuals[numeral + 2]) / 2) for numeral in (0, 1)]
        states = [self._probed(0), self._probed(1), *halfway, self._probed(2), self._probed(3)]
        with torch.enable_grad(), scheduler.turn():
            margins = edited_decisions(self.model, [(state.placed, state.edits) for state in states])
            backward(margins.sum(), [probe for state in states for probe in state.probes.values()])
        return states

    @cached_property
    def open_parts(self) -> dict[Part, Tensor]:
        """(2 numerals, layers, width)."""
        states = [self._probed(2), self._probed(3)]
        edited_decisions(self.model, [(state.placed, state.edits) for state in states])
        return {part: torch.cat([state.values(part) for state in states]) for part in _parts(self.model)}


@dataclass(frozen=True)
class _Probed:
    """The heads and neurons of one node of a question."""

    placed: Placed
    node: int
    probes: dict[Part, Probe]
    edits: list[NodeEdit]

    def values(self, part: Part) -> Tensor:
        """(1, layers, width)."""
        return self.probes[part].values([self.node])

    def gradients(self, part: Part) -> Tensor:
        return self.probes[part].gradients([self.node])


def _parts(model: Model) -> list[Part]:
    """Those that are alike in all of this model's layers."""
    parts: list[Part] = []
    if model.heads and all(model.read_weights().layout.heads):
        shapes = {reading.shape(model, Place(layer, "heads")) for layer in range(model.layers)}
        if len(shapes) == 1:
            parts.append("heads")
    if model.neurons:
        parts.append("neurons")
    return parts


def _residual_patch(order: _Order, trial: Trial, rng: np.random.Generator) -> list[list[NodeEdit]]:
    assert trial.layer is not None
    steps = order.differences(trial.layer, trial.token)
    if trial.kind == "blind":
        steps = steps.mean(0).expand_as(steps)
    if trial.control:
        direction = order.model.tensor(rng.standard_normal(steps.shape[1]))
        steps = steps.norm(dim=1, keepdim=True) * direction / direction.norm()
    return [
        [NodeEdit(trial.layer, nodes[trial.token], step.add)] for nodes, step in zip(order.nodes, steps, strict=False)
    ]


def _copied(indices: Tensor, source: Tensor, count: int, values: Tensor) -> Tensor:
    """`count` is how many heads or neurons the vector holds."""
    return values.view(count, -1).index_copy(0, indices, source.view(count, -1)[indices]).flatten()


def _part_patch(order: _Order, part: Part, places: np.ndarray, rng: np.random.Generator | None) -> list[list[NodeEdit]]:
    """`places` are (layer, index). With `rng`, as many others of each layer are patched in their place."""
    model = order.model
    count = getattr(model, part)
    edits: list[list[NodeEdit]] = [[], []]
    for layer in np.unique(places[:, 0]).tolist():
        indices = places[places[:, 0] == layer, 1]
        if rng:
            indices = np.argsort(rng.random(count) + np.isin(range(count), indices))[: len(indices)]
        patched = torch.tensor(indices, device=model.identity.device)
        for numeral, source in enumerate(order.open_parts[part][:, layer]):
            edits[numeral].append(
                NodeEdit(layer, order.nodes[numeral][SITE], partial(_copied, patched, source, count), part)
            )
    return edits


def _fixed_edit(order: _Order, candidate: Candidate, draw: int | None) -> list[list[NodeEdit]]:
    """Exactly what the candidate's keywords do in `compare`; or, given a draw, one of its controls there."""
    edits = Edits.checked(**candidate.keywords)
    if draw is None:
        return [changes(asked, edits, Fitted()) for asked in order.asked[:2]]
    return [controls(asked, edits, Fitted(), draw + 1)[draw] for asked in order.asked[:2]]


def _slopes(order: _Order, trials: Sequence[Trial], edits_of: Callable[[Trial], list[list[NodeEdit]]]) -> list[float]:
    """A pass starts at its lowest edit. So neighbouring trials of one layer share one, as do those of many layers."""
    slopes = []
    for _, together in groupby(trials, lambda trial: trial.layer):
        slopes += order.edited([edits_of(trial) for trial in together])
    return slopes


def _attributions(order: _Order) -> Arrays:
    """Estimates of what patching each head and neuron would add to the slope, and the sums that estimate a clamp.

    A shut gate has no gradient, so gradients are averaged from closed to open, by Simpson's rule.
    """
    parts = _parts(order.model)
    states = order.path() if parts else []
    # Each numeral's share in the slope.
    weights = order.model.tensor([-1, 1])[:, None, None] * order.prompt.sign / order.item.decades
    arrays: dict[str, Tensor] = {}
    for part in parts:
        closed, _, opened = torch.cat([state.values(part) for state in states]).chunk(3)
        at_closed, halfway, at_open = torch.cat([state.gradients(part) for state in states]).chunk(3)
        gradients = weights * (at_closed + 4 * halfway + at_open) / 6
        gains = ((opened - closed) * gradients).sum(0)
        arrays[part] = gains.view(len(gains), getattr(order.model, part), -1).sum(2)
        if part == "neurons":
            arrays["open_neurons"] = opened.mean(0)
            arrays["gradients"] = gradients.sum(0)
            arrays["products"] = (closed * gradients).sum(0)
    return {name: values.cpu().numpy() for name, values in arrays.items()}


def _leading(gains: np.ndarray) -> np.ndarray:
    """The (layer, index) of those with a gain, from the largest."""
    ranked = np.argsort(-gains, axis=None, kind="stable")[: int((gains > 0).sum())]
    return np.column_stack(np.unravel_index(ranked, gains.shape))


def _sizes(wanted: Sequence[int], available: int) -> list[int]:
    return sorted({min(size, available) for size in wanted} - {0})


def _in_four_digits(value: float) -> float:
    return float(f"{value:.4g}")


def _candidates(choosing: Half, means: Arrays) -> list[Candidate]:
    """The means are over both orders, so whatever says which of the two units is the larger cancels out of them."""
    at_site = [trial for trial in choosing.of_kind("whole") if trial.token == SITE]
    strongest = sorted(at_site, key=lambda trial: -choosing.gain(trial).value)[:_VECTOR_LAYERS]
    candidates = []
    for layer in sorted(trial.layer or 0 for trial in strongest):
        for size in _VECTOR_SIZES:
            vector = [_in_four_digits(value) for value in size * means["differences"][layer]]
            candidates.append(Candidate(Trial("vector", layer, size=size), vector=vector))
    if "neurons" not in means:
        return candidates
    neurons = _leading(means["open_neurons"] * means["gradients"] - means["products"]).tolist()
    for size in _sizes(_CLAMPED, len(neurons)):
        clamps = [
            Clamp(layer, index, SITE, _in_four_digits(means["open_neurons"][layer, index]))
            for layer, index in neurons[:size]
        ]
        candidates.append(Candidate(Trial("clamp", size=size), clamp=[str(clamp) for clamp in clamps]))
    return candidates


@dataclass(frozen=True)
class _Run:
    job: Job
    model: Model
    prompt: Prompt

    @property
    def layers(self) -> range:
        return range(0, self.model.layers, max(1, self.model.layers // _LAYERS_TRIED))

    def stage(
        self, title: str, items: Sequence[Item], measure: Callable[[_Order, int], Arrays], closed_only: bool = False
    ) -> tuple[list[list[list[float]]], Arrays]:
        """`measure`'s slopes as (trials, items, orders), and the mean of each of its other arrays.

        It is given an order and a number of that order's own.
        """

        def work(span: range) -> Arrays:
            orders = [
                _Order(self.model, self.prompt, items[span.start], swapped, closed_only) for swapped in (False, True)
            ]
            typed, swapped = (measure(order, 2 * span.start + place) for place, order in enumerate(orders))
            slopes = np.stack([typed.pop("slopes"), swapped["slopes"]], 1)
            return {"slopes": slopes} | {name: (typed[name] + swapped[name]) / 2 for name in typed}

        slopes = []
        means: Arrays = {}
        for arrays in self.job.shards(title, len(items), 1, work):
            slopes.append(arrays.pop("slopes"))
            means = {name: means.get(name, 0) + values / len(items) for name, values in arrays.items()}
        return np.stack(slopes, 1).round(4).tolist(), means

    def mapped(self, setting: str, items: list[Item]) -> tuple[Half, Arrays]:
        trials = [Trial("whole", layer, token) for layer in self.layers for token in TOKENS]

        def measure(order: _Order, number: int) -> Arrays:
            edits_of = partial(_residual_patch, order, rng=np.random.default_rng(number))
            # A token that has seen no difference needs no pass: its patch changes nothing.
            differing = [trial for trial in trials if _has_seen_a_difference(order, trial.token)]
            patched = dict(zip(differing, _slopes(order, differing, edits_of), strict=True))
            slopes = order.unedited + [patched.get(trial, order.unedited[0]) for trial in trials]
            differences = torch.stack([order.differences(layer, SITE).mean(0) for layer in range(self.model.layers)])
            return {"slopes": np.array(slopes), "differences": differences.cpu().numpy(), **_attributions(order)}

        slopes, means = self.stage("Patching by layer and token", items, measure)
        return Half(setting, items, [CLOSED, OPEN, *trials], slopes), means

    def searched(self, choosing: Half, candidates: Sequence[Candidate]) -> Half:
        by_trial = {candidate.trial: candidate for candidate in candidates}

        def measure(order: _Order, number: int) -> Arrays:
            slopes = _slopes(order, list(by_trial), lambda trial: _fixed_edit(order, by_trial[trial], None))
            return {"slopes": np.array(slopes)}

        slopes, _ = self.stage("Trying edits", choosing.items, measure, closed_only=True)
        return Half(choosing.setting, choosing.items, [*choosing.trials, *by_trial], choosing.slopes + slopes)

    def tested(self, setting: str, items: list[Item], leading: dict[Part, np.ndarray], best: Candidate) -> Half:
        trials = []
        for layer in self.layers:
            trials += [Trial("whole", layer), Trial("blind", layer), Trial("blind", layer).random]
        for part, places in leading.items():
            for size in _sizes(_PATCHED[part], len(places)):
                trials += [Trial(part, size=size), Trial(part, size=size).random]
        trials += [best.trial, best.trial.random]

        def measure(order: _Order, number: int) -> Arrays:
            rng = np.random.default_rng(number)

            def edits_of(trial: Trial) -> list[list[NodeEdit]]:
                if trial.kind in ("whole", "blind"):
                    return _residual_patch(order, trial, rng)
                if trial.kind in ("heads", "neurons"):
                    places = leading[trial.kind][: trial.size]
                    return _part_patch(order, trial.kind, places, rng if trial.control else None)
                return _fixed_edit(order, best, number % _CONTROL_DRAWS if trial.control else None)

            return {"slopes": np.array(order.unedited + _slopes(order, trials, edits_of))}

        slopes, _ = self.stage("Testing on held-out units", items, measure)
        return Half(setting, items, [CLOSED, OPEN, *trials], slopes)


def _has_seen_a_difference(order: _Order, token: str) -> bool:
    """Whether the text up to this token differs between the closed questions and the open ones."""
    seen = []
    for asked, nodes in zip(order.asked, order.nodes, strict=True):
        tree = asked.placed.trace.tree
        seen.append([tree.tokens[node] for node in tree.path(nodes[token])])
    return seen[:2] != seen[2:]


def find_gate(
    job: Job, model: Model, made_for: Provenance, choosing: tuple[str, list[Item]], held_out: tuple[str, list[Item]]
) -> Gate:
    """Each half is a setting and its items."""
    study = _Run(job, model, made_for.prompt)
    first_half, means = study.mapped(*choosing)
    leading = {part: _leading(means[part]) for part in _parts(model)}
    candidates = _candidates(first_half, means)
    first_half = study.searched(first_half, candidates)
    # More than the missing slope counts for nothing, so the first and smallest edit that gives it all back wins.
    missing = first_half.gain(OPEN).value
    best = max(candidates, key=lambda candidate: min(missing, first_half.gain(candidate.trial).value))

    second_half = study.tested(*held_out, leading, best)
    tipping = tipping_map(model, second_half.setting, prompt=made_for.prompt, progress=job.progress, **best.keywords)

    def names(part: Part) -> list[str]:
        return [f"{layer}.{index}" for layer, index in leading.get(part, np.zeros((0, 2)))[:_LISTED]]

    contrast = first_half.items[0].contrast
    return Gate(made_for, contrast, first_half, second_half, names("heads"), names("neurons"), best, tipping)

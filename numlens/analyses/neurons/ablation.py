"""Knock neurons out, or keep only some, on test prompts and beside random neurons of the same layers."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from numlens.analyses.neurons.decisions import Decision, holding, measure
from numlens.analyses.neurons.findings import Faithfulness, Knockout
from numlens.analyses.neurons.task import KnockoutPlan, NeuronTask
from numlens.core import intervals
from numlens.core.files import Arrays
from numlens.core.jobs import Job

#: The columns of a prompt's results: its decisions' summed lead, whether all are right, their mean level, and how many
#: neurons were held.
_LEAD, _RIGHT, _LEVEL, _HELD = range(4)
_SHARD = 25
_LEAST_RIGHT = 5  # answers, for faithfulness to be measured

#: For a decision, some neurons as a mask of (layers, neurons).
Choice = Callable[[Decision], np.ndarray]


def as_many(chosen: np.ndarray, rng: np.random.Generator, among: np.ndarray | None = None) -> np.ndarray:
    """A mask of as many other neurons in each layer, drawn from `among` as far as that has enough."""
    drawn = np.zeros_like(chosen)
    for layer in np.flatnonzero(chosen.any(1)):
        # The lowest keys are drawn, so neurons outside `among` come later, and the chosen ones last.
        keys = rng.random(len(chosen[layer]))
        keys[chosen[layer]] += 2
        if among is not None:
            keys[~among[layer]] += 1
        drawn[layer, np.argsort(keys)[: chosen[layer].sum()]] = True
    return drawn


class _Trials:
    """Some prompts, run once, and then measured under any number of edits."""

    def __init__(self, task: NeuronTask, prompts: Sequence[Any], seed: int) -> None:
        self.task = task
        self.prompts = prompts
        self.seed = seed
        self.decisions = [decision for row in task.run(prompts, ends=True) for decision in row]

    def _mask(self, neurons: np.ndarray, decision: Decision) -> np.ndarray:
        """Those of some rows of (place, layer, index) that are at the decision's place."""
        model = self.task.model
        _, layers, indices = neurons[neurons[:, 0] == decision.place].T
        mask = np.zeros((model.layers, model.neurons), dtype=bool)
        mask[layers, indices] = True
        return mask

    def _nothing(self, _: Decision) -> np.ndarray:
        return np.zeros((self.task.model.layers, self.task.model.neurons), dtype=bool)

    def _matched(self, choose: Choice, among: np.ndarray | None = None) -> Choice:
        """The matched control of a choice. A prompt gets the same one whatever it is run with."""

        def control(decision: Decision) -> np.ndarray:
            text = self.task.text(self.prompts[decision.prompt])
            rng = np.random.default_rng([self.seed, decision.place, zlib.crc32(text.encode())])
            return as_many(choose(decision), rng, None if among is None else self._mask(among, decision))

        return control

    def _under(self, held: Choice, baselines: Tensor | None = None) -> np.ndarray:
        """(prompts, 4), with each decision's `held` neurons silenced or, if given, at its place's `baselines`."""
        task = self.task
        edits = []
        counts = []
        for decision in self.decisions:
            mask = held(decision)
            values = task.silenced if baselines is None else baselines[decision.place]
            edits.append(holding(decision, mask, values) if mask.any() else [])
            counts.append(mask.sum())
        by_decision = np.column_stack([measure(task.model, task.read, self.decisions, edits), counts])
        owners = np.array([decision.prompt for decision in self.decisions])
        results = []
        for prompt in range(len(self.prompts)):
            leads, right, levels, neurons = by_decision[owners == prompt].T
            results.append((leads.sum(), right.all(), levels.mean(), neurons.sum()))
        return np.array(results)

    def unedited(self) -> np.ndarray:
        return self._under(self._nothing)

    def knock_out(self, plan: KnockoutPlan) -> Arrays:
        by_prompt = [plan.choose(prompt) for prompt in self.prompts]

        def chosen(decision: Decision) -> np.ndarray:
            return self._mask(by_prompt[decision.prompt], decision)

        results = {"ablated": self._under(chosen), "random": self._under(self._matched(chosen))}
        if plan.others is not None:
            results["other"] = self._under(self._matched(chosen, plan.others))
        return results

    def keep_only(self, kept: np.ndarray, baselines: np.ndarray, right: np.ndarray) -> Arrays:
        """On the prompts that are `right`, hold every searched neuron at its mean, except the kept or random ones."""
        model = self.task.model
        searched = np.arange(model.layers)[:, None] >= self.task.lowest
        values = model.tensor(baselines)

        def all_but(spared: Choice, decision: Decision) -> np.ndarray:
            if right[decision.prompt] and decision.place in kept[:, 0]:
                return searched & ~spared(decision)
            return self._nothing(decision)

        circuit = partial(self._mask, kept)
        choices: dict[str, Choice] = {
            "kept": circuit,
            "kept at random": self._matched(circuit),
            "none kept": self._nothing,
        }
        return {name: self._under(partial(all_but, spared), values) for name, spared in choices.items()}


def _knockout(name: str, results: Arrays, prefix: str) -> Knockout:
    plain = results["plain"]
    ablated = results[prefix + "ablated"]
    random = results[prefix + "random"]
    other = results.get(prefix + "other")
    return Knockout(
        name,
        neurons=float(ablated[:, _HELD].mean()),
        accuracy=intervals.proportion(plain[:, _RIGHT]),
        ablated_accuracy=intervals.proportion(ablated[:, _RIGHT]),
        random_accuracy=intervals.proportion(random[:, _RIGHT]),
        other_accuracy=None if other is None else intervals.proportion(other[:, _RIGHT]),
        cost=intervals.paired_difference(plain[:, _RIGHT], ablated[:, _RIGHT]),
        random_cost=intervals.paired_difference(plain[:, _RIGHT], random[:, _RIGHT]),
        lead_change=intervals.mean(ablated[:, _LEAD] - plain[:, _LEAD]),
        random_lead_change=intervals.mean(random[:, _LEAD] - plain[:, _LEAD]),
    )


def _faithfulness(results: Arrays) -> Faithfulness | None:
    right = results["plain"][:, _RIGHT] > 0
    n = int(right.sum())
    if n < _LEAST_RIGHT:
        return None
    weights = intervals.resamples(n)

    def gain(name: str) -> np.ndarray:
        """In each resample, how far the level lies above that with no neuron kept."""
        return weights @ (results[name][right, _LEVEL] - results["none kept"][right, _LEVEL])

    with np.errstate(divide="ignore", invalid="ignore"):
        kept = intervals.bootstrapped(gain("kept") / gain("plain"), n)
        random = intervals.bootstrapped(gain("kept at random") / gain("plain"), n)
    if kept is None:
        return None
    return Faithfulness(
        kept,
        random,
        kept_accuracy=intervals.proportion(results["kept"][right, _RIGHT]),
        none_accuracy=intervals.proportion(results["none kept"][right, _RIGHT]),
    )


def evaluate(
    job: Job,
    task: NeuronTask,
    prompts: Sequence[Any],
    seed: int,
    plans: Sequence[KnockoutPlan],
    circuit: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[list[Knockout], Faithfulness | None]:
    """Each plan's knock-out and, given the kept neurons and the baselines as `circuit`, their faithfulness."""
    prompts = sorted(prompts, key=task.text)  # those that begin alike share their tokens

    def shard(span: range) -> Arrays:
        trials = _Trials(task, prompts[span.start : span.stop], seed)
        results = {"plain": trials.unedited()}
        for i, plan in enumerate(plans):
            results |= {f"{i}/{name}": rows for name, rows in trials.knock_out(plan).items()}
        if circuit:
            results |= trials.keep_only(*circuit, right=results["plain"][:, _RIGHT] > 0)
        return results

    results = job.gather("Knocking out neurons", len(prompts), _SHARD, shard)
    knockouts = [_knockout(plan.name, results, f"{i}/") for i, plan in enumerate(plans)]
    return knockouts, _faithfulness(results) if circuit else None

"""Knock neurons out, or keep only some, on test prompts and beside random neurons of the same layers."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numlens.analyses.neurons.decisions import Decision, holding, measure
from numlens.analyses.neurons.findings import Faithfulness, Knockout
from numlens.analyses.neurons.task import KnockoutPlan, NeuronTask
from numlens.core import intervals
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine.traces import Edit

#: A prompt's row of results: its decisions' summed lead, whether all are right, their mean level, and neurons held.
_LEAD, _RIGHT, _LEVEL, _HELD = range(4)
_SHARD = 25
_LEAST_RIGHT = 5


def _mask(task: NeuronTask, rows: np.ndarray, place: int) -> np.ndarray:
    mask = np.zeros((task.model.layers, task.model.neurons), dtype=bool)
    own = rows[rows[:, 0] == place]
    mask[own[:, 1], own[:, 2]] = True
    return mask


def as_many(chosen: np.ndarray, rng: np.random.Generator, among: np.ndarray | None = None) -> np.ndarray:
    """A mask of as many other neurons in each layer, drawn from `among` as far as that has enough."""
    drawn = np.zeros_like(chosen)
    for layer in np.flatnonzero(chosen.any(1)):
        order = rng.random(chosen.shape[1]) + 2 * chosen[layer] + (0 if among is None else ~among[layer])
        drawn[layer, np.argsort(order)[: chosen[layer].sum()]] = True
    return drawn


class _Trials:
    """Some prompts, run once, and then measured under any number of edits."""

    def __init__(self, task: NeuronTask, prompts: Sequence[Any], seed: int) -> None:
        self.task, self.prompts, self.seed = task, prompts, seed
        self.decisions = [decision for row in task.run(prompts, ends=True) for decision in row]

    def rng(self, decision: Decision) -> np.random.Generator:
        """The same for a prompt whatever it is run with."""
        text = self.task.text(self.prompts[decision.prompt])
        return np.random.default_rng([self.seed, decision.place, zlib.crc32(text.encode())])

    def under(self, held: Callable[[Decision], np.ndarray | None], values: Any = None) -> np.ndarray:
        """(prompts, 4), with each decision's `held` neurons at its place's `values`, or else silenced."""
        task, counts = self.task, []
        edits: list[list[Edit]] = []
        for decision in self.decisions:
            mask = held(decision)
            at = task.silenced if values is None else values[decision.place]
            edits.append([] if mask is None else holding(decision, mask, at))
            counts.append(0 if mask is None else mask.sum())
        found = np.column_stack([measure(task.model, task.read, self.decisions, edits), counts])
        owners = np.array([decision.prompt for decision in self.decisions])
        own = [found[owners == prompt] for prompt in range(len(self.prompts))]
        return np.array([(r[:, _LEAD].sum(), r[:, _RIGHT].all(), r[:, _LEVEL].mean(), r[:, _HELD].sum()) for r in own])

    def knock_out(self, plan: KnockoutPlan) -> Arrays:
        rows = [plan.choose(prompt) for prompt in self.prompts]

        def chosen(decision: Decision) -> np.ndarray:
            return _mask(self.task, rows[decision.prompt], decision.place)

        found = {"ablated": self.under(chosen), "random": self.under(lambda d: as_many(chosen(d), self.rng(d)))}
        if (others := plan.others) is not None:
            found["other"] = self.under(lambda d: as_many(chosen(d), self.rng(d), _mask(self.task, others, d.place)))
        return found

    def keep_only(self, kept: np.ndarray, baselines: np.ndarray, right: np.ndarray) -> Arrays:
        """On the prompts that are `right`, hold every searched neuron at its mean but some."""
        searched = np.arange(self.task.model.layers)[:, None] >= self.task.lowest
        spared: dict[str, Callable[[np.ndarray, Decision], np.ndarray]] = {
            "kept": lambda own, _: own,
            "kept at random": lambda own, d: as_many(own, self.rng(d)),
            "none kept": lambda own, _: np.zeros_like(own),
        }
        values = self.task.model.tensor(baselines)

        def sparing(name: str) -> Callable[[Decision], np.ndarray | None]:
            return lambda d: (
                searched & ~spared[name](_mask(self.task, kept, d.place), d)
                if right[d.prompt] and d.place in kept[:, 0]
                else None
            )

        return {name: self.under(sparing(name), values) for name in spared}


def _knockout(name: str, plain: np.ndarray, found: Arrays) -> Knockout:
    ablated, random = found["ablated"], found["random"]
    return Knockout(
        name,
        float(ablated[:, _HELD].mean()),
        intervals.proportion(plain[:, _RIGHT]),
        intervals.proportion(ablated[:, _RIGHT]),
        intervals.proportion(random[:, _RIGHT]),
        intervals.proportion(found["other"][:, _RIGHT]) if "other" in found else None,
        *(intervals.paired_difference(plain[:, _RIGHT], edited[:, _RIGHT]) for edited in (ablated, random)),
        *(intervals.mean(edited[:, _LEAD] - plain[:, _LEAD]) for edited in (ablated, random)),
    )


def _faithfulness(found: Arrays) -> Faithfulness | None:
    right = found["plain"][:, _RIGHT] > 0
    if (n := int(right.sum())) < _LEAST_RIGHT:
        return None
    level = {name: intervals.resamples(n) @ rows[right, _LEVEL] for name, rows in found.items()}
    with np.errstate(divide="ignore", invalid="ignore"):
        kept, random = (
            intervals.bootstrapped((level[name] - level["none kept"]) / (level["plain"] - level["none kept"]), n)
            for name in ("kept", "kept at random")
        )
    accuracies = (intervals.proportion(found[name][right, _RIGHT]) for name in ("kept", "none kept"))
    return Faithfulness(kept, random, *accuracies) if kept else None


def evaluate(
    job: Job,
    task: NeuronTask,
    prompts: Sequence[Any],
    seed: int,
    plans: Sequence[KnockoutPlan],
    circuit: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[list[Knockout], Faithfulness | None]:
    """Each plan's knock-out; and, given the kept neurons and the baselines as `circuit`, their faithfulness."""
    prompts = sorted(prompts, key=task.text)  # those that begin alike share their tokens

    def shard(at: range) -> Arrays:
        trials = _Trials(task, prompts[at.start : at.stop], seed)
        found = {"plain": trials.under(lambda _: None)}
        for i, plan in enumerate(plans):
            found |= {f"{i}/{name}": rows for name, rows in trials.knock_out(plan).items()}
        return found | (trials.keep_only(*circuit, found["plain"][:, _RIGHT] > 0) if circuit else {})

    found = job.gather("Knocking out neurons", len(prompts), _SHARD, shard)
    knockouts = [
        _knockout(plan.name, found["plain"], {k.split("/")[1]: v for k, v in found.items() if k.startswith(f"{i}/")})
        for i, plan in enumerate(plans)
    ]
    return knockouts, _faithfulness(found) if circuit else None

"""Find a task's important neurons by attribution, and confirm some of them by real patching.

A neuron's effect is (activation − baseline) × gradient, averaged over training decisions. The baseline is its
mean: to first order, patching that in equals patching from every counterfactual prompt and averaging.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import torch

from numlens import intervals
from numlens.neurons import attribution
from numlens.neurons.decisions import Decision, final_rows, measure
from numlens.neurons.task import NeuronTask, Observed
from numlens.progress import silent
from numlens.store.files import Arrays
from numlens.store.jobs import Job

MOST_A_LAYER = 200

_SHARD = 60
_LEAST_DECISIONS = 10  # training ones, for a place to be studied
_PATCHES_A_SHARD = 12


@dataclass(frozen=True)
class Sample:
    """A task's prompts, whose activations and gradients are computed once and then read from the job's shards."""

    job: Job
    task: NeuronTask
    prompts: list[Any]
    held_out: np.ndarray

    def _used(self, prompts: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Which decisions the neurons are ranked on."""
        return ~self.held_out[prompts] & (right | (not self.task.published))

    def _shard(self, at: range) -> Arrays:
        task, model = self.task, self.task.model
        # Over training decisions, by place: activations, gradients, and their products.
        sums = torch.zeros(3, task.places, model.layers - task.lowest, model.neurons, device=model.identity.device)
        parts = []
        for row in task.run(self.prompts[at.start : at.stop]):
            neurons, final = torch.stack([decision.neurons for decision in row]), final_rows(row)
            right = task.read(row, final).right
            used = self._used(np.array([at.start + d.prompt for d in row]), right.cpu().numpy())
            if training := list(compress(row, used)):
                for d, slope in zip(training, attribution.slopes(model, task.read, training, task.lowest), strict=True):
                    own = d.neurons[task.lowest :].float()
                    sums[:, d.place] += torch.stack([own, slope, own * slope])
            parts.append(
                {
                    "decisions": torch.tensor([(at.start + d.prompt, d.place, d.tokens[0]) for d in row]),
                    "right": right,
                    "neurons": neurons[:, task.lowest :].clamp(-6e4, 6e4).half(),
                    "scales": task.writes.scales(neurons, final),
                }
            )
        joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return {name: values.cpu().numpy() for name, values in (joined | {"sums": sums}).items()}

    def _shards(self, job: Job) -> Iterator[Arrays]:
        return job.shards("Reading activations and gradients", len(self.prompts), _SHARD, self._shard)

    def effects(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The baselines, (places, layers, neurons); and for each place that is common enough, (layers, neurons)."""
        task, sums = self.task, np.zeros(())
        counts = np.zeros(task.places, dtype=int)
        for shard in self._shards(self.job):
            prompts, places, _ = shard["decisions"].T
            sums = sums + shard["sums"]
            counts += np.bincount(places[self._used(prompts, shard["right"])], minlength=task.places)
        below = [(0, 0), (0, 0), (task.lowest, 0), (0, 0)]
        means, slopes, products = np.pad(sums / np.maximum(counts, 1)[:, None, None], below)
        baselines = task.baselines(means)
        effects = products - baselines * slopes
        return baselines, {place: effects[place] for place in np.flatnonzero(counts >= _LEAST_DECISIONS).tolist()}

    def observe(self, kept: dict[int, tuple[np.ndarray, np.ndarray]]) -> dict[int, Observed]:
        parts: dict[int, list[tuple[np.ndarray, ...]]] = {place: [] for place in kept}
        for shard in self._shards(replace(self.job, progress=silent, workers=None)):  # all stored by now
            prompts, places, tokens = shard["decisions"].T
            for place, (layers, indices) in kept.items():
                activations = shard["neurons"][:, layers - self.task.lowest, indices].astype(np.float32)
                columns = prompts, shard["right"], tokens, activations, shard["scales"][:, layers]
                parts[place].append(tuple(column[places == place] for column in columns))
        observed = {}
        for place, own in parts.items():
            prompts, *rest = map(np.concatenate, zip(*own, strict=True))
            observed[place] = Observed(*kept[place], [self.prompts[i] for i in prompts], self.held_out[prompts], *rest)
        return observed


def strongest(effects: np.ndarray, lowest: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The layers and indices of the neurons to keep, by falling effect: at most 200, or half, of any layer."""
    indices = np.argsort(-effects[lowest:], axis=1, kind="stable")[:, : min(MOST_A_LAYER, effects.shape[1] // 2)]
    layers = np.broadcast_to(np.arange(lowest, len(effects))[:, None], indices.shape).ravel()
    order = np.argsort(-effects[layers, indices.ravel()], kind="stable")[:count]
    return layers[order], indices.ravel()[order]


def spread_ranks(kept: int, count: int) -> np.ndarray:
    """`count` different ranks from 0, ever further apart."""
    count = min(count, kept)
    return np.arange(count) + np.rint(np.geomspace(1, kept - count + 1, count)).astype(int) - 1


def confirm(job: Job, task: NeuronTask, prompts: Sequence[Any], neurons: np.ndarray, baselines: np.ndarray) -> Arrays:
    """For each (place, layer, index), its mean effect over these prompts: `attributed`, and really `patched`."""
    model = task.model
    ready: list[tuple[Decision, np.ndarray, float]] = []  # filled by the first shard that is not stored

    def shard(at: range) -> Arrays:
        if not ready:
            decisions = [decision for row in task.run(prompts) for decision in row]
            slopes = attribution.slopes(model, task.read, decisions, task.lowest).cpu().numpy()
            leads = measure(model, task.read, decisions, [()] * len(decisions))[:, 0]
            ready.extend(zip(decisions, slopes, leads, strict=True))
        cases, edits, rows = [], [], []
        for i, (place, layer, index) in enumerate(neurons[at.start : at.stop].tolist()):
            baseline = float(baselines[place, layer, index])
            for decision, slope, lead in (one for one in ready if one[0].place == place):
                change = float(decision.neurons[layer, index]) - baseline
                cases.append(decision)
                edits.append([attribution.ablation(layer, index, decision.site, baseline)])
                rows.append((i, change * slope[layer - task.lowest, index], lead))
        owners, attributed, leads = np.reshape(rows, (-1, 3)).T
        patched, owners = leads - measure(model, task.read, cases, edits)[:, 0], owners.astype(int)
        with np.errstate(invalid="ignore"):  # NaN for a place that none of the prompts has
            return {
                name: np.bincount(owners, values, len(at)) / np.bincount(owners, minlength=len(at))
                for name, values in (("attributed", attributed), ("patched", patched))
            }

    return job.gather("Confirming by patching", len(neurons), _PATCHES_A_SHARD, shard)


def rank_correlation(attributed: np.ndarray, patched: np.ndarray) -> intervals.Estimate | None:
    """Spearman's, with its interval over neurons."""
    from scipy.stats import rankdata  # most of a second to import

    pairs = np.column_stack([attributed, patched])[np.isfinite(patched)]
    if len(pairs) < 3:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        drawn = (np.repeat(pairs, counts.astype(int), 0) for counts in intervals.resamples(len(pairs)))
        values = [np.corrcoef(rankdata(sample, axis=0).T)[0, 1] for sample in drawn]
    return intervals.bootstrapped(np.array(values), len(pairs))

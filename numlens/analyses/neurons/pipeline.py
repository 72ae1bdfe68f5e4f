"""The one pipeline for every task: attribute, confirm by patching, map activations, fit rules, knock out.

A neuron's effect is (activation − baseline) × gradient, averaged over training decisions. The baseline is its
mean: to first order, patching that in equals patching from every counterfactual prompt and averaging.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import torch

from numlens.analyses.neurons import ablation, attribution
from numlens.analyses.neurons.catalogue import SHOWN, Catalogue, CatalogueHeader, CatalogueSize
from numlens.analyses.neurons.decisions import Decision, final_rows, measure
from numlens.analyses.neurons.findings import Findings
from numlens.analyses.neurons.task import Labels, NeuronTask, Observed, top_plan, victims
from numlens.core import intervals
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.errors import InputError
from numlens.fitted.atlas import quantised
from numlens.fitted.rules import WORDINGS, Rule
from numlens.interventions.neurons import mean_ablation
from numlens.progress import silent

T = TypeVar("T", bound=Hashable)

MOST_A_LAYER = 200
KNOCKED_OUT = 200

_SHARD = 60
_LEAST_DECISIONS = 10  # training ones, for a place to be studied
_PATCHES_A_SHARD = 12
_LENSES_AT_ONCE = 250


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
                edits.append([mean_ablation(layer, index, decision.site, baseline)])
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


def _numbered(known: dict[T, int], items: Iterable[T]) -> np.ndarray:
    """Each item's number in `known`, which gains those that it lacks."""
    return np.array([known.setdefault(item, len(known)) for item in items], dtype=np.int32)


def promoted(
    task: NeuronTask, layers: np.ndarray, indices: np.ndarray, signs: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """The tokens that each neuron raises most when its activation has this sign, in one list, and their lens."""
    tokens, values, vocabulary = [], [], task.vocabulary
    for start in range(0, len(layers), _LENSES_AT_ONCE):
        at = slice(start, start + _LENSES_AT_ONCE)
        top = (task.writes.lens(layers[at], indices[at], vocabulary) * task.model.tensor(signs[at, None])).topk(SHOWN)
        tokens += [vocabulary[i] if vocabulary else i for i in top.indices.flatten().tolist()]
        values.append(top.values.cpu().numpy())
    return [task.model.tokenizer.decode([token]) for token in tokens], np.concatenate(values)


def _directions(observed: Observed, labels: Labels) -> np.ndarray:
    """+1 or −1: the way that a neuron goes under its rule or, without one, the way that it goes furthest."""
    values, wording = observed.activations, np.array(WORDINGS)[labels.arrays["wording"]]
    ruled = np.select([wording == "fires", wording == "fires negatively"], [1, -1], -np.sign(values.mean(0)))
    return np.where(labels.arrays["holds"], ruled, np.where(values.max(0) >= -values.min(0), 1, -1))


def _catalogue(
    task: NeuronTask,
    size: CatalogueSize,
    seed: int,
    effects: dict[int, np.ndarray],
    places: dict[int, tuple[Observed, Labels]],
) -> Catalogue:
    prompts: dict[str, int] = {}
    rules: dict[Rule, int] = {}
    tokens: dict[str, int] = {}
    seen, levels, parts = {}, {}, []
    for place, (observed, labels) in places.items():
        layers, indices, activations = observed.layers, observed.indices, observed.activations.T
        signs = _directions(observed, labels)
        seen[place] = _numbered(prompts, map(task.text, observed.prompts))
        examples = np.argsort(-signs[:, None] * activations, axis=1)[:, :SHOWN]
        names, lens = promoted(task, layers, indices, signs)
        steps, ends = quantised(activations)
        part: Arrays = {
            "place": np.full(len(layers), place, dtype=np.int8),
            "layer": layers.astype(np.int16),
            "index": indices.astype(np.int32),
            "effect": effects[place][layers, indices].astype(np.float32),
            "rule": _numbered(rules, labels.rules),
            **labels.arrays,
            "range": ends,
            "examples": seen[place][examples].astype(np.uint16),
            "examples_values": np.take_along_axis(activations, examples, 1).astype(np.float16),
            "promotes": _numbered(tokens, names).reshape(lens.shape).astype(np.uint16),
            "promotes_values": lens.astype(np.float16),
            **{name: np.full(len(layers), np.nan, dtype=np.float32) for name in ("attributed", "patched")},
        }
        levels[place] = steps[: size.mapped or None]
        parts.append(part)
    model = task.model
    about = CatalogueHeader(
        task.subject, size, seed, (task.lowest, model.layers), model.neurons, list(prompts), list(rules), list(tokens)
    )
    return Catalogue(about, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, seen, levels)


def study(job: Job, task: NeuronTask, size: CatalogueSize, seed: int) -> Catalogue:
    prompts, held_out = task.sample(size.prompts, seed)
    order = sorted(range(len(prompts)), key=lambda i: task.text(prompts[i]))  # neighbours share their first tokens
    sample = Sample(job, task, [prompts[i] for i in order], held_out[order])
    baselines, effects = sample.effects()
    if not effects:
        if size.published:
            raise InputError(f"{task.model.name} is too seldom right for the published method. Choose another size.")
        raise InputError(f"{size.prompts} prompts are too few to rank neurons on. Choose a larger size.")
    kept = {place: strongest(own, task.lowest, size.kept) for place, own in effects.items()}
    observed = sample.observe(kept)
    job.progress("Fitting rules", 0, 1)
    labels = {place: task.label(own) for place, own in observed.items()}
    catalogue = _catalogue(task, size, seed, effects, {place: (observed[place], labels[place]) for place in observed})

    ranks = catalogue.table["rank"].to_numpy() - 1
    patched = spread_ranks(ranks.max() + 1, max(1, size.patched // len(kept)))
    rows = np.flatnonzero(np.isin(ranks, patched))
    training = [prompt for prompt, held in zip(prompts, held_out, strict=True) if not held]
    confirmed = confirm(job, task, training[: size.patching_prompts], victims(catalogue, rows), baselines)

    plans = [top_plan(catalogue, KNOCKED_OUT), *task.plans(catalogue).values()]
    circuit = victims(catalogue), baselines
    knockouts, faithfulness = ablation.evaluate(job, task, task.tests(size.tests, seed), seed, plans, circuit)
    failures = task.failures(list(observed.values()), list(labels.values()))
    for name, values in confirmed.items():
        catalogue.arrays[name][rows] = values
    findings = Findings(rank_correlation(**confirmed), faithfulness, knockouts, failures)
    return replace(catalogue, about=replace(catalogue.about, findings=findings))

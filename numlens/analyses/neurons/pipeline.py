"""The one pipeline for every task: attribute, confirm by patching, map activations, fit rules, knock out.

A neuron's effect is (activation − baseline) × gradient, averaged over training decisions. The baseline is its
mean: to first order, patching that in equals patching from every counterfactual prompt and averaging.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple, TypeVar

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

    def _is_training(self, prompts: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Which decisions the neurons are ranked on. The published method takes right answers alone."""
        if self.task.published:
            return ~self.held_out[prompts] & right
        return ~self.held_out[prompts]

    def _shard(self, span: range) -> Arrays:
        task = self.task
        model = task.model
        # By place, the sums over training decisions of the activations, of the gradients and of their products.
        sums = torch.zeros(3, task.places, model.layers - task.lowest, model.neurons, device=model.identity.device)
        parts = []
        for row in task.run(self.prompts[span.start : span.stop]):
            decisions = torch.tensor([(span.start + d.prompt, d.place, d.tokens[0]) for d in row])
            neurons = torch.stack([decision.neurons for decision in row])
            final = final_rows(row)
            right = task.read(row, final).right
            training = list(compress(row, self._is_training(decisions[:, 0].numpy(), right.cpu().numpy())))
            if training:
                gradients = attribution.lead_gradients(model, task.read, training, task.lowest)
                for decision, gradient in zip(training, gradients, strict=True):
                    activations = decision.neurons[task.lowest :].float()
                    sums[:, decision.place] += torch.stack([activations, gradient, activations * gradient])
            part = {
                "decisions": decisions,
                "right": right,
                "neurons": neurons[:, task.lowest :].clamp(-6e4, 6e4).half(),
                "scales": task.writes.scales(neurons, final),
            }
            parts.append(part)
        tensors = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        tensors["sums"] = sums
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _shards(self, job: Job) -> Iterator[Arrays]:
        return job.shards("Reading activations and gradients", len(self.prompts), _SHARD, self._shard)

    def effects(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The baselines, (places, layers, neurons), and the effects at each common enough place, (layers, neurons)."""
        task = self.task
        sums = np.zeros(())
        counts = np.zeros(task.places, dtype=int)
        for shard in self._shards(self.job):
            prompts, places, _ = shard["decisions"].T
            sums = sums + shard["sums"]
            counts += np.bincount(places[self._is_training(prompts, shard["right"])], minlength=task.places)
        unsearched_layers = [(0, 0), (0, 0), (task.lowest, 0), (0, 0)]
        means, gradients, products = np.pad(sums / np.maximum(counts, 1)[:, None, None], unsearched_layers)
        baselines = task.baselines(means)
        effects = products - baselines * gradients
        return baselines, {place: effects[place] for place in np.flatnonzero(counts >= _LEAST_DECISIONS).tolist()}

    def observe(self, kept: dict[int, tuple[np.ndarray, np.ndarray]]) -> dict[int, Observed]:
        """What the kept neurons did. `kept` has their layers and indices at each place."""
        parts: dict[int, list[tuple[np.ndarray, ...]]] = {place: [] for place in kept}
        for shard in self._shards(replace(self.job, progress=silent, workers=None)):  # all are stored by now
            prompts, places, tokens = shard["decisions"].T
            for place, (layers, indices) in kept.items():
                activations = shard["neurons"][:, layers - self.task.lowest, indices].astype(np.float32)
                columns = (prompts, shard["right"], tokens, activations, shard["scales"][:, layers])
                parts[place].append(tuple(column[places == place] for column in columns))
        observed = {}
        for place, (layers, indices) in kept.items():
            prompts, right, tokens, activations, scales = map(np.concatenate, zip(*parts[place], strict=True))
            asked = [self.prompts[i] for i in prompts]
            observed[place] = Observed(
                layers, indices, asked, self.held_out[prompts], right, tokens, activations, scales
            )
        return observed


def strongest(effects: np.ndarray, lowest: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The layers and indices of the neurons to keep, by falling effect: at most 200, or half, of any layer."""
    depth, width = effects.shape
    most = min(MOST_A_LAYER, width // 2)
    indices = np.argsort(-effects[lowest:], axis=1, kind="stable")[:, :most].ravel()
    layers = np.repeat(np.arange(lowest, depth), most)
    order = np.argsort(-effects[layers, indices], kind="stable")[:count]
    return layers[order], indices[order]


def spread_ranks(kept: int, count: int) -> np.ndarray:
    """`count` different ranks from 0, ever further apart."""
    count = min(count, kept)
    return np.arange(count) + np.rint(np.geomspace(1, kept - count + 1, count)).astype(int) - 1


class _Unpatched(NamedTuple):
    decision: Decision
    gradient: np.ndarray  # (searched layers, neurons)
    lead: float


def _run_unpatched(task: NeuronTask, prompts: Sequence[Any]) -> list[_Unpatched]:
    decisions = [decision for row in task.run(prompts) for decision in row]
    gradients = attribution.lead_gradients(task.model, task.read, decisions, task.lowest).cpu().numpy()
    leads = measure(task.model, task.read, decisions, [()] * len(decisions))[:, 0]
    return list(map(_Unpatched, decisions, gradients, leads))


def _patch(task: NeuronTask, runs: Sequence[_Unpatched], neurons: np.ndarray, baselines: np.ndarray) -> Arrays:
    """Each neuron's mean effects. They are NaN at a place that none of the prompts has."""
    cases = []
    edits = []
    attributed = []
    owners = []
    for i, (place, layer, index) in enumerate(neurons.tolist()):
        baseline = float(baselines[place, layer, index])
        for run in runs:
            if run.decision.place == place:
                change = float(run.decision.neurons[layer, index]) - baseline
                cases.append(run)
                edits.append([mean_ablation(layer, index, run.decision.site, baseline)])
                attributed.append(change * run.gradient[layer - task.lowest, index])
                owners.append(i)
    after = measure(task.model, task.read, [run.decision for run in cases], edits)[:, 0]
    patched = np.array([run.lead for run in cases], dtype=float) - after

    def mean_by_neuron(effects: Any) -> np.ndarray:
        groups = np.array(owners, dtype=int)
        with np.errstate(invalid="ignore"):
            return np.bincount(groups, effects, len(neurons)) / np.bincount(groups, minlength=len(neurons))

    return {"attributed": mean_by_neuron(attributed), "patched": mean_by_neuron(patched)}


def confirm(job: Job, task: NeuronTask, prompts: Sequence[Any], neurons: np.ndarray, baselines: np.ndarray) -> Arrays:
    """For each (place, layer, index), its mean effect over these prompts: `attributed`, and really `patched`."""
    runs: list[_Unpatched] = []  # filled by the first shard that is not stored, in whichever process runs it

    def shard(span: range) -> Arrays:
        if not runs:
            runs.extend(_run_unpatched(task, prompts))
        return _patch(task, runs, neurons[span.start : span.stop], baselines)

    return job.gather("Confirming by patching", len(neurons), _PATCHES_A_SHARD, shard)


def rank_correlation(attributed: np.ndarray, patched: np.ndarray) -> intervals.Estimate | None:
    """Spearman's, with a bootstrap interval over neurons."""
    from scipy.stats import rankdata  # it takes most of a second to import

    pairs = np.column_stack([attributed, patched])[np.isfinite(patched)]
    if len(pairs) < 3:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        samples = (np.repeat(pairs, counts.astype(int), 0) for counts in intervals.resamples(len(pairs)))
        correlations = [np.corrcoef(rankdata(sample, axis=0).T)[0, 1] for sample in samples]
    return intervals.bootstrapped(np.array(correlations), len(pairs))


def promoted(
    task: NeuronTask, layers: np.ndarray, indices: np.ndarray, signs: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """The tokens that each neuron raises most when its activation has this sign, in one list, and their lens."""
    vocabulary = task.vocabulary
    tokens = []
    values = []
    for start in range(0, len(layers), _LENSES_AT_ONCE):
        rows = slice(start, start + _LENSES_AT_ONCE)
        lens = task.writes.lens(layers[rows], indices[rows], vocabulary) * task.model.tensor(signs[rows, None])
        top = lens.topk(SHOWN)
        tokens += [vocabulary[i] if vocabulary else i for i in top.indices.flatten().tolist()]
        values.append(top.values.cpu().numpy())
    return [task.model.tokenizer.decode([token]) for token in tokens], np.concatenate(values)


def _directions(observed: Observed, labels: Labels) -> np.ndarray:
    """+1 or −1: the way that a neuron goes under its rule or, without one, the way that it goes furthest."""
    activations = observed.activations
    wording = np.array(WORDINGS)[labels.arrays["wording"]]
    towards_zero = -np.sign(activations.mean(0))
    under_rule = np.select([wording == "fires", wording == "fires negatively"], [1, -1], towards_zero)
    furthest = np.where(activations.max(0) >= -activations.min(0), 1, -1)
    return np.where(labels.arrays["holds"], under_rule, furthest)


def _numbered(known: dict[T, int], items: Iterable[T]) -> np.ndarray:
    """Each item's number in `known`, which gains those that it lacks."""
    return np.array([known.setdefault(item, len(known)) for item in items], dtype=np.int32)


@dataclass
class _Assembly:
    """A catalogue, put together a place at a time. Its arrays name prompts, rules and tokens by number."""

    task: NeuronTask
    size: CatalogueSize
    prompts: dict[str, int] = field(default_factory=dict)
    rules: dict[Rule, int] = field(default_factory=dict)
    tokens: dict[str, int] = field(default_factory=dict)
    seen: dict[int, np.ndarray] = field(default_factory=dict)
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    parts: list[Arrays] = field(default_factory=list)

    def add(self, place: int, effects: np.ndarray, observed: Observed, labels: Labels) -> None:
        layers = observed.layers
        indices = observed.indices
        activations = observed.activations.T
        signs = _directions(observed, labels)
        examples = np.argsort(-signs[:, None] * activations, axis=1)[:, :SHOWN]
        tokens, lens = promoted(self.task, layers, indices, signs)
        levels, ends = quantised(activations)
        self.seen[place] = _numbered(self.prompts, map(self.task.text, observed.prompts))
        self.levels[place] = levels[: self.size.mapped or None]
        part: Arrays = {
            "place": np.full(len(layers), place, dtype=np.int8),
            "layer": layers.astype(np.int16),
            "index": indices.astype(np.int32),
            "effect": effects[layers, indices].astype(np.float32),
            "rule": _numbered(self.rules, labels.rules),
            **labels.arrays,
            "range": ends,
            "examples": self.seen[place][examples].astype(np.uint16),
            "examples_values": np.take_along_axis(activations, examples, 1).astype(np.float16),
            "promotes": _numbered(self.tokens, tokens).reshape(lens.shape).astype(np.uint16),
            "promotes_values": lens.astype(np.float16),
            "attributed": np.full(len(layers), np.nan, dtype=np.float32),
            "patched": np.full(len(layers), np.nan, dtype=np.float32),
        }
        self.parts.append(part)

    def catalogue(self, seed: int) -> Catalogue:
        """It has no findings yet."""
        task = self.task
        about = CatalogueHeader(
            task.subject,
            self.size,
            seed,
            layers=(task.lowest, task.model.layers),
            width=task.model.neurons,
            prompts=list(self.prompts),
            rules=list(self.rules),
            tokens=list(self.tokens),
        )
        arrays = {name: np.concatenate([part[name] for part in self.parts]) for name in self.parts[0]}
        return Catalogue(about, arrays, self.seen, self.levels)


def study(job: Job, task: NeuronTask, size: CatalogueSize, seed: int) -> Catalogue:
    # Attribute.
    prompts, held_out = task.sample(size.prompts, seed)
    order = sorted(range(len(prompts)), key=lambda i: task.text(prompts[i]))  # neighbours share their first tokens
    sample = Sample(job, task, [prompts[i] for i in order], held_out[order])
    baselines, effects = sample.effects()
    if not effects and size.published:
        raise InputError(f"{task.model.name} is too seldom right for the published method. Choose another size.")
    if not effects:
        raise InputError(f"{size.prompts} prompts are too few to rank neurons on. Choose a larger size.")
    observed = sample.observe({place: strongest(effects[place], task.lowest, size.kept) for place in effects})

    # Fit rules.
    job.progress("Fitting rules", 0, 1)
    labels = {place: task.label(observed[place]) for place in observed}
    assembly = _Assembly(task, size)
    for place in observed:
        assembly.add(place, effects[place], observed[place], labels[place])
    catalogue = assembly.catalogue(seed)

    # Confirm some of the effects by patching.
    patched_ranks = spread_ranks(catalogue.kept, max(1, size.patched // len(observed)))
    rows = np.flatnonzero(np.isin(catalogue.table["rank"] - 1, patched_ranks))
    training = list(compress(prompts, ~held_out))
    confirmed = confirm(job, task, training[: size.patching_prompts], victims(catalogue, rows), baselines)

    # Knock out.
    plans = [top_plan(catalogue, KNOCKED_OUT), *task.plans(catalogue).values()]
    circuit = (victims(catalogue), baselines)
    knockouts, faithfulness = ablation.evaluate(job, task, task.tests(size.tests, seed), seed, plans, circuit)

    failures = task.failures(list(observed.values()), list(labels.values()))
    for name, values in confirmed.items():
        catalogue.arrays[name][rows] = values
    findings = Findings(rank_correlation(**confirmed), faithfulness, knockouts, failures)
    return replace(catalogue, about=replace(catalogue.about, findings=findings))

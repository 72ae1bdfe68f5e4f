"""The one pipeline for every task: attribute, confirm by patching, map activations, fit rules, knock out."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from numlens.errors import InputError
from numlens.neurons import ablation, ranking
from numlens.neurons.atlas import quantised
from numlens.neurons.catalogue import SHOWN, Catalogue, CatalogueHeader, CatalogueSize
from numlens.neurons.findings import Findings
from numlens.neurons.rules import WORDINGS, Rule
from numlens.neurons.task import Labels, NeuronTask, Observed, top_plan, victims
from numlens.store.files import Arrays
from numlens.store.jobs import Job

T = TypeVar("T", bound=Hashable)

KNOCKED_OUT = 200
_LENSES_AT_ONCE = 250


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
    sample = ranking.Sample(job, task, [prompts[i] for i in order], held_out[order])
    baselines, effects = sample.effects()
    if not effects:
        if size.published:
            raise InputError(f"{task.model.name} is too seldom right for the published method. Choose another size.")
        raise InputError(f"{size.prompts} prompts are too few to rank neurons on. Choose a larger size.")
    kept = {place: ranking.strongest(own, task.lowest, size.kept) for place, own in effects.items()}
    observed = sample.observe(kept)
    job.progress("Fitting rules", 0, 1)
    labels = {place: task.label(own) for place, own in observed.items()}
    catalogue = _catalogue(task, size, seed, effects, {place: (observed[place], labels[place]) for place in observed})

    ranks = catalogue.table["rank"].to_numpy() - 1
    patched = ranking.spread_ranks(ranks.max() + 1, max(1, size.patched // len(kept)))
    rows = np.flatnonzero(np.isin(ranks, patched))
    training = [prompt for prompt, held in zip(prompts, held_out, strict=True) if not held]
    confirmed = ranking.confirm(job, task, training[: size.patching_prompts], victims(catalogue, rows), baselines)

    plans = [top_plan(catalogue, KNOCKED_OUT), *task.plans(catalogue).values()]
    circuit = victims(catalogue), baselines
    knockouts, faithfulness = ablation.evaluate(job, task, task.tests(size.tests, seed), seed, plans, circuit)
    failures = task.failures(list(observed.values()), list(labels.values()))
    for name, values in confirmed.items():
        catalogue.arrays[name][rows] = values
    findings = Findings(ranking.rank_correlation(**confirmed), faithfulness, knockouts, failures)
    return replace(catalogue, about=replace(catalogue.about, findings=findings))

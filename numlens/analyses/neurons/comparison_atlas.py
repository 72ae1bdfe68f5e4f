"""Build the atlas for comparisons from a pool's activations at the site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from numlens.analyses.neurons.comparison_rules import comparison_rules, decimal_rules
from numlens.core.files import Arrays
from numlens.core.jobs import Job, Workers
from numlens.engine.model import Model
from numlens.fitted import packing, rules
from numlens.fitted.atlas import ATLASES, LEVELS, Atlas, AtlasHeader, Axis, atlas_name, quantised
from numlens.fitted.rule_wording import SIDES, UNITS, one_unit
from numlens.progress import Progress
from numlens.quantities import Pair
from numlens.quantities.settings import DECIMALS, ROTATION, variables_in
from numlens.quantities.variables import DECIMAL_CUES, UNIT_CUES
from numlens.task.activations import Pool, at_site, draw_pool, variable_array
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class _Scheme:
    """The candidate rules for one set of variables, and the map: its columns are the first and its rows the second."""

    setting: str
    rules: Callable[[Sequence[Pair]], dict[str, np.ndarray]]
    columns: Axis
    rows: Axis


_SCHEMES = {
    UNIT_CUES: _Scheme(
        "",
        comparison_rules,
        Axis("number cue", (-4, -3, -2, -1, 0, 1, 2, 3, 4)),
        Axis("unit cue", (-9, -4.5, -2.5, -1.25, 0, 1.25, 2.5, 4.5, 9)),
    ),
    DECIMAL_CUES: _Scheme(
        DECIMALS,
        decimal_rules,
        Axis("true difference", (-1, -0.6, -0.3, -0.1, 0, 0.1, 0.3, 0.6, 1), "first − second"),
        Axis("whole-number cue", (-3, -2, -1, -0.5, 0, 0.5, 1, 2, 3)),
    ),
}
_SHARD = 140
_MANY_NEURONS = 200_000  # with more, the maps over the cues have 6 levels and not 16, which halves their size


@dataclass(frozen=True)
class Labelling:
    """Which pairs an atlas is fitted on."""

    families: int
    seed: int = 0
    setting: str = ""  # empty for lengths and masses
    own_units: str = ""  # a list; its pairs come on top of the others, and are half as many

    def pool(self) -> Pool:
        rotation = [self.setting] if self.setting else list(ROTATION)
        if not self.own_units:
            return draw_pool(self.families, self.seed, rotation)
        rotation += [self.own_units] * (len(rotation) // 2)
        return draw_pool(self.families * 3 // 2, self.seed, rotation)


def label_neurons(
    model: Model,
    made_for: Provenance,
    labelling: Labelling,
    progress: Progress,
    *,
    fits: Callable[[Atlas], bool] = lambda _: True,
    again: bool = False,
    workers: Workers | None = None,
) -> Atlas:
    """The model's atlas, if it has one that `fits`. Otherwise every neuron is read and labelled, and the atlas saved.

    An earlier atlas is set aside or, with `again`, replaced.
    """

    def compute(job: Job) -> Atlas:
        pool = labelling.pool()

        def read(span: range) -> Arrays:
            return at_site(model, made_for.prompt, pool.pairs[span.start : span.stop], 0, neurons=True)

        shards = replace(job, workers=workers).shards("Reading activations", len(pool.pairs), _SHARD, read)
        return build(job, made_for, pool, [shard["neurons"] for shard in shards])

    name = atlas_name(made_for, labelling.setting)
    anew = again or model.volatile  # a network that its user can change may have changed since
    return ATLASES.get_or_run(name, (made_for, labelling), compute, progress, anew, fits=fits, replacing=again)


def _means(activations: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(neurons, cells), with NaN for an empty cell. `cells` is (cells, pairs): which pairs fall in each."""
    counts = cells.sum(1, dtype=np.float32)
    return (cells.astype(np.float32) @ activations).T / np.where(counts, counts, np.nan)


def _cue_cells(scheme: _Scheme, pairs: Sequence[Pair]) -> np.ndarray:
    """(cells, pairs): which pairs fall in each cell of the map over the cues, row by row."""
    across, down, *_ = variable_array(pairs).T
    width = len(scheme.columns.labels)
    cell_of_pair = scheme.rows.bins(down) * width + scheme.columns.bins(across)
    return np.arange(len(scheme.rows.labels) * width)[:, None] == cell_of_pair


def _unit_cells(units: Sequence[str], pairs: Sequence[Pair]) -> np.ndarray:
    """(sides, units, pairs): which pairs have each unit on each side."""
    by_side = np.array([[getattr(pair, side).unit for pair in pairs] for side in SIDES])
    return by_side[:, None, :] == np.array(units)[None, :, None]


def _unit_maps(activations: np.ndarray, fitted: Arrays, about: AtlasHeader, unit_cells: np.ndarray) -> Arrays:
    """They are zero, except for the neurons that have a rule about one unit."""
    distinct, rule_of_neuron = np.unique(fitted["rules"], axis=0, return_inverse=True)
    side_of_rule = []
    for conditions in distinct:
        unit_rule = one_unit([about.rules[i] for i in conditions if i != rules.NO_RULE], about.units)
        side_of_rule.append(unit_rule.side if unit_rule else "")
    side_of_neuron = np.array(side_of_rule)[rule_of_neuron.ravel()]
    holds = rules.holds(fitted["score"].astype(float), fitted["coverage"].astype(float))

    means = np.zeros((len(holds), len(about.units)), dtype=np.float32)
    for side, cells in zip(SIDES, unit_cells, strict=True):
        mapped = holds & (side_of_neuron == side)
        means[mapped] = _means(activations[:, mapped], cells)
    levels, ends = quantised(means)
    return {"unit_map": packing.paired(levels), "unit_range": ends}


def build(job: Job, made_for: Provenance, pool: Pool, activations: Sequence[np.ndarray]) -> Atlas:
    """Label every neuron. `activations` are the pool's, in shards of (pairs, layers, neurons)."""
    scheme = _SCHEMES[variables_in(pool.settings[0])]
    candidates = scheme.rules(pool.pairs)
    satisfied = np.array(list(candidates.values()))
    held_out = pool.families % 25 >= 18  # whole families, in a cycle that meets every setting and spelling
    seen_units = {quantity.unit for pair in pool.pairs for quantity in (pair.first, pair.second)}
    own_units = tuple(sorted(seen_units - {*UNITS, ""}))
    cue_cells = _cue_cells(scheme, pool.pairs)
    unit_cells = _unit_cells((*UNITS, *own_units), pool.pairs)
    about = AtlasHeader(
        made_for,
        rules=tuple(candidates),
        prompts=len(pool.pairs),
        held_out=int(held_out.sum()),
        rows=scheme.rows,
        columns=scheme.columns,
        counts=tuple(cue_cells.sum(1).tolist()),
        unit_counts=tuple(map(tuple, unit_cells.sum(2).tolist())),
        setting=scheme.setting,
        own_units=own_units,
    )
    _, layers, width = activations[0].shape
    steps = 5 if layers * width > _MANY_NEURONS else LEVELS

    def label_layer(span: range) -> Arrays:
        values = np.concatenate([shard[:, span.start] for shard in activations]).astype(np.float32)
        arrays = rules.fit(values, satisfied, held_out)
        levels, ends = quantised(_means(values, cue_cells), steps)
        arrays |= {"mean": values.mean(0).astype(np.float16), "range": ends, "map": packing.paired(levels)}
        arrays |= _unit_maps(values, arrays, about, unit_cells)
        return {name: array[None] for name, array in arrays.items()}

    # This stage stays off a cluster, since sending all the activations would take longer than the fit.
    return Atlas(about, job.gather("Labelling neurons", layers, 1, label_layer))

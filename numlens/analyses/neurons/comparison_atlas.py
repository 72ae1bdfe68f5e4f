"""Build the atlas for comparisons from a pool's activations at the site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from numlens.analyses.neurons.comparison_rules import comparison_rules, decimal_rules
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.fitted import packing, rules
from numlens.fitted.atlas import ATLASES, LEVELS, Atlas, AtlasHeader, Axis, atlas_name, quantised
from numlens.fitted.rule_wording import SIDES, UNITS, one_unit
from numlens.quantities import Pair
from numlens.quantities.settings import DECIMALS, variables_in
from numlens.quantities.variables import DECIMAL_CUES, UNIT_CUES
from numlens.task.activations import Pool, at_site, variable_array
from numlens.task.prompts import Prompt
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
_MANY_NEURONS = 200_000  # with more, the maps over the cues have 6 levels and not 16, which halves their size


def label_pool(job: Job, model: Model, prompt: Prompt, pool: Pool, again: bool = False) -> Atlas:
    """Read and label every neuron on a pool's pairs. An earlier atlas is set aside or, with `again`, replaced."""
    shards = job.shards(
        "Reading activations",
        len(pool.pairs),
        140,
        lambda at: at_site(model, prompt, pool.pairs[at.start : at.stop], 0, neurons=True),
    )
    made_for = Provenance(model.identity, prompt)
    atlas = build(job, made_for, pool, [shard["neurons"] for shard in shards])
    with ATLASES.saving(atlas_name(made_for, atlas.about.setting), again) as path:
        atlas.save(path)
    return atlas


def _means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(neurons, cells), NaN for an empty cell. `cells` is (cells, prompts): which prompts fall in each."""
    counts = cells.sum(1, dtype=np.float32)
    return (cells.astype(np.float32) @ values).T / np.where(counts, counts, np.nan)


def _unit_maps(values: np.ndarray, fitted: Arrays, texts: Sequence[str], units: np.ndarray) -> Arrays:
    """Zeros but for the neurons with a rule about one unit. `units` is (sides, units, prompts)."""
    distinct, own = np.unique(fitted["rules"], axis=0, return_inverse=True)
    named = [one_unit([texts[at] for at in both if at != rules.NO_RULE]) for both in distinct]
    sides = np.array([rule[0] if rule else "" for rule in named])[own.ravel()]
    holds = rules.holds(fitted["score"].astype(float), fitted["coverage"].astype(float))
    means = np.zeros((len(sides), len(UNITS)), dtype=np.float32)
    for side, cells in zip(SIDES, units, strict=True):
        means[holds & (sides == side)] = _means(values[:, holds & (sides == side)], cells)
    levels, ends = quantised(means)
    return {"unit_map": packing.paired(levels), "unit_range": ends}


def build(job: Job, made_for: Provenance, pool: Pool, activations: Sequence[np.ndarray]) -> Atlas:
    """`activations` are the pool's, in shards of (pairs, layers, neurons)."""
    scheme = _SCHEMES[variables_in(pool.settings[0])]
    candidates, rows, columns = scheme.rules(pool.pairs), scheme.rows, scheme.columns
    texts, satisfied = tuple(candidates), np.array(list(candidates.values()))
    held_out = pool.families % 25 >= 18  # whole families, and a cycle that meets every setting and spelling
    across, down, *_ = variable_array(pool.pairs).T
    width = len(columns.edges) - 1
    cells = np.arange((len(rows.edges) - 1) * width)[:, None] == rows.bins(down) * width + columns.bins(across)
    units = np.array([[[getattr(p, side).unit == one for p in pool.pairs] for one in UNITS] for side in SIDES])
    steps = 5 if activations[0][0].size > _MANY_NEURONS else LEVELS

    def layer(span: range) -> Arrays:
        values = np.concatenate([shard[:, span.start] for shard in activations]).astype(np.float32)
        fitted, (levels, ends) = rules.fit(values, satisfied, held_out), quantised(_means(values, cells), steps)
        fitted |= {"mean": values.mean(0).astype(np.float16), "range": ends, "map": packing.paired(levels)}
        return {name: array[None] for name, array in (fitted | _unit_maps(values, fitted, texts, units)).items()}

    counts = tuple(cells.sum(1).tolist()), tuple(map(tuple, units.sum(2).tolist()))
    about = AtlasHeader(made_for, texts, len(pool.pairs), int(held_out.sum()), rows, columns, *counts, scheme.setting)
    here = replace(job, workers=None)  # sending all the activations would take longer than the fit
    return Atlas(about, here.gather("Labelling neurons", activations[0].shape[1], 1, layer))

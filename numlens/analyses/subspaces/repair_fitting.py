"""Give trained subspaces a repair: fit its probe, choose its strength and test it, all on pairs as people type them."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from numlens.analyses.subspaces.lab import Lab, texts_of
from numlens.analyses.subspaces.repair_evaluation import repair_in, strength_losses
from numlens.core import cache, jobs
from numlens.core.files import Arrays
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.fitted.size_probe import fit_reader
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.repair import PROBED_LAYER, quantity_tokens
from numlens.quantities import Pair, Quantity
from numlens.quantities.typed import plain_spelling, typed_pairs, units_of
from numlens.task.positions import PairRun
from numlens.task.prompts import Prompt
from numlens.task.questions import ask, run_rows

_STRENGTHS = (12.0, 24.0, 36.0)  # decades
_VALIDATION_SHARE = 170  # training pairs for each pair that chooses the strength
_SHARD = 500


def _decades_so_far(opening: str) -> float:
    """The log of the numeral that begins a quantity's first characters. Zeros alone count their decimal places."""
    digits = re.split(r"[^\d.]", opening.strip().replace(",", ""))[0].rstrip(".")
    if digits.strip("0."):
        return math.log10(float(digits))
    return -len(digits.partition(".")[2])


def _true_increments(model: Model, ids: list[int], quantity: Quantity) -> np.ndarray:
    """The decades that each token adds to the quantity's size. The last also adds the unit's."""
    totals = [_decades_so_far(model.tokenizer.decode(ids[:end])) for end in range(1, len(ids))]
    return np.diff([0, *totals, math.log10(quantity.value)])


@shrinking
def read_tokens(model: Model, prompt: Prompt, pairs: Sequence[Pair]) -> Arrays:
    """The `residuals`, `ids` and true `increments` of all the quantities' tokens, and each quantity's `lengths`."""
    parts = defaultdict(list)
    for row in run_rows(model, [ask(model, prompt, pair) for pair in pairs], "site", stop=PROBED_LAYER):
        for i, placed in row.items():
            tokens = quantity_tokens(PairRun(model, pairs[i], placed))
            for quantity, (ids, residuals) in zip((pairs[i].first, pairs[i].second), tokens, strict=True):
                parts["residuals"].append(residuals.clip(-6e4, 6e4).astype(np.float16))
                parts["ids"].append(np.array(ids))
                parts["increments"].append(_true_increments(model, ids, quantity))
                parts["lengths"].append(np.array([len(ids)]))
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _spellings(pairs: Sequence[Pair]) -> dict[str, tuple[str, ...]]:
    spellings = defaultdict(set)
    for pair in pairs:
        for quantity in (pair.first, pair.second):
            spelling = plain_spelling(quantity)
            if spelling is not None:
                spellings[quantity.unit].add(spelling)
    return {unit: tuple(sorted(spellings[unit])) for unit in sorted(spellings)}


def with_repair(lab: Lab, subspaces: Subspaces, training: int, tests: Mapping[str, int]) -> Subspaces:
    """The subspaces with a fitted and tested repair.

    `tests` has the number of test pairs for each kind or setting. Each of those also gives `training` pairs.
    """
    model = lab.model
    pairs = [pair for name in tests for pair in typed_pairs(units_of(name), training, "train")]
    validated = math.ceil(training / _VALIDATION_SHARE)
    validation = [pair for name in tests for pair in typed_pairs(units_of(name), validated, "validation")]
    texts = cache.digest(texts_of(pairs))
    with jobs.job("probe", lab.identity, lab.prompt, texts, progress=lab.progress) as job:
        tokens = job.gather(
            "Reading quantities",
            len(pairs),
            _SHARD,
            lambda span: read_tokens(model, lab.prompt, pairs[span.start : span.stop]),
        )
        lab.progress("Fitting the repair's probes", 0, 1)
        fit = partial(fit_reader, increments=tokens["increments"], lengths=tokens["lengths"])
        probed = replace(
            subspaces,
            about=replace(subspaces.about, repair_spellings=_spellings(pairs)),
            reader=job.shard("reader", lambda: fit(tokens["residuals"])),
            embedding_reader=job.shard("control", lambda: fit(model.embeddings(tokens["ids"]).cpu().numpy())),
        )
        candidates = [replace(probed, about=replace(probed.about, repair_decades=decades)) for decades in _STRENGTHS]
        chosen = candidates[int(np.argmin(strength_losses(lab, candidates, validation)))]
        repairs = tuple(repair_in(lab, chosen, n, name, "typed") for name, n in tests.items())
    return replace(chosen, about=replace(chosen.about, repairs=repairs))

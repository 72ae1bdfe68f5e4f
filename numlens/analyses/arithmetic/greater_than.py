"""An outside check: the greater-than task of Hanna et al. (NeurIPS 2023), through the same engine and attribution.

After "The war lasted from the year 1732 to the year 17", the probability difference is P(year > 32) − P(year ≤ 32).
The counterfactual is the same prompt with the year 1701. An MLP's direct effect is the difference that is lost
when its output at the last token is replaced by the counterfactual's, on the path to the logits alone.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.neurons import attribution
from numlens.analyses.neurons.decisions import Decision, Reading, final_rows
from numlens.analyses.neurons.task import require_neurons
from numlens.core import cache, intervals, jobs
from numlens.core.files import Arrays
from numlens.core.intervals import Estimate
from numlens.engine import readout
from numlens.engine.identity import Identity
from numlens.engine.model import Model
from numlens.engine.sequences import run_sequences
from numlens.engine.writes import Writes
from numlens.errors import InputError, ModelError
from numlens.progress import Progress, silent

_NOUNS = (
    *("war", "siege", "reign", "dynasty", "famine", "expedition", "alliance", "feud", "voyage", "occupation"),
    *("rebellion", "marriage", "journey", "treaty", "plague", "campaign", "rivalry", "exile", "truce", "project"),
)
_CENTURIES = range(11, 18)
_SHARD = 50
_LISTED = 10


@dataclass(frozen=True)
class MlpEffect:
    layer: int
    direct: Estimate
    attributed: Estimate  # along every path, to first order


@dataclass(frozen=True)
class GreaterThan:
    model: Identity
    probability_difference: Estimate
    counterfactual_difference: Estimate  # the control: the same threshold, on the prompt with the year XX01
    mlps: list[MlpEffect]
    late_layers: tuple[int, int]  # the last third: 8 and 11 in GPT-2
    late_share: Estimate | None  # their direct effect, over the summed sizes of all the MLPs'
    neurons: list[tuple[str, float]]  # those with the largest attribution

    @property
    def sentence(self) -> str:
        first, last = self.late_layers
        return (
            f"{self.model.name} has a probability difference of {self.probability_difference} on "
            f"{self.probability_difference.n:,} prompts, against {self.counterfactual_difference} with the year's "
            f"last digits changed to 01. MLPs {first} to {last} carry {self.late_share or 'an undefined share'} of "
            "the MLPs' direct effect."
        )


def sentence(noun: str, century: int, year: int) -> str:
    return f"<|endoftext|> The {noun} lasted from the year {century}{year:02d} to the year {century}"


def year_tokens(model: Model) -> tuple[list[int], list[tuple[int, int]]]:
    """The tokens of 00 to 99, and the (century, year) that the tokenizer splits in just that way."""

    def tokens(text: str) -> list[int]:
        ids, starts = model.tokenizer.encode(f"the year{text}")
        return [token for token, start in zip(ids, starts, strict=True) if start >= len("the year")]

    endings = [tokens(f"{year:02d}") for year in range(100)]
    years = [
        (century, year)
        for century in _CENTURIES
        for year in range(2, 99)
        if tokens(f" {century}{year:02d}") == tokens(f" {century}") + endings[year]
    ]
    if not years or any(len(ending) != 1 for ending in endings):
        raise ModelError(
            f"The greater-than task needs 00 to 99 as single tokens, which {model.name} lacks. Use GPT-2, the default."
        )
    return [token for (token,) in endings], years


def _read(model: Model, endings: list[int], decisions: Sequence[Decision], rows: Tensor) -> Reading:
    """A decision's `tokens` are the later years."""
    signs = model.tensor([[-1] * (100 - len(d.tokens)) + [1] * len(d.tokens) for d in decisions])
    lead = (readout.logits(model.tapped, rows, [endings] * len(rows)).softmax(1)[:, endings] * signs).sum(1)
    return Reading(lead, lead > 0, lead)


def _shard(model: Model, endings: list[int], prompts: Sequence[tuple[str, int, int]]) -> Arrays:
    texts = [sentence(noun, century, at) for noun, century, year in prompts for at in (year, 1)]
    ids = [model.tokenizer.encode(text)[0] for text in texts]
    runs = {
        i: run for row in run_sequences(model, ids[0][:2], ids, [[len(s) - 1] for s in ids]) for i, run in row.items()
    }
    both = [
        Decision(i, 0, run.trace, run.last, run.last, endings[prompts[i // 2][2] + 1 :], run.neurons[0])
        for i, run in sorted(runs.items())
    ]
    real, counterfactual, writes = both[0::2], both[1::2], Writes(model.tapped)
    read, final = partial(_read, model, endings), final_rows(real)
    lead = read(real, final).lead
    own, other = (torch.stack([decision.neurons for decision in group]) for group in (real, counterfactual))
    direct = [
        lead - read(real, final - writes.output(layer, own[:, layer]) + writes.output(layer, other[:, layer])).lead
        for layer in range(model.layers)
    ]
    effects = (own - other).float() * attribution.slopes(model, read, real, 0)
    found = {
        "lead": lead,
        "counterfactual": read(counterfactual, final_rows(counterfactual)).lead,
        "direct": torch.stack(direct, 1),
        "attributed": effects.sum(2),
        "neurons": effects.sum(0, keepdim=True),
    }
    return {name: values.cpu().numpy() for name, values in found.items()}


def _measure(model: Model, n: int, seed: int, progress: Progress) -> GreaterThan:
    require_neurons(model)
    endings, years = year_tokens(model)
    rng = random.Random(f"greater-than/{seed}")
    prompts = sorted((rng.choice(_NOUNS), *rng.choice(years)) for _ in range(n))
    with jobs.job("greater-than", model.identity, n, seed, progress=progress) as job:
        found = job.gather(
            "Running the years", n, _SHARD, lambda at: _shard(model, endings, prompts[at.start : at.stop])
        )
    mlps = [
        MlpEffect(layer, *(intervals.mean(found[name][:, layer]) for name in ("direct", "attributed")))
        for layer in range(model.layers)
    ]
    late, direct = model.layers * 2 // 3, intervals.resamples(n) @ found["direct"]
    share = intervals.bootstrapped(direct[:, late:].sum(1) / np.abs(direct).sum(1), n)
    effects = found["neurons"].sum(0).ravel() / n
    neurons = [
        (f"{at // model.neurons}.{at % model.neurons}", float(effects[at])) for at in np.argsort(-effects)[:_LISTED]
    ]
    real, counterfactual = (intervals.mean(found[name]) for name in ("lead", "counterfactual"))
    return GreaterThan(model.identity, real, counterfactual, mlps, (late, model.layers - 1), share, neurons)


def greater_than(model: Model, n: int = 300, seed: int = 0, progress: Progress = silent) -> GreaterThan:
    if n < 2:
        raise InputError("The greater-than task needs at least 2 prompts.")
    key = cache.key("greater-than", model.identity, n, seed)
    return cache.remembered(key, GreaterThan, lambda: _measure(model, n, seed, progress))

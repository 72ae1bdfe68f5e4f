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

from numlens.analyses.arithmetic.limits import YearPrompts
from numlens.analyses.neurons import attribution
from numlens.analyses.neurons.decisions import Decision, Reading, final_rows
from numlens.analyses.neurons.task import require_neurons
from numlens.core import cache, intervals, jobs
from numlens.core.files import Arrays
from numlens.core.intervals import Estimate
from numlens.core.limits import within
from numlens.engine import readout
from numlens.engine.identity import Identity
from numlens.engine.model import Model
from numlens.engine.sequences import run_sequences
from numlens.engine.writes import Writes
from numlens.errors import ModelError
from numlens.progress import Progress, silent

_NOUNS = (
    *("war", "siege", "reign", "dynasty", "famine", "expedition", "alliance", "feud", "voyage", "occupation"),
    *("rebellion", "marriage", "journey", "treaty", "plague", "campaign", "rivalry", "exile", "truce", "project"),
)
_CENTURIES = range(11, 18)
_SHARD = 50
_LISTED = 10  # neurons

#: A noun, a century, and the last two digits of the year.
YearPrompt = tuple[str, int, int]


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
    """One prompt. It ends where the model gives the last two digits of a year."""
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
    """The probability difference. A decision's `tokens` are the later years, which are the last of the endings."""
    signs = model.tensor(np.full((len(decisions), len(endings)), -1.0))
    for row, decision in zip(signs, decisions, strict=True):
        row[-len(decision.tokens) :] = 1
    probabilities = readout.logits(model.tapped, rows, [endings] * len(rows)).softmax(1)
    difference = (probabilities[:, endings] * signs).sum(1)
    return Reading(difference, difference > 0, difference)


def _decisions(
    model: Model, endings: list[int], prompts: Sequence[YearPrompt]
) -> tuple[list[Decision], list[Decision]]:
    """The decision of each prompt, and that of its counterfactual, which is held to the same threshold."""
    sequences = []
    for noun, century, year in prompts:
        sequences += [model.tokenizer.encode(sentence(noun, century, shown))[0] for shown in (year, 1)]
    opening = sequences[0][:2]
    runs = {}
    for row in run_sequences(model, opening, sequences, [[len(ids) - 1] for ids in sequences]):
        runs.update(row)
    decisions = []
    for i, run in sorted(runs.items()):
        _, _, year = prompts[i // 2]
        decisions.append(Decision(i, 0, run.trace, run.last, run.last, endings[year + 1 :], run.neurons[0]))
    return decisions[0::2], decisions[1::2]


def _shard(model: Model, endings: list[int], prompts: Sequence[YearPrompt]) -> Arrays:
    real, counterfactual = _decisions(model, endings, prompts)
    real_neurons = torch.stack([decision.neurons for decision in real])  # (prompts, layers, neurons)
    counterfactual_neurons = torch.stack([decision.neurons for decision in counterfactual])
    read = partial(_read, model, endings)
    residuals = final_rows(real)
    difference = read(real, residuals).lead
    writes = Writes(model.tapped)
    direct = []
    for layer in range(model.layers):
        without = residuals - writes.output(layer, real_neurons[:, layer])
        patched = without + writes.output(layer, counterfactual_neurons[:, layer])
        direct.append(difference - read(real, patched).lead)
    effects = (real_neurons - counterfactual_neurons).float() * attribution.lead_gradients(model, read, real, 0)
    tensors = {
        "lead": difference,
        "counterfactual": read(counterfactual, final_rows(counterfactual)).lead,
        "direct": torch.stack(direct, 1),
        "attributed": effects.sum(2),
        "neurons": effects.sum(0, keepdim=True),
    }
    return {name: values.cpu().numpy() for name, values in tensors.items()}


def _measure(model: Model, n: int, seed: int, progress: Progress) -> GreaterThan:
    require_neurons(model)
    endings, years = year_tokens(model)
    rng = random.Random(f"greater-than/{seed}")
    prompts = sorted((rng.choice(_NOUNS), *rng.choice(years)) for _ in range(n))

    def work(span: range) -> Arrays:
        return _shard(model, endings, prompts[span.start : span.stop])

    with jobs.job("greater-than", model.identity, n, seed, progress=progress) as job:
        arrays = job.gather("Running the years", n, _SHARD, work)
    mlps = [
        MlpEffect(layer, intervals.mean(arrays["direct"][:, layer]), intervals.mean(arrays["attributed"][:, layer]))
        for layer in range(model.layers)
    ]
    first_late = model.layers * 2 // 3
    direct = intervals.resamples(n) @ arrays["direct"]  # (resamples, layers)
    late_share = direct[:, first_late:].sum(axis=1) / np.abs(direct).sum(axis=1)
    effects = arrays["neurons"].sum(axis=0).ravel() / n
    neurons = []
    for place in np.argsort(-effects)[:_LISTED]:
        layer, index = divmod(place, model.neurons)
        neurons.append((f"{layer}.{index}", float(effects[place])))
    return GreaterThan(
        model=model.identity,
        probability_difference=intervals.mean(arrays["lead"]),
        counterfactual_difference=intervals.mean(arrays["counterfactual"]),
        mlps=mlps,
        late_layers=(first_late, model.layers - 1),
        late_share=intervals.bootstrapped(late_share, n),
        neurons=neurons,
    )


def greater_than(model: Model, n: int = 300, seed: int = 0, progress: Progress = silent) -> GreaterThan:
    """Run the task on `n` prompts. The result is cached, and a stopped run resumes."""
    within(YearPrompts, n)
    key = cache.key("greater-than", model.identity, n, seed)
    return cache.remembered(key, GreaterThan, lambda: _measure(model, n, seed, progress))

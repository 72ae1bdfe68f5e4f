"""Activations at the site, over many pairs: what subspaces and neuron labels are fitted on."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, starmap

import numpy as np
import torch

from numlens.core import cache
from numlens.core.files import Arrays
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Names, family, split_of
from numlens.quantities.settings import ROTATION, setting
from numlens.quantities.typed import typed_family, units_of
from numlens.quantities.variables import values_of
from numlens.task.named_tokens import SITE
from numlens.task.positions import asked_up_to
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, run_rows

#: Families of pairs, 67 pairs in all. On SmolLM3-3B, a pair's ten strongest neurons by their means are 88% the same as
#: by the atlas's, where taking each mean as zero gives 36%.
_SAMPLED_FAMILIES = 10


@dataclass(frozen=True)
class Pool:
    """Training pairs in families that share their first quantity, so that a pair costs about three tokens."""

    pairs: list[Pair]
    settings: np.ndarray
    families: np.ndarray


def draw_pool(families: int, seed: int, rotation: Sequence[str] = ROTATION) -> Pool:
    rng = random.Random(f"pool/{seed}")
    drawn = []
    for index, name in enumerate(islice(cycle(rotation), families)):
        names: Names = "long" if index % 7 == 6 else "short"
        if name.startswith("typed "):  # a kind or a list of units follows
            texts = typed_family(units_of(name.removeprefix("typed ")), rng)
        else:
            texts = family(setting(name), names, rng)
        for pair in starmap(read_pair, texts):
            if pair.truth != "tie" and split_of(pair) == "train":
                drawn.append((pair, name, index))
    pairs, settings, indices = zip(*drawn, strict=True)
    return Pool(list(pairs), np.array(settings), np.array(indices))


def cue_array(pairs: Sequence[Pair]) -> np.ndarray:
    """(pairs, 2): the number cue and the unit cue."""
    return np.array([(pair.cues.number, pair.cues.unit) if pair.cues else (np.nan, np.nan) for pair in pairs])


def variable_array(pairs: Sequence[Pair]) -> np.ndarray:
    """(pairs, variables), for pairs of one setting."""
    return np.array([list(values_of(pair).values()) for pair in pairs])


@shrinking
def at_site(
    model: Model,
    prompt: Prompt,
    pairs: Sequence[Pair],
    layer: int,
    *,
    swapped: bool = False,
    neurons: bool = False,
    token: str = SITE,
    thought: str | None = None,
) -> Arrays:
    """`residual` (pairs, width), entering `layer`; and on request `neurons` (pairs, layers, neurons), in float16."""
    questions = [asked_up_to(model, prompt, pair, token, swapped, thought) for pair in pairs]
    order: list[int] = []
    residuals = []
    activations = []
    for row in run_rows(model, questions, "site", stop=None if neurons else layer, neurons=neurons):
        trace = next(iter(row.values())).trace
        order += list(row)
        residuals.append(trace.residuals[layer][[placed.site for placed in row.values()]].float())
        if neurons:
            activations.append(torch.stack(list(trace.neurons.values()), 1).clamp(-6e4, 6e4).half())
    parts = {"residual": residuals, "neurons": activations}
    return {name: torch.cat(rows).cpu().numpy()[np.argsort(order)] for name, rows in parts.items() if rows}


def _can_ask(model: Model, prompt: Prompt, pair: Pair, thought: str | None) -> bool:
    """A small vocabulary may not tell a pair's two answers apart."""
    try:
        ask(model, prompt, pair, thought=thought)
    except InputError:
        return False
    return True


def sampled_means(model: Model, prompt: Prompt) -> np.ndarray:
    """(layers, neurons): each neuron's mean at the site over a few generated pairs, for a prompt without an atlas."""
    key = cache.key("sampled means", Provenance(model.identity, prompt))
    arrays = cache.get_arrays(key)
    if arrays is None:
        drawn = draw_pool(_SAMPLED_FAMILIES, seed=1).pairs
        thought = "" if prompt.think else None  # the site comes before any reasoning
        # If none can be asked, running them says why.
        pairs = [pair for pair in drawn if _can_ask(model, prompt, pair, thought)] or drawn
        activations = at_site(model, prompt, pairs, 0, neurons=True, thought=thought)["neurons"]
        arrays = {"means": activations.mean(0, dtype=np.float32)}
        cache.put_arrays(key, arrays)
    return arrays["means"]

"""The profile of any neuron, measured now: for those that a catalogue does not keep."""

import numpy as np

from numlens.comparison.prompts import Prompt
from numlens.engine.model import Model
from numlens.experiments.atlases import open_task
from numlens.experiments.edits import read_neuron
from numlens.neurons.atlas import require_neuron
from numlens.neurons.catalogue import COMPARISON, SHOWN, Profile
from numlens.neurons.pipeline import promoted
from numlens.progress import Progress, silent
from numlens.store import cache

PROMPTS = 60


def inspect_neuron(
    model: Model,
    neuron: str,
    task: str = COMPARISON,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Profile:
    """Over 60 prompts; for arithmetic, at the answer's last token."""
    opened, (layer, index) = open_task(model, task, prompt), read_neuron(neuron)

    def compute() -> Profile:
        require_neuron(layer, index, model.layers, model.neurons)
        prompts = opened.sample(PROMPTS, 0)[0]
        found: dict[str, float] = {}
        progress("Reading the neuron", 0, len(prompts))
        for row in opened.run(prompts):
            found |= {opened.text(prompts[d.prompt]): float(d.neurons[layer, index]) for d in row if d.place == 0}
            progress("Reading the neuron", len(found), len(prompts))
        sign = np.sign(max(found.values(), key=abs)) or 1
        tokens, lens = promoted(opened, np.array([layer]), np.array([index]), np.array([sign]))
        examples = sorted(found.items(), key=lambda item: -sign * item[1])[:SHOWN]
        return Profile(list(found), list(found.values()), examples, list(zip(tokens, lens[0].tolist(), strict=True)))

    return cache.remembered(cache.key("profile", opened.subject, layer, index), Profile, compute)

"""Attribution by activation × gradient: what each neuron at one token adds to a metric, to first order."""

from collections.abc import Sequence

import torch
from torch import Tensor

from numlens.analyses.neurons.decisions import Decision, Reader, batches, read_under
from numlens.core import scheduler
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.task.gradients import Probe, backward


@shrinking
def lead_gradients(model: Model, read: Reader, decisions: Sequence[Decision], lowest: int) -> Tensor:
    """(decisions, layers from `lowest` up, neurons): the gradient of each decision's lead to the neurons at its site.

    Each decision is rerun on its own stretch of a row, so one backward pass serves a whole batch.
    """
    gradients = []
    for batch in batches(model, decisions):
        sites = [decision.site for decision in decisions[batch]]
        probes = [Probe("neurons", model.layers, [site], lowest=lowest) for site in sites]
        with torch.enable_grad(), scheduler.turn():
            lead = read_under(model, read, decisions[batch], [probe.edits for probe in probes]).lead
            backward(lead.sum(), probes)
        gradients += [probe.gradients([site]) for probe, site in zip(probes, sites, strict=True)]
    return torch.cat(gradients)

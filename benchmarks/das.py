"""A step of DAS, against pyvene on whole prompts. Both start from the same subspaces, on the same interventions."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import torch
from torch import Tensor

import numlens
from benchmarks.peers import padded, twin
from benchmarks.session import FEWEST_FAMILIES, PROMPT, Session, timed
from benchmarks.table import Row
from numlens.analyses.subspaces import das
from numlens.analyses.subspaces.fitting import RATE, Material, Objectives
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.interchanges import Interventions
from numlens.analyses.subspaces.lab import Lab, Place
from numlens.analyses.subspaces.plan import BATCH
from numlens.engine.model import Model
from numlens.fitted.subspace_library import usual_layer
from numlens.task.questions import ask


def prepare(model: Model) -> Objectives:
    """The passes that a training makes once, before its steps."""
    plan = numlens.Plan(usual_layer(model, PROMPT), families=FEWEST_FAMILIES)
    return Objectives(Material(Lab(model, PROMPT, [Place(plan.layer, plan.token)]), plan), TWO_CUES)


def step(objectives: Objectives, number: int, size: int = BATCH) -> None:
    """Forward, backward and Adam's update, by the code that trains."""
    das.solve(lambda at, _: objectives.real(at, number, size), objectives.random_start(), 1, RATE)


class Pyvene:
    """One rotation, cut into a subspace for each variable, as in its tutorial on DAS."""

    def __init__(self, model: Model, material: Material, bases: Tensor) -> None:
        import pyvene

        variables, width, rank = bases.shape
        rotation = pyvene.LowRankRotatedSpaceIntervention(
            embed_dim=width,
            low_rank_dimension=variables * rank,
            subspace_partition=[[i * rank, (i + 1) * rank] for i in range(variables)],
        ).to(bases.device)
        rotation.rotate_layer.weight = torch.cat(list(bases), 1)
        site = {"component": f"model.layers[{material.plan.layer - 1}].output", "intervention": rotation}
        self.intervenable = pyvene.IntervenableModel([dict(site) for _ in range(variables)], twin(model))
        self.optimiser = torch.optim.Adam(rotation.parameters(), RATE)
        self.model, self.pairs = model, material.pairs

    @torch.enable_grad()
    def step(self, batch: Interventions) -> list[float]:
        """The scores before the update."""
        device, n = self.model.identity.device, len(batch)
        bases, *sources = (
            [ask(self.model, PROMPT, self.pairs[row]) for row in rows] for rows in (batch.bases, *batch.sources.T)
        )
        asked = [q.prompt_ids + q.answer_ids[0][: q.shared] for q in bases]
        _, output = self.intervenable(
            {"input_ids": padded(asked, device)},
            [{"input_ids": padded([q.prompt_ids[: q.site + 1] for q in own], device)} for own in sources],
            {
                "sources->base": (
                    [[[q.site] for q in own] for own in sources],
                    [[[q.site] for q in bases]] * len(sources),
                )
            },
            subspaces=[[[variable]] * n for variable in range(len(sources))],
        )
        last = output.logits[range(n), [len(ids) - 1 for ids in asked]].float()
        scores = torch.sub(*last.gather(1, torch.tensor([q.decision_tokens for q in bases], device=device)).T)
        self.optimiser.zero_grad()
        das.loss(scores * scores.new_tensor(2 * batch.first_wins - 1)).backward()
        self.optimiser.step()
        return scores.tolist()


def rows(session: Session) -> Iterator[Row]:
    """pyvene runs three whole prompts for each intervention, so its time is proportional to the batch."""
    model, few = session.model, session.das_batch
    preparing, objectives = timed(partial(prepare, model))
    start, plan = objectives.random_start(), objectives.plan
    step(objectives, 0, 1)
    small, full, theirs, differences = [], [], [], []
    for number in range(1, 1 + max(session.rounds, session.slow_rounds)):
        full.append(timed(partial(step, objectives, number))[0])
        if number <= session.slow_rounds:
            small.append(timed(partial(step, objectives, number, few))[0])
            batch, peer = (
                objectives.batch(number, few),
                Pyvene(model, objectives.material, objectives.tangent.axes @ start),
            )
            seconds, scores = timed(partial(peer.step, batch))
            theirs.append(seconds)
            differences.append(session.agreed("pyvene", scores, objectives.scores(start, batch).tolist()))
    row = partial(Row, against="pyvene", disagreement=max(differences))
    peers, ours, where = median(theirs), median(small), f"layer {plan.layer}, rank {plan.rank}"
    size = f"{session.slow_rounds} × a batch of {few} on both sides; {where}"
    yield row("A DAS step", ours, size, against_seconds=peers, value=peers / ours, target=("at least", 20))
    peers, ours = peers * BATCH / few, median(full)
    size = f"NumLens's batch of {BATCH}; pyvene's time is scaled from {few}"
    yield row("A DAS step", ours, size, against_seconds=peers, value=peers / ours, target=("at least", 20))
    usual = numlens.Plan(plan.layer)
    ours += preparing * usual.families / plan.families / usual.steps
    size = f"as above, in a training of {usual.steps} steps on {usual.families} families, scaled from {plan.families}"
    yield row("A DAS step, with its share of the first passes", ours, size, against_seconds=peers, value=peers / ours)

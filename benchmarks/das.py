"""A step of DAS, against pyvene on whole prompts. Both start from the same subspaces, on the same interventions."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import torch
from torch import Tensor

import numlens
from benchmarks.peers import padded, plain_network
from benchmarks.session import FEWEST_FAMILIES, PROMPT, Session, timed
from benchmarks.table import Row, Target
from numlens.analyses.subspaces import das
from numlens.analyses.subspaces.fitting import RATE, Objectives, TrainingSet
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.interchanges import Interventions
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.plan import BATCH, Place
from numlens.engine.model import Model
from numlens.fitted.subspace_library import usual_layer
from numlens.task.questions import ask


def prepare(model: Model) -> Objectives:
    """The passes that a training makes once, before its steps."""
    plan = numlens.Plan(usual_layer(model, PROMPT), families=FEWEST_FAMILIES)
    return Objectives(TrainingSet(Lab(model, PROMPT, [Place(plan.layer, plan.token)]), plan), TWO_CUES)


def step(objectives: Objectives, number: int, size: int = BATCH) -> None:
    """Forward, backward and Adam's update, by the code that trains."""
    das.solve(lambda at, _: objectives.real(at, number, size), objectives.random_start(), 1, RATE)


class Pyvene:
    """One rotation, cut into a subspace for each variable, as in its tutorial on DAS."""

    def __init__(self, model: Model, training_set: TrainingSet, bases: Tensor) -> None:
        import pyvene

        variables, width, rank = bases.shape
        rotation = pyvene.LowRankRotatedSpaceIntervention(
            embed_dim=width,
            low_rank_dimension=variables * rank,
            subspace_partition=[[i * rank, (i + 1) * rank] for i in range(variables)],
        ).to(bases.device)
        rotation.rotate_layer.weight = torch.cat(list(bases), 1)
        site = {"component": f"model.layers[{training_set.plan.layer - 1}].output", "intervention": rotation}
        self.intervenable = pyvene.IntervenableModel([dict(site) for _ in range(variables)], plain_network(model))
        self.optimiser = torch.optim.Adam(rotation.parameters(), RATE)
        self.model = model
        self.pairs = training_set.pairs

    @torch.enable_grad()
    def step(self, batch: Interventions) -> list[float]:
        """The scores before the update."""
        device = self.model.identity.device
        count = len(batch)
        bases = [ask(self.model, PROMPT, self.pairs[row]) for row in batch.bases]
        base_ids = [question.prompt_ids + question.answer_ids[0][: question.shared] for question in bases]
        base_sites = [[question.site] for question in bases]
        source_inputs = []
        source_sites = []
        for source_rows in batch.sources.T:  # one for each variable
            sources = [ask(self.model, PROMPT, self.pairs[row]) for row in source_rows]
            source_ids = [question.prompt_ids[: question.site + 1] for question in sources]
            source_inputs.append({"input_ids": padded(source_ids, device)})
            source_sites.append([[question.site] for question in sources])
        variables = range(len(source_inputs))
        _, output = self.intervenable(
            {"input_ids": padded(base_ids, device)},
            source_inputs,
            {"sources->base": (source_sites, [base_sites for _ in variables])},
            subspaces=[[[variable]] * count for variable in variables],
        )
        last = output.logits[range(count), [len(ids) - 1 for ids in base_ids]].float()
        logits = last.gather(1, torch.tensor([question.decision_tokens for question in bases], device=device))
        scores = logits[:, 0] - logits[:, 1]
        self.optimiser.zero_grad()
        das.loss(scores * scores.new_tensor(2 * batch.first_wins - 1)).backward()
        self.optimiser.step()
        return scores.tolist()


def rows(session: Session) -> Iterator[Row]:
    """pyvene runs three whole prompts for each intervention, so its time is proportional to the batch."""
    model = session.model
    few = session.das_batch
    preparing, objectives = timed(partial(prepare, model))
    start = objectives.random_start()
    plan = objectives.plan
    step(objectives, 0, 1)
    small_steps = []
    full_steps = []
    their_steps = []
    differences = []
    for number in range(1, 1 + max(session.rounds, session.slow_rounds)):
        full_steps.append(timed(partial(step, objectives, number))[0])
        if number <= session.slow_rounds:
            small_steps.append(timed(partial(step, objectives, number, few))[0])
            batch = objectives.batch(number, few)
            peer = Pyvene(model, objectives.training_set, objectives.tangent.axes @ start)
            seconds, scores = timed(partial(peer.step, batch))
            their_steps.append(seconds)
            differences.append(session.agreed("pyvene", scores, objectives.scores(start, batch).tolist()))

    def row(work: str, ours: float, theirs: float, size: str, target: Target | None = None) -> Row:
        return Row(work, ours, size, "pyvene", theirs, theirs / ours, target=target, disagreement=max(differences))

    size = f"{session.slow_rounds} × a batch of {few} on both sides; layer {plan.layer}, rank {plan.rank}"
    yield row("A DAS step", median(small_steps), median(their_steps), size, ("at least", 20))
    scaled = median(their_steps) * BATCH / few
    size = f"NumLens's batch of {BATCH}; pyvene's time is scaled from {few}"
    yield row("A DAS step", median(full_steps), scaled, size, ("at least", 20))
    usual = numlens.Plan(plan.layer)
    share = preparing * usual.families / plan.families / usual.steps
    size = f"as above, in a training of {usual.steps} steps on {usual.families} families, scaled from {plan.families}"
    yield row("A DAS step, with its share of the first passes", median(full_steps) + share, scaled, size)

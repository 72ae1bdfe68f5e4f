"""A margin, an edit, a gradient and a DAS step, each by NumLens on its device and by the plain reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from numlens.analyses.subspaces import das
from numlens.engine.model import Model
from numlens.engine.reference import Reference
from numlens.engine.traces import NodeEdit
from numlens.fitted.bases import interchange, random_bases
from numlens.quantities import read_pair
from numlens.task.prompts import Prompt
from numlens.task.questions import Placed, Question, ask, run
from numlens.task.scoring import edited_decisions, edited_margins, score_unedited

Change = Callable[[Tensor], Tensor]

_PAIRS = (("110 cm", "1.2 m"), ("3 kg", "4500 g"))
_VARIABLES = 2
_RANK = 4
_RATE = 4e-3


class Case(NamedTuple):
    expected: Tensor  # by the reference
    on_device: Callable[[], Tensor]  # computes the same with NumLens


class Trial:
    """Two pairs in both orders. Every edit is at a question's site, in the middle layer."""

    def __init__(self, model: Model, reference: Reference) -> None:
        self.model = model
        self.reference = reference
        self.layer = model.layers // 2
        prompt = Prompt(examples=False, terminator="\n")
        self.questions = [ask(model, prompt, read_pair(*pair), swapped) for pair in _PAIRS for swapped in (False, True)]
        self.residuals = torch.stack([self._residual(question) for question in self.questions])
        self.unedited = self._margins(self.questions, [torch.clone] * len(self.questions))

    def margin(self) -> Case:
        return Case(self.unedited, lambda: score_unedited(self.model, run(self.model, self.questions)).margins)

    def edit(self) -> Case:
        """The change of margin from a random push. At the decision token, that stands out from 16-bit noise."""
        questions = [_with_site_at_decision(question) for question in self.questions]
        pushes = torch.randn(self.residuals.shape, generator=torch.Generator().manual_seed(0))
        pushes *= 2 * self.residuals.norm(dim=1, keepdim=True) / pushes.norm(dim=1, keepdim=True)
        placed = run(self.model, questions)
        before = score_unedited(self.model, placed).margins

        def on_device() -> Tensor:
            return edited_margins(self.model, self._under(placed, _adding(self.model.tensor(pushes)))) - before

        return Case(self._margins(questions, _adding(pushes)) - self.unedited, on_device)

    def gradient(self) -> Case:
        """The gradient of the margin to the residual."""
        placed = run(self.model, self.questions)

        @torch.enable_grad()
        def gradients(margins: Callable[[list[Change]], Tensor], zeros: Tensor) -> Tensor:
            return torch.autograd.grad(margins(_adding(zeros.requires_grad_())).sum(), zeros)[0]

        def on_device() -> Tensor:
            zeros = self.model.tensor(torch.zeros_like(self.residuals))
            return gradients(lambda changes: edited_margins(self.model, self._under(placed, changes)), zeros)

        return Case(gradients(partial(self._margins, self.questions), torch.zeros_like(self.residuals)), on_device)

    @torch.enable_grad()
    def das_step(self) -> Case:
        """One step of training, from which the loss's gradient is worked back.

        Adam's first step moves each entry by its rate, against the gradient's sign. Weighted by the size of Adam's
        own first moment, the step is therefore the gradient again.
        """
        start = random_bases(self.residuals.shape[1], _VARIABLES, _RANK, 0)
        sources = torch.stack([self.residuals.roll(1 + shift, 0) for shift in range(_VARIABLES)], 1)
        wanted = -self.unedited.sign()  # the other answer, so that the loss is not flat
        placed = run(self.model, self.questions, "decision")
        matrix = torch.cat(list(start), 1).requires_grad_()

        def plain_swap(its_sources: Tensor, residual: Tensor) -> Tensor:
            bases = torch.linalg.qr(matrix).Q.split(_RANK, 1)
            return residual + sum(
                basis @ (basis.T @ (source - residual)) for basis, source in zip(bases, its_sources, strict=True)
            )

        plain_scores = self._decisions([partial(plain_swap, its_sources) for its_sources in sources])
        loss = -torch.nn.functional.logsigmoid(wanted * plain_scores).mean()

        def objective(bases: Tensor, step: int) -> tuple[Tensor, float]:
            changes = [partial(interchange, bases, its_sources) for its_sources in self.model.tensor(sources)]
            scores = edited_decisions(self.model, self._under(placed, changes))
            return das.loss(self.model.tensor(wanted) * scores), 0

        def on_device() -> Tensor:
            descent = das.Descent(objective, self.model.tensor(start), 1, _RATE)
            after = {name: torch.from_numpy(array) for name, array in descent.advance(range(1)).items()}
            return (matrix.detach() - after["matrix"]) / _RATE * after["exp_avg"].abs() / (1 - das.BETAS[0])

        return Case(torch.autograd.grad(loss, matrix)[0], on_device)

    def _under(self, placed: Sequence[Placed], changes: Sequence[Change]) -> list[tuple[Placed, list[NodeEdit]]]:
        return [
            (question, [NodeEdit(self.layer, question.site, change)])
            for question, change in zip(placed, changes, strict=True)
        ]

    def _residual(self, question: Question) -> Tensor:
        seen: dict[str, Tensor] = {}
        self._logprobs(question, [], partial(seen.setdefault, "site"))
        return seen["site"]

    def _logprobs(self, question: Question, answer: Sequence[int], change: Change) -> Tensor:
        """By the reference, from the row that predicts the answer's first token on."""
        logprobs = self.reference.logprobs([*question.prompt_ids, *answer], self.layer, question.site, change)
        return logprobs[len(question.prompt_ids) - 1 :]

    def _margins(self, questions: Sequence[Question], changes: Sequence[Change]) -> Tensor:
        totals = [
            self._logprobs(question, answer, change)[range(len(answer)), answer].sum()
            for question, change in zip(questions, changes, strict=True)
            for answer in question.answer_ids
        ]
        return torch.stack(totals[::2]) - torch.stack(totals[1::2])

    def _decisions(self, changes: Sequence[Change]) -> Tensor:
        differences = []
        for question, change in zip(self.questions, changes, strict=True):
            last = self._logprobs(question, question.answer_ids[0][: question.shared], change)[-1]
            differences.append(last[question.decision_tokens[0]] - last[question.decision_tokens[1]])
        return torch.stack(differences)


def _with_site_at_decision(question: Question) -> Question:
    """The tokens that the answers share join the prompt, which leaves the margin as it is."""
    shared = question.shared
    first, second = question.answer_ids
    prompt_ids = question.prompt_ids + first[:shared]
    answer_ids = first[shared:], second[shared:]
    return replace(question, prompt_ids=prompt_ids, answer_ids=answer_ids, site=len(prompt_ids) - 1)


def _adding(rows: Tensor) -> list[Change]:
    return [row.add for row in rows]


CHECKS: dict[str, Callable[[Trial], Case]] = {
    "margin": Trial.margin,
    "edit": Trial.edit,
    "gradient": Trial.gradient,
    "das_step": Trial.das_step,
}

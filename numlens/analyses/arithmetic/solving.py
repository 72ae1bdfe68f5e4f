"""Put one problem to a model: its answer, the logit lens, and its neurons' votes on each digit.

A vote is a neuron's direct share of a candidate's logit, less the mean over the candidates, with the norms frozen. The
voters are the atlas's neurons or, without an atlas, the 1,000 most active in the upper half of the layers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.arithmetic.answers import number_tokens, with_ending, with_sign
from numlens.analyses.arithmetic.problems import OFF_GRID, Problem
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import LINE_BREAK, LensRow, Solution, Step, Voter
from numlens.analyses.arithmetic.task import ArithmeticTask
from numlens.analyses.neurons import operands
from numlens.analyses.neurons.catalogue import Catalogue, Subject, usable_catalogue
from numlens.analyses.neurons.task import require_neurons
from numlens.core import cache
from numlens.engine import generation, readout
from numlens.engine.model import Model
from numlens.engine.sequences import TracedSequence, run_sequences
from numlens.engine.traces import Trace
from numlens.fitted.atlas import UNEXPLAINED

LISTED = 10

_MOST_ACTIVE = 1000  # the voters, where no atlas names them
_NEIGHBOURS = 10  # candidates on each side of the right one, where whole numbers are tokens
_EXTRA_TOKENS = 8


def _greedy(model: Model, trace: Trace, prompt: Sequence[int], most: int) -> str:
    """The first line of the model's own answer. Tokens that the trace already holds cost no pass."""
    tip = trace.tree.add(prompt[len(trace.prefix.ids) :])[-1]
    return generation.first_line(model, trace, tip, most, skip_blank_lines=False).strip()


def _token_text(model: Model, token: int) -> str:
    return model.tokenizer.decode([token]).replace("\n", LINE_BREAK)


def _candidates(model: Model, token: int, chosen: int) -> list[int]:
    """The tokens that are voted on: the right one, the numbers around it, and the model's own choice if a number."""
    numbers = number_tokens(model)
    centre = next((numbers.index(anchor) for anchor in (token, chosen) if anchor in numbers), 0)
    shown = {chosen, *numbers[max(0, centre - _NEIGHBOURS) : centre + _NEIGHBOURS + 1]}
    candidates = [number for number in numbers if number in shown]
    if token not in candidates:  # a sign or an ending
        candidates.append(token)
    return candidates


def _lens(model: Model, residuals: Tensor, token: int) -> tuple[list[LensRow], int]:
    """The logit lens of the residual after each block, and the token that the model chooses in the end."""
    probabilities = readout.logits(model.tapped, residuals, [[token]] * len(residuals)).softmax(1)
    lens = [
        LensRow(layer, float(row[token]), _token_text(model, int(row.argmax())), float(row.max()))
        for layer, row in enumerate(probabilities)
    ]
    return lens, int(probabilities[-1].argmax())


@dataclass(frozen=True)
class _Decision:
    place: int  # how many digits follow its token
    token: int
    before: str  # the part of the answer that precedes it


class _Solver:
    def __init__(self, task: ArithmeticTask, problem: Problem, catalogue: Catalogue | None) -> None:
        self.task = task
        self.model = task.model
        self.problem = problem
        self.catalogue = catalogue

    def solve(self) -> Solution:
        digits = self.problem.whole_part
        run, decisions = self._run(digits or "")
        prompt, _ = self.model.tokenizer.encode(self.problem.prompt)
        answer = _greedy(self.model, run.trace, prompt, len(digits or "") + _EXTRA_TOKENS)
        solution = Solution(self.model.identity, self.problem, answer, steps=[])
        if digits is None:  # a division by zero has no true digits, so the model's own are followed
            written = re.match(r"-?[0-9]+", answer)
            if written:
                run, decisions = self._run(written[0])
        elif solution.missed_ending:
            run, decisions = self._run(digits, solution.missed_ending)
        steps = [
            self._step(run.trace, node, neurons, decision)
            for node, neurons, decision in zip(run.nodes, run.neurons, decisions, strict=False)
        ]
        return replace(solution, steps=steps)

    def _run(self, digits: str, ending: str = "") -> tuple[TracedSequence, list[_Decision]]:
        """The pass over the prompt and these digits, and its decisions."""
        spelling = with_sign(self.model, self.problem.prompt, digits)
        if ending:
            spelling = with_ending(self.model, spelling, ending)
        opening, _ = self.model.tokenizer.encode(self.problem.operator.examples)
        positions = spelling.positions or [spelling.length - 1]  # a pass needs a position to keep, even without digits
        [row] = run_sequences(self.model, opening, [spelling.ids], [positions])
        decisions = []
        before = ""
        for place, token in zip(spelling.places, spelling.tokens, strict=True):
            decisions.append(_Decision(place, token, before))
            before = digits[: len(digits) - place]
        return row[0], decisions

    def _step(self, trace: Trace, node: int, neurons: Tensor, decision: _Decision) -> Step:
        model = self.model
        token_text = _token_text(model, decision.token)
        residuals = torch.stack([trace.residuals[layer + 1][node] for layer in range(model.layers)])
        lens, chosen = _lens(model, residuals, decision.token)
        candidates = _candidates(model, decision.token, chosen)

        all_activations = neurons.float().cpu().numpy()
        is_number = token_text[-1:].isdigit()
        layers, indices, rows = self._voters(decision.place if is_number else None, all_activations)
        activations = all_activations[layers, indices]
        norm_scales = self.task.writes.scales(neurons[None], residuals[-1:])[0].cpu().numpy()
        neuron_lenses = self.task.writes.lens(layers, indices, candidates).cpu().numpy()
        votes = (activations * norm_scales[layers])[:, None] * neuron_lenses  # (voters, candidates)

        by_size = np.argsort(-np.abs(votes).max(axis=1))
        listed = []
        for i in by_size[:LISTED]:
            voter = Voter(
                layer=int(layers[i]),
                index=int(indices[i]),
                activation=float(activations[i]),
                label=UNEXPLAINED,
                score=None,
                direct=False,
                satisfied=None,
                votes=votes[i].tolist(),
            )
            listed.append(voter if rows is None else self._with_rule(voter, int(rows[i])))
        return Step(
            place=decision.place,
            before=decision.before,
            token=token_text,
            lens=lens,
            candidates=[_token_text(model, candidate) for candidate in candidates],
            neurons=listed,
            rest=votes[by_size[LISTED:]].sum(axis=0).tolist(),
            voters=len(votes),
            from_atlas=rows is not None,
        )

    def _voters(self, place: int | None, activations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The voters' layers and indices and, if the catalogue has this place, their rows in it.

        Otherwise the most active neurons vote. A sign or an ending has no place.
        """
        if self.catalogue and place in self.catalogue.seen:
            arrays = self.catalogue.arrays
            rows = np.flatnonzero(arrays["place"] == place)
            return arrays["layer"][rows].astype(int), arrays["index"][rows].astype(int), rows
        lowest = self.task.lowest
        most_active = np.argsort(-np.abs(activations[lowest:]).ravel())[:_MOST_ACTIVE]
        layers, indices = np.divmod(most_active, self.model.neurons)
        return layers + lowest, indices, None

    def _with_rule(self, voter: Voter, row: int) -> Voter:
        """The voter with the rule of its row in the catalogue, and whether this problem satisfies that rule."""
        assert self.catalogue
        entry = self.catalogue.table.iloc[row]
        rule = self.catalogue.about.rules[self.catalogue.arrays["rule"][row]]
        variables = np.array([self.problem.variables])
        applies = entry["rule"] != UNEXPLAINED and variables[0, rule.variable] != OFF_GRID
        return replace(
            voter,
            label=entry["label"],
            score=round(float(entry["score"]), 3),
            direct=bool(entry["direct"]),
            satisfied=bool(operands.satisfied(rule, variables)[0]) if applies else None,
        )


def solve(model: Model, problem: str | Problem) -> Solution:
    """Put a problem to the model. The result is cached, and its neurons have rules if the operator has an atlas."""
    problem = read_problem(problem) if isinstance(problem, str) else problem
    subject = Subject(model.identity, problem.operator.task)
    catalogue = usable_catalogue(subject)

    def compute() -> Solution:
        require_neurons(model)
        with model.request():
            return _Solver(ArithmeticTask(model, subject), problem, catalogue).solve()

    key = cache.key("solution", model.identity, problem.prompt, catalogue and catalogue.digest)
    return cache.remembered(key, Solution, compute)

"""Put one problem to a model: its answer, the logit lens, and its neurons' votes on each digit."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.arithmetic.answers import number_tokens, with_ending, with_sign
from numlens.analyses.arithmetic.problems import Problem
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
    """Tokens that the trace holds already cost no pass."""
    tip = trace.tree.add(prompt[len(trace.prefix.ids) :])[-1]
    return generation.first_line(model, trace, tip, most, skip_blank_lines=False).strip()


def _named(model: Model, token: int) -> str:
    return model.tokenizer.decode([token]).replace("\n", LINE_BREAK)


def _candidates(model: Model, token: int, chosen: int) -> list[int]:
    numbers = number_tokens(model)
    at = next((numbers.index(each) for each in (token, chosen) if each in numbers), 0)
    shown = {*numbers[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1], *{chosen}.intersection(numbers)}
    return [number for number in numbers if number in shown] + [token] * (token not in shown)


class _Solver:
    def __init__(self, task: ArithmeticTask, problem: Problem, catalogue: Catalogue | None) -> None:
        self.task, self.model, self.problem, self.catalogue = task, task.model, problem, catalogue

    def _run(self, digits: str, ending: str = "") -> tuple[TracedSequence, list[tuple[int, int, str]]]:
        """The pass over the prompt and these digits; and each decision's place, token, and the text before it."""
        model, spelling = self.model, with_sign(self.model, self.problem.prompt, digits)
        if ending:
            spelling = with_ending(model, spelling, ending)
        opening = model.tokenizer.encode(self.problem.operator.examples)[0]
        (row,) = run_sequences(model, opening, [spelling.ids], [spelling.positions or [spelling.length - 1]])
        befores = ["", *(digits[: len(digits) - place] for place in spelling.places)]
        return row[0], list(zip(spelling.places, spelling.tokens, befores, strict=False))

    def solve(self) -> Solution:
        model, digits = self.model, self.problem.whole_part
        run, decisions = self._run(digits or "")
        prompt = model.tokenizer.encode(self.problem.prompt)[0]
        answer = _greedy(model, run.trace, prompt, len(digits or "") + _EXTRA_TOKENS)
        solution = Solution(model.identity, self.problem, answer, [])
        if digits is None and (written := re.match(r"-?[0-9]+", answer)):
            run, decisions = self._run(written[0])
        elif digits and (ending := solution.missed_ending):
            run, decisions = self._run(digits, ending)
        steps = [self._step(run.trace, *one) for one in zip(run.nodes, run.neurons, decisions, strict=False)]
        return replace(solution, steps=steps)

    def _step(self, trace: Trace, node: int, neurons: Tensor, decision: tuple[int, int, str]) -> Step:
        place, token, before = decision
        model = self.model
        name = _named(model, token)
        residuals = torch.stack([trace.residuals[layer + 1][node] for layer in range(model.layers)])
        chances = readout.logits(model.tapped, residuals, [[token]] * len(residuals)).softmax(1)
        lens = [
            LensRow(layer, float(at[token]), _named(model, int(at.argmax())), float(at.max()))
            for layer, at in enumerate(chances)
        ]
        candidates = _candidates(model, token, int(chances[-1].argmax()))
        activations = neurons.float().cpu().numpy()
        layers, indices, rows = self._voters(place if name[-1:].isdigit() else None, activations)
        scales = self.task.writes.scales(neurons[None], residuals[-1:])[0].cpu().numpy()
        own = activations[layers, indices]
        votes = (own * scales[layers])[:, None] * self.task.writes.lens(layers, indices, candidates).cpu().numpy()
        order = np.argsort(-np.abs(votes).max(1))
        listed = [
            Voter(
                int(layers[i]),
                int(indices[i]),
                float(own[i]),
                *self._rule(None if rows is None else int(rows[i])),
                votes[i].tolist(),
            )
            for i in order[:LISTED]
        ]
        names = [_named(model, candidate) for candidate in candidates]
        rest = votes[order[LISTED:]].sum(0).tolist()
        return Step(place, before, name, lens, names, listed, rest, len(votes), rows is not None)

    def _voters(self, place: int | None, activations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Layers, indices and, if the catalogue has this place, rows in it. A sign or an ending has no place."""
        if self.catalogue and place in self.catalogue.seen:
            arrays = self.catalogue.arrays
            rows = np.flatnonzero(arrays["place"] == place)
            return arrays["layer"][rows].astype(int), arrays["index"][rows].astype(int), rows
        lowest = self.task.lowest
        layers, indices = np.divmod(
            np.argsort(-np.abs(activations[lowest:]).ravel())[:_MOST_ACTIVE], self.model.neurons
        )
        return layers + lowest, indices, None

    def _rule(self, row: int | None) -> tuple[str, float | None, bool, bool | None]:
        if self.catalogue is None or row is None:
            return UNEXPLAINED, None, False, None
        entry, variables = self.catalogue.table.iloc[row], np.array([self.problem.variables])
        rule = self.catalogue.about.rules[self.catalogue.arrays["rule"][row]]
        applies = entry["rule"] != UNEXPLAINED and variables[0, rule.variable] >= 0
        met = bool(operands.satisfied(rule, variables)[0]) if applies else None
        return entry["label"], round(float(entry["score"]), 3), bool(entry["direct"]), met


def solve(model: Model, problem: str | Problem) -> Solution:
    """The result is cached. Its neurons have rules if the model has an atlas for the operator."""
    problem = read_problem(problem) if isinstance(problem, str) else problem
    subject = Subject(model.identity, problem.operator.task)
    catalogue = usable_catalogue(subject)

    def compute() -> Solution:
        require_neurons(model)
        with model.request():
            return _Solver(ArithmeticTask(model, subject), problem, catalogue).solve()

    key = cache.key("solution", model.identity, problem.prompt, catalogue and catalogue.digest)
    return cache.remembered(key, Solution, compute)

"""One operator as a task. Each token of the answer is decided given the right ones before it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.arithmetic import heuristics, problems
from numlens.analyses.arithmetic.answers import number_tokens, spell
from numlens.analyses.arithmetic.heuristics import Boosts, compare_boosts
from numlens.analyses.arithmetic.problems import OPERATORS, SYMBOLS, Problem
from numlens.analyses.neurons import operands
from numlens.analyses.neurons.catalogue import PLACES, Catalogue, CatalogueSize
from numlens.analyses.neurons.decisions import Decision, Reading
from numlens.analyses.neurons.findings import Failures
from numlens.analyses.neurons.task import KnockoutPlan, Labels, NeuronTask, Observed, victims
from numlens.engine import readout
from numlens.engine.sequences import TracedSequence, run_sequences
from numlens.fitted.rules import Rule

_MOST_A_LAYER = 25  # in a knock-out by prompt
_GOES_ON = re.compile(r"[\d/^]|,\d")  # a token that makes the digits before it another number


def _variables(prompts: Sequence[Problem]) -> np.ndarray:
    return np.array([problem.variables for problem in prompts])


class ArithmeticTask(NeuronTask):
    places = len(PLACES)
    sizes = {  # noqa: RUF012
        "quick": CatalogueSize(240, 400, 24, 6, 40),
        "standard": CatalogueSize(720, 1000, 72, 12, 100),
        "large": CatalogueSize(5000, 2400, 600, 40, 500),
        "published": CatalogueSize(420, 20_000, 24, 6, 100, mapped=900, published=True),  # keeps 200 a layer
    }

    def tokens_for(self, size: CatalogueSize) -> float:
        return 8 * size.prompts + size.patched * size.patching_prompts / 3 + 25 * size.tests

    @property
    def symbol(self) -> str:
        return SYMBOLS[self.subject.task]

    @property
    def lowest(self) -> int:
        return self.model.layers // 2

    @cached_property
    def silenced(self) -> Tensor:
        return self.model.tensor(np.zeros((self.model.layers, self.model.neurons)))

    @cached_property
    def vocabulary(self) -> list[int]:
        return number_tokens(self.model)

    def text(self, prompt: Problem) -> str:
        return str(prompt)

    def sample(self, n: int, seed: int) -> tuple[list[Problem], np.ndarray]:
        drawn = problems.draw(self.symbol, n, seed, ("train", "validation"))
        return drawn, np.array([problems.split_of(problem) == "validation" for problem in drawn])

    def tests(self, n: int, seed: int, rule: Rule | None = None) -> list[Problem]:
        among = operands.satisfied(rule, operands.operand_grid(self.subject.task)) if rule else None
        return problems.draw(self.symbol, n, seed, ("test",), among)

    def run(self, prompts: Sequence[Problem], ends: bool = False) -> Iterator[list[Decision]]:
        model = self.model
        spellings = [spell(model, problem.prompt, problem.whole_part or "") for problem in prompts]
        opening, _ = model.tokenizer.encode(OPERATORS[self.symbol].examples)
        sequences = [spelling.ids if ends else spelling.ids[:-1] for spelling in spellings]
        for row in run_sequences(model, opening, sequences, [spelling.positions for spelling in spellings]):
            stops = self._stops(list(row.values())) if ends else [True] * len(row)
            decisions = []
            for (i, run), stops_there in zip(row.items(), stops, strict=True):
                digits = zip(spellings[i].places, spellings[i].tokens, run.nodes, run.neurons, strict=True)
                for place, token, node, neurons in digits:
                    decisions.append(Decision(i, place, run.trace, node, node, [token], neurons, stops_there))
            yield decisions

    def _stops(self, runs: list[TracedSequence]) -> list[bool]:
        """For each answer, whether the model would end the number after its last digit."""
        residuals = torch.stack([run.trace.final[run.last] for run in runs])
        next_tokens = readout.logits(self.model.tapped, residuals, [[0]] * len(runs)).argmax(1).tolist()
        return [not _GOES_ON.match(self.model.tokenizer.decode([token])) for token in next_tokens]

    def read(self, decisions: Sequence[Decision], rows: Tensor) -> Reading:
        """The lead is the right logit less the mean number token's. The level is that over the largest such lead.

        Uncentred, the level would be near 1 for any model that only knows that some digit comes next. The
        published method, which is for whole numbers, takes it so: the right logit over the largest.
        """
        tokens = torch.tensor([decision.tokens for decision in decisions], device=rows.device)
        logits = readout.logits(self.model.tapped, rows, tokens)
        numbers = logits[:, self.vocabulary]
        right_logit = logits.gather(1, tokens)[:, 0]
        lead = right_logit - numbers.mean(1)
        ends = torch.tensor([decision.ends for decision in decisions], device=rows.device)
        right = (logits.argmax(1) == tokens[:, 0]) & ends
        if self.published:
            return Reading(lead, right, right_logit / logits.amax(1))
        return Reading(lead, right, lead / (numbers.amax(1) - numbers.mean(1)))

    def _right_lens(self, observed: Observed) -> np.ndarray:
        """(decisions, neurons): each neuron's lens for each decision's right token."""
        lens = self.writes.lens(observed.layers, observed.indices, self.vocabulary).cpu().numpy()
        columns = {token: i for i, token in enumerate(self.vocabulary)}
        return lens[:, [columns[token] for token in observed.tokens]].T

    def label(self, observed: Observed) -> Labels:
        variables = _variables(observed.prompts)
        lens = self._right_lens(observed)
        return Labels(*heuristics.label(self.symbol, variables, observed.activations, lens, observed.held_out))

    def failures(self, observed: Sequence[Observed], labels: Sequence[Labels]) -> Failures | None:
        places = []
        for place, labelled in zip(observed, labels, strict=True):
            variables = _variables(place.prompts)
            # (decisions, neurons): whether the neuron has a rule that holds, and the problem satisfies it.
            applies = np.array([operands.satisfied(rule, variables) for rule in labelled.rules]).T
            applies &= labelled.arrays["holds"]
            boosts = (place.activations * self._right_lens(place) * place.scales * applies).sum(axis=1)
            held_out = place.held_out
            texts = [str(place.prompts[index]) for index in np.flatnonzero(held_out)]
            places.append(Boosts(texts, place.right[held_out], boosts[held_out], applies.sum(axis=1)[held_out]))
        return compare_boosts(places)

    def plans(self, catalogue: Catalogue) -> dict[str, KnockoutPlan]:
        arrays = catalogue.arrays

        def applying_to(problem: Problem) -> np.ndarray:
            """For each kept neuron, whether it has a rule that holds, and the problem satisfies it."""
            variables = _variables([problem])
            is_satisfied = np.array([operands.satisfied(rule, variables)[0] for rule in catalogue.about.rules])
            return is_satisfied[arrays["rule"]] & arrays["holds"]

        def by_heuristic(problem: Problem) -> np.ndarray:
            applies = applying_to(problem)
            effect_of_rule = np.bincount(arrays["rule"], weights=arrays["effect"] * applies)
            return victims(catalogue, applies & (arrays["rule"] == effect_of_rule.argmax()))

        def by_prompt(problem: Problem) -> np.ndarray:
            rows = catalogue.table[applying_to(problem)]
            return victims(catalogue, rows.groupby(["place", "layer"]).head(_MOST_A_LAYER).index)

        return {
            "heuristic": KnockoutPlan("each problem's strongest heuristic", by_heuristic, victims(catalogue)),
            "prompt": KnockoutPlan("all of each problem's heuristics", by_prompt, victims(catalogue)),
        }

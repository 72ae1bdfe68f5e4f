"""A model as an encoder: its residuals at one named token, for each of many quantities."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import Variant
from numlens.interventions.changes import changes, require_places
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair, read_pair
from numlens.task.positions import PairRun, positions
from numlens.task.prompts import Prompt
from numlens.task.questions import InPrefix, Question, ask, run_rows, run_whole

#: The numeral of the question's other quantity. The second stands in where the first would give a quantity itself.
PARTNER_NUMERALS = ("3.7", "3.8")


@dataclass(frozen=True)
class ModelEncoder:
    """A quantity stands first in its question if the token is one of the first quantity's, and otherwise second."""

    model: Model
    prompt: Prompt
    token: str
    partner_unit: str
    edits: Edits
    fitted: Fitted

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, layers + 1, width): what enters each block, and what leaves the last."""
        require_places(self.model, self.edits)
        pairs = [self._pair(text) for text in texts]
        with self.model.request(patient=True):
            states = shrinking(self._edited if self.edits else self._unedited)(self.model, pairs)
        return torch.stack([states[index] for index in range(len(texts))]).float().cpu().numpy()

    def _pair(self, text: str) -> Pair:
        partners = (f"{numeral} {self.partner_unit}" for numeral in PARTNER_NUMERALS)
        return read_pair(text, next(partner for partner in partners if partner != text))

    @property
    def _swapped(self) -> bool:
        q1_leads = self.prompt.template.index("{q1}") < self.prompt.template.index("{q2}")
        return self.token.startswith("first") != q1_leads

    def _question(self, pair: Pair) -> Question:
        """Under a prompt that thinks, the reasoning is left empty. It comes after the quantities."""
        return ask(self.model, self.prompt, pair, self._swapped, "" if self.prompt.think else None)

    def _unedited(self, model: Model, pairs: Sequence[Pair]) -> dict[int, Tensor]:
        """Each question is run only as far as the token."""
        questions = []
        for pair in pairs:
            question = self._question(pair)
            ids = question.prompt_ids + question.answer_ids[0][: question.shared]
            site = positions(model, question, pair, self._swapped)[self.token]
            questions.append(replace(question, prompt_ids=ids[: site + 1], site=site))
        states: dict[int, Tensor] = {}
        for row in run_rows(model, questions, "site"):
            trace = next(iter(row.values())).trace
            by_layer = trace.rows([placed.site for placed in row.values()])
            states.update(zip(row, torch.stack(list(by_layer.values()), 1), strict=True))
        return states

    def _edited(self, model: Model, pairs: Sequence[Pair]) -> dict[int, Tensor]:
        states: dict[int, Tensor] = {}
        for row in run_rows(model, [self._question(pair) for pair in pairs], "decision"):
            asked = [PairRun(model, pairs[index], placed, self._swapped) for index, placed in row.items()]
            states.update(zip(row, self._edited_row(asked), strict=True))
        return states

    def _edited_row(self, row: Sequence[PairRun]) -> list[Tensor]:
        """Edits that reach into the questions' shared prefix are made on a run from each one's first token."""
        with suppress(InPrefix):
            return self._rerun(row)
        whole = (replace(asked, placed=run_whole(self.model, [asked.placed.question])[0]) for asked in row)
        return [self._rerun([asked])[0] for asked in whole]

    def _rerun(self, row: Sequence[PairRun]) -> list[Tensor]:
        variants = [
            Variant(asked.placed.trace, changes(asked, self.edits, self.fitted), [asked.nodes[self.token]])
            for asked in row
        ]
        states = []
        for variant, from_lowest_edit in zip(variants, self.model.passes.rerun(variants), strict=True):
            by_layer = variant.trace.rows(variant.wanted) | from_lowest_edit
            states.append(torch.cat(list(by_layer.values())))
        return states

"""A model's margins for many pairs in both orders, under any prompt and any edits. The questions share passes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from numlens.analyses.tipping.curve import Margins
from numlens.core import cache
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.interventions.changes import changes, controls, require_places
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair
from numlens.task.positions import PairRun
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import InPrefix, Placed, ask, run_rows, run_whole
from numlens.task.scoring import decisions, score
from numlens.task.thinking import think

_MARGINS = cache.adapter(Margins)


def _read(model: Model, placed: Sequence[Placed], residuals: Sequence[Tensor]) -> Tensor:
    """(questions, 3): the margin, the decision token's margin, and both answers' probability."""
    scores = score(model, [run.question for run in placed], residuals)
    at_decision = [rows[[run.question.shared]] for run, rows in zip(placed, residuals, strict=True)]
    return torch.stack([scores.margins, decisions(model, placed, at_decision), scores.logprobs.exp().sum(1)], 1)


@dataclass(frozen=True)
class ModelMeasure:
    """Each pair's margins are cached, so curves that meet the same pair share it."""

    model: Model
    prompt: Prompt
    edits: Edits
    fitted: Fitted

    def __call__(self, pairs: Sequence[Pair]) -> list[Margins]:
        made_for = Provenance(self.model.identity, self.prompt)
        edits = self.edits.to_dict(), self.fitted.digests
        keys = [cache.key("margins", made_for, pair.first.text, pair.second.text, *edits) for pair in pairs]
        known = [cache.decoded(key, _MARGINS.validate_json) for key in keys]
        missing = [place for place, margins in enumerate(known) if margins is None]
        if missing:
            require_places(self.model, self.edits)
            with self.model.request(patient=True):
                computed = shrinking(self._compute)(self.model, [pairs[place] for place in missing])
            for place, margins in zip(missing, computed, strict=True):
                cache.put(keys[place], _MARGINS.dump_json(margins))
                known[place] = margins
        return [margins for margins in known if margins is not None]

    def _compute(self, model: Model, pairs: Sequence[Pair]) -> list[Margins]:
        cases = [(pair, swapped) for pair in pairs for swapped in (False, True)]
        thoughts: list[str | None] = [None] * len(cases)
        if self.prompt.think:
            thoughts = [thought.text for thought in think(model, self.prompt, cases, by_sentence=False)[0]]
        questions = [ask(model, self.prompt, *case, thought) for case, thought in zip(cases, thoughts, strict=True)]
        by_question: dict[int, Tensor] = {}
        for row in run_rows(model, questions):
            asked = [PairRun(model, cases[place][0], placed, cases[place][1]) for place, placed in row.items()]
            by_question.update(zip(row, self._read_row(asked), strict=True))
        by_pair = torch.stack([by_question[place] for place in range(len(cases))]).unflatten(0, (-1, 2))
        return [self._margins(orders) for orders in by_pair.cpu()]

    def _read_row(self, asked: Sequence[PairRun]) -> Tensor:
        """Edits that reach into the questions' shared prefix are made on a run from each one's first token."""
        with suppress(InPrefix):
            return self._read_runs(asked)
        whole = (replace(order, placed=run_whole(self.model, [order.placed.question])[0]) for order in asked)
        return torch.cat([self._read_runs([order]) for order in whole])

    def _read_runs(self, asked: Sequence[PairRun]) -> Tensor:
        """(questions, runs, 3). The runs are the unedited one and, with edits, the edited one and its control."""
        model = self.model
        placed = [order.placed for order in asked]
        runs = [[order.trace.final[order.reads] for order in placed]]
        if self.edits:
            edited = [order.placed.under(changes(order, self.edits, self.fitted)) for order in asked]
            random = [order.placed.under(controls(order, self.edits, self.fitted, 1)[0]) for order in asked]
            for variants in (edited, random):
                runs.append([rows[model.layers] for rows in model.passes.rerun(variants)])
        return torch.stack([_read(model, placed, residuals) for residuals in runs], 1)

    def _margins(self, orders: Tensor) -> Margins:
        """From (2 orders, runs, 3)."""
        shown = orders[:, 1 if self.edits else 0]
        typed, swapped = shown[:, 0].tolist()
        _, decision, probability = shown.mean(0).tolist()
        if not self.edits:
            return Margins(typed, swapped, decision, probability)
        unedited, _, control = orders[:, :, 0].mean(0).tolist()
        return Margins(typed, swapped, decision, probability, unedited, control)

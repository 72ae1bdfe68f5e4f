"""The passes behind one comparison. Nothing here is cached on disk; `compare` does that."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from numlens.core import scheduler
from numlens.engine import generation, readout, sharing
from numlens.engine.model import Model
from numlens.engine.passes import Rows
from numlens.engine.traces import Edit
from numlens.fitted.atlas import UNEXPLAINED, Atlas
from numlens.fitted.families import DRAWS
from numlens.fitted.subspaces import Subspaces
from numlens.interventions import export as opening
from numlens.interventions import repair
from numlens.interventions.changes import changes, controls
from numlens.interventions.cues import subspace_node
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair
from numlens.task.gradients import slopes
from numlens.task.named_tokens import SITE
from numlens.task.positions import Asked
from numlens.task.prompts import Prompt
from numlens.task.questions import InPrefix, Placed, Question, ask, run_live, run_whole
from numlens.task.results import Control, LensRow, Neuron, Order, Outcome, Repair
from numlens.task.scoring import Scores, edited_margins, greedy_side, score, score_unedited, score_with_lens

T = TypeVar("T")

TOP_TOKENS = 5
TOP_NEURONS = 10
_GREEDY_TOKENS = 12


class LivePair:
    """Both orders of a pair, run once and kept, so that an edit reruns only what it reaches."""

    def __init__(
        self,
        model: Model,
        prompt: Prompt,
        pair: Pair,
        thoughts: Sequence[str] = (),
        first: Callable[[Order], None] | None = None,
    ) -> None:
        """A prompt that thinks needs the `thoughts` of both orders.

        `first` gets the typed order before the other is run, where that is sooner and keeps nobody else waiting: a GPU
        takes as long for one order as for both.
        """
        self.model, self.prompt, self.pair, self._thoughts = model, prompt, pair, thoughts or (None, None)

        def typed(placed: Placed) -> None:
            assert first
            first(*self._orders([placed.question], score_unedited(model, [placed])))

        sooner = first and model.plain_identity.device == "cpu" and scheduler.waiting() <= 1
        self._run(run_live, **{"first": typed} if sooner else {})

    def _run(self, run: Callable[..., list[Placed]], **options: object) -> None:
        model, prompt, pair = self.model, self.prompt, self.pair
        self.orders = model.keep(
            (prompt, pair.first.text, pair.second.text, *self._thoughts, run),
            lambda: run(
                model, [ask(model, prompt, pair, bool(i), own) for i, own in enumerate(self._thoughts)], **options
            ),
        )
        self.asked = [Asked(model, pair, placed, bool(order)) for order, placed in enumerate(self.orders)]

    def _reaching(self, build: Callable[[], T]) -> T:
        """Edits that reach into the shared prefix are built on a run from the first token."""
        try:
            return build()
        except InPrefix:
            self._run(run_whole)
            return build()

    def outcome(self) -> Outcome:
        return self._outcome([placed.trace.rows(placed.reads) for placed in self.orders], [])

    def positioned(self, edits: Edits, fitted: Fitted) -> opening.Positioned:
        """The engine's edits of the typed order, for whole sequences."""
        return self._reaching(lambda: opening.positioned(self.asked[0], changes(self.asked[0], edits, fitted)))

    def edited(self, edits: Edits, fitted: Fitted, before: Outcome) -> Outcome:
        variants = self._reaching(lambda: [one.placed.under(changes(one, edits, fitted)) for one in self.asked])
        rows = sharing.rerun(self.model, variants)
        return self._outcome(rows, before.lens[: min(rows[0])])

    def control(self, edits: Edits, fitted: Fitted, before: Outcome) -> Control:
        """Random directions at the edit's L2 norm, and as many random neurons and heads of the same layers."""
        draws = self._reaching(lambda: controls(self.asked[0], edits, fitted, DRAWS))
        typed = self.orders[0]
        rows = sharing.rerun(self.model, [typed.under(draw) for draw in draws])
        margins = score(self.model, [typed.question] * len(rows), [r[self.model.layers] for r in rows]).margins
        lens = self._lens_margins([typed] * len(rows), rows).mean(0).tolist()
        below = [row.margin for row in before.lens[: min(rows[0])]]
        return Control(margins.tolist(), float((margins - before.margin).abs().mean()), below + lens)

    def repair(self, subspaces: Subspaces) -> Repair:
        typed, layer = self.orders[0], subspaces.about.layer
        node = subspace_node(self.model, subspaces, typed, self.pair)
        read, embedded = repair.readings(subspaces, self.asked[0])
        control_steps = repair.controls(subspaces, self.pair, read, embedded)
        cases = [(typed, [Edit(layer, node, change)]) for change in control_steps]
        embedding_margin, random_margin = edited_margins(self.model, cases).tolist()
        return Repair(read, embedded, embedding_margin, random_margin, subspaces.repair_warning(self.pair))

    def neurons(self, means: Atlas | None, labels: Atlas | None, margin: float) -> list[Neuron]:
        """Those at the site that push hardest towards the answer that the model prefers."""
        if not (model := self.model).neurons:
            return []
        here, _ = slopes(self.asked[0])
        activations = here.activations[SITE]
        baselines = model.tensor(means.means.astype(np.float32)) if means else torch.zeros_like(activations)
        effects = (activations - baselines) * here.neurons[SITE]
        top = (effects if margin >= 0 else -effects).flatten().topk(TOP_NEURONS).indices
        figures = torch.stack([values.flatten()[top] for values in (activations, baselines, effects)], 1).tolist()
        found = []
        for place, (activation, baseline, effect) in zip(top.tolist(), figures, strict=True):
            at = divmod(int(place), model.neurons)
            label = labels.label(*at) if labels else None
            text, fit, chance = (label.text, label.score, label.coverage) if label else (UNEXPLAINED, None, None)
            found.append(Neuron(*at, activation, baseline, effect, text, fit, chance))
        return found

    def greedy(self) -> str:
        """What greedy decoding writes, up to the end of its line. Tokens of either answer cost no pass."""
        typed = self.orders[0]
        return generation.first_line(self.model, typed.trace, typed.reads[0], _GREEDY_TOKENS)

    def _decision_rows(self, placed: Placed, rows: Rows) -> Tensor:
        """The decision token's residual after each block that was run."""
        return torch.stack([rows[layer][placed.question.shared] for layer in sorted(rows)[1:]])

    def _lens_margins(self, placed: Sequence[Placed], rows: Sequence[Rows]) -> Tensor:
        """(questions, layers that were run)."""
        residuals = torch.stack([self._decision_rows(*own) for own in zip(placed, rows, strict=True)])
        tokens = np.repeat([one.question.decision_tokens for one in placed], residuals.shape[1], axis=0)
        logits = readout.logits_of(self.model.tapped, residuals.flatten(0, 1), tokens)
        return (logits[:, 0] - logits[:, 1]).view(len(placed), -1)

    def _orders(self, questions: Sequence[Question], scores: Scores) -> list[Order]:
        return [
            Order(q.prompt_ids, q.answer_ids, (first, second), greedy_side(self.model, q, tops))
            for q, (first, second), tops in zip(questions, scores.logprobs.tolist(), scores.tops, strict=True)
        ]

    def _outcome(self, rows: Sequence[Rows], unchanged: list[LensRow]) -> Outcome:
        model, questions = self.model, [placed.question for placed in self.orders]
        residuals = self._decision_rows(self.orders[0], rows[0])
        scores, lens_logits = score_with_lens(model, questions, [order[model.layers] for order in rows], residuals)
        typed, swapped = self._orders(questions, scores)
        tokens = questions[0].decision_tokens
        chances = lens_logits.softmax(1)
        margins = self._lens_margins(self.orders, rows).tolist()
        likeliest = (part.tolist() for part in (*chances.topk(TOP_TOKENS), chances[:, tokens].sum(1)))
        decode, lens = model.tokenizer.decode, list(unchanged)
        for margin, other, shares, ids, on_answers in zip(*margins, *likeliest, strict=True):
            top = [(decode([token]), share) for token, share in zip(ids, shares, strict=True)]
            lens.append(LensRow(len(lens), margin, other, top, on_answers))
        first, second = (decode([token]) for token in tokens)
        shared = decode(typed.answer_ids[0][: questions[0].shared])
        return Outcome((typed, swapped), lens, shared, (first, second), model.packed)

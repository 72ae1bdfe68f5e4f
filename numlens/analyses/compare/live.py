"""The passes behind one comparison. Nothing here is cached on disk; `compare` does that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.compare.token_lens import TokenLens, TokenReading
from numlens.core import scheduler
from numlens.engine import generation, reading, readout, sharing
from numlens.engine.hook_names import Place
from numlens.engine.model import Model
from numlens.engine.passes import Rows
from numlens.engine.traces import NodeEdit
from numlens.fitted.atlas import Atlas
from numlens.fitted.families import DRAWS
from numlens.fitted.subspaces import Subspaces
from numlens.interventions import export as opening
from numlens.interventions import repair
from numlens.interventions.changes import changes, controls
from numlens.interventions.cues import subspace_node
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair
from numlens.task.activations import sampled_means
from numlens.task.gradients import margin_gradients
from numlens.task.named_tokens import SITE
from numlens.task.positions import PairRun
from numlens.task.prompts import Prompt
from numlens.task.questions import InPrefix, Placed, Question, ask, run_live, run_whole
from numlens.task.results import Control, LensRow, Neuron, Order, Outcome, Repair
from numlens.task.scoring import Scores, edited_margins, greedy_side, score, score_unedited, score_with_lens
from numlens.task.unlabelled import UNPREPARED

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
        self.model = model
        self.prompt = prompt
        self.pair = pair
        self._thoughts = thoughts or (None, None)

        def hand_over(placed: Placed) -> None:
            assert first
            (typed,) = self._orders([placed.question], score_unedited(model, [placed]))
            first(typed)

        if first and model.plain_identity.device == "cpu" and scheduler.waiting() <= 1:
            self._run(run_live, first=hand_over)
        else:
            self._run(run_live)

    def _run(self, run: Callable[..., list[Placed]], **options: object) -> None:
        def both_orders() -> list[Placed]:
            cases = zip((False, True), self._thoughts, strict=True)
            questions = [ask(self.model, self.prompt, self.pair, swapped, thought) for swapped, thought in cases]
            return run(self.model, questions, **options)

        self.orders = self.model.keep((self.prompt, *self.pair.texts(), *self._thoughts, run), both_orders)
        typed, swapped = self.orders
        self.asked = [PairRun(self.model, self.pair, typed, False), PairRun(self.model, self.pair, swapped, True)]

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
        variants = self._reaching(lambda: [order.placed.under(changes(order, edits, fitted)) for order in self.asked])
        rows = sharing.rerun(self.model, variants)
        return self._outcome(rows, before.lens[: min(rows[0])])

    def control(self, edits: Edits, fitted: Fitted, before: Outcome) -> Control:
        """Random directions at the edit's L2 norm, and as many random neurons and heads of the same layers."""
        draws = self._reaching(lambda: controls(self.asked[0], edits, fitted, DRAWS))
        typed = self.orders[0]
        rows = sharing.rerun(self.model, [typed.under(draw) for draw in draws])
        finals = [by_layer[self.model.layers] for by_layer in rows]
        margins = score(self.model, [typed.question] * len(rows), finals).margins
        lens = self._lens_margins([typed] * len(rows), rows).mean(0).tolist()
        below = [row.margin for row in before.lens[: min(rows[0])]]
        return Control(margins.tolist(), float((margins - before.margin).abs().mean()), below + lens)

    def repair(self, subspaces: Subspaces) -> Repair:
        typed = self.orders[0]
        layer = subspaces.about.layer
        node = subspace_node(self.model, subspaces, typed, self.pair)
        read, embedded = repair.readings(subspaces, self.asked[0])
        control_steps = repair.controls(subspaces, self.pair, read, embedded)
        cases = [(typed, [NodeEdit(layer, node, change)]) for change in control_steps]
        embedding_margin, random_margin = edited_margins(self.model, cases).tolist()
        return Repair(read, embedded, embedding_margin, random_margin, subspaces.repair_warning(self.pair))

    def neurons(self, means: Atlas | None, labels: Atlas | None, margin: float) -> list[Neuron]:
        """Those at the site that push hardest towards the answer that the model prefers."""
        model = self.model
        if not model.neurons:
            return []
        here, _ = margin_gradients(self.asked[0])
        activations = here.activations[SITE]
        baselines = model.tensor(means.means.astype(np.float32) if means else sampled_means(model, self.prompt))
        effects = (activations - baselines) * here.neurons[SITE]
        top = (effects if margin >= 0 else -effects).flatten().topk(TOP_NEURONS).indices
        figures = torch.stack([values.flatten()[top] for values in (activations, baselines, effects)], 1).tolist()
        neurons = []
        for place, (activation, baseline, effect) in zip(top.tolist(), figures, strict=True):
            layer, index = divmod(int(place), model.neurons)
            neuron = Neuron(layer, index, activation, baseline, effect, UNPREPARED, None, None)
            if labels:
                label = labels.label(layer, index)
                neuron = replace(neuron, label=label.text, score=label.score, coverage=label.coverage)
            neurons.append(neuron)
        return neurons

    def token_lens(self, positions: Sequence[int]) -> TokenLens:
        """From a pass over the whole sequence, since the kept one has no residuals of the shared prefix."""
        model = self.model
        question = self.orders[0].question
        ids = question.prompt_ids + question.answer_ids[0][: question.shared]
        places = [Place(layer, "output") for layer in range(model.layers)]
        with scheduler.turn():
            outputs = reading.read(model, ids[: max(positions) + 1], places)
        readings = []
        for position in positions:
            residuals = torch.stack([outputs[place][position] for place in places])
            chances = readout.logits(model.tapped, residuals, [question.decision_tokens] * model.layers).softmax(1)
            prediction = chances[-1].argmax()
            text = model.tokenizer.decode([ids[position]])
            readings.append(TokenReading(position, text, self._likeliest(chances), chances[:, prediction].tolist()))
        return TokenLens(self.asked[0].made_for, readings)

    def greedy(self) -> str:
        """What greedy decoding writes, up to the end of its line. Tokens of either answer cost no pass."""
        typed = self.orders[0]
        return generation.first_line(self.model, typed.trace, typed.reads[0], _GREEDY_TOKENS)

    def _decision_rows(self, placed: Placed, rows: Rows) -> Tensor:
        """The decision token's residual after each block that was run."""
        return torch.stack([rows[layer][placed.question.shared] for layer in sorted(rows)[1:]])

    def _likeliest(self, chances: Tensor) -> list[list[tuple[str, float]]]:
        """For each row, its likeliest tokens with their probabilities."""
        top = chances.topk(TOP_TOKENS)
        rows = []
        for ids, probabilities in zip(top.indices.tolist(), top.values.tolist(), strict=True):
            texts = [self.model.tokenizer.decode([token]) for token in ids]
            rows.append(list(zip(texts, probabilities, strict=True)))
        return rows

    def _lens_margins(self, placed: Sequence[Placed], rows: Sequence[Rows]) -> Tensor:
        """(questions, layers that were run)."""
        residuals = torch.stack([self._decision_rows(*run) for run in zip(placed, rows, strict=True)])
        tokens = np.repeat([order.question.decision_tokens for order in placed], residuals.shape[1], axis=0)
        logits = readout.logits_of(self.model.tapped, residuals.flatten(0, 1), tokens)
        return (logits[:, 0] - logits[:, 1]).view(len(placed), -1)

    def _orders(self, questions: Sequence[Question], scores: Scores) -> list[Order]:
        orders = []
        for question, (first, second), tops in zip(questions, scores.logprobs.tolist(), scores.tops, strict=True):
            greedy = greedy_side(self.model, question, tops)
            orders.append(Order(question.prompt_ids, question.answer_ids, (first, second), greedy))
        return orders

    def _outcome(self, rows: Sequence[Rows], unchanged: list[LensRow]) -> Outcome:
        """`unchanged` is the lens of the layers below those that were run."""
        questions = [placed.question for placed in self.orders]
        question = questions[0]
        finals = [order[self.model.layers] for order in rows]
        residuals = self._decision_rows(self.orders[0], rows[0])
        scores, lens_logits = score_with_lens(self.model, questions, finals, residuals)
        typed, swapped = self._orders(questions, scores)

        chances = lens_logits.softmax(1)
        on_answers = chances[:, question.decision_tokens].sum(1).tolist()
        margins, swapped_margins = self._lens_margins(self.orders, rows).tolist()
        lens = list(unchanged)
        for readings in zip(margins, swapped_margins, self._likeliest(chances), on_answers, strict=True):
            lens.append(LensRow(len(lens), *readings))

        decode = self.model.tokenizer.decode
        first, second = (decode([token]) for token in question.decision_tokens)
        shared = decode(typed.answer_ids[0][: question.shared])
        return Outcome((typed, swapped), lens, shared, (first, second), self.model.packed)

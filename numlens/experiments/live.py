"""The passes behind one comparison. Nothing here is cached on disk; `compare` does that."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.comparison.activations import at_site
from numlens.comparison.prompts import Prompt
from numlens.comparison.questions import Placed, ask, run_live
from numlens.comparison.results import Control, LensRow, Neuron, Order, Outcome, Repair
from numlens.comparison.scoring import edited_margins, greedy_side, score
from numlens.engine import readout, sharing
from numlens.engine.model import Model
from numlens.engine.passes import Rows
from numlens.engine.traces import Edit
from numlens.experiments.edits import Edits
from numlens.neurons import attribution
from numlens.neurons.atlas import UNEXPLAINED, Atlas, require_neuron
from numlens.quantities import Pair, read_pair
from numlens.subspaces import repair
from numlens.subspaces.editing import cue_edit, random_edit, subspace_node
from numlens.subspaces.stored import Subspaces

TOP_TOKENS = 5
TOP_NEURONS = 10
CONTROL_DRAWS = 4
_GREEDY_TOKENS = 12


class LivePair:
    """Both orders of a pair, run once and kept, so that an edit reruns only what it reaches."""

    def __init__(self, model: Model, prompt: Prompt, pair: Pair) -> None:
        self.model, self.prompt, self.pair = model, prompt, pair
        self.orders = model.keep(
            (prompt, pair.first.text, pair.second.text),
            lambda: run_live(model, [ask(model, prompt, pair, swapped) for swapped in (False, True)]),
        )

    def outcome(self) -> Outcome:
        return self._outcome([placed.trace.rows(placed.reads) for placed in self.orders], [])

    def edited(self, edits: Edits, subspaces: Subspaces | None, atlas: Atlas | None, before: Outcome) -> Outcome:
        changes = [
            self._subspace_edits(order, edits, subspaces) + self._ablations(order, edits.ablate, atlas)
            for order in (0, 1)
        ]
        rows = sharing.rerun(self.model, [placed.under(own) for placed, own in zip(self.orders, changes, strict=True)])
        return self._outcome(rows, before.lens[: min(rows[0])])

    def control(self, edits: Edits, subspaces: Subspaces | None, atlas: Atlas | None, before: Outcome) -> Control:
        """Random directions at the edit's L2 norm, and as many random neurons of the same layers."""
        typed, rng = self.orders[0], np.random.default_rng(0)
        draws: list[list[Edit]] = [[] for _ in range(CONTROL_DRAWS)]
        for edit in self._subspace_edits(0, edits, subspaces):
            assert subspaces is not None
            residual = typed.trace.residuals[edit.layer][edit.node].float()
            length = float((edit.change(residual) - residual).norm())
            for draw in draws:
                draw.append(replace(edit, change=random_edit(subspaces, length, rng)))
        for draw in draws:
            draw += self._ablations(
                0, [(layer, int(rng.integers(self.model.neurons))) for layer, _ in edits.ablate], atlas
            )
        rows = sharing.rerun(self.model, [typed.under(draw) for draw in draws])
        margins = score(self.model, [typed.question] * len(rows), [r[self.model.layers] for r in rows]).margins
        lens = self._lens_margins([typed] * len(rows), rows).mean(0).tolist()
        below = [row.margin for row in before.lens[: min(rows[0])]]
        return Control(margins.tolist(), float((margins - before.margin).abs().mean()), below + lens)

    def repair(self, subspaces: Subspaces) -> Repair:
        typed, layer, node = self.orders[0], subspaces.about.layer, self._node(0, subspaces)
        read = repair.reading(subspaces, typed.trace.residuals[layer][node])
        embedded = repair.embedding_reading(self.model, subspaces, typed.question)
        changes = (repair.step(subspaces, embedded), repair.step(subspaces, read, random_seed=0))
        return Repair(
            read, embedded, *edited_margins(self.model, [(typed, [Edit(layer, node, c)]) for c in changes]).tolist()
        )

    def neurons(self, atlas: Atlas | None, margin: float) -> list[Neuron]:
        """Those at the site that push hardest towards the answer that the model prefers."""
        model, typed = self.model, self.orders[0]
        if not model.neurons:
            return []
        activations, slopes = attribution.gradients(model, typed.site, lambda e: edited_margins(model, [(typed, e)])[0])
        baselines = model.tensor(atlas.means.astype(np.float32)) if atlas else torch.zeros_like(activations)
        effects = (activations - baselines) * slopes
        top = (effects if margin >= 0 else -effects).flatten().topk(TOP_NEURONS).indices
        figures = torch.stack([values.flatten()[top] for values in (activations, baselines, effects)], 1).tolist()
        found = []
        for place, (activation, baseline, effect) in zip(top.tolist(), figures, strict=True):
            at = divmod(int(place), model.neurons)
            label = atlas.label(*at) if atlas else None
            text, fit, chance = (label.text, label.score, label.coverage) if label else (UNEXPLAINED, None, None)
            found.append(Neuron(*at, activation, baseline, effect, text, fit, chance))
        return found

    def greedy(self) -> str:
        """What greedy decoding writes, up to the end of its line. Tokens of either answer cost no pass."""
        model, typed = self.model, self.orders[0]
        trace = replace(typed.trace, tree=deepcopy(typed.trace.tree))  # the kept trace is shared
        room = model.context - len(typed.question.prompt_ids)
        node, ids, text = typed.reads[0], [], ""
        for _ in range(min(_GREEDY_TOKENS, room)):
            if node >= len(trace.final):
                model.passes.grow(trace)
            token = int(readout.logits(model.network, trace.final[[node]], [[0]]).argmax())
            if token == model.tokenizer.end:
                return text
            ids.append(token)
            text = model.tokenizer.decode(ids).lstrip()
            if "\n" in text:
                return text.partition("\n")[0]
            (node,) = trace.tree.add([token], after=node)
        return text + "…"

    def _subspace_edits(self, order: int, edits: Edits, subspaces: Subspaces | None) -> list[Edit]:
        """Cues are positional: in the swapped order the shift is negated and the source pair swapped."""
        if subspaces is None or not edits.uses_subspaces:
            return []
        layer, token, node = subspaces.about.layer, subspaces.about.token, self._node(order, subspaces)
        sources = dict.fromkeys(edits.remove, subspaces.mean)
        for cue, texts in edits.swap.items():
            source = partial(
                at_site, self.model, self.prompt, [read_pair(*texts)], layer, swapped=bool(order), token=token
            )
            sources[cue] = self.model.keep((self.prompt, texts, layer, token, order), source)["residual"][0]
        shift = {cue: -decades if order else decades for cue, decades in edits.shift.items()}
        change = cue_edit(subspaces, sources, shift)
        if not edits.repair:
            return [Edit(layer, node, change)]
        mend = repair.edit(subspaces, self.orders[order].trace, node).change
        return [Edit(layer, node, lambda residual: mend(change(residual)))]

    def _node(self, order: int, subspaces: Subspaces) -> int:
        return subspace_node(self.model, subspaces, self.orders[order], self.pair, bool(order))

    def _ablations(self, order: int, neurons: Sequence[tuple[int, int]], atlas: Atlas | None) -> list[Edit]:
        for neuron in neurons:
            require_neuron(*neuron, self.model.layers, self.model.neurons)
        site = self.orders[order].site
        return [attribution.ablation(*neuron, site, float(atlas.means[neuron]) if atlas else 0.0) for neuron in neurons]

    def _decision_rows(self, placed: Placed, rows: Rows) -> Tensor:
        """The decision token's residual after each block that was run."""
        return torch.stack([rows[layer][placed.question.shared] for layer in sorted(rows)[1:]])

    def _lens_margins(self, placed: Sequence[Placed], rows: Sequence[Rows]) -> Tensor:
        """(questions, layers that were run)."""
        residuals = torch.stack([self._decision_rows(*own) for own in zip(placed, rows, strict=True)])
        tokens = np.repeat([one.question.decision_tokens for one in placed], residuals.shape[1], axis=0)
        logits = readout.logits_of(self.model.network, residuals.flatten(0, 1), tokens)
        return (logits[:, 0] - logits[:, 1]).view(len(placed), -1)

    def _outcome(self, rows: Sequence[Rows], unchanged: list[LensRow]) -> Outcome:
        model, questions = self.model, [placed.question for placed in self.orders]
        scores = score(model, questions, [order[model.layers] for order in rows])
        typed, swapped = (
            Order(q.prompt_ids, q.answer_ids, (first, second), greedy_side(model, q, tops))
            for q, (first, second), tops in zip(questions, scores.logprobs.tolist(), scores.tops, strict=True)
        )
        residuals = self._decision_rows(self.orders[0], rows[0])
        tokens = questions[0].decision_tokens
        chances = readout.logits(model.network, residuals, [tokens] * len(residuals)).softmax(1)
        margins = self._lens_margins(self.orders, rows).tolist()
        likeliest = (part.tolist() for part in (*chances.topk(TOP_TOKENS), chances[:, tokens].sum(1)))
        decode, lens = model.tokenizer.decode, list(unchanged)
        for margin, other, shares, ids, on_answers in zip(*margins, *likeliest, strict=True):
            top = [(decode([token]), share) for token, share in zip(ids, shares, strict=True)]
            lens.append(LensRow(len(lens), margin, other, top, on_answers))
        first, second = (decode([token]) for token in tokens)
        shared = decode(typed.answer_ids[0][: questions[0].shared])
        return Outcome((typed, swapped), lens, shared, (first, second), model.packed)

"""A pair's neurons, heads and map of patches, against the same attributions through TransformerLens."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import numlens
from benchmarks.peers import Examples, TransformerLens, padded, plain_network
from benchmarks.session import Disagreement, Session, texts, timed
from benchmarks.table import Row, ratio_row
from numlens.engine import onednn
from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.quantities import Pair, read_pair
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.positions import positions
from numlens.task.questions import Question, ask
from numlens.task.routes import STEPS, path_rule
from numlens.task.sources import default_source

#: The most that the two sides' effects may differ, as a share of their length.
_TOLERANCES = {"float32": 1e-2, "float16": 0.1, "bfloat16": 0.25}
_PLACES = {"residual": "hook_in", "neurons": "mlp.out.hook_in", "heads": "attn.o.hook_in"}


@dataclass(frozen=True)
class Attributions:
    flow: Tensor  # (layers, named tokens)
    neurons: Tensor  # (layers, neurons) at the site: activation × gradient
    heads: Tensor  # (layers, heads) at the decision token
    patterns: list[Tensor]  # by layer, the decision token's attention


class Attributor:
    """TransformerLens at its best use: a cached opening, one batch without gradients, and one with them.

    The second holds both answers at every state on the path to the source, so one backward pass serves all.
    """

    def __init__(self, model: Model, prompt: numlens.Prompt) -> None:
        self.model = model
        self.prompt = prompt.settled(model.plain_identity)
        self.bridge = TransformerLens(model, plain_network(model)).bridge
        self.opening = Examples(model, self.prompt.wording(model).opening)
        plain = plain_network(model)
        self.norm = plain.base_model.norm
        self.head = plain.get_output_embeddings()
        self.endings = torch.tensor(model.tokenizer.endings(), device=model.identity.device)

    def _run(self, sequences: Sequence[list[int]], skip: int, hooks: list[tuple[str, Any]]) -> None:
        ids = padded([sequence[skip:] for sequence in sequences], self.model.identity.device)
        cache = self.opening.cache(len(sequences), skip)
        self.bridge.run_with_hooks(ids, fwd_hooks=hooks, past_key_values=cache, logits_to_keep=ids.new_empty(0))

    def _margins(self, question: Question, final: Tensor, start: int) -> Tensor:
        """The sum over the states. `final` holds each state's two answers, which begin after the row `start`."""
        answers = question.answer_ids * (len(final) // 2)
        rows = torch.cat([sequence[start : start + len(ids)] for sequence, ids in zip(final, answers, strict=True)])
        by_answer = self.head(self.norm(rows)).float().log_softmax(1).split([len(ids) for ids in answers])
        totals = []
        for logprobs, ids in zip(by_answer, answers, strict=True):
            chosen = logprobs[range(len(ids)), ids]
            if self.prompt.terminator is None:
                totals.append(chosen[:-1].sum() + logprobs[-1, self.endings].logsumexp(0))
            else:
                totals.append(chosen.sum())
        return torch.stack(totals[::2]).sum() - torch.stack(totals[1::2]).sum()

    def attribute(self, pair: Pair) -> Attributions:
        model = self.model
        layers = range(model.layers)
        pairs = pair, read_pair(*default_source(pair))
        questions = [ask(model, self.prompt, each) for each in pairs]
        skip = min(common_length(self.opening.ids, question.prompt_ids) for question in questions)
        own_rows, source_rows = (
            torch.tensor(list(positions(model, question, each).values())) - skip
            for question, each in zip(questions, pairs, strict=True)
        )

        kept: dict[str, Tensor] = {}

        def keep(activations: Tensor, hook: Any) -> Tensor:
            kept[hook.name] = activations
            return activations  # it may be a reshaped view, which only then is in the graph

        def names(place: str) -> list[str]:
            return [f"blocks.{layer}.{place}" for layer in layers]

        with torch.no_grad():
            stems = [question.prompt_ids + question.answer_ids[0][: question.shared] for question in questions]
            self._run(stems, skip, [(name, keep) for name in names("hook_in")])
        residuals = torch.stack(list(kept.values()), 1).float()
        start = residuals[0, :, own_rows]  # (layers, named tokens, width)
        source = residuals[1, :, source_rows]
        points, weights = path_rule(STEPS)
        states = torch.stack([start.lerp(source, point) for point in points], 1).repeat_interleave(2, 1)

        def set_states(layer: int, residual: Tensor, hook: Any) -> Tensor:
            changed = residual.clone()
            changed.detach()[2:, own_rows] = states[layer].to(residual.dtype)
            return changed.requires_grad_()

        question = questions[0]
        last = f"blocks.{layers[-1]}.hook_out"
        graded = [name for place in _PLACES.values() for name in names(place)]
        hooks: list[tuple[str, Any]] = [(f"blocks.{layer}.hook_in", partial(set_states, layer)) for layer in layers]
        hooks += [(name, keep) for name in (*graded, *names("attn.hook_pattern"), last)]
        with torch.enable_grad():
            self._run([question.prompt_ids + answer[:-1] for answer in question.answer_ids] * STEPS, skip, hooks)
            margins = self._margins(question, kept[last], len(question.prompt_ids) - 1 - skip)
            gradients = dict(zip(graded, torch.autograd.grad(margins, [kept[name] for name in graded]), strict=True))

        def effects(place: str, row: Tensor) -> Tensor:
            """Activation × gradient in the pair's own state, whose two answers are the batch's first."""
            products = [kept[name][:2, row].detach().float() * gradients[name][:2, row] for name in names(place)]
            return torch.stack(products).sum(1).flatten(1)

        by_state = torch.stack([gradients[name][:, own_rows] for name in names("hook_in")]).float()
        by_state = by_state.unflatten(1, (STEPS, 2)).sum(2)
        mean_gradient = torch.einsum("s,lstw->ltw", model.tensor(weights), by_state)
        site = own_rows[list(TOKENS).index(SITE)]
        decision = own_rows[-1]
        return Attributions(
            ((source - start) * mean_gradient).sum(2).cpu(),
            effects(_PLACES["neurons"], site).cpu(),
            effects(_PLACES["heads"], decision).unflatten(1, (model.heads, -1)).sum(2).cpu(),
            [kept[name][0, :, decision].detach().cpu() for name in names("attn.hook_pattern")],
        )


def _all_three(result: numlens.Comparison) -> tuple[Any, Any, Any]:
    """With the map estimated as the peer's is, and first, which lets one backward pass serve them."""
    return result.flow(steps=STEPS), result.neurons, result.heads


def _difference(theirs: Attributions, flow: Any, neurons: Any, heads: Any) -> float:
    """The largest of the three differences, each as a share of the length of NumLens's effects."""
    neuron_pairs = []
    for neuron in neurons:
        gradient = neuron.effect / (neuron.activation - neuron.baseline)
        neuron_pairs.append((neuron.activation * gradient, theirs.neurons[neuron.layer, neuron.index]))
    head_pairs = [(head.effect, theirs.heads[head.layer, head.index]) for head in heads]
    compared = [
        torch.stack([torch.tensor(flow.effects), theirs.flow]),
        torch.tensor(neuron_pairs).T,
        torch.tensor(head_pairs).T,
    ]
    return max(float((sides[0] - sides[1]).norm() / sides[0].norm()) for sides in compared)


def _map_weights(model: Model) -> None:
    """NumLens hands the plain weights' pages back after a backward pass. The peer must not pay for mapping them."""
    for weight in model.tapped.parameters():
        weight.flatten()[:: mmap.PAGESIZE // weight.itemsize].sum()


def rows(session: Session) -> Iterator[Row]:
    """The pair's own margin is on the screen by then, and is in neither time."""
    model = session.model
    prompt = session.prompt
    peer = Attributor(model, prompt)
    our_times = []
    their_times = []
    differences = []
    for pair in session.fresh(1 + session.rounds):
        result = numlens.compare(model, *texts(pair), prompt=prompt)
        onednn.release_plain_weights(model.tapped)
        seconds, ours = timed(partial(_all_three, result))
        our_times.append(seconds)
        _map_weights(model)
        seconds, theirs = timed(partial(peer.attribute, pair))
        their_times.append(seconds)
        differences.append(_difference(theirs, *ours))
    tolerance = _TOLERANCES[model.identity.dtype]
    if not max(differences) <= tolerance:
        raise Disagreement(f"TransformerLens's effects differ by {max(differences):.1%}; the limit is {tolerance:.0%}.")
    size = f"median of {session.rounds}; effects differ by {max(differences):.1%} at most"
    work = "Neurons, heads and the estimated map of patches"
    against = "TransformerLens, one backward pass"
    # The first round warms both.
    yield ratio_row(work, our_times[1:], against, their_times[1:], size, target=("at least", 2), speedup=True)

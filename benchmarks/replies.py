"""A reply of 100 tokens, and twelve at once, against transformers' `generate` on the same weights."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor

import numlens
from benchmarks.peers import own_tokenizer, plain_network
from benchmarks.session import Session, timed
from benchmarks.table import Row, ratio_row
from numlens.engine.generation import continuation
from numlens.engine.model import Model
from numlens.quantities import Pair
from numlens.task.questions import ask, shared_opening
from numlens.task.writing import reply_prompt, write_replies

TOKENS = 100
MANY = 12
#: Drafts from the prompt, which `generate` offers for one reply at a time.
_LOOKUP = {"prompt_lookup_num_tokens": 6, "max_matching_ngram_size": 3}


class _Leads:
    """A logits processor that changes nothing, and notes by how much each step's token led the next likeliest."""

    def __init__(self) -> None:
        self.by_step: list[Tensor] = []

    def __call__(self, ids: Tensor, logits: Tensor) -> Tensor:
        top_two = logits.topk(2).values
        self.by_step.append(top_two[:, 0] - top_two[:, 1])
        return logits


class Generate:
    """transformers at its best use: one batch, after a system turn whose keys and values are computed once."""

    @torch.no_grad()
    def __init__(self, model: Model, prompt: numlens.Prompt, pair: Pair) -> None:
        self.model = model
        self.prompt = reply_prompt(model, prompt)
        self.network = plain_network(model)
        # As `from_pretrained` leaves them. For a single row, torch may copy a frozen bfloat16 weight, 50 times slower.
        for module in self.network.modules():
            if isinstance(module, torch.nn.Linear):
                module.weight = torch.nn.Parameter(module.weight.detach())
        opening, shared = shared_opening(model, [ask(model, self.prompt, pair)])
        self.opening = opening[:shared]
        self.cache = self.network.base_model(self._tensor([self.opening]), use_cache=True).past_key_values
        self.ends = [own_tokenizer(model).eos_token_id, *model.tokenizer.turn_end()]

    def _tensor(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.tensor(rows, device=self.model.identity.device)

    def prompt_ids(self, pair: Pair) -> list[int]:
        return ask(self.model, self.prompt, pair).prompt_ids

    @torch.no_grad()
    def write(self, pairs: Sequence[Pair], limit: int, **options: Any) -> list[list[int]]:
        questions = [self.prompt_ids(pair)[len(self.opening) :] for pair in pairs]
        longest = max(map(len, questions))
        # The padding stands between the cached opening and each question.
        ids = [self.opening + [self.ends[0]] * (longest - len(question)) + question for question in questions]
        mask = [[1] * len(self.opening) + [0] * (longest - len(q)) + [1] * len(q) for q in questions]
        cache = deepcopy(self.cache)
        cache.batch_repeat_interleave(len(pairs))
        written = self.network.generate(
            input_ids=self._tensor(ids),
            attention_mask=self._tensor(mask),
            past_key_values=cache,
            use_cache=True,  # SmolLM3's configuration switches it off, and each step would run the whole sequence
            max_new_tokens=limit,
            do_sample=False,
            eos_token_id=self.ends,
            pad_token_id=self.ends[0],
            **options,
        )
        return [[token for token in row[len(ids[0]) :] if token not in self.ends] for row in written.tolist()]


def _parting_step(model: Model, prompt_ids: list[int], theirs: list[int], ours: str) -> int | None:
    """The step at which the peer's reply leaves NumLens's text, if it does."""
    if continuation(model, prompt_ids, theirs).strip() == ours:
        return None
    for step in range(len(theirs)):
        so_far = continuation(model, prompt_ids, theirs[: step + 1])
        if not ours.startswith(so_far.strip().rstrip("\N{REPLACEMENT CHARACTER}")):
            return step
    return len(theirs)


def _race(session: Session, peer: Generate, count: int, limit: int) -> Row:
    """Two texts may part only where rounding decides between two tokens. The row gives the largest such lead."""
    model = session.model
    prompt = session.prompt
    our_times = []
    tokens = []
    passes = []
    leads_at_partings = []
    their_times = defaultdict(list)
    for _ in range(session.slow_rounds):
        pairs = session.fresh(count)
        texts_so_far: list[str] = []
        seconds, ours = timed(partial(write_replies, model, prompt, pairs, each=texts_so_far.append, limit=limit))
        our_times.append(seconds)
        passes.append(len(texts_so_far) + 1)

        leads = _Leads()
        seconds, theirs = timed(partial(peer.write, pairs, limit, logits_processor=[leads]))
        their_times["plain" if count == 1 else "one batch"].append(seconds)
        tokens.append(sum(map(len, theirs)))
        if count == 1:
            their_times["drafts from the prompt"].append(timed(partial(peer.write, pairs, limit, **_LOOKUP))[0])

        for i, pair in enumerate(pairs):
            step = _parting_step(model, peer.prompt_ids(pair), theirs[i], ours[i].text)
            if step is not None:
                # White space is stripped before texts are compared, so they may have parted a step earlier.
                leads_at_partings.append(min(float(lead[i]) for lead in leads.by_step[max(0, step - 1) : step + 1]))
    lead = max(leads_at_partings, default=0.0)
    session.agreed("A reply of generate", [lead], [0])

    way = min(their_times, key=lambda way: median(their_times[way]))
    replies = count * session.slow_rounds
    size = (
        f"median of {session.slow_rounds}; {median(tokens):,.0f} tokens in {median(passes):.0f} passes; "
        f"{replies - len(leads_at_partings)} of {replies} texts are the same"
    )
    work = f"A reply of up to {limit} tokens" if count == 1 else f"{count} such replies"
    row = ratio_row(work, our_times, f"generate, {way}", their_times[way], size, target=("at least", 2), speedup=True)
    return replace(row, disagreement=lead)


def rows(session: Session, counts: Sequence[int] = (1, MANY), limit: int = TOKENS) -> Iterator[Row]:
    model = session.model
    if not model.tokenizer.chat_template:
        raise ValueError("Replies are timed in a chat, and this model has no chat template.")
    prompt = session.prompt
    warm_up = session.fresh(1)
    peer = Generate(model, prompt, warm_up[0])
    peer.write(warm_up, 2)
    write_replies(model, prompt, warm_up, limit=2)
    for count in counts:
        yield _race(session, peer, count, limit)

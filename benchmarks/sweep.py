"""A sweep, against the machine's rate of multiplication and against lm-evaluation-harness."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import numlens
from benchmarks import floor
from benchmarks.pair import both_orders
from benchmarks.peers import own_tokenizer, plain_network
from benchmarks.session import Session, texts, timed
from benchmarks.table import Row, ratio_row
from numlens.quantities import Pair

_WORK = "A sweep, for each pair"


def rows(session: Session) -> Iterator[Row]:
    model = session.model
    count = session.sweep_pairs
    ours = []
    floors = []
    lengths = []
    products = []
    for _ in range(session.slow_rounds):
        pairs = session.fresh(count)
        seconds, tokens, _ = floor.counted(model, partial(numlens.sweep, model, map(texts, pairs)))
        questions = [question for pair in pairs for question in both_orders(session, pair)]
        ours.append(seconds / count)
        floors.append(floor.multiply_seconds(model, tokens, questions) / count)
        lengths.append(tokens / count)
        products.append(floor.product_seconds(model, model.row_tokens))
    rate = floor.multiply_rate(model) / 1e9
    size = f"{session.slow_rounds} × {count} pairs of {np.mean(lengths):.0f} tokens; {rate:,.0f} GFLOP/s"
    yield ratio_row(_WORK, ours, "the multiply rate", floors, size, "%", ("at least", 0.85), speedup=True)
    least = [floor.multiply_seconds(model, model.row_tokens, [])] * len(products)
    size = f"{len(products)} × a row of {model.row_tokens} tokens"
    yield ratio_row("Its blocks' products alone", products, "the multiply rate", least, size, "%", speedup=True)


def _harness_margins(harness: Any, prompt: numlens.Prompt, pairs: Sequence[Pair]) -> np.ndarray:
    """(pairs, orders), from the requests that a multiple-choice task makes."""
    from lm_eval.api.instance import Instance

    requests = []
    for typed in map(texts, pairs):
        for asked in (typed, typed[::-1]):
            question, _ = prompt.question(*asked)
            requests += [Instance("loglikelihood", {}, (question, prompt.answer(answer)), 0) for answer in typed]
    totals = np.reshape([total for total, _ in harness.loglikelihood(requests, disable_tqdm=True)], (-1, 2, 2))
    return totals[..., 0] - totals[..., 1]


def against_harness(session: Session) -> Iterator[Row]:
    """Both sides run the same pairs. The harness scores one terminator, so that is a line break for any model."""
    from lm_eval.models.huggingface import HFLM

    model = session.model
    pairs = session.fresh(session.harness_pairs)
    prompt = replace(session.prompt, terminator="\n")
    batch = 16 if model.identity.device == "cpu" else 64
    harness = HFLM(plain_network(model), tokenizer=own_tokenizer(model), batch_size=batch)
    _harness_margins(harness, prompt, session.fresh(1))  # its first pass also reads the plain weights from their file
    theirs, margins = timed(partial(_harness_margins, harness, prompt, pairs))
    ours, study = timed(partial(numlens.sweep, model, map(texts, pairs), prompt=prompt))
    name = "lm-evaluation-harness"
    expected = study.rows[["margin", "swapped_margin"]].to_numpy()
    slack = model.identity.noise  # in 16 bits the harness also rounds its log-probabilities
    difference = session.agreed(name, margins.ravel().tolist(), expected.ravel().tolist(), slack)
    size = f"the same {len(pairs)} pairs"
    yield Row(_WORK, ours / len(pairs), size, name, theirs / len(pairs), theirs / ours, disagreement=difference)

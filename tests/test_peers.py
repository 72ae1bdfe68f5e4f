"""The benchmark's TransformerLens peer gives NumLens's margins and lens. The other peers are in the bench extra."""

import pytest

import numlens
from benchmarks.peers import Examples, Peer, TransformerLens
from benchmarks.session import PROMPT
from numlens.task.questions import ask


@pytest.mark.parametrize("prompt", [PROMPT, numlens.Prompt(examples=False, terminator=None)], ids=["examples", "bare"])
def test_each_way_of_running_transformer_lens_agrees(models, prompt):
    model = numlens.load(models("llama").name, device="cpu", dtype="float32")  # its network is handed out
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=prompt)
    expected = [order.margin for order in result.orders]
    expected += [row.margin for row in result.lens]
    expected += [row.swapped_margin for row in result.lens]

    questions = [ask(model, prompt, result.pair, swapped) for swapped in (False, True)]
    peer = Peer(TransformerLens, model)
    examples = Examples(model, prompt.opening)
    assert peer.as_documented(questions) == pytest.approx(expected, abs=1e-3)
    assert peer.one_batch(questions, examples) == pytest.approx(expected, abs=1e-3)
    assert peer.two_batches(questions, examples) == pytest.approx(expected, abs=1e-3)

"""Packed greedy generation against transformers' own."""

import pytest
import torch
from tiny import SMOL, untouched

from numlens.engine import drafts, generation, listeners
from numlens.engine.generation import at_line_end, greedy
from numlens.engine.traces import Prefix
from numlens.engine.tree import Tree
from numlens.errors import ModelError

OPENING = "2 x 3 = 6\n4 x 5 = 20\n"
PROMPTS = [OPENING + end for end in ("7 x 8 =", "7 x 80 =", "7 x 8 =", "123 x 4 =", "7 x 8 = 5")]


def plain(model, prompts, limit):
    network, replies = untouched(model), []
    for prompt in prompts:
        ids = model.tokenizer.encode(prompt)[0]
        written = network.generate(torch.tensor([ids]), max_new_tokens=limit, do_sample=False)[0, len(ids) :].tolist()
        replies.append(model.tokenizer.decode([token for token in written if token != model.tokenizer.end]))
    return replies


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "bloom"])
def test_replies_equal_those_of_generate_in_any_rows_and_with_any_drafts(models, architecture, monkeypatch):
    model = models(architecture)
    expected = plain(model, PROMPTS, 6)
    assert greedy(model, PROMPTS, 6) == expected
    assert greedy(model, PROMPTS, 6, opening=OPENING, drafts=[expected[0], " 56", "", expected[3][:5], "x"]) == expected
    monkeypatch.setattr(generation, "_ROW_TOKENS", 20)
    assert greedy(model, PROMPTS, 6, opening=OPENING) == expected


def test_a_real_model_stops_at_the_line_end_or_its_end_token_and_a_right_draft_takes_one_pass(models, monkeypatch):
    model = models(SMOL)
    chat = "<|im_start|>user\nSay hi.<|im_end|>\n<|im_start|>assistant\nHi!"
    expected, ended = plain(model, [PROMPTS[0], chat], 6)
    assert greedy(model, [chat], 6) == [ended]
    line = expected[: expected.index("\n") + 1]
    assert greedy(model, PROMPTS[:1], 6, opening=OPENING, finished=at_line_end) == [line]
    monkeypatch.setattr(model.passes, "grow", lambda trace: pytest.fail("The draft was not used."))
    assert greedy(model, PROMPTS[:1], 6, opening=OPENING, finished=at_line_end, drafts=[line]) == [line]


def test_a_reply_that_would_pass_the_context_is_refused(models):
    with pytest.raises(ModelError, match="too few"):
        greedy(models("llama"), ["1"], 10**6)


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_drafts_save_passes_and_leave_the_text_and_the_trace_as_plain_decoding_does(models, architecture, monkeypatch):
    model = models(architecture)
    monkeypatch.setattr(listeners, "_SPARE_TOKENS", 5)
    prompts = [model.tokenizer.encode(prompt)[0] for prompt in PROMPTS[:4]]
    network = untouched(model)
    expected = [
        network.generate(torch.tensor([ids]), max_new_tokens=30, do_sample=False)[0, len(ids) :].tolist()
        for ids in prompts
    ]
    hints = ["7 x 8 = 56", "", "4 x 5", "123"]
    # A random model's tokens do not survive being written as text, so each reply's hint is its own tokens, with slips.
    slipping = [[token + (i % 7 == 6) for i, token in enumerate(tokens)] for tokens in expected]
    by_hint = dict(zip(hints, slipping, strict=True))
    monkeypatch.setattr(model.tokenizer, "encode", lambda hint, chat: (by_hint[hint], []))
    tree = Tree()
    tips = [tree.add(ids[3:])[-1] for ids in prompts]
    trace = model.passes.run(model.prefix(prompts[0][:3]), tree)
    passes = []

    assert generation.write(model, trace, tips, 30, hints=hints, each_pass=passes.append) == expected
    assert generation.write(model, trace, tips, 30, each_pass=pytest.fail) == expected

    whole = Tree()
    for ids, tokens in zip(prompts, expected, strict=True):
        whole.add(ids[3:] + tokens[:-1])
    assert len(tree) == len(whole), "a rejected draft was kept"
    tree.add([5, 6], after=len(tree) - 1)
    model.passes.grow(trace)
    torch.testing.assert_close(trace.final, model.passes.run(trace.prefix, tree).final, atol=1e-4, rtol=1e-4)

    alone = Tree()
    tip = alone.add(prompts[0])[-1]
    passes.clear()
    generation.write(model, model.passes.run(Prefix(), alone), [tip], 30, hints=hints[:1], each_pass=passes.append)
    assert len(passes) < 15


def test_more_replies_in_a_pass_leave_room_for_fewer_and_likelier_drafts():
    ngrams = drafts.NGrams()
    ngrams.read([1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 0])
    request = drafts.Request(ngrams, [1, 2], room=4)
    (alone,) = drafts.choose([request], free_rows=16)
    assert alone[:2] == [(3,), (3, 4)] and (3, 0) in alone and max(map(len, alone)) == 4
    assert drafts.choose([request] * 12, free_rows=16) == [[(3,)]] * 12
    assert drafts.choose([request] * 100, free_rows=16) == [[]] * 100

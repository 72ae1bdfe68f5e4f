"""What a model says in its own words, and how that is graded."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from planted import planted_study
from presenting import assert_page_and_script_agree
from tiny import untouched

import numlens
from numlens.task import writing

PAIRS = [("5000 g", "3 kg"), ("2 km", "150 cm"), ("9.11", "9.9")]
TOKENS = 10


@pytest.fixture(autouse=True)
def short_replies(monkeypatch):
    monkeypatch.setattr(writing, "REPLY_TOKENS", TOKENS)


def generated(model, network, ids):
    written = network.generate(torch.tensor([ids]), max_new_tokens=TOKENS, do_sample=False, pad_token_id=0)
    return model.tokenizer.decode(written[0, len(ids) :].tolist()).strip()


def test_a_reply_is_what_transformers_writes_with_and_without_an_edit(llama, fresh_home):
    vector = 5 * np.random.default_rng(0).standard_normal(llama.tapped.config.hidden_size).astype(np.float32)
    edit = numlens.Edit("blocks.1.hook_resid_pre", -1, add=vector)
    study = numlens.sweep(llama, PAIRS, replies=True, edits=edit)
    network = untouched(llama)

    def add_to_the_prompt(module, args):
        if args[0].shape[1] > 1:
            args[0][0, -1] += torch.from_numpy(vector)

    for row in study.rows.itertuples():
        compared = numlens.compare(llama, row.first, row.second, edits=edit)
        free = compared.replies().made_for.prompt
        ids = numlens.compare(llama, row.first, row.second, prompt=free).orders[0].prompt_ids
        assert row.reply == generated(llama, network, ids)
        with network.model.layers[1].register_forward_pre_hook(add_to_the_prompt):
            assert row.edited_reply == generated(llama, network, ids) != row.reply
        assert (compared.reply.text, compared.replies().control.text) == (row.edited_reply, row.control_reply)
    assert numlens.sweep(llama, PAIRS, replies=True, edits=edit).rows.equals(study.rows)
    assert "reply" not in numlens.sweep(llama, PAIRS, edits=edit).rows


def test_a_chat_model_is_left_to_answer_and_a_reply_that_is_cut_short_is_no_answer(models, fresh_home):
    from transformers import AutoTokenizer

    model = models("HuggingFaceTB/SmolLM2-135M-Instruct")
    grown = []
    replies = numlens.compare(model, "5000 g", "3 kg").replies(lambda run, text: grown.append(text))
    turn = [{"role": "user", "content": "Which is larger, 5000 g or 3 kg?"}]
    ids = AutoTokenizer.from_pretrained(model.name).apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
    assert replies.reply == numlens.Reply(generated(model, untouched(model), ids), None, cut_short=True)
    assert len(grown) > 2 and all(map(replies.reply.text.startswith, grown))
    assert "cut short" in replies.sentence


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("0.25 mg is larger. Wait: 0.25 mg = 250 mcg. So 500 mcg is larger than 0.25 mg.", "first"),
        ("**0.25 mg** is smaller than 500 mcg.", "first"),
        ("500 mcg is not larger than 0.25 mg.", "second"),
        ("0.25 milligrams is the larger dose.", "second"),
        ("Since 0.5 mg > 0.25 mg, take care.", "first"),
        ("500 micrograms is larger than 0.25 milligrams.", "first"),
        ("500 mcg is larger. 0.25 mg is greater than 0.1 mg.", "first"),
        ("500 mcg is larger. A common mistake is to think 0.25 mg is larger.", "first"),
        ("It is not true that 0.25 mg is larger than 500 mcg.", None),
        ("0.25 mg is 250 mcg, which is less than 500 mcg.", "first"),
        ("0.25 mg isn't as much as 500 mcg.", "first"),
        ("Of 0.25 mg and 500 mcg, the former is larger.", "second"),
        ("They are equal.", "tie"),
        ("The answer is 0.25 mg.", "second"),
        ("Is 500 mcg larger than 0.25 mg?", None),
        ("To see whether 500 mcg is larger than 0.25 mg, we convert. 1 mg = 1000 mcg.", None),
        ("", None),
    ],
)
def test_a_reply_is_graded_by_what_it_concludes(text, choice):
    assert numlens.read_reply(text, "500 mcg", "0.25 mg") == choice


def test_a_question_for_the_smaller_turns_comparisons_round_but_not_a_bare_answer():
    assert numlens.read_reply("5 kg is heavier than 3 g.", "5 kg", "3 g", "smaller") == "second"
    assert numlens.read_reply("5 kg", "5 kg", "3 g", "smaller") == "first"


def test_grading_agrees_with_the_labels_of_real_replies():
    """The replies are the shipped models', and are model-labelled."""
    lines = Path(__file__).with_name("labelled_replies.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    held_out = [case for case in cases if case["held_out"]]
    assert len(held_out) >= 100
    for group in (cases, held_out):
        graded = [numlens.read_reply(case["text"], case["first"], case["second"], case["polarity"]) for case in group]
        assert np.mean([choice == case["label"] for choice, case in zip(graded, group, strict=True)]) >= 0.95


def test_agreement_counts_no_answer_as_neither_right_nor_agreeing(fresh_home):
    pairs = [numlens.read_pair(f"{numeral} g", "3 kg") for numeral in (10, 20, 5000, 6000)]
    study = planted_study(lambda rows: -1e-4 + 0 * rows["quantity_margin"], pairs, noise=0)
    with pytest.raises(numlens.InputError, match="replies=True"):
        numlens.reply_agreement(study)
    study.rows["reply"] = "text"
    study.rows["reply_choice"] = ["second", "none", "first", "first"]
    result = numlens.reply_agreement(study)
    assert (result.agreement.value, result.unanswered) == (0.25, 1)
    overruled = result.accuracies["the numeral must overrule the unit"]
    assert [accuracy.value for accuracy in overruled.values()] == [0, 1]
    assert "right on 50%, and in its own words on 75%" in result.sentence
    assert "reply-accuracy" in assert_page_and_script_agree(f"/behaviour?study={study.keep()}").figures

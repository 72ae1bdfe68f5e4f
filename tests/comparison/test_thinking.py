"""Thinking aloud, against transformers' own generation and whole sequences."""

import json
from dataclasses import replace

import pytest
import torch
from presenting import assert_page_and_script_agree
from tiny import SMOL, plain_margin, untouched

import numlens
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.thinking import study as mending
from numlens.errors import Cancelled, InputError
from numlens.quantities import read_pair
from numlens.task import thinking
from numlens.task.prompts import OPENER, Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import ask
from numlens.task.thoughts import sentence_ends
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.presenter import prompt_call

A, B = "110 cm", "1.2 m"
THINK = Prompt.named("think", examples=False, terminator=".", think=6)
HINT = "I need both in the same unit. I know that"


def test_the_usual_opener_names_no_method_and_takes_no_other_openers_work(llama):
    usual = Prompt.named("think")
    assert usual.opener == Prompt(think=5).opener == OPENER == "Well,"
    assert "opener" not in usual.label + prompt_call(usual)
    assert usual.additions["opener"] == OPENER  # released work that names none began with the hint
    names = {Provenance(llama.identity, replace(usual, opener=words)).name("work") for words in (OPENER, HINT, "")}
    assert len(names) == 3
    assert replace(usual, think=0) == Prompt.named("chat", opener=HINT)


@pytest.mark.parametrize(
    ("name", "budget"), [("qwen3", 6), ("mistral", 6), ("bloom", 3), pytest.param(SMOL, 24, marks=pytest.mark.slow)]
)
def test_the_text_and_each_margin_are_those_of_whole_sequences(models, name, budget):
    model, pair = models(name), read_pair(A, B)
    prompt = Prompt.named("think", False, ".", think=budget, opener=HINT)
    network, cases = untouched(model), [(pair, True), (read_pair("5 kg", "800 g"), False)]
    thought = thinking.think(model, prompt, cases)[0][0]
    begun = model.tokenizer.encode(prompt.wording(model).begun(B, A) + HINT, chat=True)[0]
    written = network.generate(torch.tensor([begun]), max_new_tokens=budget, do_sample=False)[0, len(begun) :].tolist()
    assert (HINT + model.tokenizer.decode(written)).startswith(thought.text)
    assert len(thought.text) > len(HINT)
    assert thought.cut_short == (model.tokenizer.end not in written)
    assert thought.steps[0].text == "I need both in the same unit."
    for i, step in enumerate(thought.steps):
        question = ask(model, prompt, pair, True, "".join(one.text for one in thought.steps[: i + 1]))
        assert step.margin == pytest.approx(plain_margin(network, question), abs=1e-3)


@pytest.mark.parametrize(
    ("written", "cut_short", "expected"),
    [
        (" 1 m is 100 cm. So 1.2 m is 12", True, ["Go.", " Now 1 m is 100 cm."]),
        (" 1.2 m is 1.", True, ["Go.", " Now 1.2 m is 1."]),
        (":\n1. Convert\n\nIt is 120\n</think>", False, ["Go.", " Now:", "\n1. Convert", "\n\nIt is 120"]),
    ],
)
def test_reasoning_is_cut_at_whole_sentences(written, cut_short, expected):
    assert thinking._pieces("Go. Now", written, cut_short, True) == expected
    assert thinking._pieces("Go. Now", written, cut_short, False) == ["Go.", "".join(expected[1:])]
    assert sentence_ends("9.11 and 9.9") == []


def test_thinking_reports_each_token_and_can_be_cancelled(models):
    seen = []

    def progress(stage, done, total):
        seen.append((done, total))
        if done == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        thinking.think(models("qwen3"), THINK, [(read_pair(A, B), False)], progress)
    assert seen == [(done, 6) for done in range(4)]


def test_an_analysis_of_direct_answers_and_a_bad_budget_say_so(models):
    with pytest.raises(InputError, match="this prompt thinks first"):
        numlens.respell(models("qwen3"), A, B, prompt=THINK)
    for budget in (-1, 10**6, 1.5, "many", True):
        with pytest.raises(InputError, match="budget for thinking"):
            Prompt(think=budget)


def test_the_study_takes_wrong_pairs_and_controls_with_the_same_chat(models, fresh_home, tmp_path):
    model = models("qwen3")
    with pytest.raises(InputError, match="Run a sweep first"):
        mending.mending(model, prompt=THINK)
    numlens.sweep(model, n=18, prompt=Prompt(examples=False)).save(tmp_path)
    found = mending.mending(model, [tmp_path], 4, prompt=THINK)
    assert sorted(found.rows["truth"]) == ["first", "first", "second", "second"]
    for one in found.trials:
        direct = numlens.compare(model, one.first, one.second, prompt=Prompt(examples=False))
        assert (direct.verdict.correct, direct.truth) == (False, one.truth)
        assert direct.margin == pytest.approx(one.direct, abs=1e-3)
    chat = numlens.compare(model, one.first, one.second, prompt=Prompt.named("chat", False, "."))
    after = thinking.thinking_about(model, THINK, read_pair(one.first, one.second))
    assert [one.chat, one.thought.margin] == pytest.approx([chat.margin, after.margins[-1]], abs=1e-3)
    assert found.right["chat"].iloc[-1] == chat.verdict.correct
    assert mending.THINKING_STUDIES.list()[-1].load() == found
    assert found.sentence == assert_page_and_script_agree("/behaviour?view=thinking", model).sentence


def test_a_sweep_that_thinks_takes_an_edit_among_the_tokens_that_all_pairs_share(models, fresh_home):
    asked = {"prompt": THINK, "edits": numlens.Edit("blocks.0.mlp.hook_post", 1, replace=50, index=7)}
    result = numlens.compare(models("qwen3"), A, B, **asked)
    assert abs(result.edited.margin - result.margin) > 3e-4
    row = numlens.sweep(models("qwen3"), [("3 km", "20 m"), (A, B)], **asked).rows.iloc[1]
    assert row.edited_margin == pytest.approx(result.edited.margin, abs=1e-4)


def test_a_comparison_and_a_sweep_answer_after_the_reasoning(models, fresh_home):
    model = models("qwen3")
    edit = numlens.Edit("blocks.2.hook_resid_pre", "decision", add=torch.ones(32))
    result = numlens.compare(model, A, B, prompt=THINK, edits=edit)
    typed, swapped = result.thinking.orders
    assert [order.margin for order in result.orders] == pytest.approx([typed.margin, swapped.margin], abs=1e-3)
    assert typed.text in model.tokenizer.decode(result.orders[0].prompt_ids)
    assert result.to_dict()["thinking"]["text"] == typed.text
    assert result.check().agrees
    row = numlens.sweep(model, [(A, B)], prompt=THINK, edits=edit).rows.iloc[0]
    assert (row["thought"], json.loads(row["sentence_margins"])) == (typed.text, pytest.approx(typed.margins, abs=1e-3))
    assert [row["margin"], row["edited_margin"]] == pytest.approx([result.margin, result.edited.margin], abs=1e-3)


@pytest.mark.parametrize("choices", ["prompt=think&think=5", "prompt=chat&own_examples=Maus+<+Elefant"])
def test_the_page_and_its_script_ask_the_same_chat(models, choices, no_models):
    view = assert_page_and_script_agree(f"/?a=3+km&b=20+m&examples=false&{choices}", models("qwen3"))
    assert ("thinking" in view) == ("think" in choices)


@pytest.mark.parametrize(
    "prompt",
    [
        Prompt.named("chat", False, system=""),
        Prompt.named("think"),
        Prompt.named("think", think=7, opener="So"),
        Prompt.named("smaller", think=7),
        Prompt("Was ist größer, {q1} oder {q2}?", own_examples=["Maus < Elefant", "3 kg vs 40 g"], chat=True),
        Prompt(own_examples=["Maus < Elefant"]),
    ],
)
def test_a_link_and_a_script_hold_the_whole_prompt(models, prompt):
    made_for = Provenance(models("qwen3").identity, prompt)
    asked = CompareOptions.read(Link.read(str(link_to("Compare", made_for)))).asked
    assert asked == made_for.prompt == eval(prompt_call(asked))

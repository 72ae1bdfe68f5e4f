"""An answer is judged only by the question that was asked: its direction, its answers, and whether one is given."""

import json
from dataclasses import replace

import pytest
from presenting import assert_page_and_script_agree, run_page
from tiny import SMALL, SMOL, plain_logits, untouched
from transformers import AutoTokenizer
from typer.testing import CliRunner

import numlens
from numlens import InputError, Prompt
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.compare.stored import stored_pair
from numlens.analyses.multiplication import asking
from numlens.cli import application
from numlens.task.grading import conclusion
from numlens.task.prompts import TEMPLATES
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to

A, B = "75 km", "3 m"
UNCLEAR = "Of {q1} and {q2}, I take"
YES_OR_NO = "Is {q1} larger than {q2}? Answer yes or no:"
LETTERED = "Which is smaller?\nA. {q1}\nB. {q2}\nAnswer:"


def compared(*flags):
    words = ["compare", A, B, "--model", SMALL, "--device=cpu", "--dtype=float32", "--no-neurons", "--json", *flags]
    return json.loads(CliRunner().invoke(application.app, words, catch_exceptions=False).stdout)


def plain_logprob(model, text, answer):
    tokenizer = AutoTokenizer.from_pretrained(model.checkpoint.folder)
    prompt_ids = tokenizer(text)["input_ids"]
    answer_ids = tokenizer(text + answer)["input_ids"][len(prompt_ids) :]
    chances = plain_logits(untouched(model), prompt_ids, answer_ids).log_softmax(-1)
    return float(chances[range(len(answer_ids)), answer_ids].sum())


@pytest.mark.parametrize(
    ("template", "polarity"),
    [
        *TEMPLATES.values(),
        ("Which is shorter, {q1} or {q2}? The answer is", "smaller"),
        ("Do not explain. Which weighs more, {q1} or {q2}?", "larger"),
        ("Is {q1} less than {q2}? Say yes or no:", "smaller"),
        ("min({q1}, {q2}) =", "smaller"),
        ("True or false: {q1} > {q2}.", "larger"),
        ("Was ist größer, {q1} oder {q2}? Die Antwort ist", "larger"),
        (UNCLEAR, "none"),
        ("Which is not the larger, {q1} or {q2}?", "none"),
        ("Of {q1} and {q2}, drop the larger. What remains is", "none"),
        ("Which has the larger unit, {q1} or {q2}?", "none"),
        ("Which is faster, {q1} or {q2}?", "none"),
        ("Which is more compact, {q1} or {q2}?", "none"),
        ("Is {q1} at least {q2}?", "none"),
        ("In less than 5 words: {q1} or {q2}?", "none"),
        ("Is {q1} larger or smaller than {q2}?", "none"),
    ],
)
def test_a_direction_is_plain_from_the_words_or_stated(template, polarity):
    linked = PromptOptions.read(Link.to("Compare", model="smollm2", prompt="own template", template=template)).asked
    assert Prompt(template).polarity == linked.polarity == polarity
    assert linked.examples == (polarity != "none")
    assert Prompt(template, "smaller").sign == -1


def test_a_pasted_template_is_the_published_prompt_with_its_examples(models):
    result = numlens.compare(models(SMALL), A, B, prompt=TEMPLATES["smaller"][0])
    assert result.prompt == Prompt.suiting(SMALL, "smaller")
    assert result.verdict.correct == (result.margin < 0)
    assert result.prompt.question(A, B)[0].startswith("Which is smaller, 3 kg or 40 g? The answer is 40 g\n")


def test_without_a_direction_there_are_margins_but_no_right_or_wrong(models):
    model = models("llama")
    result = numlens.compare(model, A, B, prompt=UNCLEAR)
    stated = numlens.compare(model, A, B, prompt=Prompt(UNCLEAR, "larger", examples=False))
    assert result.margin == pytest.approx(stated.margin, abs=1e-4)
    assert (result.verdict.correct, stated.verdict.correct) == (None, stated.margin > 0)
    study, spelled = numlens.sweep(model, n=4, prompt=UNCLEAR), numlens.respell(model, "2 h", "3 s", prompt=UNCLEAR)
    assert numlens.Behaviour(study).accuracy is None
    assert spelled.rows["right"].isna().all()
    assert "no accuracy" in study.view().sentence
    for shown in (result, spelled, numlens.versus(result, result)):
        assert "no right or wrong" in shown.view().sentence
    fitting = numlens.prepare, numlens.stump, numlens.spelling_study, numlens.build_catalogue
    for analysis in (*fitting, numlens.tipping_map, numlens.confounds, numlens.conversion):
        with pytest.raises(InputError, match="--polarity"):
            analysis(model, prompt=UNCLEAR)
    for refused in (lambda: numlens.versus(study, study).sentence, lambda: Prompt(UNCLEAR, examples=True)):
        with pytest.raises(InputError, match="--polarity"):
            refused()


@pytest.mark.parametrize(("template", "answers"), [(YES_OR_NO, ("yes", "no")), (LETTERED, ("A", "B"))])
def test_named_answers_are_scored_as_by_plain_transformers_in_both_orders(models, template, answers):
    model, prompt = models("llama"), Prompt(template, examples=False, answers=answers)
    outcome = numlens.compare(model, A, B, prompt=prompt).outcome
    typed, swapped = (
        [plain_logprob(model, template.format(q1=q1, q2=q2), f" {answer}\n") for answer in answers]
        for q1, q2 in ((A, B), (B, A))
    )
    assert outcome.orders[0].logprobs == pytest.approx(typed, abs=1e-3)
    assert outcome.orders[1].logprobs == pytest.approx(swapped[::-1], abs=1e-3)
    with pytest.raises(InputError, match=f"--answers {answers[0]} {answers[1]}"):
        numlens.compare(model, A, B, prompt=template)


def test_named_answers_are_taught_judged_and_the_same_by_every_door(models, real_judging):
    result = numlens.compare(models(SMOL), A, B, prompt=Prompt(YES_OR_NO, answers=["yes", "no"]))
    answer = "yes" if result.margin > 0 else "no"
    assert [line.split()[-1] for line in result.prompt.question(A, B)[0].splitlines()[:2]] == ["yes", "no"]
    assert (result.greedy, result.verdict.correct) == (answer, answer == "yes")
    assert result.verdict.sentence.startswith(f"Asked to answer at once, the model says “{answer}”.")
    assert Prompt(**compared("--prompt", YES_OR_NO, "--answers", "yes", "no")["prompt"]) == result.prompt
    assert PromptOptions.read(link_to("Compare", result.made_for)).asked == result.prompt
    assert replace(result.prompt, chat=True).wording(models(SMOL)).body == YES_OR_NO


@pytest.mark.parametrize(
    ("reply", "sign", "answers", "choice"),
    [
        ("Yes.", 1, ("yes", "no"), "first"),
        ("**No**, it is not.", 1, ("yes", "no"), "second"),
        ("No conversion is needed.", 1, ("yes", "no"), None),
        ("Yes. Wait: 3 m is larger than 75 km.", 1, ("yes", "no"), "second"),
        ("A metre is short. The answer is B.", -1, ("A", "B"), "second"),
        ("75 km is larger than 3 m.", 0, (), None),
        ("The answer is 3 m.", 0, (), "second"),
    ],
)
def test_a_reply_is_read_by_the_prompts_answers_and_direction(reply, sign, answers, choice):
    assert conclusion(reply, numlens.read_pair(A, B), sign, answers) == choice


def test_the_page_has_a_reply_but_no_line_without_a_direction(models, monkeypatch):
    monkeypatch.setattr("numlens.task.writing.REPLY_TOKENS", 3)
    link = Link.to("Compare", prompt="own template", template=UNCLEAR, reply="true")
    view = assert_page_and_script_agree(link, models("llama"))
    assert ("replies" in view.tables, "tipping-point" in view.figures) == (True, False)


@pytest.mark.parametrize("answers", ["yes", ("yes",), ("yes", " yes"), ("yes", ""), ("a", "b", "c"), ("a", "b" * 999)])
def test_answers_that_are_not_two_different_texts_are_refused(answers):
    with pytest.raises(InputError, match="answer"):
        Prompt(YES_OR_NO, answers=answers)


@pytest.mark.parametrize(
    ("template", "answers", "advice"),
    [("Is {q1} larger than {q2}? Answer:", (), "Yes No"), ("Is {q2} larger than {q1}?", ("yes", "no"), "No Yes")],
)
def test_a_question_for_yes_or_no_needs_its_answers_in_their_order(models, template, answers, advice):
    with pytest.raises(InputError, match=f"--answers {advice}"):
        numlens.compare(models("llama"), A, B, prompt=Prompt(template, answers=answers))


def test_the_page_shows_the_direction_that_it_read_and_takes_named_answers(models):
    link = Link.to("Compare", prompt="own template", template=LETTERED, answer_q1="A", answer_q2="B")
    assert_page_and_script_agree(link.choosing(examples="false"), models("llama"))
    app = run_page(link.choosing(examples="false", polarity="larger"), models("llama"))
    app.text_area("compare-template").set_value("Which is shorter? {q1}, {q2}:").run()
    assert app.radio("compare-polarity").value == "smaller"


def test_a_model_that_would_give_neither_answer_is_never_right_or_wrong(models, real_judging):
    model, prompt = models("llama"), Prompt(examples=False)
    result = numlens.compare(model, A, B, prompt=prompt)
    study = numlens.sweep(model, [(A, B), ("2 g", "1 kg")], prompt=prompt)
    assert study.rows["probability"].max() < 1e-6
    assert (result.verdict.correct, numlens.Behaviour(study).accuracy) == (None, None)
    stored = stored_pair(model.name, result.prompt, result.pair).verdict
    spelled = numlens.respell(model, "2 h", "3 s", prompt=prompt)
    for sentence in (shown.view().sentence for shown in (study, spelled, numlens.versus(result, stored))):
        assert "would give neither answer" in sentence
        assert "right" not in sentence.replace("(right)", "")
        assert "wrong" not in sentence
    with pytest.raises(InputError, match="would give neither answer"):
        numlens.Series([study, study]).to_dict()
    for analysis in (numlens.spelling_study, numlens.confounds, numlens.conversion):
        with pytest.raises(InputError, match="would give neither answer"):
            analysis(model, prompt=prompt)
    replied = numlens.reply_agreement(replace(study, rows=study.rows.assign(reply="", reply_choice="first")))
    assert list(replied.accuracies["all pairs"]) == ["in its own words"]
    assert "neither answer to 2 pairs" in replied.view().sentence


def test_accuracy_leaves_out_just_the_pairs_without_an_answer(real_judging):
    study = numlens.Study.load("metric-mass")
    rows = study.rows.head(10).assign(margin=[1 if truth == "first" else -1 for truth in study.rows["truth"][:10]])
    rows = rows.assign(edited_margin=rows["margin"], edited_neither=rows.index == 9, swapped_neither=rows.index == 2)
    rows.loc[:1, ["greedy", "probability", "margin"]] = "neither", 1e-7, 0
    behaviour = numlens.Behaviour(replace(study, about=replace(study.about, n=10, edit="the repair"), rows=rows))
    assert (behaviour.accuracy.value, behaviour.accuracy.n, behaviour.unanswered) == (1, 7, 3)
    assert behaviour.accuracies["repaired"].value == pytest.approx(6 / 7)
    assert "Left out: 3 pairs" in behaviour.sentence


def test_a_sweep_notices_an_edit_that_spoils_the_answer(models, real_judging):
    model = models(SMOL)
    spoiling = numlens.Edit(f"blocks.{model.layers - 1}.hook_resid_pre", "decision", add=[1e4] * 576)
    study = numlens.sweep(model, [(A, B)], edits=spoiling)
    assert study.rows["edited_neither"].all()
    assert "swapped_neither" not in study.rows


@pytest.mark.parametrize("pair", [("3 kg", "40 g"), ("40g", "3.0 kilograms")])
def test_a_pair_is_left_out_of_its_own_examples(models, pair):
    model, usual = models("llama"), Prompt().question("{q1}", "{q2}")[0]
    text = usual.partition("\n")[2].format(q1=pair[0], q2=pair[1])
    expected = plain_logprob(model, text, f" {pair[0]}\n") - plain_logprob(model, text, f" {pair[1]}\n")
    result, study = numlens.compare(model, *pair), numlens.sweep(model, [pair, (A, B)])
    assert "left out" in result.warnings[0]
    assert [result.margin, *study.rows["margin"]] == pytest.approx(
        [expected, expected, numlens.compare(model, A, B).margin], abs=1e-3
    )
    assert result.flow().tokens


def test_own_examples_and_sums_and_products_leave_theirs_out_too(models):
    alone = Prompt(own_examples=["Maus < Hund"])
    assert alone.question("hund", "Maus")[0] == "Which is larger, hund or Maus? The answer is"
    assert [read_problem(text).prompt for text in ("17+25", "25+17", "25-61")] == [
        "140+73=213\n17+25=",
        "140+73=213\n25+17=",
        "61-25=36\n240-73=167\n25-61=",
    ]
    assert numlens.solve(models("llama"), "17+25").steps
    assert "180" in asking._examples_for(12, 16)
    assert "180" not in asking._examples_for(15, 12)

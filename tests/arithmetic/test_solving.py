import numpy as np
import pytest
import torch
from tiny import GPT2, SMOL, untouched

from numlens.analyses.arithmetic.answers import number_tokens, spell, with_sign
from numlens.analyses.arithmetic.greater_than import greater_than, sentence, year_tokens
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solving import solve
from numlens.errors import ModelError


@pytest.fixture(scope="module")
def plain(models):
    return {name: untouched(models(name)) for name in (SMOL, GPT2)}


def test_each_token_of_digits_is_a_decision(models):
    split, whole = (spell(models(name), "226-68=", "158") for name in (SMOL, GPT2))
    assert (split.places, whole.places) == ([2, 1, 0], [0])
    assert [models(SMOL).tokenizer.decode([token]) for token in split.tokens] == list("158")
    assert spell(models(SMOL), "1-9=", "-8").places == [0]
    assert [models(SMOL).tokenizer.decode([token]) for token in number_tokens(models(SMOL))] == list("0123456789")
    assert len(number_tokens(models(GPT2))) > 500


@pytest.mark.parametrize(("name", "text"), [(SMOL, "226 − 68"), (SMOL, "3-70"), (GPT2, "12 x 7")])
def test_the_answer_and_the_lens_are_those_of_plain_transformers(models, plain, name, text):
    model, problem = models(name), read_problem(text)
    found = solve(model, text)
    ids = torch.tensor([model.tokenizer.encode(problem.prompt)[0]])
    written = plain[name].generate(ids, max_new_tokens=6, do_sample=False, pad_token_id=0)[0, ids.shape[1] :]
    assert found.answer == model.tokenizer.decode(written.tolist()).partition("\n")[0].strip()
    assert found.steps[-1].before + found.steps[-1].token == problem.whole_part
    spelling = with_sign(model, problem.prompt, problem.whole_part)
    chances = plain[name](torch.tensor([spelling.ids])).logits[0].softmax(1)[spelling.positions, spelling.tokens]
    assert [step.lens[-1].probability for step in found.steps] == pytest.approx(chances.tolist(), abs=1e-4)
    for step in found.steps:
        assert ("fails" not in step.sentence) == (step.candidates[np.argmax(step.totals)] == step.token)
        assert len(step.lens) == model.layers


@pytest.mark.parametrize("name", [SMOL, GPT2])
def test_the_minus_sign_is_a_step_after_the_prompt_as_the_model_read_it(models, plain, name):
    model, problem = models(name), read_problem("20-30")
    found = solve(model, problem)
    assert ("".join(step.token for step in found.steps), found.steps[0].token) == ("-10", "-")
    ids = torch.tensor([model.tokenizer.encode(problem.prompt)[0]])
    chances = plain[name](ids).logits[0, -1].softmax(0)
    assert found.steps[0].lens[-1].probability == pytest.approx(
        float(chances[model.tokenizer.encode("-")[0][-1]]), abs=1e-4
    )
    assert "gives the minus sign a probability" in found.steps[0].chance(problem)
    assert all(step.chosen == step.token for step in found.steps) == found.correct


def test_right_digits_that_go_on_fail_at_a_last_step(models, monkeypatch, no_cache):
    monkeypatch.setattr("numlens.analyses.arithmetic.solving._greedy", lambda *_: "1580")
    found = solve(models(SMOL), "226-68")
    assert [(step.before, step.token) for step in found.steps] == [("", "1"), ("1", "5"), ("15", "8"), ("158", "↵")]
    assert found.steps[-1].candidates[-1] == "↵"


def test_a_division_by_zero_follows_the_digits_that_the_model_writes(models):
    found = solve(models(SMOL), "5/0")
    assert found.correct is None
    assert found.answer.startswith("".join(step.token for step in found.steps) or "no digits")


def test_gpt2_does_greater_than_as_published(models):
    found = greater_than(models(GPT2), n=50)
    assert 0.80 <= found.probability_difference.value <= 0.90
    assert found.counterfactual_difference.high < 0
    assert (found.late_layers, found.late_share.low > 0.8) == ((8, 11), True)
    assert all(8 <= int(name.partition(".")[0]) <= 11 for name, _ in found.neurons)


def test_greater_than_equals_a_plain_path_patch(models, plain, monkeypatch):
    model, network = models(GPT2), plain[GPT2]
    endings = year_tokens(model)[0]
    monkeypatch.setattr("numlens.analyses.arithmetic.greater_than._NOUNS", ["war"])
    monkeypatch.setattr("numlens.analyses.arithmetic.greater_than.year_tokens", lambda _: (endings, [(17, 32)]))
    found, kept = greater_than(model, n=2, seed=99), []
    with (
        network.transformer.h[10].mlp.register_forward_hook(lambda _, __, out: kept.append(out[0, -1])),
        network.transformer.ln_f.register_forward_pre_hook(lambda _, given: kept.append(given[0][0, -1])),
    ):
        for year in (32, 1):
            network(torch.tensor([model.tokenizer.encode(sentence("war", 17, year))[0]]))

    def difference(residual):
        chances = network.lm_head(network.transformer.ln_f(residual)).softmax(0)[endings]
        return float(chances[33:].sum() - chances[:33].sum())

    written, final, other, _ = kept
    assert found.probability_difference.value == pytest.approx(difference(final), abs=1e-4)
    lost = difference(final) - difference(final - written + other)
    assert found.mlps[10].direct.value == pytest.approx(lost, abs=1e-4)


def test_greater_than_names_what_a_tokenizer_lacks(models):
    with pytest.raises(ModelError, match="00 to 99 as single tokens"):
        greater_than(models("llama"))

"""The packed pass, the lens and the edits against plain transformers on whole sequences."""

import pytest
import torch
from tiny import ARCHITECTURES, GPT2, SMOL, UNPACKED, plain_logits, plain_margin, untouched

import numlens
from numlens.analyses.compare.live import LivePair
from numlens.engine.traces import NodeEdit
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins

pytestmark = pytest.mark.usefixtures("no_cache")
EVERY_MODEL = [*ARCHITECTURES, GPT2, SMOL]


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_margins_and_last_lens_row_equal_plain_transformers(models, name):
    model = models(name)
    reference = untouched(model)
    result = numlens.compare(model, "110 cm", "1.2 m")
    assert model.packed == (name not in UNPACKED)
    for order in result.orders:
        assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
    typed = result.orders[0]
    step = next(i for i, (a, b) in enumerate(zip(*typed.answer_ids, strict=False)) if a != b)
    logits = plain_logits(reference, typed.prompt_ids, typed.answer_ids[0])[step]
    difference = logits[typed.answer_ids[0][step]] - logits[typed.answer_ids[1][step]]
    assert [row.layer for row in result.lens] == list(range(model.layers))
    assert result.lens[-1].margin == pytest.approx(float(difference), abs=1e-3)
    assert result.lens[-1].top[0][1] == pytest.approx(float(logits.softmax(0).max()), abs=1e-3)
    both = logits.softmax(0)[[answer[step] for answer in typed.answer_ids]].sum()
    assert result.lens[-1].probability == pytest.approx(float(both), rel=1e-2)


def test_the_window_matters_to_the_windowed_models(models):
    """Otherwise the test above would pass with one mask for all layers."""
    model = models("olmo3")
    unwindowed = untouched(model)
    unwindowed.config.sliding_window = 4096
    order = numlens.compare(model, "110 cm", "1.2 m").orders[0]
    assert abs(order.margin - plain_margin(unwindowed, order)) > 0.01


def test_every_lens_row_is_the_final_norm_and_head_on_that_layer(models):
    model = models(SMOL)
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=numlens.Prompt(examples=False))
    assert (result.outcome.shared_text, result.outcome.decision_tokens) == (" 1", ("1", "."))
    typed, reference = result.orders[0], untouched(model)
    hidden = reference(
        torch.tensor([typed.prompt_ids + typed.answer_ids[0][:2]]), output_hidden_states=True
    ).hidden_states
    for row in result.lens[:-1]:
        logits = reference.lm_head(reference.model.norm(hidden[row.layer + 1][0, -1]))
        assert row.margin == pytest.approx(
            float(logits[typed.answer_ids[0][2]] - logits[typed.answer_ids[1][2]]), abs=1e-3
        )


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_resumed_pass_equals_a_full_one_under_a_plain_hook(models, name):
    model = models(name)
    prompt = numlens.Prompt(examples=name in ARCHITECTURES and name != "gemma4_text")
    pairs = [numlens.read_pair("110 cm", "1.2 m"), numlens.read_pair("11 km", "40 ft")]
    placed = run(model, [ask(model, prompt, pair) for pair in pairs])
    # From its middle on, Gemma 4 takes keys and values from below, so no edit of one token there reaches another.
    reference, layer = untouched(model), 1 if name == "gemma4_text" else model.layers // 2
    block = next(m for m in reference.modules() if isinstance(m, torch.nn.ModuleList))[layer]

    def change(residual):
        return residual.roll(1) * -3

    edited = edited_margins(model, [(p, [NodeEdit(layer, p.site, change)]) for p in placed])
    unchanged = edited_margins(model, [(p, [NodeEdit(layer, p.site, lambda residual: residual + 0)]) for p in placed])
    for one, found, zero in zip(placed, edited, unchanged, strict=True):

        def hook(module, args, site=one.question.site):
            hidden = args[0].clone()
            hidden[0, site] = change(hidden[0, site])
            return hidden, *args[1:]

        before = plain_margin(reference, one.question)
        with block.register_forward_pre_hook(hook):
            after = plain_margin(reference, one.question)
        assert abs(after - before) > 2e-3
        assert float(found) == pytest.approx(after, abs=1e-3)
        assert float(zero) == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("name", ["gemma2", "bloom", GPT2, SMOL])
def test_greedy_answer_equals_generate(models, name):
    model = models(name)
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=numlens.Prompt(examples=False))
    ids = result.orders[0].prompt_ids
    generated = untouched(model).generate(torch.tensor([ids]), do_sample=False, max_new_tokens=12)[0, len(ids) :]
    text = model.tokenizer.decode(generated.tolist()).lstrip()
    line, ended, _ = text.replace(model.tokenizer.decode([model.tokenizer.end]), "\n").partition("\n")
    assert result.greedy == (line if ended else f"{line}…")
    assert LivePair(model, result.prompt, result.pair).greedy() == result.greedy, "the kept pass was changed"


def test_bfloat16_stays_within_its_stated_noise(models):
    prompt = numlens.Prompt(examples=False)
    coarse = numlens.load(SMOL, device="cpu", dtype="bf16")
    exact, rough = (numlens.compare(model, "5 km", "400 m", prompt=prompt) for model in (models(SMOL), coarse))
    assert 0 < abs(exact.margin - rough.margin) < coarse.identity.noise
    assert rough.neurons[0].name in [neuron.name for neuron in exact.neurons]

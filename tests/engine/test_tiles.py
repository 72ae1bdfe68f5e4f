"""16-bit weights under float32 arithmetic, short names, and answers with any ending."""

import re

import pytest
import torch
from tiny import SMALL, SMOL, plain_logits, plain_margin, save_tiny, untouched

import numlens
from numlens.engine import hardware, identity, onednn, readout, tiles
from numlens.engine.traces import NodeEdit
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins, score

pytestmark = pytest.mark.usefixtures("no_cache")
BARE, ANY_ENDING = numlens.Prompt(examples=False), numlens.Prompt(examples=False, terminator=None)


@pytest.fixture(scope="module")
def smol():
    return numlens.load(SMOL, device="cpu", dtype="float32", compact=True)


@pytest.fixture(scope="module")
def plain_smol(smol):
    return untouched(smol)


@pytest.mark.parametrize("rows", [0, 1, 40, 50, 100, 200])
@pytest.mark.parametrize("kernel", ["torch", "oneDNN"])
def test_a_tiled_product_equals_a_plain_one_forwards_and_backwards(rows, kernel, monkeypatch):
    monkeypatch.setattr(onednn, "torch_keeps_up", lambda: kernel == "torch")
    torch.manual_seed(0)
    weight, values = torch.randn(1100, 1030).bfloat16(), torch.randn(1, rows, 1030, requires_grad=True)
    layer = torch.nn.Linear(1030, 1100, dtype=torch.bfloat16).requires_grad_(False)
    layer.weight.copy_(weight)
    tiles.widen(layer)
    found, expected = layer(values), values @ weight.float().T + layer.bias
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    slopes = (torch.autograd.grad(one, values, expected.detach().sin())[0] for one in (found, expected))
    torch.testing.assert_close(*slopes, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("smollm3", torch.bfloat16), ("gemma2", torch.bfloat16), ("gpt_neox", torch.float16), (SMOL, torch.bfloat16)],
)
def test_margins_and_gradients_equal_plain_float32(name, dtype, tmp_path, request):
    if name == SMOL:
        model, reference = request.getfixturevalue("smol"), request.getfixturevalue("plain_smol")
    else:
        model = numlens.load(save_tiny(name, tmp_path, dtype=dtype), device="cpu", dtype="float32", compact=True)
        reference = untouched(model)
    linear = [module for module in model.tapped.base_model.modules() if isinstance(module, torch.nn.Linear)]
    assert (model.compact, model.packed, {layer.weight.dtype for layer in linear}) == (True, True, {dtype})
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=BARE)
    for order in result.orders:
        assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)

    (placed,), layer = run(model, [ask(model, BARE, result.pair)]), model.layers // 2
    question, nudge = placed.question, torch.zeros(reference.config.hidden_size, requires_grad=True)
    found = edited_margins(model, [(placed, [NodeEdit(layer, placed.site, lambda residual: residual + nudge)])])

    def hook(module, arguments):
        return arguments[0].index_add(1, torch.tensor([question.site]), nudge[None, None]), *arguments[1:]

    with reference.base_model.layers[layer].register_forward_pre_hook(hook):
        first, second = (
            plain_logits(reference, question.prompt_ids, ids).log_softmax(1)[range(len(ids)), ids].sum()
            for ids in question.answer_ids
        )
    ours, theirs = (torch.autograd.grad(margin, nudge)[0] for margin in (found[0], first - second))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_weights_stay_in_16_bits_where_they_would_not_fit_widened(monkeypatch):
    def compact(**options):
        return numlens.load(SMALL, **{"device": "cpu", "dtype": "float32"} | options).compact

    assert (compact(), compact(dtype="bfloat16", compact=True)) == (False, False)
    room = identity.memory_needed(1.5 * numlens.load(SMALL, lazy=True).checkpoint.parameters, "bfloat16")
    monkeypatch.setattr(hardware, "free_memory", lambda device: room)
    assert compact()
    with pytest.raises(numlens.ModelError, match="Too little memory"):
        compact(compact=False)


@pytest.fixture(scope="module")
def texts(smol):
    return [smol.tokenizer.decode([token]) for token in range(smol.tapped.config.vocab_size)]


@pytest.mark.parametrize("pair", [("1.2 m", "1.2 mm"), ("9", "9.9"), ("3 kg", "40 g")])
def test_any_ending_equals_a_plain_sum_over_the_endings(pair, smol, plain_smol, texts):
    def ends(token):
        return (
            token == smol.tokenizer.end or texts[token][:1].isspace() or re.match(r"[.,;:!?)\]}](?!\w)", texts[token])
        )

    result, endings = numlens.compare(smol, *pair, prompt=ANY_ENDING), set(filter(ends, range(len(texts))))
    prompt_ids, asked = result.orders[0].prompt_ids, ANY_ENDING.question(*pair)[0]
    answers = [smol.tokenizer.encode(f"{asked} {text}")[0][len(prompt_ids) :] for text in pair]
    for ids, other, found in zip(answers, answers[::-1], result.orders[0].logprobs, strict=True):
        chances = plain_logits(plain_smol, prompt_ids, [*ids, 0]).log_softmax(1)
        onwards = other[len(ids) : len(ids) + 1] if other[: len(ids)] == ids else []
        ending = chances[-1, sorted(endings - set(onwards))].logsumexp(0)
        assert found == pytest.approx(float(chances[range(len(ids)), ids].sum() + ending), abs=1e-3)


def test_a_shorter_answer_is_not_credited_with_a_longer_one(smol, texts, monkeypatch):
    endings = {texts[token] for token in smol.tokenizer.endings()}
    assert endings >= {".", ",", "\n", ")", " or"}
    assert not endings & {"m", "s", "2", "/", "²", "^", "-"}

    # A model that is sure to go on: "1.2 m" must get none of that, though "1.2 mi" begins with all its tokens.
    model = numlens.load(SMALL, device="cpu", dtype="float32")
    question = ask(model, ANY_ENDING, numlens.read_pair("1.2 m", "1.2 mi"))
    short, long = question.answer_ids
    assert short[:-1] == long[:-2]
    logits = torch.zeros(len(long), model.tapped.config.vocab_size)
    logits[range(len(long)), long] = 30
    monkeypatch.setattr(readout, "logits", lambda *_: logits)
    ((first, second),) = score(model, [question], [logits]).logprobs.tolist()
    assert (first < -20, second) == (True, pytest.approx(0, abs=1e-3))

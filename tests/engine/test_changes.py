"""A network with hooks or edited weights is another model, and one that overflows gives no answer."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from tiny import SMALL, plain_margin, untouched

import numlens
from numlens.comparison.questions import ask, run, run_live
from numlens.comparison.scoring import score_pairs, score_usable
from numlens.engine.traces import NotFinite
from numlens.store import cache

PAIR = "3 km", "20 m"


@pytest.fixture
def model(fresh_home):
    return numlens.load(SMALL, device="cpu", dtype="float32")


def at_a_position(module, arguments, output):
    return output.index_fill(1, torch.arange(40, 240), 5.0)


def hooked(network):
    return network.model.layers[0].register_forward_hook(at_a_position)


def hooked_last(network):
    return network.model.layers[-1].register_forward_hook(lambda module, arguments, output: output + 3)


@contextmanager
def scaled(network):
    weight = network.model.layers[1].mlp.down_proj.weight
    weight.mul_(4)
    yield
    weight.div_(4)


@contextmanager
def one_weight_through_data(network):
    table = network.lm_head.weight  # tied to the embeddings, and stored under their name
    kept = table.clone()
    table.data[:, 3] += 2
    yield
    table.data = kept


@contextmanager
def replacing(owner, name, value):
    kept = getattr(owner, name)
    setattr(owner, name, value)
    yield
    setattr(owner, name, kept)


def new_weight(network):
    layer = network.model.layers[1].mlp.up_proj
    return replacing(layer, "weight", torch.nn.Parameter(layer.weight * 3, requires_grad=False))


def new_module(network):
    return replacing(network.model.layers[1], "mlp", torch.nn.Identity())


def new_forward(network):
    return replacing(network.model.layers[1].mlp, "forward", torch.zeros_like)


def new_buffer(network):
    return replacing(network.model.rotary_emb, "inv_freq", network.model.rotary_emb.inv_freq * 2)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    "change", [hooked, hooked_last, scaled, one_weight_through_data, new_weight, new_module, new_forward, new_buffer]
)
def test_a_changed_network_shares_nothing_with_the_plain_one(change, compact, fresh_home):
    model = numlens.load(SMALL, device="cpu", dtype="float32", compact=compact)
    before, identity, reference = numlens.compare(model, *PAIR), model.identity, untouched(model)
    stored = len(cache._open(fresh_home / "cache"))
    with change(model.network), change(reference):
        if compact:  # an edit is rounded to 16 bits
            reference.load_state_dict(model.network.state_dict())
        for pair in (PAIR, ("5 kg", "2 g")):
            order = numlens.compare(model, *pair).orders[0]
            assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
        assert abs(numlens.compare(model, *PAIR).margin - before.margin) > 0.01
        assert (model.changed, model.identity.fingerprint != identity.fingerprint) == (True, True)
        assert "not the plain model's" in model.notes[0]
    assert len(cache._open(fresh_home / "cache")) == stored
    assert (model.identity, model.packed, model.notes) == (identity, True, [])
    order = numlens.compare(model, "5 kg", "2 g").orders[0]
    assert order.margin == pytest.approx(plain_margin(untouched(model), order), abs=1e-3)


def test_a_hook_may_do_something_else_each_time_and_saves_studies_of_its_own(model):
    plain, strength = numlens.sweep(model, [PAIR]), [1]
    with model.network.model.layers[1].mlp.register_forward_hook(lambda _, __, output: output * strength[0]):
        assert numlens.sweep(model, [PAIR]).rows["margin"][0] == pytest.approx(plain.rows["margin"][0], abs=1e-3)
        strength[0] = 5
        study = numlens.sweep(model, [PAIR])
        assert study.rows["margin"][0] == pytest.approx(numlens.compare(model, *PAIR).margin, abs=1e-3)
        assert abs(study.rows["margin"][0] - plain.rows["margin"][0]) > 0.01
        assert study.about.made_for.model.name.endswith("(changed)")
        with pytest.raises(numlens.ModelError, match="without your hooks"):
            numlens.sweep(model, [PAIR], ray="localhost:1")
    assert numlens.sweep(model, [PAIR]).digest == plain.digest


def test_a_part_that_is_first_read_under_a_hook_is_not_cached_as_plain(model, monkeypatch):
    result = numlens.compare(model, *PAIR)
    with scaled(model.network), pytest.raises(numlens.ModelError, match="Compare again"):
        _ = result.neurons
    found = numlens.compare(model, *PAIR).neurons
    monkeypatch.setenv("NUMLENS_CACHE", "off")
    assert found == numlens.compare(model, *PAIR).neurons


def test_looking_changes_nothing_and_adopted_changes_are_plain(model):
    identity = model.identity
    assert model.network(torch.tensor([[1, 2]]), output_hidden_states=True).hidden_states
    model.network.generate(torch.tensor([[1, 2]]), max_new_tokens=2)
    assert model.identity == identity
    model.identity = own = replace(identity, fingerprint="own")
    with scaled(model.network):
        model.adopt_changes()
        assert model.identity == own


@pytest.fixture
def overflowing(tmp_path, fresh_home):
    """The token 7 overflows in float16."""
    folder = shutil.copytree(SMALL, tmp_path / "model")
    (seven,) = numlens.load(SMALL).tokenizer.encode("7")[0]
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].clone()
    weights["model.embed_tokens.weight"][seven] = 1e5
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"tie_word_embeddings": true', '"tie_word_embeddings": false'))
    return numlens.load(folder, device="cpu", dtype="float16")


def test_an_overflow_gives_no_verdict_and_spoils_no_other_pair(overflowing):
    prompt = numlens.Prompt(examples=False)
    with pytest.raises(numlens.ModelError, match="overflow in float16"):
        numlens.compare(overflowing, "7 km", "20 m", prompt=prompt)
    pairs = [numlens.read_pair(f"{n} km", "20 m") for n in (3, 7, 4, 5, 17)]
    for running in (run, run_live):  # so that visitors who share the pass are then run apart
        with pytest.raises(NotFinite):
            running(overflowing, [ask(overflowing, prompt, pair) for pair in pairs])
    scores, refused = score_usable(overflowing, prompt, pairs)
    assert {place: type(error) for place, error in refused.items()} == {1: NotFinite, 4: NotFinite}
    alone = score_pairs(overflowing, prompt, [pairs[0], pairs[2], pairs[3]])
    assert scores["logprobs"] == pytest.approx(alone["logprobs"], abs=overflowing.identity.noise)


def test_a_sweep_lists_the_pair_that_overflows(overflowing):
    pairs = [(f"{n} km", "20 m") for n in (3, 7, 4)]
    study = numlens.sweep(overflowing, pairs, prompt=numlens.Prompt(examples=False))
    assert (study.rows["row"].tolist(), study.rows["margin"].notna().all()) == ([1, 3], True)
    assert [(row.row, "overflow" in row.cause) for row in study.about.skipped] == [(2, True)]


def test_a_result_keeps_the_name_of_the_network_that_gave_it(model):
    with model.network.model.layers[1].mlp.register_forward_hook(lambda module, inputs, output: 0 * output):
        result = numlens.compare(model, "5 km", "3 m")
    assert "(changed)" in result.view().origins[0].facts
    assert any("hooks" in warning for warning in result.warnings)
    with pytest.raises(numlens.ModelError, match="Compare again"):
        _ = result.neurons

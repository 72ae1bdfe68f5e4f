"""A network that has been handed out is another model, and one that overflows gives no answer."""

import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from tiny import SMALL, plain_margin, untouched
from transformers import AutoTokenizer

import numlens
from numlens.analyses.neurons.catalogue import CatalogueSize
from numlens.core import cache
from numlens.engine.traces import NotFinite
from numlens.fitted import subspace_library
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, run, run_live
from numlens.task.scoring import score_pairs, score_usable

PAIR, BARE = ("3 km", "20 m"), numlens.Prompt(examples=False)


@pytest.fixture
def model(fresh_home):
    return numlens.load(SMALL, device="cpu", dtype="float32")


def hooked_at_a_position(network):
    network.model.layers[0].register_forward_hook(lambda _, __, output: output.index_fill(1, torch.arange(3, 9), 5.0))


def written_through_numpy(network):
    network.model.layers[1].post_attention_layernorm.weight.numpy()[:] *= 4


def new_epsilon(network):
    network.model.layers[1].input_layernorm.variance_epsilon = 1.0


def eager(network):
    network.set_attn_implementation("eager")


def margin(model, reference, *pair):
    order = numlens.compare(model, *pair, prompt=BARE).orders[0]
    assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
    return order.margin


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("change", [hooked_at_a_position, written_through_numpy, new_epsilon, eager])
def test_a_network_that_was_handed_out_shares_nothing_with_the_plain_one(change, compact, fresh_home):
    model = numlens.load(SMALL, device="cpu", dtype="float32", compact=compact)
    before, reference = margin(model, untouched(model), *PAIR), untouched(model)
    stored = len(cache._open(fresh_home / "cache"))
    change(model.network)
    change(reference)
    assert (abs(margin(model, reference, *PAIR) - before) > 0.01) == (change is not eager)
    margin(model, reference, "5 kg", "2 g")
    assert model.changed and "handed out" in model.notes[0]
    assert len(cache._open(fresh_home / "cache")) == stored
    margin(numlens.load(SMALL, device="cpu", dtype="float32", compact=compact), untouched(model), "5 kg", "2 g")


def test_no_study_is_reopened_for_a_network_that_was_handed_out_nor_from_one(model):
    def swept(model, reference):
        study = numlens.sweep(model, [PAIR], prompt=BARE)
        assert study.rows["margin"][0] == pytest.approx(margin(model, reference, *PAIR), abs=1e-3)
        return study

    network, reference = model.network, untouched(model)
    for change in (new_epsilon, written_through_numpy):
        change(network)
        change(reference)
        assert swept(model, reference).about.made_for.model.name.endswith("(changed)")
    swept(numlens.load(SMALL, device="cpu", dtype="float32"), untouched(model))
    with pytest.raises(numlens.ModelError, match="without your hooks"):
        numlens.sweep(model, [PAIR], ray="localhost:1")


def test_it_takes_the_plain_models_fitted_files_until_it_has_its_own(llama):
    def shifted(model):
        return numlens.compare(model, *PAIR, shift={"unit": 2})

    model, plain = numlens.load(llama.name, device="cpu", dtype="float32"), shifted(llama)
    model.bridge()
    assert shifted(model).edited.margin == pytest.approx(plain.edited.margin, abs=1e-3)
    theirs = plain.fitted.subspaces
    own = replace(theirs, about=replace(theirs.about, made_for=Provenance(model.identity, plain.prompt)))
    subspace_library.keep_prepared(own)
    assert shifted(model).fitted.subspaces.about.made_for.model.volatile
    assert not shifted(llama).fitted.subspaces.about.made_for.model.volatile
    with pytest.raises(numlens.StoredFileError, match="was made for"):
        numlens.compare(llama, *PAIR, shift={"unit": 2}, subspaces=own)
    subspace_library.PREPARED_SUBSPACES.delete(own.about.made_for.name("subspaces"))


@pytest.mark.parametrize("in_memory", [False, True])
def test_no_probe_is_reopened_after_an_edit(model, in_memory):
    network = untouched(model) if in_memory else model.network
    if in_memory:
        model = numlens.load(network, tokenizer=AutoTokenizer.from_pretrained(SMALL))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("numlens.analyses.strategies.probe.TRAPS", {})
        before = numlens.probe_strategies(model, n=2)
        written_through_numpy(network)
        assert numlens.probe_strategies(model, n=2).items != before.items


def test_no_atlas_is_reopened_for_it_and_the_plain_models_still_serves_a_knock_out(model):
    def built():
        return numlens.build_catalogue(model, "addition", CatalogueSize(24, 8, 3, 2, 4))

    plain = built()
    network = model.network
    assert numlens.knock_out(model, "addition", top=1, n=4)
    written_through_numpy(network)
    own = built()
    assert own.about.subject.model.volatile and own.digest != plain.digest
    new_epsilon(network)
    assert built().about.subject.model.revision != own.about.subject.model.revision


def test_a_result_goes_on_only_while_the_network_still_gives_it(model):
    result, later = (numlens.compare(model, *PAIR, prompt=BARE) for _ in range(2))
    network = model.network
    assert result.neurons
    written_through_numpy(network)
    with pytest.raises(numlens.ModelError, match="Compare again"):
        _ = later.neurons


def test_numlens_itself_hands_nothing_out(model):
    result = numlens.compare(model, *PAIR, prompt=BARE)
    result.activations("blocks.1.attn.hook_pattern")
    assert result.check().margins and not model.changed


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
        result = numlens.compare(model, "5 km", "3 m", prompt=BARE)
    assert "(changed)" in result.view().origins[0].facts
    assert any("hooks" in warning for warning in result.warnings)
    with pytest.raises(numlens.ModelError, match="Compare again"):
        _ = result.neurons

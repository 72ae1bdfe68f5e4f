"""Real models against direct computations, and the cache."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import diskcache
import numpy as np
import pytest
import torch
from planted_scales import MINI, Planted, plain_matrices
from sentence_transformers import SentenceTransformer
from tiny import untouched

from numlens import Cancelled, InputError, ModelError
from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import SCALES
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS, find_embedder, load_embedder
from numlens.analyses.scales.measuring import measure
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.recording import BY_LAYER
from numlens.analyses.scales.study import analyse, analyse_layers, analyse_scale
from numlens.engine.identity import SMALLER_MODEL

FEW = make_scale("x/10", topics="hotel, film")


@pytest.fixture(scope="module")
def direct():
    network = SentenceTransformer(str(load_embedder(MINI).checkpoint.folder), device="cpu")

    def matrix(sentences, prefix=""):
        vectors = network.encode([prefix + sentence for frame in sentences for sentence in frame])
        return plain_matrices(vectors.reshape(len(sentences), -1, vectors.shape[1])).mean(0)

    return matrix


@pytest.fixture
def copied(tmp_path):
    """The small embedder in a folder that a test may change."""
    original = load_embedder(MINI).checkpoint.folder
    folder = shutil.copytree(original, tmp_path / "mine", ignore=shutil.ignore_patterns("*.safetensors"))
    (folder / "model.safetensors").symlink_to(original / "model.safetensors")
    return folder


def test_matrix_and_linearity_equal_a_direct_computation(direct):
    result = analyse_scale(load_embedder(MINI), FEW)
    expected, (i, j) = direct(FEW.sentences), np.triu_indices(10, 1)
    assert result.dissimilarity == pytest.approx(expected, abs=1e-5)
    assert result.linearity.value == pytest.approx(np.corrcoef(expected[i, j], j - i)[0, 1], abs=1e-4)


def test_the_recorded_results_are_of_todays_sentences_and_this_model(direct):
    for name in LISTED_EMBEDDERS:
        assert all(analyse(stored.recorded(name, scale)).score.n == 30 for scale in SCALES.values())
    by_layer = [
        found.scale for found in stored.shipped() if found.source.layered and found.source.name == SMALLER_MODEL
    ]
    assert by_layer == [SCALES[name].thinned() for name in BY_LAYER]
    words = stored.recorded(MINI, SCALES["words"])
    assert words.pairs[-1] == pytest.approx(direct(words.scale.sentences[-5:])[np.triu_indices(12, 1)], abs=1e-5)


def test_the_prefix_that_a_model_asks_for_is_used(copied, direct):
    scale = make_scale("stars", topics="tea")
    assert load_embedder(copied).source.prefix == ""
    settings = {"prompts": {"query": "find: ", "STS": "compare: "}, "default_prompt_name": "query"}
    (copied / "config_sentence_transformers.json").write_text(json.dumps(settings))
    for given, used in ((None, "compare: "), ("", "")):
        found = analyse_scale(load_embedder(copied, prefix=given), scale)
        assert found.dissimilarity == pytest.approx(direct(scale.sentences, used), abs=1e-5)
    (copied / "config_sentence_transformers.json").unlink()
    assert load_embedder(copied.rename(copied.with_name("e5-small-v2"))).source.prefix == "query: "


def test_a_model_that_is_no_embedder_is_refused(models, copied):
    with pytest.raises(ModelError, match="is no sentence embedder"):
        find_embedder(models("llama").name)
    with pytest.raises(InputError, match=r"prefix .* is not UTF-8"):
        load_embedder(copied, prefix="caf\udce9")
    (copied / "1_Pooling" / "pytorch_model.bin").touch()
    with pytest.raises(ModelError, match="not in safetensors"):
        load_embedder(copied)
    (copied / "config_sentence_transformers.json").write_text('{"model_type": "CrossEncoder"}')
    with pytest.raises(ModelError, match="is a CrossEncoder, not a sentence embedder"):
        load_embedder(copied)


def test_no_sentence_is_embedded_twice():
    scores = make_scale("scores", topics="hotel, film, essay, meal")
    embedder = Planted(scores, range(25))

    def stop(stage, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        measure(embedder, scores, stop)
    assert 0 < len(embedder.seen) < 500
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda scale: measure(embedder, scale), [scores, scores, FEW]))
    measure(embedder, make_scale(levels="3/5, 1/10, 50/100", topics="meal"))
    assert sorted(embedder.seen) == sorted(embedder.vectors)


def test_a_home_that_cannot_be_written_does_not_stop_a_measurement(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / "file" / "home"))
    assert analyse_scale(Planted(FEW, range(10)), FEW).linearity.value > 0.9


def test_a_hooked_language_model_neither_reads_nor_writes_the_cache(models, monkeypatch):
    model, scale = models("llama"), make_scale("stars", topics="tea").thinned()
    plain = analyse_layers(model, scale).at(4).dissimilarity
    written, put = [], diskcache.Cache.set
    monkeypatch.setattr(diskcache.Cache, "set", lambda *given, **more: written.append(put(*given, **more)))
    with model.network.model.layers[0].mlp.register_forward_hook(lambda _, __, output: 0 * output):
        assert analyse_layers(model, scale).at(4).dissimilarity != pytest.approx(plain, rel=1e-3)
    assert written == []


def test_embeddings_without_a_cosine_are_refused():
    embedder = Planted(FEW, range(10))
    embedder.vectors[FEW.sentences[0][0]] *= np.nan
    with pytest.raises(ModelError, match="not a number"):
        measure(embedder, FEW)


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_every_layer_equals_plain_transformers(models, architecture, monkeypatch):
    monkeypatch.setattr(models(architecture), "row_tokens", 30)
    model, scale = models(architecture), make_scale("x/10", topics="hotel, film").thinned()
    network, last = untouched(model).base_model, []
    # hidden_states ends on the normed residual, so the last block's output is taken at the norm's input.
    (getattr(network, "norm", None) or network.ln_f).register_forward_pre_hook(lambda _, given: last.append(given[0]))

    def states(text):
        found = network(torch.tensor([model.tokenizer.encode(text)[0]]), output_hidden_states=True).hidden_states
        return [state[0, -1].numpy() for state in (*found[1:-1], last[-1])]

    vectors, found = (
        np.array([[states(text) for text in frame] for frame in scale.sentences]),
        analyse_layers(model, scale),
    )
    assert list(found.layers) == [1, 2, 3, 4]
    for layer in found.layers:
        expected = plain_matrices(vectors[:, :, layer - 1]).mean(0)
        assert found.at(layer).dissimilarity == pytest.approx(expected, abs=1e-4)

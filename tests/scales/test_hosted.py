"""The three providers, played by a server on this machine."""

import logging
import socket
import sys
import time
import traceback

import numpy as np
import pytest
from planted_scales import plain_matrices, provider_server, served_vector

from numlens import ModelError
from numlens.analyses.scales import hosted
from numlens.analyses.scales.embedding import load_embedder
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import analyse_scale

KEY = "made-up-key-0123456789"
SCALE = make_scale("x/10", topics="hotel, film, essay")


@pytest.fixture
def server(monkeypatch):
    """Also fails a test in which anything looks up or connects to another address."""
    reached, look_up, connect = set(), socket.getaddrinfo, socket.socket.connect
    with provider_server() as running:

        def only_ours(call, address):
            reached.add(tuple(address[:2]))
            assert reached == {running.server_address}
            return call()

        monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: only_ours(lambda: look_up(*a, **k), a))
        monkeypatch.setattr(socket.socket, "connect", lambda own, to: only_ours(lambda: connect(own, to), to))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, provider in hosted.PROVIDERS.items():
            monkeypatch.setenv(f"{name.upper()}_BASE_URL", running.url)
            for variable in provider.key_variables:
                monkeypatch.delenv(variable, raising=False)
            monkeypatch.setenv(provider.key_variables[0], f"{name}-{KEY}\n")
        yield running
        assert reached <= {running.server_address}


def refusal(name):
    with pytest.raises(ModelError) as error:
        analyse_scale(load_embedder(name), SCALE)
    assert KEY not in "".join(traceback.format_exception(error.value))
    return str(error.value)


@pytest.mark.parametrize(("provider", "limit"), [("openai", 2048), ("gemini", 100), ("cohere", 96)])
def test_batches_keep_to_the_limit_and_the_key_goes_nowhere_else(
    server, provider, limit, fresh_home, monkeypatch, caplog
):
    server.limit = limit
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_ORG_ID", "ours-alone")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ours-alone")
    result = analyse_scale(load_embedder(f"{provider}:some-model"), SCALE)
    vectors = np.array([[served_vector(text) for text in frame] for frame in SCALE.sentences])
    assert result.dissimilarity == pytest.approx(plain_matrices(vectors).mean(0), abs=1e-6)
    assert len(server.requests) == 2
    for path, headers, body in server.requests:
        assert path.endswith("/embeddings")
        assert headers.get_all("Authorization") == [f"Bearer {provider}-{KEY}"]
        assert ("ours-alone" in str(headers)) == (provider == "openai")
        assert body == {"model": "some-model", "encoding_format": "float", "input": body["input"]}
    saved = b"".join(path.read_bytes() for path in fresh_home.rglob("*") if path.is_file())
    assert saved and caplog.text
    assert KEY not in saved.decode("latin-1") + caplog.text + str(result.to_dict())


def test_more_levels_than_a_batch_are_split(server):
    server.limit = 96
    analyse_scale(load_embedder("cohere:m"), make_scale(levels="0-100", frames="It is {x}."))
    assert [len(body["input"]) for *_, body in server.requests] == [96, 5]


def test_a_rate_limit_is_retried_and_a_stopped_run_pays_for_nothing_twice(server):
    busy = (429, {"message": "You are past the per minute request limit"})
    server.script = [busy, (503, {}), None, *[busy] * (hosted.RETRIES + 1)]
    assert "rate limit" in refusal("cohere:m")
    assert server.script == []
    server.requests.clear()
    analyse_scale(load_embedder("cohere:m"), SCALE)
    assert [len(body["input"]) for *_, body in server.requests] == [60]


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("openai", (401, {"error": {"message": f"Incorrect API key: {KEY}"}}), "refused the key in OPENAI_API_KEY"),
        ("gemini", (400, [{"error": {"message": "API key not valid."}}]), "refused the key in GEMINI_API_KEY"),
        ("cohere", (404, {"message": "model 'm' not found"}), "no embedding model m"),
        ("openai", (403, {"error": {"message": f"openai-{KEY} may not embed"}}), "[key] may not embed"),
        ("openai", (200, {"data": [{"embedding": [1.0] * 240}]}), "one embedding for each sentence"),
        ("openai", (200, "<html>"), "one embedding for each sentence"),
    ],
)
def test_a_refusal_names_its_cause_and_is_not_retried(server, name, answer, cause):
    server.script = [answer]
    assert cause in refusal(f"{name}:m")
    assert len(server.requests) == 1


@pytest.mark.parametrize(("quota", "waits"), [("PerMinute", [39]), ("PerDay", [])])
def test_gemini_is_waited_for_as_its_errors_body_asks_unless_the_days_quota_is_spent(server, monkeypatch, quota, waits):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": f"Embed{quota}-FreeTier"}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "38.601s"},
    ]
    server.script, slept = [(429, [{"error": {"code": 429, "message": "Quota exceeded.", "details": details}}])], []
    monkeypatch.setattr(time, "sleep", slept.append)
    if waits:
        assert analyse_scale(load_embedder("gemini:m"), SCALE).topics == 3
    else:
        assert "quota is used up" in refusal("gemini:m")
    assert slept == pytest.approx(waits, abs=0.5)


def test_a_missing_key_extra_model_or_server(server, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    assert "GEMINI_API_KEY is not set" in refusal("gemini:m")
    monkeypatch.setenv("GOOGLE_API_KEY", f"{KEY}\n…")
    assert "GOOGLE_API_KEY holds characters" in refusal("gemini:m")
    assert "Name a model" in refusal("Cohere: ")
    assert server.requests == []
    server.shutdown()
    server.server_close()
    monkeypatch.setattr(hosted, "RETRIES", 0)
    assert "cannot be reached" in refusal("openai:m")
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "numlens[hosted]" in refusal("openai:m")

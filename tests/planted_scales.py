"""Embedders whose layout is known, and a provider's server on this machine."""

import json
import threading
import uuid
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from numlens.analyses.scales.measuring import EmbeddingSource, Measurement

MINI = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 24


def planted_vectors(scale, points, noise=0.1, seed=0):
    """(frames, levels, width): the levels' points, beside a large direction for each frame and some noise."""
    rng, frames = np.random.default_rng(seed), len(scale.sentences)
    points = np.array(points, dtype=float).reshape(len(scale.levels), -1)
    points = (points - points.mean(axis=0)) / points.std(axis=0).max()
    vectors = rng.normal(0, noise / WIDTH**0.5, (frames, len(points), WIDTH))
    vectors[..., : points.shape[1]] += points
    vectors[..., -4:] += 10 + rng.normal(0, 1, (frames, 1, 4))
    return vectors


class Planted:
    """An embedder that notes every sentence it is given."""

    batch = 128

    def __init__(self, scale, points, noise=0.1, seed=0, name="planted"):
        self.source, self.seen = EmbeddingSource(name, "none", uuid.uuid4().hex), []
        vectors = planted_vectors(scale, points, noise, seed).reshape(-1, 1, WIDTH)
        self.vectors = dict(zip((text for frame in scale.sentences for text in frame), vectors, strict=True))

    def encode(self, sentences, progress):
        self.seen += sentences
        return np.stack([self.vectors[sentence] for sentence in sentences])


def plain_matrices(vectors):
    """1 − cosine for each frame of (frames, levels, width)."""
    unit = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return 1 - np.einsum("fiw,fjw->fij", unit, unit)


def planted(scale, *layers, name="planted", **settings):
    """A measurement with these points in each layer, made without the cache."""
    first, second = np.triu_indices(len(scale.levels), 1)
    pairs = np.array([plain_matrices(planted_vectors(scale, at, **settings))[:, first, second] for at in layers])
    by_topic = pairs.reshape(len(layers), len(scale.frames.by_topic), -1, len(first)).mean(axis=2)
    return Measurement(EmbeddingSource(name, "none", name), scale, by_topic)


def served_vector(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=8)


class _Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.requests.append((self.path, self.headers, body))
        status, answer = (server.script.pop(0) if server.script else None) or self.embeddings(body["input"])
        data = json.dumps(answer).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (headers | ({} if isinstance(answer, list) else {"Retry-After": 0.01})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def embeddings(self, texts):
        if len(texts) > self.server.limit:
            return 400, {"error": {"message": f"at most {self.server.limit} requests can be in one batch"}}
        # Out of order and, as Gemini sends them, with no index of 0 and no usage.
        items = [{"embedding": list(served_vector(t))} | ({"index": i} if i else {}) for i, t in enumerate(texts)]
        return 200, {"object": "list", "data": items[::-1]}

    def log_message(self, *args):
        pass


@contextmanager
def provider_server():
    """Answers from `script` first, where None stands for a usual answer, and keeps its `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Provider) as server:
        server.requests, server.script, server.limit = [], [], 2048
        server.url = f"http://127.0.0.1:{server.server_port}/{uuid.uuid4().hex}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

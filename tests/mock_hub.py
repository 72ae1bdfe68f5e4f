"""A Hugging Face hub on loopback. As on the real one, weights are Xet files, and come from another host."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "c" * 40


def is_large(file):
    return file.endswith(".safetensors")


def etag(file, data):
    return (hashlib.sha256 if is_large(file) else hashlib.sha1)(data).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # name: {file: bytes}
        self.hangs_up = False  # on every request, without an answer
        self.refusal = None  # (status, headers), for every request
        self.weights_refusal = None  # the same, for the weights' bytes alone
        self.drops_at = []  # positions in the weights at which the connection breaks, once each
        self.stalls_at = None  # a position at which the weights wait for `go_on`
        self.stalled = threading.Event()
        self.go_on = threading.Event()
        self.honours_ranges = True
        self.garbles = False
        self.requests = []  # (method, path, headers)
        self.weights_sent = 0  # bytes

    def publish(self, name, folder):
        files = (file for file in folder.rglob("*") if file.is_file())
        self.repositories[name] = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        return self.repositories[name]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers))
        path = urlsplit(self.path).path.removeprefix("/api/models").strip("/")
        owner, model, action, *rest = [*path.split("/"), "", ""]
        files = hub.repositories.get(f"{owner}/{model}")
        file = "/".join(rest[1:]).strip("/")
        if hub.hangs_up:
            self.close_connection = True
        elif hub.refusal:
            self.answer(*hub.refusal)
        elif files is None:
            self.answer(404, {"X-Error-Code": "RepoNotFound"})
        elif action in ("", "revision"):
            self.answer(200, body=json.dumps({"id": f"{owner}/{model}", "sha": COMMIT}).encode())
        elif rest[0] not in ("main", COMMIT):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif action == "tree":
            self.answer(200, body=json.dumps([self.entry(*item) for item in files.items()]).encode())
        elif file not in files:
            self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        elif action == "storage":
            self.send_weights(files[file])
        elif is_large(file):
            self.redirect(f"{owner}/{model}", file, files[file])
        else:
            self.answer(200, {"ETag": f'"{etag(file, files[file])}"', "X-Repo-Commit": COMMIT}, files[file])

    do_HEAD = do_GET

    def entry(self, file, data):
        entry = {"type": "file", "path": file, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        if is_large(file):
            digest = etag(file, data)
            entry |= {"lfs": {"oid": digest, "size": len(data), "pointerSize": 134}, "xetHash": digest[::-1]}
        return entry

    def redirect(self, name, file, data):
        headers = {
            "Location": f"http://localhost:{self.server.server_port}/{name}/storage/{COMMIT}/{file}",
            "X-Repo-Commit": COMMIT,
            "X-Linked-Etag": f'"{etag(file, data)}"',
            "X-Linked-Size": len(data),
            "X-Xet-Hash": etag(file, data)[::-1],
            "X-Xet-Refresh-Route": f"{self.server.address}/api/models/{name}/xet-read-token/{COMMIT}",
        }
        self.answer(302, headers)

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def send_weights(self, data):
        hub = self.server
        if hub.weights_refusal:
            self.answer(*hub.weights_refusal)
            return
        start = 0
        if hub.honours_ranges and "Range" in self.headers:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.answer(206 if start else 200, {"Content-Length": len(data) - start})
        if hub.garbles:
            data = data[:-1] + bytes([data[-1] ^ 1])
        end = hub.drops_at.pop(0) if hub.drops_at else len(data)
        if hub.stalls_at and start < hub.stalls_at:
            self.send_bytes(data[start : hub.stalls_at])
            start = hub.stalls_at
            hub.stalled.set()
            hub.go_on.wait(30)
        self.send_bytes(data[start:end])

    def send_bytes(self, data):
        self.server.weights_sent += len(data)
        with suppress(ConnectionError):
            self.wfile.write(data)

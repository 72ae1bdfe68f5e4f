"""Hosted embeddings. All three providers serve OpenAI's protocol, so its client library does the requests and retries.

A key is read from the environment for each request and kept nowhere.

The batches stay within the providers' limits. OpenAI documents 2,048 texts and 300,000 tokens for a request, Cohere
documents 96 texts, and Gemini's error message names 100. OPENAI_BASE_URL, GEMINI_BASE_URL and COHERE_BASE_URL change
the address.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from numlens.analyses.scales.measuring import EmbeddingSource
from numlens.core import cache
from numlens.errors import ModelError
from numlens.progress import Progress, silent

RETRIES = 5  # of 408, 409, 429, 5xx and lost connections: after Retry-After, or else 0.5 s doubling to 8 s
_TIMEOUT_SECONDS = 60
_PLAIN_HEADERS = ("accept", "authorization", "content-type", "user-agent")
_KEPT = "What was embedded is kept, so running it again resumes."


@dataclass(frozen=True)
class Provider:
    title: str
    address: str
    key_variables: tuple[str, ...]
    batch: int
    example: str


PROVIDERS = {
    # OpenAI takes 2,048 texts but only 300,000 tokens a request, which 128 of our longest sentences stay under.
    "openai": Provider("OpenAI", "https://api.openai.com/v1", ("OPENAI_API_KEY",), 128, "text-embedding-3-small"),
    "gemini": Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        100,
        "gemini-embedding-001",
    ),
    "cohere": Provider(
        "Cohere", "https://api.cohere.ai/compatibility/v1", ("COHERE_API_KEY", "CO_API_KEY"), 96, "embed-v4.0"
    ),
}

HOSTED_EXAMPLES = tuple(f"{name}:{provider.example}" for name, provider in PROVIDERS.items())


def is_hosted(name: str) -> bool:
    provider, colon, _ = name.partition(":")
    return bool(colon) and provider.strip().lower() in PROVIDERS


class HostedEmbedder:
    """A provider's model, named as in openai:text-embedding-3-small."""

    def __init__(self, name: str, prefix: str = "") -> None:
        owner, _, model = name.partition(":")
        self.owner = owner.strip().lower()
        self.model = model.strip()
        self.provider = PROVIDERS[self.owner]
        if not self.model:
            raise ModelError(f"Name a model after the provider, such as {self.owner}:{self.provider.example}.")
        self.batch = self.provider.batch
        self._address = os.environ.get(f"{self.owner.upper()}_BASE_URL") or self.provider.address
        self.source = EmbeddingSource(
            f"{self.owner}:{self.model}", "hosted", cache.digest(self._address)[:16], prefix=prefix
        )

    def encode(self, sentences: Sequence[str], progress: Progress = silent) -> np.ndarray:
        variable, key = self._key()
        try:
            import openai
        except ImportError:
            raise ModelError("Hosted models need an extra. Install it with: pip install 'numlens[hosted]'") from None
        try:
            http = openai.DefaultHttpxClient(event_hooks={"response": [_wait_as_told]})
            with openai.OpenAI(
                api_key=key, base_url=self._address, max_retries=RETRIES, timeout=_TIMEOUT_SECONDS, http_client=http
            ) as client:
                answer = client.embeddings.create(
                    model=self.model,
                    input=[self.source.prefix + sentence for sentence in sentences],
                    encoding_format="float",
                    extra_headers={} if self.owner == "openai" else _plain_headers(client, key, openai.omit),
                )
            # Gemini leaves out an index of 0.
            items = sorted(answer.data, key=lambda item: item.index or 0)
            if len(items) != len(sentences):
                raise ValueError
            return np.array([[list(item.embedding)] for item in items], np.float32)
        # No error is chained: a provider's message may repeat the key.
        except openai.APIStatusError as error:
            problem = self._refusal(error.status_code, _message(error.body).replace(key, "[key]"), variable)
        except openai.APIConnectionError:
            problem = f"{self.provider.title} cannot be reached. Check the network. {_KEPT}"
        except (openai.OpenAIError, AttributeError, TypeError, ValueError):
            problem = f"{self.provider.title} did not answer with one embedding for each sentence. {_KEPT}"
        raise ModelError(problem)

    def _key(self) -> tuple[str, str]:
        """The name of the variable that holds the key, and the key."""
        for variable in self.provider.key_variables:
            key = os.environ.get(variable, "").strip()
            if not key:
                continue
            if not (key.isascii() and key.isprintable()):
                raise ModelError(f"{variable} holds characters that no key has. Copy the key again.")
            return variable, key
        raise ModelError(
            f"{self.source.name} needs a key, and {self.provider.key_variables[0]} is not set. Set it in the "
            "environment that NumLens starts in."
        )

    def _refusal(self, status: int, message: str, variable: str) -> str:
        title = self.provider.title
        # Gemini answers a bad key with 400, and Cohere may with 498.
        if status in (401, 498) or (status == 400 and "api key" in message.lower()):
            return f"{title} refused the key in {variable}. Check that it is whole and still valid."
        quotation = f"{title} said: {message[:300]}" if message else ""
        if status == 404:
            return f"{title} has no embedding model {self.model}. Check the spelling. {quotation}".strip()
        if status in (402, 429):
            return f"{title}'s rate limit or your quota is used up. {_KEPT} {quotation}".strip()
        if status >= 500:
            return f"{title} is failing (status {status}). {_KEPT}"
        return f"{title} refused the request for {self.model} (status {status}). {quotation}".strip()


def _wait_as_told(response: Any) -> None:
    """Copy Gemini's limits from the error's body, where it sends them, to the headers, where the client looks."""
    if response.status_code != 429:
        return
    body = response.read()
    delay = re.search(rb'"retryDelay":\s*"(\d{1,6})[.\d]*s"', body)
    if re.search(rb'"quotaId":\s*"\w*PerDay', body):
        response.headers["x-should-retry"] = "false"
    elif delay:
        response.headers["Retry-After"] = str(int(delay[1]) + 1)  # the delay was rounded down


def _plain_headers(client: Any, key: str, omit: object) -> dict[str, Any]:
    """The client takes account and custom headers for OpenAI from the environment. No other provider gets those."""
    dropped = {name: omit for name in client.default_headers if name.lower() not in _PLAIN_HEADERS}
    return dropped | {"Authorization": f"Bearer {key}"}


def _message(body: Any) -> str:
    """OpenAI and Cohere send one object; Gemini may wrap its error in a list."""
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        return _message(body.get("error") or body.get("message"))
    return body if isinstance(body, str) else ""

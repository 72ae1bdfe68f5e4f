"""Text to tokens and back, with the model's own tokenizer, from any thread."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from numlens.errors import ModelError

_ENDED = re.compile(r" ?m(\s|[.,;:!?)\]}](?!\w))")
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
#: Hold the places of a chat's texts. They are of private use, so that no template has them.
QUESTION, REPLY, REASONING = "\ue000\ue001\ue002"


def dateless_template(tokenizer: Any) -> str:
    """Its chat template, or nothing. A fixed date stands for today's, so that no result depends on the day."""
    template = tokenizer.chat_template or ""
    if isinstance(template, dict):
        template = template.get("default", "")
    return _TODAY.sub(lambda call: repr(datetime(2025, 8, 1).strftime(call[2])), template)


class Tokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._lock = threading.Lock()
        self.end: int | None = tokenizer.eos_token_id
        self._endings: list[int] | None = None
        self.chat_template = dateless_template(tokenizer)

    def encode(self, text: str, chat: bool = False) -> tuple[list[int], list[int]]:
        """Token ids, and the character at which each token starts. A BOS is added as transformers would.

        That is never for a `chat`, whose template writes one where it wants one.
        """
        bos = self._tokenizer.bos_token
        with self._lock:
            encoded = self._tokenizer(
                text,
                add_special_tokens=not (chat or (bos and text.startswith(bos))),
                return_offsets_mapping=True,
                return_special_tokens_mask=True,
                verbose=False,
            )
        ids = encoded["input_ids"]
        starts = [start for start, _ in encoded["offset_mapping"]]
        if len(ids) > 1 and not chat and encoded["special_tokens_mask"][-1]:  # an appended EOS: the text goes on
            return ids[:-1], starts[:-1]
        return ids, starts

    def decode(self, ids: Sequence[int]) -> str:
        with self._lock:
            return str(self._tokenizer.decode(list(ids)))

    def _rendered(self, messages: Sequence[dict[str, Any]], thinking: bool = False) -> str:
        fixed = {"tokenize": False, "enable_thinking": thinking, "chat_template": self.chat_template}
        reply = messages[-1]["role"] == "user"
        return str(self._tokenizer.apply_chat_template(messages, add_generation_prompt=reply, **fixed))

    def _takes_text(self) -> bool:
        """Whether the template takes a message's content as a text. Others want a list of typed parts."""
        from jinja2 import TemplateError

        with suppress(TemplateError, TypeError, ValueError):
            return QUESTION in self._rendered([{"role": "user", "content": QUESTION}])
        return False

    def chat(self, messages: list[dict[str, str]], system: str = "", thinking: bool = False) -> str:
        """The messages in the chat template, followed by the start of a reply if the user spoke last.

        Where the template refuses or drops a system turn, `system` goes before the user's first words.
        """
        from jinja2 import TemplateError

        takes_text = self._takes_text()

        def applied(turns: list[dict[str, str]]) -> str:
            if takes_text:
                return self._rendered(turns, thinking)
            typed = [{**message, "content": [{"type": "text", "text": message["content"]}]} for message in turns]
            return self._rendered(typed, thinking)

        if system:
            with suppress(TemplateError, TypeError, ValueError):
                text = applied([{"role": "system", "content": system}, *messages])
                if text != applied(messages):
                    return text
            messages = [{"role": "user", "content": f"{system}\n\n{messages[0]['content']}"}, *messages[1:]]
        try:
            text = applied(messages)
        except (TemplateError, TypeError, ValueError) as error:
            raise ModelError(f"The model's chat template fails ({str(error)[:200]}). Choose a plain prompt.") from error
        question = next(message["content"] for message in reversed(messages) if message["role"] == "user")
        if question not in text:
            raise ModelError("The model's chat template leaves out the question. Choose a plain prompt.")
        return text

    def turn_end(self) -> list[int]:
        """The token with which the chat template ends the model's turn, if any. It need not be the end of a text."""
        text = self.chat([{"role": "user", "content": "?"}, {"role": "assistant", "content": REPLY}])
        return self.encode(text.partition(REPLY)[2].strip(), chat=True)[0][:1]

    def endings(self) -> list[int]:
        """The tokens that cannot go on with a quantity's last word: a space, a stop or bracket, or the end of text."""
        with self._lock:
            if self._endings is None:
                # After a word, since some tokenizers drop the space that a text begins with.
                word = self._tokenizer("m", add_special_tokens=False)["input_ids"]
                texts = self._tokenizer.backend_tokenizer.decode_batch(
                    [[*word, token] for token in range(len(self._tokenizer))], skip_special_tokens=False
                )
                self._endings = [token for token, text in enumerate(texts) if _ENDED.match(text) or token == self.end]
            return self._endings


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences share at their start."""
    different = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(different, min(len(first), len(second)))

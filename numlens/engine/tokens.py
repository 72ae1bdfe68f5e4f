"""Text to tokens and back, with the model's own tokenizer, from any thread."""

import re
import threading
from collections.abc import Sequence
from typing import Any

_ENDED = re.compile(r" ?m(\s|[.,;:!?)\]}](?!\w))")


class Tokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._lock = threading.Lock()
        self.end: int | None = tokenizer.eos_token_id
        self._endings: list[int] | None = None

    def encode(self, text: str) -> tuple[list[int], list[int]]:
        """Token ids, and the character at which each token starts. A BOS is added as transformers would."""
        bos = self._tokenizer.bos_token
        with self._lock:
            encoded = self._tokenizer(
                text,
                add_special_tokens=not (bos and text.startswith(bos)),
                return_offsets_mapping=True,
                return_special_tokens_mask=True,
                verbose=False,
            )
        ids, starts = encoded["input_ids"], [start for start, _ in encoded["offset_mapping"]]
        if len(ids) > 1 and encoded["special_tokens_mask"][-1]:  # an appended EOS: the text goes on
            return ids[:-1], starts[:-1]
        return ids, starts

    def decode(self, ids: Sequence[int]) -> str:
        with self._lock:
            return str(self._tokenizer.decode(list(ids)))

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

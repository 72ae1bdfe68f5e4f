"""Fitted files belong to one model and one prompt: where they are kept, and the check that they fit."""

import hashlib
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from numlens.core import cache, home
from numlens.core.store import VARIANT, Entry, Store
from numlens.engine.fingerprints import can_use, same_weights
from numlens.engine.identity import Identity, describe
from numlens.errors import StoredFileError
from numlens.task import advice
from numlens.task.prompts import Prompt

T = TypeVar("T")


@dataclass(frozen=True)
class Provenance:
    model: Identity
    prompt: Prompt

    def __post_init__(self) -> None:
        object.__setattr__(self, "prompt", self.prompt.settled(self.model))

    def __str__(self) -> str:
        return f"{describe(self.model)}; prompt: {self.prompt.label}"

    def entry(self, title: str, size: str, created: str = "") -> Entry:
        return Entry(title, self.model.name, self.prompt.label, size, created, (self.model,), self)

    def name(self, kind: str) -> str:
        """A fitted file's name in its store: the same for any dtype or device, and for any copy of the weights.

        A model that its user can change has a variant of the plain one's, whose files it takes until it has its own.
        """
        if self.model.volatile:
            plain = Provenance(self.model.unchanged, self.prompt)
            return plain.name(kind) + VARIANT + cache.digest(self.model.fingerprint)[:12]
        prompt = self.prompt
        parts = (self.model.fingerprint, prompt.template, prompt.polarity, prompt.examples, prompt.terminator)
        named = (*parts, *prompt.additions.items())
        return f"{kind}-{hashlib.sha256(repr(named).encode()).hexdigest()[:12]}"

    def file_name(self, kind: str) -> str:
        return f"{self.name(kind)}.{'json' if kind.startswith('findings') else 'safetensors'}"

    def own_path(self, kind: str) -> Path:
        return home.root() / "fitted" / self.file_name(kind)

    def find(self, kind: str) -> Path | None:
        """The user's own file of this kind, or else the one that ships with NumLens."""
        paths = (self.own_path(kind), home.RECORDED / self.file_name(kind))
        return next((path for path in paths if path.exists()), None)

    def matches(self, other: "Provenance") -> bool:
        """Whether a result of one is a result of the other."""
        if self.model.volatile or other.model.volatile:
            return self == other
        return self.prompt == other.prompt and same_weights(self.model, other.model)

    def require(self, wanted: "Provenance", what: str) -> None:
        if not can_use(wanted.model, self.model):
            raise StoredFileError(
                f"{what} was made for {self.model.name} (weights {self.model.fingerprint}), not for "
                f"{wanted.model.name} (weights {wanted.model.fingerprint}). "
                f"Run {advice.preparing(wanted)} for this model."
            )
        if self.prompt != wanted.prompt:
            flags = shlex.join(advice.prompt_flags(self.prompt, self.model))
            asking = f"`{flags}`" if flags else "the model's usual one"
            raise StoredFileError(
                f"{what} was made for another prompt ({self.prompt.label}). Ask with that, which is {asking}, or run "
                f"{advice.preparing(wanted)} for this one."
            )


def fitted_store(
    kind: str,
    prefix: str,
    suffix: str,
    read: Callable[[Path], T],
    entry: Callable[[T], Entry],
    write: Callable[[T, Path], object] | None = None,
) -> Store[T]:
    """For work of which a model and prompt have one, named by `Provenance.name(prefix)`."""
    is_tool = suffix == "safetensors"  # subspaces and labels, which are applied to a model, and not results of it
    return Store(
        kind,
        "fitted",
        f"{{}}.{suffix}",
        read,
        entry,
        f"{prefix}-",
        recorded_in="",
        serves_variants=is_tool,
        write=write,
    )

"""Fitted files belong to one model and one prompt: where they are kept, and the check that they fit."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from numlens.comparison.prompts import Prompt
from numlens.engine.identity import Identity
from numlens.errors import StoredFileError
from numlens.store import home


@dataclass(frozen=True)
class Provenance:
    model: Identity
    prompt: Prompt

    def __str__(self) -> str:
        model = self.model
        return (
            f"{model.name} (revision {model.revision[:12]}), {model.dtype} on {model.device}; prompt: "
            f"{self.prompt.label}"
        )

    def file_name(self, kind: str) -> str:
        """The same for any dtype or device, and for a copy of the weights under another name."""
        prompt = self.prompt
        parts = (self.model.fingerprint, prompt.template, prompt.polarity, prompt.examples, prompt.terminator)
        suffix = "json" if kind.startswith("findings") else "safetensors"
        return f"{kind}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:12]}.{suffix}"

    def own_path(self, kind: str) -> Path:
        return home.folder("fitted") / self.file_name(kind)

    def find(self, kind: str) -> Path | None:
        """The user's own file of this kind, or else the one that ships with NumLens."""
        paths = (self.own_path(kind), home.RECORDED / self.file_name(kind))
        return next((path for path in paths if path.exists()), None)

    def matches(self, other: "Provenance") -> bool:
        return (self.model.fingerprint, self.prompt) == (other.model.fingerprint, other.prompt)

    def require(self, wanted: "Provenance", what: str) -> None:
        if self.model.fingerprint != wanted.model.fingerprint:
            raise StoredFileError(
                f"{what} was made for {self.model.name} (weights {self.model.fingerprint}), not for "
                f"{wanted.model.name} (weights {wanted.model.fingerprint}). Run `numlens prepare` for this model."
            )
        if self.prompt != wanted.prompt:
            raise StoredFileError(
                f"{what} was made for another prompt ({self.prompt.label}). Run `numlens prepare` for this one."
            )

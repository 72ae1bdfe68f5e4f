"""The choices that all views of the Multiplication page share: the operands, and the models by their roles.

A role is "text", "image", "audio" or "voice".
"""

from contextlib import suppress
from typing import Any

import numlens
from numlens.analyses.multiplication import defaults
from numlens.analyses.multiplication.problems import Problem, read_operand
from numlens.core.home import public
from numlens.engine import hub
from numlens.errors import ModelError
from numlens.progress import Progress
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import Models, call, hardware, load_call

DEFAULT_NAMES = {"image": defaults.IMAGE_MODEL, "audio": defaults.TRANSCRIBER, "voice": defaults.VOICE}


class ProductOptions(ModelOptions):
    page = "Multiplication"
    image_model: str = defaults.IMAGE_MODEL
    audio_model: str = defaults.TRANSCRIBER
    left: str = "47"
    right: str = "36"

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """A blank name, and any name from a visitor, stands for the default model."""
        implied = super()._implied(link)
        for key, field in cls.model_fields.items():
            if key.endswith("_model"):
                typed = "" if public() else link.text(key).strip()
                implied[key] = typed or field.default
        return implied

    @property
    def problem(self) -> Problem:
        """Raises `InputError` for operands that cannot be used."""
        return Problem(read_operand(self.left), read_operand(self.right))

    def name_of(self, role: str) -> str:
        return {"text": self.model, "image": self.image_model, "audio": self.audio_model, "voice": defaults.VOICE}[role]

    def key_of(self, role: str) -> str:
        """What a model that sees, hears or speaks is held under.

        A typed name carries its role, so that a language model's name typed here neither gets nor spoils that model.
        """
        name = self.name_of(role)
        return name if name == DEFAULT_NAMES[role] else f"{name} ({role})"

    def is_here(self, role: str) -> bool:
        with suppress(ModelError):  # loading it says what is wrong with the name
            return bool(hub.find(self.model)) if role == "text" else defaults.is_here(self.name_of(role))
        return False

    def load(self, role: Any, progress: Progress) -> Any:
        """Load the model that sees, hears or speaks."""
        from numlens.analyses.multiplication.asking import load_perceiver  # imports torch
        from numlens.analyses.multiplication.stimuli import load_voice

        if role == "voice":
            return load_voice(progress)
        return load_perceiver(self.name_of(role), role, progress=progress, **hardware())

    def model_of(self, role: str, models: Models) -> Any:
        """The role's model, or None where it is not to be had."""
        if role == "text":
            return models.language(self.model)
        return models.get(self.key_of(role), lambda: self.is_here(role), lambda progress: self.load(role, progress))

    def solver(self, medium: str, models: Models) -> Any:
        """What answers a text, an image or audio. None unless all of its models are to be had."""
        model = self.model_of(medium, models)
        if model and medium == "audio" and defaults.transcribes(self.audio_model):
            language_model = self.model_of("text", models)
            return numlens.Cascade(model, language_model) if language_model else None
        return model

    def load_call(self, role: str) -> str:
        """The call that loads the role's model in a script."""
        if role == "text":
            return load_call(self.model)
        if role == "audio" and defaults.transcribes(self.audio_model):
            return call("numlens.load_transcriber", self.audio_model, **hardware())
        return call("numlens.load_multimodal", self.name_of(role), role, **hardware())

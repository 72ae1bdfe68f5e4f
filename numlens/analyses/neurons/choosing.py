"""How the Neurons and Arithmetic pages, and their scripts, find a model's catalogue."""

import os
from contextlib import suppress
from typing import Literal

from numlens.analyses.neurons.catalogue import Subject, subject_of
from numlens.core.home import public
from numlens.engine.identity import LISTED_MODELS, hub_name
from numlens.errors import ModelError
from numlens.task.prompts import Prompt
from numlens.views.presenter import Models, call

SizeName = Literal["quick", "standard", "large", "published"]


def sidebar_subject(name: str, task: str, prompt: Prompt | None, models: Models) -> Subject | None:
    """It loads no model. It is None for one that is neither here nor recorded, or that visitors may not use."""
    model = models.get(hub_name(name), lambda: False, lambda _: None)
    if model:
        return Subject(model.identity, task, prompt)
    if not public() or hub_name(name) in (*LISTED_MODELS, os.environ.get("NUMLENS_MODEL")):
        with suppress(ModelError):  # the sidebar says what is wrong with the name
            return subject_of(name, task, prompt)
    return None


def loading(name: str) -> str:
    """The line of a script that opens a catalogue."""
    return f"catalogue = {call('numlens.Catalogue.load', name)}  # numlens.build_catalogue makes a new one"

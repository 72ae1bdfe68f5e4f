"""What a page is made of: options → result → view, and a script that takes the same steps through the public API.

Whatever comes from a link enters a script as a literal, through `repr`, and never as code.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numlens.engine import hub
from numlens.engine.identity import hub_name
from numlens.progress import Progress, silent
from numlens.task.prompts import Prompt
from numlens.views.options import Options
from numlens.views.view import View

if TYPE_CHECKING:
    from numlens.engine.model import Model

Chosen = TypeVar("Chosen", bound=Options)
Result = TypeVar("Result")
T = TypeVar("T")

_WIDTH = 100


def hardware() -> dict[str, Any]:
    """The device and dtype that the app or command was started with, if any."""
    settings = {"device": os.environ.get("NUMLENS_DEVICE"), "dtype": os.environ.get("NUMLENS_DTYPE")}
    return {key: value for key, value in settings.items() if value}


def load_language_model(name: str, progress: Progress) -> "Model":
    from numlens.engine.model import load  # torch takes seconds to import

    return load(name, progress=progress, **hardware())


class Models:
    """Where a presenter gets its models. These are loaded on the spot, and like a link they start no download."""

    def __init__(self, *lent: "Model") -> None:
        self._loaded: dict[str, Any] = {model.name: model for model in lent}

    def get(self, key: str, is_here: Callable[[], object], load: Callable[[Progress], T]) -> T | None:
        """A model of any kind, or None where it is not to be had: the page then shows recorded results."""
        if key not in self._loaded and is_here():
            self._loaded[key] = load(silent)
        return self._loaded.get(key)

    def language(self, name: str) -> "Model | None":
        return self.get(hub_name(name), lambda: hub.find(name), lambda progress: load_language_model(name, progress))


@dataclass(frozen=True)
class Presenter(Generic[Chosen, Result]):
    options: type[Chosen]
    compute: Callable[[Chosen, Models], Result]
    view: Callable[[Chosen, Result], View]
    #: Lines of Python that end by setting `view`, from the results' own `.view()`. It runs no model itself.
    script: Callable[[Chosen], list[str]]
    #: Lines of Python that run the page's passes through TransformerLens and print the results, where it has such.
    bridge_script: Callable[[Chosen], list[str]] | None = None

    def show(self, options: Chosen, models: Models) -> View:
        return replace(self.view(options, self.compute(options, models)), title=options.page, link=options.link)


def with_views(main: Presenter[Any, Any], **others: Presenter[Any, Any]) -> Presenter[Any, Any]:
    """A page on which other analyses have views of their own. Its option `view` names one, or else a view of `main`."""

    def of(options: Any) -> Presenter[Any, Any]:
        return others.get(options.view, main)

    return replace(
        main,
        compute=lambda options, models: of(options).compute(options, models),
        view=lambda options, result: of(options).view(options, result),
        script=lambda options: of(options).script(options),
    )


class Code(str):
    """An argument that is written as it stands."""

    def __repr__(self) -> str:
        return str(self)


MODEL = Code("model")
PROMPT = Code("prompt")


def call(function: str, *values: object, **named: object) -> str:
    """The call, without the named arguments that are None or empty."""
    given = {key: value for key, value in named.items() if value not in (None, "", (), [], {})}
    arguments = [*map(repr, values), *(f"{key}={value!r}" for key, value in given.items())]
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return line
    return "".join([f"{function}(\n", *(f"    {argument},\n" for argument in arguments), ")"])


def load_call(name: str) -> str:
    return call("numlens.load", name, **hardware())


def prompt_call(prompt: Prompt) -> str:
    """With its examples and its ending written out, so that the script says all that the model is asked."""
    later = {"terminator": prompt.terminator} | prompt.beyond_its_name
    rest = {name: Code(repr(value)) for name, value in later.items()}  # so that None and "" are written too
    if prompt.name:
        return call("numlens.Prompt.named", prompt.name, examples=prompt.examples, **rest)
    return call("numlens.Prompt", prompt.template, polarity=prompt.polarity, examples=prompt.examples, **rest)

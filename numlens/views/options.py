"""A page's options are typed, and are its link: every choice is read from the link and written back to it."""

import os
from typing import Annotated, Any, ClassVar, Literal, Self, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from numlens.engine.identity import DEFAULT_MODEL, short_name
from numlens.errors import InputError
from numlens.quantities.stated import example_line
from numlens.task.prompts import MAX_THINK_TOKENS, NAMES, OPENER, SYSTEM, Polarity, Prompt
from numlens.task.provenance import Provenance
from numlens.views.links import Link

OWN_TEMPLATE = "own template"
PromptName = Literal[*NAMES, OWN_TEMPLATE]  # type: ignore[valid-type]
Budget = Annotated[int | None, Field(ge=0, le=MAX_THINK_TOKENS)]


class Options(BaseModel):
    """A field is a key of the link, and a tuple is a key that repeats.

    A link leaves out what equals its default, so a default must never change.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())
    page: ClassVar[str]  # its title

    @classmethod
    def read(cls, link: Link) -> Self:
        """Raises `InputError` for a value that is not on offer."""
        options, faults = cls.usable(link)
        if faults:
            raise InputError(faults[0])
        return options

    @classmethod
    def usable(cls, link: Link) -> tuple[Self, list[str]]:
        """The options, with the default in place of each value that is not on offer, and a message for each."""
        given: dict[str, Any] = {}
        for name in cls.model_fields.keys() & link.query.keys():
            kind = cls.model_fields[name].annotation
            if get_origin(kind) is tuple:
                given[name] = link.texts(name)
            elif kind is str or link.text(name).strip():  # an emptied text field is a choice; any other blank is none
                given[name] = link.text(name)
        try:
            return cls.model_validate(given | cls._implied(link)), []
        except ValidationError as error:
            causes = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
        faults = [
            f"This link's {name} is {link.text(name)[:40]!r}. {cause.replace('Input should', 'It must')}."
            for name, cause in sorted(causes.items())
        ]
        valid = {name: value for name, value in given.items() if name not in causes}
        return cls.model_validate(valid | cls._implied(link)), faults

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """Choices that a link makes without a key of their own."""
        return {}

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        """A value as it stands in a link: nothing for the default."""
        default = cls.model_fields[name].default
        if isinstance(value, list | tuple):
            if tuple(value) == default:
                return []
            return [str(item) for item in value] or [""]  # a blank says that all were removed
        if value is None or value == default:
            return []
        return [str(value).lower() if isinstance(value, bool) else str(value)]

    @property
    def link(self) -> Link:
        query = {name: self.spelled(name, value) for name, value in self}
        return Link(self.page, {name: values for name, values in query.items() if values})

    def onward(self, page: str) -> Link | None:
        """Where the sidebar's link to another page leads from this view, if not just to its model, prompt and pair."""
        return None

    def but(self, **choices: Any) -> Self:
        return self.model_validate(dict(self) | choices)


class ModelOptions(Options):
    """Of a page with a language model in its sidebar. Every link that it writes names the model."""

    model: str = ""  # a short name, a hub name or a folder

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        return {"model": link.text("model").strip() or os.environ.get("NUMLENS_MODEL") or short_name(DEFAULT_MODEL)}


def chosen_prompt(model: str, chosen: dict[str, Any]) -> Prompt:
    """From the values of `PromptOptions`' fields. What is left open is as it suits the model."""
    usual = Prompt.suiting(model)
    any_ending = usual.terminator is None if chosen["any_ending"] is None else chosen["any_ending"]
    more = {name: chosen[name] for name in ("own_examples", "system", "opener")}
    more["answers"] = chosen["answer_q1"], chosen["answer_q2"]
    if chosen["chat"]:
        more["chat"] = True
    if chosen["think"] is not None:
        more["think"] = chosen["think"]
    if chosen["prompt"] != OWN_TEMPLATE:
        return Prompt.named(chosen["prompt"], chosen["examples"], None if any_ending else "\n", **more).settled(model)
    terminator = None if any_ending else chosen["terminator"].replace("\\n", "\n")
    return Prompt(chosen["template"], chosen["polarity"], chosen["examples"], terminator, **more).settled(model)


class PromptOptions(ModelOptions):
    """Of a page that also has a prompt."""

    prompt: PromptName = "larger"
    examples: bool | None = None  # worked examples; by default what suits the model
    any_ending: bool | None = None  # by default what suits the model
    template: str = "max({q1}, {q2}) ="  # this and the next four are for the prompt "own template"
    polarity: Polarity | None = None  # by default as the template's words say
    answer_q1: str = ""  # the answer that picks {q1}, if it is not that quantity
    answer_q2: str = ""
    terminator: str = "\\n"
    own_examples: str = ""  # one a line
    chat: bool = False
    system: str = SYSTEM
    think: Budget = None  # by default the named prompt's own
    opener: str = OPENER

    @property
    def asked(self) -> Prompt:
        """Raises `InputError` for a template that cannot be used."""
        return chosen_prompt(self.model, dict(self))


def link_to(page: str, made_for: Provenance, **choices: str) -> Link:
    """A page under a result's model and prompt."""
    prompt = made_for.prompt
    usual = Prompt().settled(made_for.model)
    query = {"model": short_name(made_for.model.name) or made_for.model.name}
    if prompt.examples != usual.examples and prompt.directed:
        query["examples"] = str(prompt.examples).lower()
    if prompt.terminator is None and usual.terminator and not prompt.chat:
        query["any_ending"] = "true"
    if prompt.terminator and usual.terminator is None:
        query["any_ending"] = "false"
    if prompt.name != usual.name:
        query["prompt"] = prompt.name or OWN_TEMPLATE
    if prompt.name is None:
        query |= {"template": prompt.template, "polarity": str(prompt.polarity)}
        if prompt.terminator:
            query["terminator"] = prompt.terminator.replace("\n", "\\n")
    for key, value in prompt.beyond_its_name.items():
        if key == "answers":
            query["answer_q1"], query["answer_q2"] = value
        elif key == "own_examples":
            query[key] = "\n".join(map(example_line, value))
        else:
            query[key] = PromptOptions.spelled(key, value)[0]
    return Link.to(page, **(query | choices))

"""Prompts and edits as the plain data that a bundle, a flag and a link hold, and back."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from numlens.errors import InputError
from numlens.fitted.atlas import Atlas
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.edits import Edits
from numlens.interventions.vectors import Edit, as_vector, read_vector
from numlens.task.prompts import AUTO, Polarity, Prompt

#: From a file's name, as an edit's data gives it, to the file or the saved work that may be read for it.
Locate = Callable[[str], str | Path]

_FITTED_FILES = ("subspaces", "atlas")
_JSON_OBJECT = re.compile(r'\{\s*["}]')


class Fields(BaseModel):
    """Keys and values that a user wrote."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


F = TypeVar("F", bound=Fields)


def read_fields(kind: type[F], data: object) -> F:
    """Raises `InputError` with the first key that is unknown or missing, or whose value is of the wrong kind."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
    if not fault["loc"]:
        raise InputError(f"It must have keys and values. The keys are: {', '.join(kind.model_fields)}.")
    key = str(fault["loc"][0])[:40]
    if fault["type"] == "extra_forbidden":
        raise InputError(f"There is no key “{key}”. The keys are: {', '.join(kind.model_fields)}.")
    if fault["type"] == "missing":
        raise InputError(f"The key “{key}” is missing.")
    raise InputError(f"The value of “{key}” cannot be used. {fault['msg'].replace('Input should', 'It must')}.")


class _PromptFields(Fields):
    template: str = "larger"  # or a published prompt's name
    polarity: Polarity | None = None
    examples: bool | None = None
    own_examples: list[str | list[str]] | None = None
    terminator: str = AUTO
    any_ending: bool = False
    chat: bool | None = None
    system: str | None = None
    think: int | None = None
    opener: str | None = None
    answers: list[str] | None = None


def read_prompt(given: object) -> Prompt:
    """From a `Prompt`, a published one's name, a template, or a prompt's fields. A system turn makes it a chat."""
    if isinstance(given, Prompt):
        return given
    if given is None or isinstance(given, str):
        return Prompt.read("larger" if given is None else given)
    fields = read_fields(_PromptFields, given)
    more = fields.model_dump(exclude={"template", "polarity", "any_ending"}, exclude_none=True)
    if fields.any_ending:
        more["terminator"] = None
    if fields.system is not None:
        more["chat"] = True
    return Prompt.read(fields.template, fields.polarity, **more)


def prompt_data(prompt: Prompt) -> dict[str, Any]:
    """What `read_prompt` reads back."""
    data: dict[str, Any] = {"template": prompt.template, "polarity": prompt.polarity}
    if prompt.examples is not None:
        data["examples"] = prompt.examples
    if prompt.terminator is None:
        data["any_ending"] = True
    elif prompt.terminator != AUTO:
        data["terminator"] = prompt.terminator
    return data | _plain(prompt.additions)


class _VectorFields(Fields):
    hook: str
    token: int | str
    add: Any = None  # numbers, or a file's name
    replace: Any = None
    index: int | None = None
    scale: float = 1


def _read_vector_edit(given: object, locate: Locate) -> Edit:
    if isinstance(given, Edit):
        return given
    fields = read_fields(_VectorFields, given)

    def scaled(vector: object) -> np.ndarray | None:
        if vector is None:
            return None
        with np.errstate(all="ignore"):  # `Edit` refuses what is not finite
            return fields.scale * (read_vector(locate(vector)) if isinstance(vector, str) else as_vector(vector))

    return Edit(fields.hook, fields.token, scaled(fields.add), scaled(fields.replace), fields.index)


@dataclass(frozen=True)
class Intervention:
    """One condition's edits, with any fitted files that the user gave for them."""

    edits: Edits
    subspaces: Subspaces | str | Path | None = None
    atlas: Atlas | str | Path | None = None

    @classmethod
    def read(cls, given: object, locate: Locate = str) -> "Intervention":
        """From `compare`'s keywords, in which a vector's edit may also be written as its fields."""
        if isinstance(given, Intervention):
            return given
        if not isinstance(given, Mapping | None):
            raise InputError('An edit is compare\'s keywords, as in {"silence": "unit"}.')
        keywords = {str(keyword): value for keyword, value in (given or {}).items()}
        fitted = {}
        for kind in _FITTED_FILES:
            file = keywords.pop(kind, None)
            if not isinstance(file, Subspaces | Atlas | str | Path | None):
                raise InputError(f"Give the {kind} as the name of a file.")
            fitted[kind] = locate(file) if isinstance(file, str) else file
        vectors = keywords.get("edits")
        if vectors is not None:
            several = vectors if isinstance(vectors, list | tuple) else [vectors]
            keywords["edits"] = [_read_vector_edit(vector, locate) for vector in several]
        return cls(Edits.checked(**keywords), **fitted)  # type: ignore[arg-type]

    @property
    def data(self) -> dict[str, Any]:
        """What `read` reads back. A fitted file goes by its name alone, so it must travel beside a bundle."""
        data: dict[str, Any] = _plain(self.edits.keywords())
        for kind in _FITTED_FILES:
            file = getattr(self, kind)
            if isinstance(file, str | Path):
                data[kind] = Path(file).name
            elif file is not None:
                data[kind] = f"{kind}.safetensors"
        return data


def _plain(value: Any) -> Any:
    """In the types that JSON and TOML share, of which None is not one."""
    if isinstance(value, Edit):
        return _plain({"hook": value.hook, "token": value.token, "index": value.index, value.mode: value.vector})
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value if item is not None]
    return value


def read_lines(lines: Iterable[str], noun: str, example: str) -> dict[str, Any]:
    """Conditions as a flag or a link gives them: NAME=TEXT, or NAME=JSON. A single word stands for itself."""
    conditions: dict[str, Any] = {}
    for line in lines:
        name, equals, text = (part.strip() for part in line.partition("="))
        if "{" in name:
            raise InputError(f"Give each {noun} a name, as in {example}.")
        if name in conditions:
            raise InputError(f"Two {noun}s are called “{name[:40]}”. Rename one of them.")
        if not equals:
            conditions[name] = name
        elif not _JSON_OBJECT.match(text):
            conditions[name] = text.replace("\\n", "\n")
        else:
            try:
                conditions[name] = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise InputError(f"The {noun} “{name[:40]}” is no valid JSON: {error}. Write {example}.") from None
    return conditions


def prompts_from(lines: Iterable[str]) -> dict[str, Any]:
    return read_lines(lines, "prompt", "mine=Which is more, {q1} or {q2}?")


def edits_from(lines: Iterable[str]) -> dict[str, Any]:
    return read_lines(lines, "edit", 'no unit={"silence": "unit"}')


def as_line(name: str, data: Mapping[str, Any]) -> str:
    return f"{name}={json.dumps(data, ensure_ascii=False)}"

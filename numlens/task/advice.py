"""Commands that a message advises. Each names the user's model and prompt, so that it can be pasted as it stands."""

import shlex
from typing import Protocol

from numlens.core.cache import VOLATILE
from numlens.engine.identity import Identity, short_name
from numlens.quantities.stated import example_line
from numlens.task.prompts import Prompt


class MadeFor(Protocol):
    """A model and a prompt, as a `Provenance` has them."""

    @property
    def model(self) -> Identity: ...

    @property
    def prompt(self) -> Prompt: ...


def _escaped(text: str) -> str:
    return text.replace("\n", "\\n")


def _only_in_python(model: Identity | str) -> bool:
    """Whether no command can name it: the user has lent its network, or changed it."""
    return isinstance(model, Identity) and VOLATILE in model.revision


def prompt_flags(prompt: Prompt, model: Identity | str) -> list[str]:
    """The words on a command line that give this model this prompt. None are needed for its usual one."""
    usual = Prompt().settled(model)
    prompt = prompt.settled(model)
    flags = []
    if prompt.name != usual.name:
        flags += ["--prompt", prompt.name or _escaped(prompt.template)]
    if prompt.name is None:
        flags += ["--polarity", str(prompt.polarity)]
    if prompt.examples != usual.examples and not prompt.own_examples:
        flags.append("--examples" if prompt.examples else "--no-examples")
    if prompt.terminator is None and usual.terminator is not None and not prompt.chat:
        flags.append("--any-ending")
    if prompt.terminator not in (None, usual.terminator):
        flags += ["--terminator", _escaped(prompt.terminator or "")]
    for name, value in prompt.beyond_its_name.items():
        if name == "own_examples":
            for example in value:
                flags += ["--example", example_line(example)]
        elif name == "answers":
            flags += ["--answers", *value]
        elif name == "chat":
            flags.append("--chat")
        else:
            flags += [f"--{name}", str(value)]
    return flags


def command(words: str, model: Identity | str, prompt: Prompt | None = None) -> str:
    """As in "`numlens prepare --model smollm2 --prompt smaller`"."""
    name = model if isinstance(model, str) else model.name
    flags = ["--model", short_name(name) or name]
    if prompt is not None:
        flags += prompt_flags(prompt, model)
    return f"`numlens {words} {shlex.join(flags)}`"


def preparing(made_for: MadeFor) -> str:
    """What to run for this model's and prompt's subspaces, labels and families."""
    if _only_in_python(made_for.model):
        return "`numlens.prepare(model, prompt)`"
    return command("prepare", made_for.model, made_for.prompt)


def building_atlas(task: str, model: Identity | str, prompt: Prompt | None) -> str:
    if _only_in_python(model):
        return f"`numlens.build_catalogue(model, {task!r}, prompt=prompt)`"
    return command(f"neurons build --task {task}", model, prompt)

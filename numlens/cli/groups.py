"""Groups of options that a command receives as one built value."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from numlens.cli import options
from numlens.engine.identity import DEFAULT_MODEL, hub_name
from numlens.errors import InputError
from numlens.task.prompts import AUTO, Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model

Command = Callable[..., None]


def built_by(**builders: Callable[..., Any]) -> Callable[[Command], Command]:
    """Show each builder's parameters as options, in place of the command's parameter of that name."""
    taken = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            built = {name: builder(**{key: values[key] for key in taken[name]}) for name, builder in builders.items()}
            command(**{parameter.name: values[parameter.name] for parameter in plain}, **built)

        plain = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in builders]
        every = [*plain, *(parameter for group in taken.values() for parameter in group.values())]
        parameters = list({parameter.name: parameter for parameter in every}.values())  # several may read one option
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def prompt(
    prompt: options.PromptText = "larger",
    examples: options.Examples = None,
    polarity: options.Polarity = None,
    terminator: options.Terminator = None,
    any_ending: options.AnyEnding = False,
    example: options.OwnExamples = None,
    chat: options.Chat = False,
    think: options.Think = None,
    system: options.System = None,
    opener: options.Opener = None,
    answers: options.Answers = None,
) -> Prompt:
    """What the flags leave open stays so, until the model's weights are known."""
    if any_ending and terminator is not None:
        raise InputError("An answer ends with --terminator or has --any-ending. Leave out one.")
    if terminator is None and not any_ending:
        terminator = AUTO
    given = {
        "own_examples": example,
        "chat": chat or None,
        "think": think,
        "system": system,
        "opener": opener,
        "answers": answers,
    }
    more = {name: value for name, value in given.items() if value is not None}
    asked = options.read_prompt(prompt, examples, polarity, terminator, **more)
    if (system is not None and not asked.chat) or (opener is not None and not asked.think):
        raise InputError("--system is for a chat, and --opener for one that thinks. Add --chat or --think.")
    return asked


class _Unopened:
    """Stands for a model, and finds or downloads it on first use: after the command has refused any bad input."""

    def __init__(self, name: str, device: str | None, dtype: str | None) -> None:
        vars(self).update(
            name=hub_name(name),
            called=name.strip(),
            _open=functools.cache(lambda: options.open_model(name, device, dtype)),
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._open(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._open(), name, value)


def model(
    model: options.ModelName = DEFAULT_MODEL, device: options.Device = None, dtype: options.Dtype = None
) -> "Model":
    return cast("Model", _Unopened(model, device, dtype))


with_prompt = built_by(prompt=prompt)
with_model = built_by(prompt=prompt, model=model)

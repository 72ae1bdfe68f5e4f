"""Options that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from numlens.cluster import connection
from numlens.engine.identity import SHORT_NAMES
from numlens.progress import Progress
from numlens.quantities.settings import SETTINGS
from numlens.task import prompts
from numlens.task.prompts import NAMES, THINK_TOKENS, Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


def _located(given: Path | None) -> Path | None:
    if given is not None:
        from numlens.fitted import subspace_library

        if str(given) != subspace_library.PREPARED:
            subspace_library.load_subspaces(given)
    return given


def _reachable(address: str | None) -> str | None:
    return None if address is None else connection.checked(address)


ModelName = Annotated[
    str, Option("--model", help=f"A short name ({', '.join(SHORT_NAMES)}), a hub name, NAME@REVISION or a folder.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or mps. By default CUDA where there is one.")]
Dtype = Annotated[
    str | None, Option(help="float32, bfloat16 or float16. By default bfloat16 where the hardware has it.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same pairs.")]
SETTING_HELP = f"{', '.join(SETTINGS)}, or a list of units such as 'tsp, tbsp, cup'."
STUDY_HELP = "A study's folder or file, or a name that `numlens studies` lists."
Setting = Annotated[str, Option(help=SETTING_HELP)]
SubspacesFile = Annotated[
    Path | None,
    Option("--subspaces", help="A subspace file or a saved name, in place of the prepared ones.", callback=_located),
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the work over a Ray cluster: HOST:PORT, or auto.", callback=_reachable),
]
Repair = Annotated[
    bool, Option("--repair", help="Correct the answer from a probe of the activations, trained on true values.")
]
PromptText = Annotated[
    str, Option("--prompt", help=f"{', '.join(NAMES)}, or your own template with the slots {{q1}} and {{q2}}.")
]
Examples = Annotated[bool | None, Option(help="Put worked examples before the question. On, except for SmolLM3-3B.")]
Polarity = Annotated[
    prompts.Polarity | None,
    Option(help="What your own template asks for. By default what its words say; with none, no answer is right."),
]
Answers = Annotated[
    tuple[str, str] | None,
    Option(metavar="Q1 Q2", help="Score these, such as yes no, as the answers that pick {q1} and {q2}."),
]
Terminator = Annotated[
    str | None, Option(help="What ends an answer; \\n is a line break. By default that, and any ending for SmolLM3-3B.")
]
AnyEnding = Annotated[bool, Option("--any-ending", help="Score an answer with every token that ends the quantity.")]
OwnExamples = Annotated[
    list[str] | None, Option("--example", help="A worked example of your own, such as '3 kg > 40 g'. Repeat it.")
]
Chat = Annotated[bool, Option("--chat", help="Ask in the model's chat template.")]
Think = Annotated[
    int | None, Option(help=f"Reason for up to this many tokens first, in a chat. --prompt think gives {THINK_TOKENS}.")
]
System = Annotated[str | None, Option(help="A chat's system turn.")]
Opener = Annotated[str | None, Option(help="The words that the reasoning is made to begin with.")]
Again = Annotated[bool, Option("--again", help="Replace what is there.")]
Preset = Literal["quick", "standard", "paper"]


def read_prompt(
    text: str, examples: bool | None, polarity: prompts.Polarity | None, terminator: str | None, **more: Any
) -> Prompt:
    """As `Prompt.read`, where a line break is typed as a backslash and an n."""
    terminator = terminator and terminator.replace("\\n", "\n")
    return Prompt.read(text.replace("\\n", "\n"), polarity, examples=examples, terminator=terminator, **more)


@contextmanager
def cluster_progress() -> Iterator[Progress]:
    """Progress bars for a job that takes --ray. Ray reports a lost worker on standard output, which is for results."""
    from numlens.cli.output import progress_bars

    with progress_bars() as progress, redirect_stdout(sys.stderr):
        yield progress


def open_model(name: str, device: str | None, dtype: str | None) -> "Model":
    """Downloaded if need be. Its weights are read when a result is not in the cache."""
    from numlens.cli.output import progress_bars
    from numlens.engine.model import load

    with progress_bars() as progress:
        return load(name, device=device, dtype=dtype, lazy=True, progress=progress)

"""Ask a model two things about each stimulus, the product and, apart from that, the operands: once, or as a study."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache as once
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL.Image import Image

from numlens.analyses.multiplication.defaults import transcribes
from numlens.analyses.multiplication.problems import Problem, ProductSet, read_operand
from numlens.analyses.multiplication.products import Modality, Product, Respondent, medium, read_operands
from numlens.analyses.multiplication.stimuli import Sound, Voice, load_voice, stimulus
from numlens.analyses.multiplication.studies import ModalityRun, ProductStudy
from numlens.core import cache, jobs
from numlens.core.files import Arrays
from numlens.engine.generation import greedy
from numlens.engine.model import Model
from numlens.errors import ModelError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.multimodal import Medium, MultimodalModel
    from numlens.engine.transcription import Transcriber

#: For a language model, which need not know a chat format. The stimulus comes first, so both questions share it.
_WORKED = {
    (3, 11): "Q: What is 3 × 11?\nAnswer: 33\n",
    (104, 21): "Q: What is one hundred four times twenty-one?\nOperands: 104, 21\n",
    (13, 2150): "Q: What is 13 × 2150?\nOperands: 13, 2150\n",
    (12, 15): "Q: What is twelve times fifteen?\nAnswer: 180\n",
}
EXAMPLES = "".join(_WORKED.values()) + "Q:"
ANSWER = "\nAnswer:"
OPERANDS = "\nOperands:"

#: The most tokens of a reply, which holds eighteen digits with their commas.
ANSWER_TOKENS = 32

_NEEDED = {
    "text": ("text", "a language model"),
    "image": ("images", "an image-text model"),
    "audio": ("sound", "an audio language model, or a cascade after Whisper"),
}
_SHARD = 20
_REPLIES = cache.adapter(list[tuple[int, int, str, str]])


def finished(reply: str) -> bool:
    """At the end of its first line or question."""
    return bool(re.search(r"\S.*[\n?]", reply))


@dataclass(frozen=True)
class Question:
    """For a chat model. It follows the stimulus in the same words, whether that is text, an image or a sound."""

    wording: str
    start: str  # of the reply
    limit: int


# Asked for the bare product of a picture, a small model copies an operand, so it may write the problem first.
CHAT_ANSWER = Question("Solve the problem. Write the equation with its result.", "Equation:", 48)
CHAT_READING = Question("Transcribe the text.", "What is", 64)
#: A user's own stimulus need not begin as ours do, and after "What is" a model would make up a question.
OWN_READING = Question(CHAT_READING.wording, "", 64)


@dataclass(frozen=True)
class Cascade:
    """Whisper writes the speech down, and the language model answers the transcript."""

    transcriber: "Transcriber"
    model: "Model"


Solver: TypeAlias = "Model | MultimodalModel | Cascade"


def load_perceiver(
    name: str, medium: "Medium", *, device: str | None = None, dtype: str | None = None, progress: Progress = silent
) -> "Transcriber | MultimodalModel":
    """An image-text model; for audio, a Whisper model or an audio language model, whichever the name is."""
    from numlens.engine.multimodal import load_multimodal
    from numlens.engine.transcription import load_transcriber

    if medium == "audio" and transcribes(name):
        return load_transcriber(name, device=device, dtype=dtype, progress=progress)
    return load_multimodal(name, medium, device=device, dtype=dtype, progress=progress)


def source(solver: Solver, modality: Modality) -> Respondent:
    """Refuses a solver that lacks the modality."""
    if isinstance(solver, Cascade):
        found, taken = Respondent(modality, solver.model.identity, solver.transcriber.identity), {"audio"}
    else:
        found, taken = Respondent(modality, solver.identity), {"text", getattr(solver, "medium", "text")}
    if medium(modality) not in taken:
        what, needed = _NEEDED[medium(modality)]
        raise ModelError(f"{found.who} takes no {what}. Choose {needed}.")
    return found


def wording(solver: Solver) -> tuple[object, ...]:
    """How this solver is asked, for the keys of its results."""
    if isinstance(solver, Model | Cascade):
        return EXAMPLES, ANSWER, OPERANDS, ANSWER_TOKENS
    return CHAT_ANSWER, CHAT_READING


def _examples_for(a: int, b: int) -> str:
    """Without the example that is this product."""
    return "".join(example for operands, example in _WORKED.items() if operands not in ((a, b), (b, a))) + "Q:"


def _complete(model: Model, texts: Sequence[str], endings: Sequence[str]) -> list[str]:
    """For each text, the reply after each ending. The right replies serve as drafts, which only save passes."""
    asked, drafts = [], []
    for text in texts:
        a, b = read_operands(text) or (0, 0)
        right = {ANSWER: f" {a * b}", OPERANDS: f" {a}, {b}"}
        asked += [f"{_examples_for(a, b)} {text}{ending}" for ending in endings]
        drafts += [right[ending] for ending in endings]
    limit = ANSWER_TOKENS
    return greedy(model, asked, limit, opening=EXAMPLES, finished=finished, drafts=drafts)


def replies(solver: Solver, stimuli: Sequence[Any], reading: Question = CHAT_READING) -> list[tuple[str, str]]:
    """The answer and the reading of each stimulus. The stimuli are all of one kind."""
    if isinstance(solver, Cascade):
        readings = solver.transcriber.transcribe([sound.at(solver.transcriber.sampling_rate) for sound in stimuli])
        answers = _complete(solver.model, readings, [ANSWER])
    elif isinstance(solver, Model):
        both = _complete(solver, stimuli, [ANSWER, OPERANDS])
        answers, readings = both[::2], both[1::2]
    else:
        from numlens.engine.multimodal import Chat  # transformers takes seconds to import

        kind = "text" if isinstance(stimuli[0], str) else solver.medium
        given = [sound.at(solver.sampling_rate) for sound in stimuli] if kind == "audio" else stimuli

        def ask(question: Question) -> list[str]:
            if kind == "text":
                chats = [Chat(f"{text} {question.wording}", None, question.start) for text in given]
            else:
                chats = [Chat(question.wording, one, question.start) for one in given]
            return solver.greedy(chats, question.limit, finished)

        answers, readings = ask(CHAT_ANSWER), ask(reading)
    return [(answer.strip(), read.strip()) for answer, read in zip(answers, readings, strict=True)]


def multiply(
    solver: Solver, a: int | str, b: int | str, modality: Modality = "text", voice: Voice | None = None
) -> Product:
    """One product in one modality. For speech, the voice is loaded unless it is given."""
    problem, asked = Problem(read_operand(a), read_operand(b)), source(solver, modality)

    def compute() -> Product:
        shown = stimulus(problem, modality, voice or (load_voice() if modality == "audio" else None))
        return Product(asked, problem, *replies(solver, [shown])[0])

    key = cache.key("product", asked, problem, wording(solver), _examples_for(problem.a, problem.b))
    return cache.remembered(key, Product, compute)


def multiply_own(solver: Solver, shown: Image | Sound, problem: Problem | None = None) -> Product:
    """A user's picture or sound. Without its `problem`, the answer is held against the operands as read."""
    asked = source(solver, "audio" if isinstance(shown, Sound) else "image")
    data, shape = (shown.samples.tobytes(), shown.rate) if isinstance(shown, Sound) else (shown.tobytes(), shown.size)
    key = cache.key(
        "own product", asked, problem, hashlib.sha256(data).hexdigest(), shape, wording(solver), OWN_READING
    )
    return cache.remembered(key, Product, lambda: Product(asked, problem, *replies(solver, [shown], OWN_READING)[0]))


def pairings(solvers: Mapping[str, Solver], modalities: Sequence[Modality]) -> list[tuple[Solver, Modality]]:
    """Each modality with the solver of its medium: "text", "image" or "audio".

    A model that sees or hears is also given the text modalities, so that they are compared within one model.
    """
    pairs = [(solvers[medium(modality)], modality) for modality in modalities]
    others = [solver for solver, modality in pairs if medium(modality) != "text" and not isinstance(solver, Cascade)]
    texts = [modality for modality in modalities if medium(modality) == "text"]
    return list(dict.fromkeys([*pairs, *((solver, modality) for solver in others for modality in texts)]))


def _run(solver: Solver, modality: Modality, problems: list[Problem], progress: Progress) -> ModalityRun:
    asked, voice = source(solver, modality), once(partial(load_voice, progress))
    inputs = (asked, problems, wording(solver))

    def work(items: range) -> Arrays:
        own = [problems[i] for i in items]
        said = replies(solver, [stimulus(one, modality, voice() if modality == "audio" else None) for one in own])
        rows = [(one.a, one.b, *texts) for one, texts in zip(own, said, strict=True)]
        return {"json": np.frombuffer(_REPLIES.dump_json(rows), np.uint8)}

    def compute() -> ModalityRun:
        with jobs.job("multiplication", *inputs, progress=progress) as job:
            shards = job.shards(f"Asking as {asked.label}", len(problems), _SHARD, work)
            return ModalityRun(
                asked, [row for shard in shards for row in _REPLIES.validate_json(shard["json"].tobytes())]
            )

    return cache.remembered(cache.key("multiplication", *inputs), ModalityRun, compute)


def study_products(
    pairs: Sequence[tuple[Solver, Modality]], recipe: ProductSet | None = None, progress: Progress = silent
) -> ProductStudy:
    """The recipe's problems, put to each solver in its modality."""
    recipe = recipe or ProductSet()
    problems = recipe.problems()
    for pair in pairs:  # refuse before any work
        source(*pair)
    return ProductStudy(recipe, [_run(solver, modality, problems, progress) for solver, modality in pairs])

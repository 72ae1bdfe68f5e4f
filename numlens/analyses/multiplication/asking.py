"""Ask a model for the product in a stimulus and, separately, for its operands: once, or over a whole study.

A wrong answer is miscomputed if both operands were read, in either order, and otherwise misread. Whisper often garbles
the opening words, so only the operands are scored, and its misreadings belong to the voice as well. The wording for
models that see or hear was chosen on separate problems. Beyond the default ones, only tiny random ones were tested.
"""

import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from PIL.Image import Image

from numlens.analyses.multiplication.defaults import transcribes
from numlens.analyses.multiplication.problems import Problem, ProductSet, read_operand
from numlens.analyses.multiplication.products import Modality, Product, Respondent, medium
from numlens.analyses.multiplication.reading import read_operands
from numlens.analyses.multiplication.stimuli import Sound, Voice, load_voice, stimulus
from numlens.analyses.multiplication.studies import PRODUCT_STUDIES, ModalityRun, ProductStudy, Replies, study_name
from numlens.core import cache, jobs
from numlens.engine.generation import greedy
from numlens.engine.model import Model
from numlens.errors import ModelError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.multimodal import Medium, MultimodalModel
    from numlens.engine.transcription import Transcriber

#: A language model gets worked examples, so it need not know a chat format. The stimulus comes before the question,
#: so that both questions share its tokens.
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

#: By medium, what a message calls it, and the kind of model that takes it.
_NEEDED = {
    "text": ("text", "a language model"),
    "image": ("images", "an image-text model"),
    "audio": ("sound", "an audio language model, or a cascade after Whisper"),
}
_SHARD = 20


def finished(reply: str) -> bool:
    """Whether a reply has reached the end of its first line or question."""
    return bool(re.search(r"\S.*[\n?]", reply))


@dataclass(frozen=True)
class Question:
    """A question to a chat model. It follows the stimulus in the same words, be that text, an image or a sound."""

    wording: str
    start: str  # the first words of the reply, which are given
    limit: int  # the most tokens of the reply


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


def respondent(solver: Solver, modality: Modality) -> Respondent:
    """Who is asked, and how. A solver that lacks the modality is refused."""
    if isinstance(solver, Cascade):
        source = Respondent(modality, solver.model.identity, solver.transcriber.identity)
        media = {"audio"}
    else:
        source = Respondent(modality, solver.identity)
        media = {"text"} if isinstance(solver, Model) else {"text", solver.medium}
    if medium(modality) not in media:
        what, needed = _NEEDED[medium(modality)]
        raise ModelError(f"{source.who} takes no {what}. Choose {needed}.")
    return source


def wording(solver: Solver) -> tuple[object, ...]:
    """How this solver is asked, for the keys of its results."""
    if isinstance(solver, Model | Cascade):
        return EXAMPLES, ANSWER, OPERANDS, ANSWER_TOKENS
    return CHAT_ANSWER, CHAT_READING


def _examples_for(a: int, b: int) -> str:
    """The worked examples, without one that would give this product away."""
    return "".join(example for operands, example in _WORKED.items() if operands not in ((a, b), (b, a))) + "Q:"


def _complete(model: Model, texts: Sequence[str], endings: Sequence[str]) -> list[str]:
    """For each text, the reply after each ending. The right replies serve as drafts, which only save passes."""
    prompts = []
    drafts = []
    for text in texts:
        a, b = read_operands(text) or (0, 0)
        right_replies = {ANSWER: f" {a * b}", OPERANDS: f" {a}, {b}"}
        for ending in endings:
            prompts.append(f"{_examples_for(a, b)} {text}{ending}")
            drafts.append(right_replies[ending])
    return greedy(model, prompts, ANSWER_TOKENS, opening=EXAMPLES, finished=finished, drafts=drafts)


def _chat(model: "MultimodalModel", stimuli: Sequence[Any], question: Question) -> list[str]:
    """The model's reply to one question about each stimulus."""
    from numlens.engine.multimodal import Chat  # transformers takes seconds to import

    chats = []
    for shown in stimuli:
        if isinstance(shown, str):
            chats.append(Chat(f"{shown} {question.wording}", None, question.start))
        elif isinstance(shown, Sound):
            chats.append(Chat(question.wording, shown.at(model.sampling_rate), question.start))
        else:
            chats.append(Chat(question.wording, shown, question.start))
    return model.greedy(chats, question.limit, finished)


def replies(solver: Solver, stimuli: Sequence[Any], reading: Question = CHAT_READING) -> list[tuple[str, str]]:
    """The answer to each stimulus, and the model's reading of it. The stimuli are all of one kind."""
    if isinstance(solver, Cascade):
        readings = solver.transcriber.transcribe([sound.at(solver.transcriber.sampling_rate) for sound in stimuli])
        answers = _complete(solver.model, readings, [ANSWER])
    elif isinstance(solver, Model):
        alternating = _complete(solver, stimuli, [ANSWER, OPERANDS])
        answers = alternating[::2]
        readings = alternating[1::2]
    else:
        answers = _chat(solver, stimuli, CHAT_ANSWER)
        readings = _chat(solver, stimuli, reading)
    return [(answer.strip(), read.strip()) for answer, read in zip(answers, readings, strict=True)]


def multiply(
    solver: Solver, a: int | str, b: int | str, modality: Modality = "text", voice: Voice | None = None
) -> Product:
    """Ask for one product in one modality. For speech, the voice is loaded unless it is given."""
    problem = Problem(read_operand(a), read_operand(b))
    source = respondent(solver, modality)

    def compute() -> Product:
        speaker = load_voice() if modality == "audio" and voice is None else voice
        [(answer, reading)] = replies(solver, [stimulus(problem, modality, speaker)])
        return Product(source, problem, answer, reading)

    key = cache.key("product", source, problem, wording(solver), _examples_for(problem.a, problem.b))
    return cache.remembered(key, Product, compute)


def multiply_own(solver: Solver, shown: Image | Sound, problem: Problem | None = None) -> Product:
    """Ask about a user's picture or sound. Without its `problem`, the answer is held against the operands as read."""
    if isinstance(shown, Sound):
        source = respondent(solver, "audio")
        content: tuple[str, object] = (hashlib.sha256(shown.samples.tobytes()).hexdigest(), shown.rate)
    else:
        source = respondent(solver, "image")
        content = (hashlib.sha256(shown.tobytes()).hexdigest(), shown.size)

    def compute() -> Product:
        [(answer, reading)] = replies(solver, [shown], OWN_READING)
        return Product(source, problem, answer, reading)

    key = cache.key("own product", source, problem, *content, wording(solver), OWN_READING)
    return cache.remembered(key, Product, compute)


def pairings(solvers: Mapping[str, Solver], modalities: Sequence[Modality]) -> list[tuple[Solver, Modality]]:
    """Each modality with the solver of its medium, which is "text", "image" or "audio".

    A model that sees or hears is also given the text modalities, so that they are compared within one model.
    """
    pairs = [(solvers[medium(modality)], modality) for modality in modalities]
    text_modalities = [modality for modality in modalities if medium(modality) == "text"]
    for modality in modalities:
        solver = solvers[medium(modality)]
        if medium(modality) != "text" and not isinstance(solver, Cascade):
            pairs += [(solver, text_modality) for text_modality in text_modalities]
    return list(dict.fromkeys(pairs))


def _run(solver: Solver, modality: Modality, problems: list[Problem], progress: Progress) -> ModalityRun:
    """One solver's replies in one modality. Each run is a job of its own, so that studies can share it."""
    source = respondent(solver, modality)
    inputs = (source, problems, wording(solver))

    @functools.cache
    def voice() -> Voice | None:
        return load_voice(progress) if modality == "audio" else None

    def ask(batch: Sequence[Problem]) -> list[Replies]:
        texts = replies(solver, [stimulus(problem, modality, voice()) for problem in batch])
        return [(problem.a, problem.b, *pair) for problem, pair in zip(batch, texts, strict=True)]

    def compute() -> ModalityRun:
        with jobs.job("multiplication", *inputs, progress=progress) as job:
            return ModalityRun(source, job.in_batches(f"Asking as {source.label}", problems, _SHARD, Replies, ask))

    return cache.remembered(cache.key("multiplication", *inputs), ModalityRun, compute)


def study_products(
    pairs: Sequence[tuple[Solver, Modality]], recipe: ProductSet | None = None, progress: Progress = silent
) -> ProductStudy:
    """Put the recipe's problems to each solver in its modality. It resumes if stopped, and `save` keeps the result."""
    recipe = recipe or ProductSet()
    problems = recipe.problems()
    for solver, modality in pairs:
        respondent(solver, modality)  # a wrong pairing is refused before any work
    return ProductStudy(recipe, [_run(solver, modality, problems, progress) for solver, modality in pairs])


def saved_study(pairs: Sequence[tuple[Solver, Modality]], recipe: ProductSet, progress: Progress) -> ProductStudy:
    """Reopen this study, or else run it and save it."""
    sources = [respondent(solver, modality) for solver, modality in pairs]
    return PRODUCT_STUDIES.get_or_run(
        study_name(recipe, sources),
        None,  # the name tells what made it
        lambda job: study_products(pairs, recipe, job.progress),
        progress,
        again=any(source.model.volatile for source in sources),
    )

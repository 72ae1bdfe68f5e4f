"""Margins of many pairs of texts in both orders, from a model or from any function of two texts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.task.prompts import Prompt
from numlens.task.results import unanswered

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: From two texts to a margin that is positive where the first is taken for the larger.
Scorer = Callable[[str, str], float]
Texts = Sequence[tuple[str, str]]

_SAMPLE = 3


def require_model(model: "Model") -> "Model":
    if isinstance(model, str):
        raise InputError(f"Give a model, not its name: numlens.load({model[:60]!r}) gives the model.")
    return model


def _finite(margins: np.ndarray, texts: Texts) -> np.ndarray:
    is_finite = np.isfinite(margins).all(1)
    if not is_finite.all():
        first, second = texts[int(is_finite.argmin())]
        raise InputError(f"The margin of {first} against {second} is not a finite number, so nothing can be fitted.")
    return margins


def scorer_margins(scorer: Scorer, texts: Texts) -> np.ndarray:
    """(pairs, order). Both orders are positive where the first text is taken for the larger."""
    margins = [(scorer(first, second), scorer(second, first)) for first, second in texts]
    try:
        numbers = np.array(margins, dtype=float).reshape(len(texts), 2)
    except (TypeError, ValueError) as error:
        raise InputError(f"A scorer returns one number for two texts, not {str(margins[0][0])[:40]!r}.") from error
    return _finite(numbers * [1, -1], texts)


def gives_answers(model: "Model", prompt: Prompt, texts: Texts) -> bool:
    """Whether the model gives one of the two answers to any of a few of these pairs."""
    from numlens.task.thinking import score_after_thinking  # torch takes seconds to import

    sample = texts[:: max(1, len(texts) // _SAMPLE)][:_SAMPLE]
    return not unanswered(score_after_thinking(model, prompt, [read_pair(*pair) for pair in sample])).all()


def require_answers(model: "Model", prompt: Prompt, texts: Texts) -> None:
    if not gives_answers(model, prompt, texts):
        raise InputError(
            f"Under this prompt {model.name} would give neither answer, so it is never right or wrong. Compare shows "
            "what it writes instead. Add worked examples, or name the answers that it gives."
        )


def model_margins(model: "Model", prompt: Prompt, texts: Texts, job: Job, stage: str, size: int) -> np.ndarray:
    """As `scorer_margins`, `size` pairs to a shard.

    These are logit differences at the decision token, which take half the tokens of whole answers. They do not show
    whether the model gives either answer: `require_answers` does.
    """
    from numlens.task.questions import ask, run_rows  # torch takes seconds to import
    from numlens.task.scoring import decisions

    def work(span: range) -> Arrays:
        batch = texts[span.start : span.stop]
        questions = [ask(model, prompt, read_pair(*pair), swapped) for pair in batch for swapped in (False, True)]
        margins = np.zeros(len(questions))
        for row in run_rows(model, questions, "decision"):
            placed = list(row.values())
            margins[list(row)] = decisions(model, placed, [p.trace.final[[p.decision]] for p in placed]).cpu().numpy()
        return {"margins": _finite(prompt.sign * margins.reshape(-1, 2), batch)}

    return job.gather(stage, len(texts), size, work)["margins"]

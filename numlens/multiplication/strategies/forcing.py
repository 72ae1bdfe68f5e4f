"""The token losses of forced replies to one product, from a language model or an image-text model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.multiplication import images
from numlens.multiplication.problems import Problem
from numlens.multiplication.strategies import asking
from numlens.multiplication.strategies.scoring import forced, token_losses
from numlens.store import turns

if TYPE_CHECKING:
    from numlens.engine.multimodal import MultimodalModel

IMAGE_QUESTION = "Answer the question in the image."


def text_losses(model: Model, problem: Problem, replies: Sequence[str]) -> list[Tensor]:
    prompt = asking.prompt(model, problem.a, problem.b)
    sequences = [forced(model, prompt, reply) for reply in replies]
    return token_losses(model, sequences, model.prefix(model.tokenizer.encode(asking.opening(model))[0]))


def multimodal_losses(
    model: "MultimodalModel", problem: Problem, modality: str, replies: Sequence[str]
) -> list[Tensor]:
    """The prompt and its image are run once. The replies then go on from its keys and values, as one batch."""
    from numlens.engine.multimodal import Chat

    question, image = (IMAGE_QUESTION, images.render(problem.text)) if modality == "image" else (problem.text, None)
    bare, *whole = (model.inputs([Chat(question, start=reply)])["input_ids"][0] for reply in ("", *replies))
    targets = [ids[common_length(bare.tolist(), ids.tolist()) :] for ids in whole]
    inputs = model.inputs([Chat(question, image)])
    with turns.turn(), torch.no_grad():
        asked = model.network(**inputs, use_cache=True, logits_to_keep=1)
        memory = asked.past_key_values
        memory.reorder_cache(inputs["input_ids"].new_zeros(len(replies)))  # a copy for each reply
        # Padded on the right, where no token that is scored can see it.
        later = model.network(input_ids=pad_sequence(targets, batch_first=True), past_key_values=memory).logits
    return [
        torch.nn.functional.cross_entropy(
            torch.cat([asked.logits[0, -1:], logits[: len(ids) - 1]]).float(), ids, reduction="none"
        )
        for logits, ids in zip(later, targets, strict=True)
    ]

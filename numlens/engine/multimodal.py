"""Chat models that take an image or a sound beside text, through their own processor and chat template."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from transformers import MODEL_FOR_MULTIMODAL_LM_MAPPING, AutoModelForMultimodalLM

from numlens.core import scheduler
from numlens.engine.pretrained import Pretrained, load_pretrained
from numlens.errors import ModelError
from numlens.progress import Progress, silent

Medium = Literal["image", "audio"]

_NOUNS = {"image": "images", "audio": "sound"}


@dataclass(frozen=True)
class Chat:
    question: str
    #: A Pillow image, or mono samples at the model's `sampling_rate`. It comes before the question.
    medium: Any = None
    #: How the reply starts. The model goes on from it.
    start: str = ""
    #: Earlier questions with their replies.
    examples: tuple[tuple[str, str], ...] = ()


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor):
        return torch.equal(first, second)
    return type(first) is type(second) and first == second


def _remembering_last(encode: Callable[..., Any]) -> Callable[..., Any]:
    """Two questions about the same images encode them once, which is most of a small model's work."""
    last: list[Any] = [[], [], None]

    @functools.wraps(encode)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        names, values, output = last
        given = [*args, *kwargs.values()]
        if names != [len(args), *kwargs] or not all(map(_same, values, given)):
            output = encode(*args, **kwargs)
            last[:] = [len(args), *kwargs], given, output
        return output

    return remembered


class MultimodalModel:
    def __init__(self, loaded: Pretrained, medium: Medium) -> None:
        self.checkpoint, self.identity, self.medium = loaded.checkpoint, loaded.identity, medium
        self.network, self.processor = loaded.network, loaded.processor
        self._lock = threading.Lock()  # a fast tokenizer's padding is state
        if not getattr(self.processor, "chat_template", None):
            raise ModelError(f"{self.name} has no chat template, so it cannot be asked. Choose an instruct model.")
        tokenizer = self.processor.tokenizer
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if hasattr(getattr(self.processor, "image_processor", None), "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # one tile, where there would be seventeen
        if hasattr(base := self.network.base_model, "get_image_features"):
            base.get_image_features = _remembering_last(base.get_image_features)

    def __repr__(self) -> str:
        return f"MultimodalModel({self.name!r}, medium={self.medium!r})"

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def sampling_rate(self) -> int:
        return int(self.processor.feature_extractor.sampling_rate)

    def prompt(self, chat: Chat) -> str:
        """The chat as text, with a placeholder for its medium."""

        def message(role: str, text: str, medium: bool = False) -> dict[str, Any]:
            return {"role": role, "content": [{"type": self.medium}] * medium + [{"type": "text", "text": text}]}

        messages = [message(*said) for pair in chat.examples for said in zip(("user", "assistant"), pair, strict=True)]
        messages.append(message("user", chat.question, chat.medium is not None))
        text = str(self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        return text + " " * bool(chat.start and not text[-1].isspace()) + chat.start

    def inputs(self, chats: Sequence[Chat]) -> Any:
        """What the network takes, padded on the left. Either every chat has a medium or none has."""
        prompts, media = [self.prompt(chat) for chat in chats], [chat.medium for chat in chats]
        given: dict[str, Any] = {}
        if media[0] is not None and self.medium == "image":
            given = {"images": [[image] for image in media]}
        elif media[0] is not None:
            given = {"audio": media, "sampling_rate": self.sampling_rate}
        bos = self.processor.tokenizer.bos_token
        special = not (bos and prompts[0].startswith(bos))
        with self._lock:
            batch = self.processor(text=prompts, padding=True, add_special_tokens=special, return_tensors="pt", **given)
        return batch.to(self.network.device, dtype=self.network.dtype)

    def greedy(self, chats: Sequence[Chat], limit: int, finished: Callable[[str], bool] | None = None) -> list[str]:
        """Each reply after its `start`: until the end token, `limit` tokens, or a `finished` reply."""
        inputs = self.inputs(chats)
        length = inputs["input_ids"].shape[1]

        def replies(ids: torch.Tensor) -> list[str]:
            with self._lock:
                return list(self.processor.tokenizer.batch_decode(ids[:, length:], skip_special_tokens=True))

        def stop(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
            return torch.tensor([bool(finished and finished(reply)) for reply in replies(ids)], device=ids.device)

        with scheduler.turn():
            ids = self.network.generate(
                **inputs,
                max_new_tokens=limit,
                do_sample=False,
                num_beams=1,
                repetition_penalty=1.0,
                stopping_criteria=[stop],
                pad_token_id=self.processor.tokenizer.pad_token_id,
            )
        return replies(ids)


def load_multimodal(
    name: str, medium: Medium, *, device: str | None = None, dtype: str | None = None, progress: Progress = silent
) -> MultimodalModel:
    """An image-text or audio language model, by hub name or from a folder, downloaded if need be."""

    def kind(config: Any) -> Any:
        network = MODEL_FOR_MULTIMODAL_LM_MAPPING.get(type(config), None)
        if network is None or medium not in network.input_modalities or config.is_encoder_decoder:
            raise ModelError(
                f"{name} is a {config.model_type} model, which cannot be asked about {_NOUNS[medium]}. Choose "
                + ("an image-text model." if medium == "image" else "an audio language model, or the cascade.")
            )
        return AutoModelForMultimodalLM

    return MultimodalModel(load_pretrained(str(name), kind, device, dtype, progress), medium)

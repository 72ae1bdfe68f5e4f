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
_FIT_MODELS = {"image": "an image-text model", "audio": "an audio language model, or the cascade"}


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
    last: tuple[list[Any], list[Any], Any] = [], [], None

    @functools.wraps(encode)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        nonlocal last
        names = [len(args), *kwargs]
        arguments = [*args, *kwargs.values()]
        last_names, last_arguments, output = last
        if names != last_names or not all(map(_same, last_arguments, arguments)):
            output = encode(*args, **kwargs)
            last = names, arguments, output  # in one step, since another thread may read it
        return output

    return remembered


class MultimodalModel:
    def __init__(self, loaded: Pretrained, medium: Medium) -> None:
        self.checkpoint = loaded.checkpoint
        self.identity = loaded.identity
        self.medium = medium
        self.network = loaded.network
        self.processor = loaded.processor
        self._lock = threading.Lock()  # a fast tokenizer's padding is state
        if not getattr(self.processor, "chat_template", None):
            raise ModelError(f"{self.name} has no chat template, so it cannot be asked. Choose an instruct model.")
        tokenizer = self.processor.tokenizer
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if hasattr(getattr(self.processor, "image_processor", None), "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # one tile, where there would be seventeen
        base = self.network.base_model
        if hasattr(base, "get_image_features"):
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

        def message(role: str, text: str, with_medium: bool = False) -> dict[str, Any]:
            content = [{"type": "text", "text": text}]
            if with_medium:
                content.insert(0, {"type": self.medium})
            return {"role": role, "content": content}

        messages = []
        for question, reply in chat.examples:
            messages += [message("user", question), message("assistant", reply)]
        messages.append(message("user", chat.question, with_medium=chat.medium is not None))
        text = str(self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        if chat.start and not text[-1].isspace():
            text += " "
        return text + chat.start

    def inputs(self, chats: Sequence[Chat]) -> Any:
        """What the network takes, padded on the left. Either every chat has a medium or none has."""
        prompts = [self.prompt(chat) for chat in chats]
        media = [chat.medium for chat in chats]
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

    def choose_loader(config: Any) -> Any:
        network = MODEL_FOR_MULTIMODAL_LM_MAPPING.get(type(config), None)
        if network is None or medium not in network.input_modalities or config.is_encoder_decoder:
            raise ModelError(
                f"{name} is a {config.model_type} model, which cannot be asked about {_NOUNS[medium]}. "
                f"Choose {_FIT_MODELS[medium]}."
            )
        return AutoModelForMultimodalLM

    return MultimodalModel(load_pretrained(str(name), choose_loader, device, dtype, progress), medium)

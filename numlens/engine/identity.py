"""Which model a result came from, and the models that NumLens lists."""

from dataclasses import dataclass, replace

from numlens.core.cache import VOLATILE
from numlens.engine.published import sample_of

#: What a call, command or link means that names no model.
DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
#: The other model that ships, for a machine on which the default one does not fit.
SMALLER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
#: Small enough to load beside the default one.
SECOND_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
#: The model of the published greater-than check.
YEARS_MODEL = "openai-community/gpt2"
#: Ends the name of a network that the user has lent.
IN_MEMORY = " (in memory)"


@dataclass(frozen=True)
class Shipped:
    """A model with recorded results, and the prompt that suits it."""

    hub_name: str
    examples: bool  # whether it needs worked examples
    terminator: str | None  # None for any token that ends a quantity
    fingerprint: str = ""  # by which a copy under another name is known


#: By short name, in the order in which the app tries them.
SHORT_NAMES = {
    "smollm3": Shipped(DEFAULT_MODEL, examples=False, terminator=None, fingerprint=sample_of(DEFAULT_MODEL)),
    "smollm2": Shipped(SMALLER_MODEL, examples=True, terminator="\n", fingerprint=sample_of(SMALLER_MODEL)),
}

#: Billions of parameters, from each model's card.
LISTED_MODELS = {
    DEFAULT_MODEL: 3.08,
    SMALLER_MODEL: 1.71,
    SECOND_MODEL: 0.36,
    "Qwen/Qwen3-4B-Base": 4.0,
    "Qwen/Qwen3-8B-Base": 8.2,
    "allenai/Olmo-3-1025-7B": 7.3,
}

BYTES = {"float32": 4, "bfloat16": 2, "float16": 2}

#: A margin below this many nats may change sign with the order of a sum.
NOISE = {"float32": 0.001, "bfloat16": 0.25, "float16": 0.05}

#: Room for Python, torch and one live pair, beside the weights.
WORKING_MEMORY = 1.5e9


@dataclass(frozen=True)
class Identity:
    name: str
    revision: str  # the hub's commit; for a folder, a hash of its files' sizes and times
    fingerprint: str  # of the weights and the configuration, so a copy of a model in a folder is still that model
    dtype: str
    device: str

    @property
    def noise(self) -> float:
        return NOISE[self.dtype]

    @property
    def volatile(self) -> bool:
        """Whether its user could change the network unseen, so that no earlier result may stand in for a new one.

        Its fingerprint is then a mark of that copy of the network, `VOLATILE`, and the one that it began with.
        """
        return VOLATILE in self.fingerprint

    @property
    def unchanged(self) -> "Identity":
        """With the fingerprint that it had before that."""
        return replace(self, fingerprint=self.fingerprint.rpartition(VOLATILE)[2])


def shipped(name: str) -> Shipped | None:
    """What a short name or its hub name stands for, at any revision; None for any other name."""
    short = short_name(name)
    return SHORT_NAMES[short.partition("@")[0]] if short else None


def shipped_weights(fingerprint: str) -> Shipped | None:
    """The shipped model with these weights, or of which they are a lightly edited copy."""
    for model in SHORT_NAMES.values():
        if model.fingerprint and model.fingerprint in fingerprint:
            return model
    return None


def short_name(name: str) -> str | None:
    """A shipped model's short name as it is written in links, with its revision; None for any other model."""
    stem, at, revision = name.strip().partition("@")
    for short, model in SHORT_NAMES.items():
        if stem.strip().lower() == short or stem.strip() == model.hub_name:
            return short + at + revision
    return None


def brief_name(name: str) -> str:
    """Without its owner or parent folders."""
    is_path = name.count("/", 0, name.find("@")) >= 2  # in which an @ belongs to a folder's name
    if is_path:
        return name.rstrip("/").rpartition("/")[2]
    stem, at, revision = name.rstrip("/").partition("@")
    return stem.rstrip("/").rpartition("/")[2] + at + revision


def hub_name(name: str) -> str:
    """The hub name behind a short name, and any other name as it is."""
    model = shipped(name)
    if model is None:
        return name.strip()
    _, at, revision = name.strip().partition("@")
    return model.hub_name + at + revision


def smaller_choice(name: str) -> str:
    """What a message offers in place of a model that does not fit."""
    if hub_name(name).partition("@")[0] == DEFAULT_MODEL:
        return 'the smaller model that ships: --model smollm2, or numlens.load("smollm2") in Python'
    return "a smaller model"


def describe(model: Identity) -> str:
    return f"{model.name} (revision {model.revision[:12]}), {model.dtype} on {model.device}"


def memory_needed(parameters: float, dtype: str) -> float:
    """Bytes needed to run a model of this many parameters."""
    return parameters * BYTES[dtype] + WORKING_MEMORY

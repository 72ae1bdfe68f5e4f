"""What a task supplies to the pipeline: its prompts, its decisions and its rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from numlens.analyses.neurons.catalogue import Catalogue, CatalogueSize, Subject
from numlens.analyses.neurons.decisions import Decision, Reading
from numlens.analyses.neurons.findings import Failures
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.writes import Writes
from numlens.errors import ModelError
from numlens.fitted.rules import Rule


@dataclass(frozen=True)
class Observed:
    """The kept neurons of one place, over the sample's decisions there."""

    layers: np.ndarray  # (neurons,)
    indices: np.ndarray
    prompts: list[Any]  # one a decision
    held_out: np.ndarray  # (decisions,)
    right: np.ndarray
    tokens: np.ndarray  # the right ones
    activations: np.ndarray  # (decisions, neurons)
    scales: np.ndarray  # (decisions, neurons): see `Writes.scales`


@dataclass(frozen=True)
class Labels:
    rules: list[Rule]  # each neuron's best
    arrays: Arrays  # its `wording`, `score` and `chance`, whether it `holds`, and whether it is `direct`


@dataclass(frozen=True)
class KnockoutPlan:
    """A knock-out. `choose` gives a prompt's victims as rows of (place, layer, index)."""

    name: str
    choose: Callable[[Any], np.ndarray]
    others: np.ndarray | None = None  # rows from which a second control is drawn


def require_neurons(model: Model) -> None:
    if not model.neurons:
        raise ModelError(f"{model.name} has no dense MLP in each layer, so it has no neurons to study.")


class NeuronTask(ABC):
    """One task, for one model. Its prompts may be of any type, since only the task itself reads them."""

    places: int  # the most decisions that a prompt has
    sizes: dict[str, CatalogueSize]
    published = False  # while a catalogue is built, as its size says

    def __init__(self, model: Model, subject: Subject) -> None:
        self.model = model
        self.subject = subject

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker makes what lies on the model's device from its own model."""
        return {name: value for name, value in vars(self).items() if name not in ("writes", "silenced")}

    @cached_property
    def writes(self) -> Writes:
        return Writes(self.model.tapped)

    @property
    @abstractmethod
    def lowest(self) -> int:
        """The first layer that is searched."""

    @property
    @abstractmethod
    def silenced(self) -> Tensor:
        """(layers, neurons): what a knock-out sets a neuron to."""

    @property
    @abstractmethod
    def vocabulary(self) -> list[int] | None:
        """The tokens over which a neuron's lens is read; None for all."""

    @abstractmethod
    def tokens_for(self, size: CatalogueSize) -> float:
        """Roughly how many tokens' worth of work a catalogue of this size takes."""

    @abstractmethod
    def text(self, prompt: Any) -> str:
        """A prompt as a catalogue stores and shows it."""

    @abstractmethod
    def sample(self, n: int, seed: int) -> tuple[list[Any], np.ndarray]:
        """Prompts to read activations on, and which of them are held out of attribution and fitting."""

    @abstractmethod
    def tests(self, n: int, seed: int, rule: Rule | None = None) -> list[Any]:
        """Prompts that nothing was fitted on; those that satisfy a rule, if the task can draw them."""

    @abstractmethod
    def run(self, prompts: Sequence[Any], ends: bool = False) -> Iterator[list[Decision]]:
        """A row's decisions at a time. With `ends`, also check that the model stops after its answer."""

    @abstractmethod
    def read(self, decisions: Sequence[Decision], rows: Tensor) -> Reading:
        """How some decisions come out, given their last residuals."""

    @abstractmethod
    def label(self, observed: Observed) -> Labels:
        """The best rule of each kept neuron at one place."""

    @abstractmethod
    def plans(self, catalogue: Catalogue) -> dict[str, KnockoutPlan]:
        """Knock-outs by heuristic and by prompt, as far as the task has them. They go into its catalogue."""

    @property
    def depends_on(self) -> str | None:
        """A digest of any fitted file that the task reads."""
        return None

    def prepare(self, job: Job, size: CatalogueSize, seed: int) -> None:  # noqa: B027
        """Fit whatever the task reads and the model lacks, with this job's progress and workers."""

    def baselines(self, means: np.ndarray) -> np.ndarray:
        """The counterfactual activations, given the sample's means. Both are (places, layers, neurons)."""
        return means

    def failures(self, observed: Sequence[Observed], labels: Sequence[Labels]) -> Failures | None:
        """How the rules fare on right and on wrong answers, for a task that has such an analysis."""
        return None


def victims(catalogue: Catalogue, rows: Any = slice(None)) -> np.ndarray:
    """Some of a catalogue's rows as (place, layer, index)."""
    return np.column_stack([catalogue.arrays[name][rows] for name in ("place", "layer", "index")]).astype(int)


def fixed_plan(name: str, chosen: np.ndarray) -> KnockoutPlan:
    return KnockoutPlan(name, lambda _: chosen)


def rule_plan(catalogue: Catalogue, rule: str) -> KnockoutPlan:
    return fixed_plan(f"the rule “{rule}”", victims(catalogue, (catalogue.table["rule"] == rule).to_numpy()))


def top_plan(catalogue: Catalogue, top: int) -> KnockoutPlan:
    top = min(top, catalogue.kept)
    name = f"the top {top:,} neurons" if top > 1 else "the top neuron"
    if catalogue.by_digit:
        name += " of each digit"
    return fixed_plan(name, victims(catalogue, catalogue.table["rank"].to_numpy() <= top))

"""The knock-outs that a user has run, as saved work."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from numlens.analyses.neurons.catalogue import Subject
from numlens.analyses.neurons.findings import Knockout
from numlens.core import cache
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.errors import InputError
from numlens.interventions.edits import read_neuron
from numlens.prose import counted


class Target(NamedTuple):
    """What is knocked out, as a keyword of `knock_out` and its value."""

    keyword: str  # "top", "neuron", "rule" or "by"
    value: str


def target_of(**keywords: int | str | None) -> Target | None:
    """The one keyword that is given, checked as far as it can be without an atlas."""
    given = [Target(keyword, str(value)) for keyword, value in keywords.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"Knock out one thing at a time: give {given[0].keyword} or {given[1].keyword}, not both.")
    if not given:
        return None
    if given[0].keyword == "neuron":
        layer, index = read_neuron(given[0].value)
        return Target("neuron", f"{layer}.{index}")
    return given[0]


@dataclass(frozen=True)
class KnockoutRequest:
    """All that a knock-out depends on."""

    subject: Subject
    catalogue: str  # its digest
    means: str | None  # the digest of the atlas whose means the neurons are held at
    target: Target
    n: int
    seed: int

    @property
    def name(self) -> str:
        """Its name in the store, which is the same for any dtype or device."""
        return f"knockout-{cache.digest(self.subject.name, self.catalogue, self.target, self.n, self.seed)[:12]}"


@dataclass(frozen=True)
class SavedKnockout(Result):
    shown_by = "neurons.view:saved_knockout_view"

    made_for: KnockoutRequest
    knockout: Knockout
    recorded: bool = False


def _entry(saved: SavedKnockout) -> Entry:
    request = saved.made_for
    size = f"{counted(saved.knockout.accuracy.n, 'prompt')}, seed {request.seed}"
    return request.subject.entry(f"{request.subject.task} without {saved.knockout.name}", size)


KNOCKOUTS = Store.of(SavedKnockout, "knock-out", "knockout", _entry)


def load_knockout(where: str | Path) -> SavedKnockout:
    """A knock-out that was run before, from a file or by its name or title."""
    return KNOCKOUTS.load(where)

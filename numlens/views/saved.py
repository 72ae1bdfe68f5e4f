"""Which piece of saved work a page opens on, and the link that opens any piece."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeVar

from numlens.core import home
from numlens.core.store import Saved
from numlens.engine import fingerprints
from numlens.engine.identity import DEFAULT_MODEL, Identity, hub_name
from numlens.errors import ModelError
from numlens.task.prompts import Prompt
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.view import Note

T = TypeVar("T")


def _weights_here(model: str) -> Identity | None:
    from numlens.engine import hub  # the hub's client is slow to import

    if home.public():
        return None
    with suppress(ModelError):  # loading the model says why
        checkpoint = hub.find(model)
        if checkpoint and fingerprints.may_have_work(checkpoint):
            return fingerprints.identity(checkpoint)
    return None


def is_for(saved: Saved[Any], model: str) -> bool:
    """Whether this is work of the model. A copy of its weights counts, and what had its name before does not."""
    name = hub_name(model)
    if not saved.entry.identities:
        return saved.entry.model == name
    for maker in saved.entry.identities:
        if maker.name == name:
            if saved.recorded or fingerprints.is_of(model, maker):
                return True
        else:
            here = _weights_here(model)
            if here and fingerprints.same_weights(here, maker):
                return True
    return False


def for_model(offered: Iterable[Saved[T]], model: str, prompt: Prompt | None = None) -> list[Saved[T]]:
    """The model's work, best first: under this prompt before any other, and the user's newest before the recorded.

    Recorded work keeps the order in which it is offered.
    """

    def rank(saved: Saved[T]) -> tuple[bool, bool, bool, float]:
        other_prompt = prompt is not None and saved.entry.prompt != prompt.label
        return other_prompt, saved.recorded, saved.earlier, 0 if saved.recorded else -saved.modified

    return sorted((saved for saved in offered if is_for(saved, model)), key=rank)


def opening(offered: Iterable[Saved[T]], model: str, prompt: Prompt | None = None) -> Saved[T] | None:
    """What a page shows until the user picks: the first of `for_model`, or else another model's, recorded if possible.

    Give it a fresh `store.list()`, so that it never opens on what was deleted.
    """
    offered = list(offered)
    of_model = for_model(offered, model, prompt)
    if of_model:
        return of_model[0]

    def rank(saved: Saved[T]) -> tuple[bool, bool]:
        return not saved.recorded, saved.entry.model != DEFAULT_MODEL

    return min(offered, key=rank, default=None)


def stand_in(shown: Saved[Any], offered: Iterable[Saved[Any]], model: str) -> list[Note]:
    """A note where the page shows another model's work. It says "has no result" only if that is true."""
    if is_for(shown, model):
        return []
    if for_model(offered, model):
        return [Note(f"This is another model's result. {hub_name(model)} has its own among the saved ones.")]
    return [Note(f"{hub_name(model)} has no such result yet, so this is another model's.")]


def labels(offered: Sequence[Saved[Any]]) -> list[str]:
    """A label for each, and no two alike: the time of saving tells look-alikes apart, or else their names do."""
    texts = [saved.label for saved in offered]
    for detail in (_saved_at, attrgetter("name")):
        counts = Counter(texts)
        for index, saved in enumerate(offered):
            if counts[texts[index]] > 1:
                texts[index] += f" · {detail(saved)}"
    return texts


def _saved_at(saved: Saved[Any]) -> str:
    return saved.name if saved.recorded else time.strftime("%H:%M:%S", time.localtime(saved.modified))


def open_link(saved: Saved[Any]) -> Link:
    """The page that the entry names, under the work's own model and prompt. Without one, Models shows the work."""
    entry = saved.entry
    if entry.page is None or (entry.page.key is None and saved.earlier):
        return Link.to("Models", view="saved work", kind=saved.store.kind, open=saved.name)
    choices = dict(entry.page.choices)
    if entry.page.key:
        choices[entry.page.key] = saved.name
    if entry.provenance:
        return link_to(entry.page.title, entry.provenance, **choices)
    return Link.to(entry.page.title, **choices)

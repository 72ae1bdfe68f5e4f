"""The steps that follow the numeral through the model: it is there, it is lost, and an edit may give it back."""

import re
from contextlib import suppress

import numlens
from numlens.analyses.gate.page import compare_link
from numlens.analyses.gate.study import GATES, Gate
from numlens.analyses.gate.view import gate_by_layer
from numlens.analyses.geometry.grid import setting_for
from numlens.analyses.geometry.study import GEOMETRIES, USUAL_TOKEN, Geometry
from numlens.analyses.geometry.view import quantity_map
from numlens.analyses.tipping_map.view import exchange_rates
from numlens.analyses.tour.step import Source, Step
from numlens.analyses.tour.subject import Subject, against
from numlens.core.store import Saved
from numlens.errors import InputError, StoredFileError
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.views.options import link_to
from numlens.views.saved import is_for, opening
from numlens.views.view import Origin

_HEADLINE = 280  # characters: about three lines on stage


def _split(finding: str) -> tuple[str, str]:
    """The first sentences of a long finding, which stand above the figure, and the rest, which go under it."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", finding)
    headline = sentences.pop(0)
    while sentences and len(headline) + len(sentences[0]) < _HEADLINE:
        headline += f" {sentences.pop(0)}"
    return headline, " ".join(sentences)


def _other_model_notice(subject: Subject, saved: Saved[Geometry] | Saved[Gate]) -> str:
    return "" if is_for(saved, subject.name) else subject.other_model_notice(saved.entry.provenance)


def _pair_setting(subject: Subject) -> str | None:
    with suppress(InputError):  # bare numbers and temperatures have no geometry
        return setting_for(subject.pair)
    return None


def _saved_geometry(subject: Subject) -> Saved[Geometry]:
    """In the pair's units if any model has one. Measuring another is a job, which a tour does not start."""
    unedited = []
    of_pairs_units = []
    setting = _pair_setting(subject)
    for saved in GEOMETRIES.list():
        about = saved.load().about
        if about.token == USUAL_TOKEN and not about.edit:
            unedited.append(saved)
            if about.setting == setting:
                of_pairs_units.append(saved)
    chosen = opening(of_pairs_units or unedited, subject.name, Prompt.suiting(subject.name))
    if chosen is None:
        raise StoredFileError("No geometry is saved on this machine. `numlens geometry` measures one.")
    return chosen


def geometry(subject: Subject) -> Step:
    saved = _saved_geometry(subject)
    result = saved.load()
    made_for: Provenance = saved.entry.provenance
    setting = result.about.setting
    texts = subject.pair.texts()
    notice = _other_model_notice(subject, saved)
    if setting != _pair_setting(subject):
        notice += f" No geometry has the units of {against(texts)}, so these are {', '.join(result.about.units)}."
    elif subject.model and made_for.matches(Provenance(subject.model.identity, Prompt())):
        result = numlens.geometry(subject.model, setting, pair=texts)
    elif set(texts) <= set(result.grid.texts):
        result = result.marking(*texts)

    sentence, rest = _split(result.sentence)
    reading = "In a model that converts, the lines between equal sizes stand upright."
    note = " ".join(filter(None, [reading, rest, result.pair_sentence()]))
    source = Source(Origin(f"{made_for}.", saved.recorded), notice.strip())
    further = link_to("Subspaces", made_for, view="geometry", geometry_units=setting)
    if result.marks:
        further = further.choosing(a=texts[0], b=texts[1])
    title = "What it has of the number" if result.verdict() == "unread" else "The number is there"
    return Step("quantity-map", title, sentence, note, quantity_map(result), source, further)


def _saved_gate(subject: Subject) -> tuple[Saved[Gate], Source]:
    by_units = [saved for saved in GATES.list() if saved.load().contrast == "units"]
    saved = opening(by_units, subject.name, Prompt.suiting(subject.name))
    if saved is None:
        raise StoredFileError("No study of the gate is saved on this machine. `numlens gate` makes one.")
    result = saved.load()
    held_out = result.held_out
    facts = f"{result.made_for}. {len(held_out.items)} held-out items in {held_out.setting}."
    return saved, Source(Origin(facts, saved.recorded), _other_model_notice(subject, saved))


def gate(subject: Subject) -> Step:
    saved, source = _saved_gate(subject)
    result = saved.load()
    sentence = result.contrast_sentence
    note = "A patch takes activations from the pairs in which the numeral counts. Bands are 95% intervals."
    where = result.sentence.removeprefix(sentence).strip()
    if where:
        note = f"{sentence} {note}"
        sentence = where
    further = link_to("Subspaces", result.made_for, view="gate", gate=saved.name)
    return Step("gate-by-layer", "Where it is lost", sentence, note, gate_by_layer(result), source, further)


def opened(subject: Subject) -> Step:
    saved, source = _saved_gate(subject)
    result = saved.load()
    sentence, rest = _split(result.edit_sentence)
    note = f"{rest} Each point is a pair of units, and a model that converts has them all on the truth.".strip()
    further = compare_link(result) or link_to("Subspaces", result.made_for, view="gate", gate=saved.name)
    title = "An edit that knows no answer"
    return Step("opened-rates", title, sentence, note, exchange_rates(result.tipping), source, further)

"""Views of a catalogue, of one neuron and of a knock-out."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from numlens.analyses.neurons import figures
from numlens.analyses.neurons.catalogue import PAIRED, TOP, Catalogue, Profile, Subject, find_unit_map
from numlens.analyses.neurons.findings import Knockout
from numlens.analyses.neurons.knockouts import SavedKnockout
from numlens.analyses.neurons.sections import (
    Sections,
    catalogue_origin,
    example_link,
    findings_sections,
    joined,
    neuron_links,
    said_with,
)
from numlens.errors import InputError
from numlens.fitted.atlas import UNEXPLAINED, Atlas, find_atlas
from numlens.interventions.edits import read_neuron
from numlens.quantities import Cues, Pair
from numlens.quantities.variables import values_of
from numlens.task.provenance import Provenance
from numlens.task.results import visible
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

TITLE = "Neurons"


def map_view(atlas: Atlas, layer: int, index: int, pair: Pair | None = None, about: str = "") -> View:
    """A neuron's map: over units for a rule about one unit, and otherwise over the cues. A ring marks `pair`."""
    unit_map = find_unit_map(atlas, layer, index)
    if unit_map:
        return View(TITLE, [Chart("activation-map", figures.unit_map(unit_map, pair), about)])
    ring = None
    if pair and pair.cues:
        across, down, *_ = values_of(pair).values()
        ring = Cues(across, down)
    parts: list[Part] = [Chart("activation-map", figures.activation_map(atlas.map(layer, index), ring), about)]
    if atlas.unit_rule(layer, index):
        parts.append(
            Note("This atlas has no map over units, so this one is over the cues. A newly fitted atlas has one.")
        )
    return View(TITLE, parts)


def profile_view(subject: Subject, profile: Profile, about: str = "") -> View:
    """The tokens that a neuron promotes and its top examples. For arithmetic, its map comes first."""
    promotes = pd.DataFrame([(visible(token), lens) for token, lens in profile.promotes], columns=["token", "lens"])
    examples = pd.DataFrame(profile.examples, columns=["prompt", "activation"])
    examples["link"] = [example_link(subject, text) for text in examples["prompt"]]
    tables = [Table("promotes", promotes), Table("top-examples", examples)]
    if not subject.is_arithmetic:
        return View(TITLE, [*tables])
    if not profile.prompts:
        return View(TITLE, [Note("This atlas stores maps for its top neurons only."), *tables])
    return View(TITLE, [Chart("activation-map", figures.operand_map(profile), about), *tables])


def _scored(label: str, score: float, chance: float) -> str:
    opening = "Its best rule scores" if label == UNEXPLAINED else "Held-out score"
    return f"{opening} {score:.2f}, where chance is {chance:.2f}."


def _kept_note(catalogue: Catalogue, row: int) -> Note:
    """A kept neuron's score, type, effect and rank."""
    entry = catalogue.table.iloc[row]
    sentences = [_scored(entry["label"], entry["score"], entry["chance"])]
    if entry["type"] != UNEXPLAINED:
        kind = entry["type"]
        if catalogue.about.subject.is_arithmetic:
            kind += ", direct" if entry["direct"] else ", indirect"
        if entry["type"] == "digit pattern":
            kind += " (a dot is any digit of three)"
        sentences.append(f"Type: {kind}.")
    rank = f"rank {entry['rank']}"
    if catalogue.by_digit:
        rank += f" for the {entry['digit']} digit"
    sentences.append(f"Effect {entry['effect']:.3f} logits, {rank}.")
    return Note(" ".join(sentences))


def _atlas_of(subject: Subject) -> Atlas | None:
    if subject.prompt is None:
        return None
    return find_atlas(Provenance(subject.model, subject.prompt), setting=PAIRED[subject.task])


def _kept_view(catalogue: Catalogue, layer: int, index: int, row: int) -> View:
    subject = catalogue.about.subject
    about = f"Neuron {layer}.{index}: {catalogue.table['label'][row]}"
    view = View(TITLE, [Finding(about), _kept_note(catalogue, row)])
    atlas = _atlas_of(subject)
    if atlas:
        view += map_view(atlas, layer, index, about=about)
    profile = catalogue.profile(row)
    view += profile_view(subject, profile, about)
    rule = catalogue.rule_of(row)
    if subject.is_arithmetic and profile.prompts and rule:
        view.parts.append(Chart("rule-fit", figures.rule_fit(profile, rule), about))
    return view


def _unkept_view(subject: Subject, layer: int, index: int, has_catalogue: bool) -> View:
    """For a comparison, the atlas of every neuron still has its label and its map."""
    atlas = _atlas_of(subject)
    if atlas is None:
        return View(TITLE, [Finding(f"Neuron {layer}.{index}: not among the kept neurons, so it has no rule")])
    label = atlas.label(layer, index)
    about = f"Neuron {layer}.{index}: {label.text}"
    note = _scored(label.text, label.score, label.coverage)
    if has_catalogue:
        note += " It is not among the kept neurons."
    return View(TITLE, [Finding(about), Note(note)]) + map_view(atlas, layer, index, about=about)


def neuron_view(subject: Subject, neuron: str) -> View:
    """One neuron of a model, which needs no catalogue."""
    layer, index = read_neuron(neuron.strip())
    return View(TITLE, [Origin(f"{subject}.")]) + _unkept_view(subject, layer, index, has_catalogue=False)


def _chosen_neuron(catalogue: Catalogue, neuron: str, at: str | None) -> View:
    """A neuron that cannot be read is a problem of this section alone."""
    try:
        layer, index, row = catalogue.locate(neuron, at)
        if row is None:
            return _unkept_view(catalogue.about.subject, layer, index, has_catalogue=True)
        return _kept_view(catalogue, layer, index, row)
    except InputError as error:
        return View(TITLE, problems=[str(error)])


def _listing(catalogue: Catalogue, rows: pd.DataFrame) -> View:
    parts: list[Part] = [Note(f"{len(rows):,} of {len(catalogue.table):,} neurons pass the filters.")]
    if len(rows):
        links = neuron_links(catalogue.about.subject, rows["neuron"], rows["digit"] if catalogue.by_digit else None)
        effects = figures.neuron_effects(rows, catalogue.about.width).update_layout(dragmode=False)
        parts.append(Chart("neuron-effects", effects, catalogue.sentence))
        parts.append(Table("neurons", catalogue.shown(rows).assign(link=links)))
    return View(TITLE, parts)


def catalogue_sections(
    catalogue: Catalogue,
    neuron: str = "",
    at: str | None = None,
    layers: tuple[int, int] | None = None,
    types: Sequence[str] = (),
    least_score: float = 0,
    least_effect: float = 0,
    place: str | None = None,
) -> Sections:
    return {
        "head": View(TITLE, [Finding(catalogue.sentence), catalogue_origin(catalogue)]),
        "neuron": _chosen_neuron(catalogue, neuron, at),
        "list": _listing(catalogue, catalogue.select(layers, types, least_score, least_effect, place)),
        **findings_sections(catalogue),
    }


def catalogue_view(catalogue: Catalogue, findings_only: bool = False, **choices: Any) -> View:
    """`choices` are `neuron`, `at`, and the filters of `Catalogue.select`."""
    if findings_only:
        return View(TITLE, [catalogue_origin(catalogue)]) + joined(TITLE, findings_sections(catalogue))
    return joined(TITLE, catalogue_sections(catalogue, **choices))


def catalogue_dict(catalogue: Catalogue) -> dict[str, Any]:
    """What `numlens neurons build --json` prints."""
    about = catalogue.about
    return {
        **asdict(about.subject),
        "size": asdict(about.size),
        "seed": about.seed,
        "typed": asdict(catalogue.typed()),
        "typed_without_given": asdict(catalogue.typed(given=False)),
        "top_typed": asdict(catalogue.typed(TOP)),
        **asdict(catalogue.findings),
        "recorded": catalogue.recorded,
    }


def knockout_view(knockout: Knockout, name: str = "knockouts") -> View:
    cells = [(measure, str(value)) for measure, value in knockout.row().items() if value != ""]
    table = Table(name, pd.DataFrame(cells, columns=["measure", "value"]))
    return View("Knockout", [*said_with(name, figures.knockouts([knockout]), knockout.sentence), table])


def saved_knockout_view(saved: SavedKnockout) -> View:
    request = saved.made_for
    view = knockout_view(saved.knockout, "saved-knockout")
    view.parts.insert(1, Origin(f"{request.subject}. The task is {request.subject.task}, and the seed {request.seed}."))
    return view

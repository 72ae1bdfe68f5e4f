"""What the Neurons and Arithmetic pages share: finding a model's catalogue, links from it, and its findings."""

import os
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from numlens.analyses.neurons import figures
from numlens.analyses.neurons.catalogue import COMPARISON, TOP, Catalogue, Subject, subject_of
from numlens.analyses.neurons.findings import Knockout
from numlens.core.home import public
from numlens.core.intervals import Estimate
from numlens.engine.identity import LISTED_MODELS, SHORT_NAMES, hub_name
from numlens.errors import ModelError
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.presenter import Models, call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

SizeName = Literal["quick", "standard", "large", "published"]
#: A page's view in named pieces, which the page lays out and an export puts in a row.
Sections = dict[str, View]

_PUBLISHED = (
    " The published figures are from Nikankin et al., ICLR 2025, for Llama3-8B over all four operators. Their "
    "faithfulness and their share of neurons with a rule are defined otherwise, and cannot be compared with these."
)
_FAITHFULNESS = (
    "Brackets are 95% intervals. Faithfulness is how much of the right answer's logit the kept neurons restore when "
    "all others of their layers are held at their means: 0 is none, and 1 is all. Above 1, the others work against "
    "the answer on balance."
)


def joined(title: str, sections: Sections) -> View:
    return sum(sections.values(), View(title))


def sidebar_subject(name: str, task: str, prompt: Prompt | None, models: Models) -> Subject | None:
    """It loads no model. None for one that is neither on this machine nor recorded, or that visitors may not use."""
    if model := models.get(hub_name(name), lambda: False, lambda _: None):
        return Subject(model.identity, task, prompt)
    if not public() or hub_name(name) in (*LISTED_MODELS, os.environ.get("NUMLENS_MODEL")):
        with suppress(ModelError):  # the sidebar says what is wrong with the name
            return subject_of(name, task, prompt)
    return None


def loading(name: str) -> str:
    """A script's line."""
    return f"catalogue = {call('numlens.Catalogue.load', name)}  # numlens.build_catalogue makes a new one"


def _link(page: str, subject: Subject) -> Link:
    if subject.prompt:
        return link_to(page, Provenance(subject.model, subject.prompt))
    name = subject.model.name
    return Link.to(page, model=next((short for short in SHORT_NAMES if hub_name(short) == name), name))


def neuron_links(subject: Subject, neurons: pd.Series, digits: pd.Series | None = None) -> list[str]:
    page = _link("Neurons", subject).choosing(**{} if subject.task == COMPARISON else {"task": subject.task})
    places = [{}] * len(neurons) if digits is None else [{"at": digit} for digit in digits]
    return [f".{page.choosing(neuron=neuron, **at)}" for neuron, at in zip(neurons, places, strict=True)]


def example_link(subject: Subject, text: str) -> str:
    """The Compare page for a pair, or the Arithmetic page for a problem."""
    if subject.prompt:
        first, second = text.split(" vs ")
        return f".{_link('Compare', subject).choosing(a=first, b=second)}"
    return f".{_link('Arithmetic', subject).choosing(problem=text)}"


def catalogue_origin(catalogue: Catalogue) -> Origin:
    about, (first, end) = catalogue.about, catalogue.about.layers
    each = " for each digit of the answer" * catalogue.by_digit
    kept = f"{catalogue.table['rank'].max():,} neurons of layers {first} to {end - 1} are kept{each}"
    method = ", by the published method" * about.size.published
    return Origin(f"{about.subject}. From {about.size.prompts:,} prompts, {kept}{method}.", catalogue.recorded)


def said_with(chart: str, figure: Any, sentence: str) -> list[Part]:
    return [Finding(sentence), Chart(chart, figure, sentence)]


def knockout_view(found: Knockout, name: str = "knockouts") -> View:
    cells = [(measure, str(value)) for measure, value in found.row().items() if value != ""]
    table = Table(name, pd.DataFrame(cells, columns=["measure", "value"]))
    return View("Knockout", [*said_with(name, figures.knockouts([found]), found.sentence), table])


def summary(catalogue: Catalogue) -> list[dict[str, object]]:
    """The findings as one table, beside the published figures."""
    found, arithmetic = catalogue.findings, catalogue.about.subject.prompt is None
    strict = catalogue.typed(given=False) if catalogue.by_digit else None
    rows: list[tuple[str, Estimate | None, Estimate | None, str]] = [
        ("accuracy", found.knockouts[0].accuracy, None, "0.95"),
        (f"top {TOP} neurons{' of each digit' * catalogue.by_digit} with a rule", catalogue.typed(TOP), None, ""),
        ("kept neurons with a rule", catalogue.typed(), None, ""),
        ("the same, without rules that earlier digits give away", strict, None, ""),
        ("rank correlation of attribution and patching", found.rank_correlation, None, ""),
    ]
    if faithful := found.faithfulness:
        rows += [
            ("faithfulness of the kept neurons", faithful.kept, faithful.random, ""),
            ("right answers that the kept neurons alone preserve", faithful.kept_accuracy, None, ""),
            ("right answers left with none of them", faithful.none_accuracy, None, ""),
        ]
    for i, one in enumerate(found.knockouts):  # the second is the one by heuristic
        rows.append((f"accuracy lost without {one.name}", one.cost, one.random_cost, "0.29" if i == 1 else ""))
    return [
        {"measure": name, "here": str(here), "n": here.n, "random neurons": str(control or "")}
        | ({"published": published} if arithmetic else {})
        for name, here, control, published in rows
        if here
    ]


def to_dict(catalogue: Catalogue) -> dict[str, Any]:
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


def findings_sections(catalogue: Catalogue) -> Sections:
    """Two figures to stand side by side, the summary, and what folds away."""
    found, arithmetic = catalogue.findings, catalogue.about.subject.prompt is None
    patching: list[Part] = []
    if correlation := found.rank_correlation:
        sentence = (
            f"Neurons are ranked by a first-order estimate. Over {correlation.n} that were really patched, its rank "
            f"correlation with the measured effect is {correlation}."
        )
        patching = said_with("patching", figures.patching(catalogue.table), sentence)
    failures: list[Part] = [
        Note("The failure analysis needs right and wrong answers, and the sample has too few of one.")
    ]
    if found.failures:
        failures = said_with("boosts", figures.boosts(found.failures), found.failures.sentence)
    sentence = found.knockouts[-1 if arithmetic else 0].sentence
    in_full = Table("knockouts", pd.DataFrame(knockout.row() for knockout in found.knockouts))
    parts: dict[str, list[Part]] = {
        "knockouts": said_with("knockouts", figures.knockouts(found.knockouts), sentence),
        "beside": failures if arithmetic else patching,
        "summary": [Table("findings", pd.DataFrame(summary(catalogue))), Note(_FAITHFULNESS + _PUBLISHED * arithmetic)],
        "details": [in_full, Table("heuristics", catalogue.heuristics), *patching * arithmetic],
    }
    return {name: View("Catalogue", own) for name, own in parts.items()}

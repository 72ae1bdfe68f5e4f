"""The pieces of a view that the Neurons and Arithmetic pages share: a catalogue's origin, links and findings."""

from typing import Any

import pandas as pd

from numlens.analyses.neurons import figures
from numlens.analyses.neurons.catalogue import COMPARISON, TOP, Catalogue, Subject
from numlens.core.intervals import Estimate
from numlens.engine.identity import short_name
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

#: A page's view in named pieces, which the page lays out and an export puts in a row.
Sections = dict[str, View]

_PUBLISHED = (
    "The published figures are from Nikankin et al., ICLR 2025, for Llama3-8B over all four operators. Their "
    "faithfulness and their share of neurons with a rule are defined otherwise, and cannot be compared with these."
)
_FAITHFULNESS = (
    "Brackets are 95% intervals. Faithfulness is how much of the right answer's logit the kept neurons restore when "
    "all others of their layers are held at their means: 0 is none, and 1 is all. Above 1, the others work against "
    "the answer on balance."
)
_PUBLISHED_ACCURACY = "0.95"
_PUBLISHED_COST_OF_A_HEURISTIC = "0.29"


def joined(title: str, sections: Sections) -> View:
    return sum(sections.values(), View(title))


def _link(page: str, subject: Subject) -> Link:
    if subject.prompt:
        return link_to(page, Provenance(subject.model, subject.prompt))
    return Link.to(page, model=short_name(subject.model.name) or subject.model.name)


def neuron_links(subject: Subject, neurons: pd.Series, digits: pd.Series | None = None) -> list[str]:
    """The Neurons page for each neuron and, if they are given, at its digit of the answer."""
    page = _link("Neurons", subject)
    if subject.task != COMPARISON:
        page = page.choosing(task=subject.task)
    if digits is None:
        return [f".{page.choosing(neuron=neuron)}" for neuron in neurons]
    return [f".{page.choosing(neuron=neuron, at=digit)}" for neuron, digit in zip(neurons, digits, strict=True)]


def example_link(subject: Subject, text: str) -> str:
    """The Compare page for a pair, or the Arithmetic page for a problem."""
    if subject.prompt:
        first, second = text.split(" vs ")
        return f".{_link('Compare', subject).choosing(a=first, b=second)}"
    return f".{_link('Arithmetic', subject).choosing(problem=text)}"


def catalogue_origin(catalogue: Catalogue) -> Origin:
    about = catalogue.about
    first, end = about.layers
    facts = f"From {about.size.prompts:,} prompts, {catalogue.kept:,} neurons of layers {first} to {end - 1} are kept"
    if catalogue.by_digit:
        facts += " for each digit of the answer"
    if about.size.published:
        facts += ", by the published method"
    return Origin(f"{about.subject}. {facts}.", catalogue.recorded)


def said_with(chart: str, figure: Any, sentence: str) -> list[Part]:
    """A sentence, and the figure that it is about."""
    return [Finding(sentence), Chart(chart, figure, sentence)]


def summary(catalogue: Catalogue) -> list[dict[str, object]]:
    """The findings as one table. For arithmetic they stand beside the published figures."""
    findings = catalogue.findings
    rows: list[dict[str, object]] = []

    def add(measure: str, here: Estimate | None, control: Estimate | None = None, published: str = "") -> None:
        if here is None:
            return
        row = {"measure": measure, "here": str(here), "n": here.n, "random neurons": str(control or "")}
        if catalogue.about.subject.is_arithmetic:
            row["published"] = published
        rows.append(row)

    add("accuracy", findings.knockouts[0].accuracy, published=_PUBLISHED_ACCURACY)
    top = f"top {TOP} neurons of each digit" if catalogue.by_digit else f"top {TOP} neurons"
    add(f"{top} with a rule", catalogue.typed(TOP))
    add("kept neurons with a rule", catalogue.typed())
    if catalogue.by_digit:
        add("the same, without rules that earlier digits give away", catalogue.typed(given=False))
    add("rank correlation of attribution and patching", findings.rank_correlation)
    faithfulness = findings.faithfulness
    if faithfulness:
        add("faithfulness of the kept neurons", faithfulness.kept, faithfulness.random)
        add("right answers that the kept neurons alone preserve", faithfulness.kept_accuracy)
        add("right answers left with none of them", faithfulness.none_accuracy)
    for i, knockout in enumerate(findings.knockouts):
        is_by_heuristic = i == 1
        published = _PUBLISHED_COST_OF_A_HEURISTIC if is_by_heuristic else ""
        add(f"accuracy lost without {knockout.name}", knockout.cost, knockout.random_cost, published)
    return rows


def _patching(catalogue: Catalogue) -> list[Part]:
    correlation = catalogue.findings.rank_correlation
    if correlation is None:
        return []
    sentence = (
        f"Neurons are ranked by a first-order estimate. Over {correlation.n} that were really patched, its rank "
        f"correlation with the measured effect is {correlation}."
    )
    return said_with("patching", figures.patching(catalogue.table), sentence)


def _failures(catalogue: Catalogue) -> list[Part]:
    failures = catalogue.findings.failures
    if failures is None:
        return [Note("The failure analysis needs right and wrong answers, and the sample has too few of one.")]
    return said_with("boosts", figures.boosts(failures), failures.sentence)


def findings_sections(catalogue: Catalogue) -> Sections:
    """Two figures to stand side by side, the summary, and what folds away."""
    knockouts = catalogue.findings.knockouts
    details: list[Part] = [
        Table("knockouts", pd.DataFrame(knockout.row() for knockout in knockouts)),
        Table("heuristics", catalogue.heuristics),
    ]
    if catalogue.about.subject.is_arithmetic:
        headline = knockouts[-1]
        beside = _failures(catalogue)
        note = f"{_FAITHFULNESS} {_PUBLISHED}"
        details += _patching(catalogue)
    else:
        headline = knockouts[0]
        beside = _patching(catalogue)
        note = _FAITHFULNESS
    sections: dict[str, list[Part]] = {
        "knockouts": said_with("knockouts", figures.knockouts(knockouts), headline.sentence),
        "beside": beside,
        "summary": [Table("findings", pd.DataFrame(summary(catalogue))), Note(note)],
        "details": details,
    }
    return {name: View("Catalogue", parts) for name, parts in sections.items()}

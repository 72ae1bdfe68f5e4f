"""A catalogue's findings as one table, beside the published figures."""

from dataclasses import asdict
from typing import Any

from numlens.intervals import Estimate
from numlens.neurons.catalogue import COMPARISON, TOP, Catalogue

PUBLISHED_SOURCE = "Nikankin et al., ICLR 2025, for Llama3-8B over all four operators"


def summary(catalogue: Catalogue) -> list[dict[str, object]]:
    found, arithmetic = catalogue.findings, catalogue.about.subject.task != COMPARISON
    faithful = found.faithfulness
    rows: list[tuple[str, Estimate | None, object, str]] = [
        ("accuracy", found.knockouts[0].accuracy, "", "0.95"),
        (f"top {TOP} neurons with a rule", catalogue.typed(TOP), "", ""),
        ("kept neurons with a rule", catalogue.typed(), "", "0.91"),
        ("faithfulness of the kept neurons", faithful and faithful.kept, faithful and faithful.random, "0.96"),
        ("rank correlation of attribution and patching", found.rank_correlation, "", ""),
        *(
            (f"accuracy lost without {one.name}", one.cost, one.random_cost, "0.29" * (i == 1))
            for i, one in enumerate(found.knockouts)
        ),
    ]
    return [
        {"measure": name, "here": str(here), "n": here.n, "random neurons": str(control or "")}
        | ({"published": published} if arithmetic else {})
        for name, here, control, published in rows
        if here
    ]


def to_dict(catalogue: Catalogue) -> dict[str, Any]:
    about = catalogue.about
    return {
        **asdict(about.subject),
        "size": asdict(about.size),
        "seed": about.seed,
        "typed": asdict(catalogue.typed()),
        "top_typed": asdict(catalogue.typed(TOP)),
        **asdict(catalogue.findings),
    }

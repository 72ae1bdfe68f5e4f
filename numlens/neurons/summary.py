"""A catalogue's findings as one table, beside the published figures."""

from dataclasses import asdict
from typing import Any

from numlens.intervals import Estimate
from numlens.neurons.catalogue import COMPARISON, TOP, Catalogue

PUBLISHED_SOURCE = "Nikankin et al., ICLR 2025, for Llama3-8B over all four operators"


def summary(catalogue: Catalogue) -> list[dict[str, object]]:
    found, arithmetic = catalogue.findings, catalogue.about.subject.task != COMPARISON
    rows: list[tuple[str, Estimate | None, Estimate | None, str]] = [
        ("accuracy", found.knockouts[0].accuracy, None, "0.95"),
        (
            f"top {TOP} neurons{' of each digit' * catalogue.by_digit} with a rule",
            catalogue.typed(TOP),
            None,
            "",
        ),
        ("kept neurons with a rule", catalogue.typed(), None, "0.91"),
        (
            "the same, without rules that earlier digits give away",
            catalogue.typed(given=False) if catalogue.by_digit else None,
            None,
            "",
        ),
        ("rank correlation of attribution and patching", found.rank_correlation, None, ""),
    ]
    if faithful := found.faithfulness:
        rows += [
            ("faithfulness of the kept neurons", faithful.kept, faithful.random, "0.96"),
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
    about = catalogue.about
    return {
        **asdict(about.subject),
        "size": asdict(about.size),
        "seed": about.seed,
        "typed": asdict(catalogue.typed()),
        "typed_without_given": asdict(catalogue.typed(given=False)),
        "top_typed": asdict(catalogue.typed(TOP)),
        **asdict(catalogue.findings),
    }

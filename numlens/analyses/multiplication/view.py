"""The views of one product, of one product in several modalities, and of a study of many."""

import pandas as pd

from numlens.analyses.multiplication import figures
from numlens.analyses.multiplication.products import Product, ProductAnswers, Respondent, short
from numlens.analyses.multiplication.studies import ProductStudy, load_product_study
from numlens.engine.identity import describe
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

TITLE = "Multiplication"
TERMS = (
    "The load C is the digits of both operands times their non-zero digits. The model is asked for the operands apart "
    "from the product: a wrong answer is miscomputed if it read both, and misread if not. In a cascade, Whisper writes "
    "the speech down and the language model answers the transcript."
)


def _describe_models(sources: list[Respondent]) -> str:
    models = dict.fromkeys(model for source in sources for model in source.identities)
    return "; ".join(map(describe, models)) + "."


def _reply_parts(products: list[Product]) -> list[Part]:
    """The models, with those of recorded answers apart from the others, and a table of their replies."""
    parts: list[Part] = []
    for recorded in (True, False):
        sources = [product.source for product in products if product.recorded == recorded]
        if sources:
            parts.append(Origin(_describe_models(sources), recorded))
    columns = ["modality", "cascade", "outcome", "reply", "reading"]
    parts.append(Table("replies", pd.DataFrame([product.row() for product in products], columns=columns)))
    return parts


def product_view(product: Product) -> View:
    parts = [Finding(product.sentence), *_reply_parts([product])]
    if product.judged:
        parts.append(Note(f"{product.judged} has load {product.judged.load}."))
    return View(TITLE, parts)


def answers_view(answers: ProductAnswers) -> View:
    parts: list[Part] = [Finding(answers.sentence)]
    if answers.products:
        parts += _reply_parts(answers.products)
    return View(TITLE, parts)


def study_view(study: ProductStudy, against: str = "load") -> View:
    """Each model has its own figure of curves, since modalities can be compared only within one model."""
    facts = f"{_describe_models([run.source for run in study.runs])} {study.recipe}, the same in every modality."
    parts: list[Part] = [
        Finding(study.runs[0].sentence_against(against)),
        Origin(facts, recorded=study == load_product_study()),
    ]
    models = list(dict.fromkeys(run.source.model for run in study.runs))
    for place, model in enumerate(models):
        runs = [run for run in study.runs if run.source.model == model]
        figure = figures.load_curves(runs, against)
        title = f"Load curves of {short(model.name)}"
        parts.append(Chart(f"load-curves-{place}", figure, runs[0].sentence_against(against), title))
    guide = "Lines are logistic fits, and a larger point stands for more problems."
    if len(models) > 1:
        guide += " Compare modalities within a figure: between figures, the model differs too."
    parts += [
        Note(f"{guide} {TERMS}"),
        Chart("failure-kinds", figures.failure_kinds(study.runs), study.failure_sentence),
        Table("accuracies", pd.DataFrame(study.accuracies())),
        Table("fits", pd.DataFrame(study.fit_rows())),
    ]
    gaps = study.gap_rows()
    if gaps:
        parts.append(Table("gaps", pd.DataFrame(gaps)))
    parts.append(Table("answers", study.rows()))
    return View(TITLE, parts)

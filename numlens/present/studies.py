"""What the pages that show a study share."""

import pandas as pd

from numlens.comparison.provenance import Provenance
from numlens.comparison.study import STUDIES, Study, list_studies
from numlens.engine.identity import hub_name
from numlens.errors import InputError
from numlens.intervals import Estimate
from numlens.present.options import PromptOptions, link_to
from numlens.present.presenter import call
from numlens.store.shelf import Saved
from numlens.views.view import Origin, Reading, Table


class StudyOptions(PromptOptions):
    study: str | None = None  # its name; by default the model's largest

    @property
    def saved(self) -> Saved[Study]:
        if self.study:
            return STUDIES.require(self.study)
        if not (entries := list_studies()):
            raise InputError("There is no study yet. Run a sweep on the Behaviour page.")
        own = (entry for entry in entries if entry.about.made_for.model.name == hub_name(self.model))
        return STUDIES.require(next(own, entries[0]).name)

    @property
    def loading(self) -> str:
        """A script's line."""
        return f"study = {call('numlens.Study.load', self.study or self.saved.name)}  # numlens.sweep makes a new one"


def study_origin(study: Study) -> Origin:
    about, recipe = study.about, study.about.recipe
    pairs = (
        f"{recipe.setting}, {recipe.sampling} sampling, {recipe.numerals} numerals, {recipe.names} names, "
        f"seed {recipe.seed}"
        if recipe
        else about.title
    )
    saved = "" if study.recorded else f" Saved {about.created}."
    return Origin(f"{about.made_for}. {about.n:,} pairs: {pairs}.{saved}", study.recorded)


def estimate_reading(label: str, found: Estimate) -> Reading:
    return Reading(label, f"{found.value:.2f}", f"{found.low:.2f} to {found.high:.2f}")


def linked_table(name: str, rows: pd.DataFrame, made_for: Provenance) -> Table:
    """Rows with a `first` and a `second`, each with a link that opens it in Compare."""
    compare = link_to("Compare", made_for)
    links = [f".{compare.choosing(a=a, b=b)}" for a, b in zip(rows["first"], rows["second"], strict=True)]
    return Table(name, rows.assign(link=links))


def pair_table(name: str, rows: pd.DataFrame, made_for: Provenance) -> Table:
    """A study's pairs, in the columns that a reader looks for."""
    wanted = ("first", "second", "truth", "right", "margin", "edited_margin", "swapped_margin", "quantity_margin")
    return linked_table(name, rows[[column for column in wanted if column in rows]], made_for)

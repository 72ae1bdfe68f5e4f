"""What the pages that show a study share."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pandas as pd

from numlens.analyses.sweep.study import STUDIES, Study
from numlens.core.intervals import Estimate
from numlens.core.store import Saved
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import hub_name
from numlens.errors import InputError, NumLensError
from numlens.prose import counted
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to
from numlens.views.presenter import call
from numlens.views.view import Note, Origin, Part, Reading, Table

T = TypeVar("T")


def _made_for(saved: Saved[Any]) -> Provenance:
    work = saved.load()
    return work.about.made_for if isinstance(work, Study) else work.made_for


class StudyOptions(PromptOptions):
    study: str | None = None  # its name; by default the model's largest

    def nearest(self, offered: Sequence[Saved[T]]) -> Saved[T]:
        """The first that is of this model and prompt, or else of this model, or else another model's.

        What the weights that had this name before have left is passed over.
        """
        prompt = None
        with suppress(InputError):  # a page that shows saved work needs no usable template
            prompt = self.asked.label
        named = [saved for saved in offered if saved.entry.model == hub_name(self.model)]
        own = [saved for saved in named if saved.recorded or is_of(self.model, _made_for(saved).model)]
        others = [saved for saved in offered if saved not in named]
        return next((saved for saved in own if saved.entry.prompt == prompt), (own or others or offered)[0])

    def stand_in(self, model: str) -> list[Part]:
        """Says so where what was found by default is another model's."""
        note = Note(f"{hub_name(self.model)} has no such result yet, so this is another model's.")
        return [note] if model != hub_name(self.model) else []

    @property
    def saved(self) -> Saved[Study]:
        if self.study:
            return STUDIES.require(self.study)
        if not (offered := STUDIES.list()):
            raise InputError("There is no study yet. Run a sweep on the Behaviour page.")
        return self.nearest(sorted(offered, key=lambda saved: (not saved.recorded, -saved.load().about.n)))

    @property
    def loading(self) -> str:
        """A script's line."""
        return f"study = {call('numlens.Study.load', self.saved.name)}  # numlens.sweep makes a new one"

    def onward(self, page: str) -> Link | None:
        if page == "Side by side":
            with suppress(NumLensError):
                saved = self.saved
                return link_to(page, saved.load().about.made_for, view="one study", pairs_of=saved.name)
        return None


def study_origin(study: Study) -> Origin:
    about, recipe = study.about, study.about.recipe
    pairs = (
        f"{recipe.setting}, {recipe.sampling} sampling, {recipe.numerals} numerals, {recipe.names} names, "
        f"seed {recipe.seed}"
        if recipe
        else about.title
    )
    saved = "" if study.recorded else f" Saved {about.created}."
    return Origin(f"{about.made_for}. {counted(about.n, 'pair')}: {pairs}.{saved}", study.recorded)


def estimate_reading(label: str, found: Estimate) -> Reading:
    return Reading(label, f"{found.value:.2f}", f"{found.low:.2f} to {found.high:.2f}")


def linked_table(name: str, rows: pd.DataFrame, made_for: Provenance) -> Table:
    """Rows with a `first` and a `second`, each with a link that opens it in Compare."""
    compare = link_to("Compare", made_for)
    links = [f".{compare.choosing(a=a, b=b)}" for a, b in zip(rows["first"], rows["second"], strict=True)]
    return Table(name, rows.assign(link=links))


def pair_table(name: str, rows: pd.DataFrame, made_for: Provenance) -> Table:
    """A study's pairs, in the columns that a reader looks for."""
    margins = ("margin", "edited_margin", "control_margin", "swapped_margin", "quantity_margin")
    wanted = ("first", "second", "truth", "right", *margins)
    return linked_table(name, rows[[column for column in wanted if column in rows]], made_for)

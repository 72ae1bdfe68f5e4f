"""What the pages that show a study share: which one they open on, and its tables of pairs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pandas as pd

from numlens.analyses.sweep.study import STUDIES, Study, list_studies
from numlens.core.intervals import Estimate
from numlens.core.store import Saved, T
from numlens.errors import InputError, NumLensError
from numlens.prose import counted
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to
from numlens.views.presenter import call
from numlens.views.saved import opening
from numlens.views.view import Origin, Reading, Table

_PAIR_COLUMNS = (
    *("row", "first", "second", "truth", "right"),
    *("margin", "edited_margin", "control_margin", "swapped_margin", "quantity_margin"),
)


class StudyOptions(PromptOptions):
    study: str | None = None  # its name; by default the user's newest of the model, or else its largest recorded one

    def opens_on(self, offered: Sequence[Saved[T]], otherwise: str) -> Saved[T]:
        """The best of some saved work for this model and prompt. `otherwise` is the message where there is none."""
        prompt = None
        with suppress(InputError):  # a page that shows saved work needs no usable template
            prompt = self.asked
        saved = opening(offered, self.model, prompt)
        if saved is None:
            raise InputError(otherwise)
        return saved

    def can_show(self, study: Study) -> bool:
        """Whether the page may open on this study unasked."""
        return True

    @property
    def saved(self) -> Saved[Study]:
        if self.study:
            return STUDIES.require(self.study)
        offered = [saved for saved in list_studies() if self.can_show(saved.load())]
        return self.opens_on(offered, "There is no study yet. Run a sweep on the Behaviour page.")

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
    about = study.about
    pairs = about.title
    if about.recipe:
        recipe = about.recipe
        pairs = (
            f"{recipe.setting}, {recipe.sampling} sampling, {recipe.numerals} numerals, {recipe.names} names, "
            f"seed {recipe.seed}"
        )
    facts = f"{about.made_for}. {counted(about.n, 'pair')}: {pairs}."
    if not study.recorded:
        facts += f" Saved {about.created}."
    return Origin(facts, study.recorded)


def estimate_reading(label: str, estimate: Estimate) -> Reading:
    return Reading(label, f"{estimate.value:.2f}", f"{estimate.low:.2f} to {estimate.high:.2f}")


def linked_table(
    name: str, rows: pd.DataFrame, made_for: Provenance, edit_link: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """Rows with a `first` and a `second`, each with a link that opens it in Compare, under any edit."""
    unedited = link_to("Compare", made_for)
    compare = Link(unedited.page, {**unedited.query, **(edit_link or {})})
    links = [f".{compare.choosing(a=a, b=b)}" for a, b in zip(rows["first"], rows["second"], strict=True)]
    return Table(name, rows.assign(link=links))


def pair_table(
    name: str, rows: pd.DataFrame, made_for: Provenance, edit_link: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """A study's pairs, in the columns that a reader looks for."""
    return linked_table(name, rows[[column for column in _PAIR_COLUMNS if column in rows]], made_for, edit_link)

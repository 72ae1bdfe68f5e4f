"""How often a study's replies agree with its margins, and how often each is right."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.sweep.study import Study, unanswered_rows
from numlens.core.intervals import Estimate, proportion
from numlens.core.result import Result
from numlens.errors import InputError
from numlens.prose import counted
from numlens.task.replies import right_choice

AT_ONCE = "at once"
OWN_WORDS = "in its own words"
#: The other ways of answering that a study may have, by their column of choices.
_EDITED = {"edited_reply_choice": "in its own words, edited", "control_reply_choice": "with random edits"}


def _accuracies(rows: pd.DataFrame) -> dict[str, Estimate]:
    accuracies = {}
    for column, way in {"margin_choice": AT_ONCE, "reply_choice": OWN_WORDS, **_EDITED}.items():
        if column not in rows:
            continue
        judged = rows[rows[column] != "neither"]
        if len(judged):
            accuracies[way] = proportion((judged[column] == judged["right_choice"]).to_numpy())
    return accuracies


@dataclass(frozen=True, eq=False)
class ReplyAgreement(Result):
    """All of it is about the typed order. A reply that is no answer is not right, and agrees with nothing.

    Where the model would give neither answer at once, the margin chooses "neither", which is not right or wrong.
    """

    shown_by = "replies.view:agreement_view"

    study: Study

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The study's rows, with the margin's choice, the right one, and whether the numeral must overrule the unit."""
        rows = self.study.rows
        made_for = self.study.about.made_for
        margin_choice = np.where(rows["margin"] > 0, "first", "second")
        sees_a_tie = (rows["truth"] == "tie") & (rows["margin"].abs() < made_for.model.noise)
        margin_choice = np.where(sees_a_tie, "tie", margin_choice)
        return rows.assign(
            margin_choice=np.where(unanswered_rows(rows), "neither", margin_choice),
            right_choice=[right_choice(truth, made_for.prompt) for truth in rows["truth"]],
            numeral_decides=rows["quantity_margin"] * rows["unit_cue"] < 0,
        )

    @property
    def agreement(self) -> Estimate:
        return proportion((self.rows["reply_choice"] == self.rows["margin_choice"]).to_numpy())

    @property
    def unanswered(self) -> int:
        return int((self.rows["reply_choice"] == "none").sum())

    @cached_property
    def accuracies(self) -> dict[str, dict[str, Estimate]]:
        """By group of pairs, and then by way of answering. Pairs without a true answer are left out."""
        rows = self.rows.dropna(subset="right_choice")
        if rows.empty:
            return {}
        groups = {"all pairs": rows}
        overrules = rows["numeral_decides"]
        if overrules.any() and not overrules.all():
            groups |= {"the numeral must overrule the unit": rows[overrules], "the others": rows[~overrules]}
        return {name: _accuracies(group) for name, group in groups.items()}

    @property
    def sentence(self) -> str:
        pairs = counted(len(self.rows), "pair")
        sentences = [f"The model's own reply agrees with its margin on {self.agreement.value:.0%} of {pairs}."]
        overall = self.accuracies.get("all pairs", {})
        if AT_ONCE in overall:
            sentences.append(
                f"Answering at once it is right on {overall[AT_ONCE].value:.0%}, and in its own words on "
                f"{overall[OWN_WORDS].value:.0%}."
            )
        elif overall:
            sentences.append(f"In its own words it is right on {overall[OWN_WORDS].value:.0%}.")
        neither = (self.rows["margin_choice"] == "neither").sum()
        if neither:
            sentences.append(f"At once it would give neither answer to {counted(neither, 'pair')}.")
        if self.unanswered:
            sentences.append(f"No answer could be read in {counted(self.unanswered, 'reply', 'replies')}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.sentence,
            "agreement": asdict(self.agreement),
            "unanswered": self.unanswered,
            "accuracies": {
                group: {way: asdict(accuracy) for way, accuracy in by_way.items()}
                for group, by_way in self.accuracies.items()
            },
        }


def reply_agreement(study: Study) -> ReplyAgreement:
    """Set the replies of a sweep beside its margins."""
    if "reply" not in study.rows:
        raise InputError("This study has no replies. Run its sweep with replies=True, or --replies.")
    return ReplyAgreement(study)

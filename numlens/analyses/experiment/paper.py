"""An experiment for a paper: its table of results, and its paragraph of methods."""

from collections.abc import Mapping

import pandas as pd

from numlens.analyses.experiment import sentences
from numlens.analyses.experiment.header import ExperimentHeader
from numlens.analyses.experiment.outcomes import Condition, Outcomes
from numlens.core import latex
from numlens.engine.identity import Identity, brief_name
from numlens.fitted.families import DRAWS
from numlens.prose import counted, listed
from numlens.quantities.tables import DECIDES
from numlens.task.prompts import Prompt

_MOST_GROUPS_LISTED = 6


def _signed(number: float) -> str:
    return f"{number:z.2f}".replace("-", "−")


def results_table(about: ExperimentHeader, outcomes: Outcomes) -> pd.DataFrame:
    """A row for each condition and group, with figures as they are printed."""
    levels = outcomes.levels
    if len(outcomes.effects):
        keys = ["group", *Condition._fields]
        levels = levels.merge(outcomes.effects.drop(columns="n"), "left", keys)
    rows = []
    for level in levels.to_dict("records"):
        row = {"condition": outcomes.label(Condition(level["model"], level["prompt"], level["edit"]))}
        if about.by:
            row["group"] = str(level["group"])
        row |= {"n": level["n"], "right": f"{level['accuracy']:.0%}"}
        if pd.notna(level.get("reply_accuracy")):
            row["replies right"] = f"{level['reply_accuracy']:.0%} of {level['reply_n']:.0f}"
        row["margin"] = _signed(level["toward_truth"])
        if pd.notna(level.get("effect")):
            change, low, high = (_signed(level[column]) for column in ("effect", "low", "high"))
            row["change [95% interval]"] = f"{change} [{low}, {high}]"
        if pd.notna(level.get("control")):
            row["control"] = _signed(level["control"])
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def results_latex(about: ExperimentHeader, outcomes: Outcomes) -> str:
    table = results_table(about, outcomes)
    table["condition"] = table["condition"].mask(table["condition"].duplicated(), "")
    caption = (
        f"{about.title}: {listed(list(about.models))}. The margin is the log-odds of the true answer in "
        "nats, averaged over both orders of each pair."
    )
    if len(outcomes.effects):
        caption += f" Its change is paired, against “{outcomes.label(outcomes.baseline)}”."
    if "control" in table:
        caption += " The control is that change under a random edit of the same size."
    # Each name of a condition heads its rows, so that the table fits a page.
    if about.by:
        table = _under_headings(table)
    return latex.table(table, caption=caption)


def _under_headings(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in table.to_dict("records"):
        if row["condition"]:
            rows.append({"condition": f"{row['condition']}:"})
        rows.append(row | {"condition": row["group"], "n": f"{row['n']:,}"})
    return pd.DataFrame(rows).drop(columns="group").fillna("").rename(columns={"condition": "condition and group"})


def _model_words(model: Identity) -> str:
    if model.revision.startswith("local-") or model.volatile:
        return f"{brief_name(model.name)} (local weights, {model.dtype})"
    return f"{model.name.partition('@')[0]} (revision {model.revision[:12]}, {model.dtype})"


def _prompt_words(name: str, prompt: Prompt, models: Mapping[str, Identity]) -> str:
    details = []
    if prompt.chat:
        system = f" with the system turn “{prompt.system}”" if prompt.system else ""
        details.append(f"in the model's chat template{system}")
    with_examples = [label for label, model in models.items() if prompt.settled(model).examples]
    if len(with_examples) == len(models):
        details.append("after worked examples")
    elif with_examples:
        details.append(f"after worked examples for {listed(with_examples)}")
    if prompt.think:
        details.append(f"answered after up to {prompt.think:,} tokens of greedy reasoning")
    if prompt.answers:
        details.append(f"with the answers “{prompt.answers[0]}” and “{prompt.answers[1]}”")
    return f"{name} ({', '.join([f'“{prompt.template}”', *details])})"


def _design(about: ExperimentHeader, outcomes: Outcomes) -> list[str]:
    models = listed([_model_words(model) for model in about.models.values()])
    prompts = listed([_prompt_words(name, prompt, about.models) for name, prompt in about.prompts.items()])
    design = [
        f"Using NumLens {about.numlens}, we asked {models} about {counted(len(outcomes.pairs), 'pair')} of "
        f"quantities, each in both orders, under {counted(len(about.prompts), 'prompt')}: {prompts}."
    ]
    edits = [words if name in words else f"{name} ({words})" for name, words in about.edit_words.items() if words]
    if edits:
        design.append(
            f"Under each prompt we ran the unedited model and {counted(len(edits), 'edit')}: {listed(edits)}. The "
            f"control of an edit is a random edit of the same size at the same place, one of {DRAWS} fixed draws, "
            "chosen by the pair."
        )
    return [*design, *about.notes]


def _measures(about: ExperimentHeader) -> list[str]:
    measures = [
        "A pair's margin is the log-probability of the true answer less that of the other, in nats, averaged over both "
        "orders; the pair is right if that is positive."
    ]
    if about.replies:
        measures.append(
            f"For {counted(about.replies, 'pair')} (seed {about.seed}), the model also answered in its "
            "own words, greedily and in both orders. A rule-based reader graded each reply, and one that gave no clear "
            "answer counted as wrong."
        )
    return measures


def _statistics(about: ExperimentHeader, outcomes: Outcomes) -> list[str]:
    statistics = []
    if about.by:
        by = "the cue that decides the true answer" if about.by == DECIDES else f"“{about.by}”"
        sizes = [f"{group}: {len(places):,}" for group, places in outcomes.groups.items()]
        groups = "; ".join(sizes) if len(sizes) <= _MOST_GROUPS_LISTED else counted(len(sizes), "group")
        statistics.append(f"Pairs were grouped by {by} ({groups}).")
    statistics.append("Accuracies have 95% Wilson intervals.")
    if len(outcomes.comparisons):
        statistics.append(
            f"Effects are means of differences within pairs, against “{outcomes.label(outcomes.baseline)}”. Those on "
            "margins have Student's t intervals and tests, and those on accuracies Bonett-Price intervals and exact "
            "sign tests."
        )
        statistics.append(sentences.comparisons_sentence(outcomes))
    return statistics


def methods(about: ExperimentHeader, outcomes: Outcomes) -> str:
    left_out = sentences.left_out_sentences(outcomes)
    if about.skipped:
        left_out.append(f"{counted(len(about.skipped), 'row')} of the table could not be used.")
    return " ".join([*_design(about, outcomes), *_measures(about), *_statistics(about, outcomes), *left_out])

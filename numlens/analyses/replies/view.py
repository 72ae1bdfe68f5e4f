"""One pair's replies, and a study's replies beside its margins."""

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.replies.study import AT_ONCE, OWN_WORDS, ReplyAgreement
from numlens.analyses.sweep.choosing import linked_table
from numlens.task.replies import Replies
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View


def replies_view(result: Replies) -> View:
    rows = pd.DataFrame({"run": opening, **vars(reply)} for opening, reply in result.each_run)
    texts = [Note(f"{opening}: {reply.text}") for opening, reply in result.each_run]
    return View("Reply", [Finding(result.sentence), Origin(f"{result.made_for}."), *texts, Table("replies", rows)])


def reply_accuracy(result: ReplyAgreement) -> go.Figure:
    """How often the answer at once is right, and how often the reply is."""
    groups = result.accuracies
    colours = {AT_ONCE: style.SECOND, OWN_WORDS: style.MODEL, "with random edits": style.CONTROL}
    labels = [f"{name} (n = {by_way[OWN_WORDS].n:,})" for name, by_way in groups.items()]
    bars = [
        go.Bar(
            x=labels,
            y=[by_way[way].value for by_way in groups.values()],
            name=way,
            marker_color=colours.get(way, style.EDITED),
            error_y=style.whiskers(by_way[way] for by_way in groups.values()),
            hovertemplate="%{y:.0%}",
        )
        for way in next(iter(groups.values()))
        if all(way in by_way for by_way in groups.values())
    ]
    return style.figure(bars, "", "right (95% interval)", 300).update_yaxes(range=[0, 1.02], tickformat=".0%")


def agreement_view(result: ReplyAgreement) -> View:
    parts: list[Part] = [Finding(result.sentence)]
    if result.accuracies:
        parts.append(Chart("reply-accuracy", reply_accuracy(result), result.sentence))
    columns = ["first", "second", "truth", "margin", "margin_choice", *result.rows.filter(like="reply")]
    return View("Replies", [*parts, linked_table("replies", result.rows[columns], result.study.about.made_for)])

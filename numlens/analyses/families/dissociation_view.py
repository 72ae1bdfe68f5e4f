"""The view of a double dissociation, which the Neurons page shows."""

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.families.dissociation import CUES, DISSOCIATIONS, NOTHING, Dissociation
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

_METHOD = (
    "A weight is the change of the margin for one standard deviation of a cue, with its 95% interval. Silenced "
    "neurons are held at their means. The command “numlens families” measures this."
)
_SILENCED = {NOTHING: style.MODEL, "number": style.EDITED, "unit": "#7A5CC6"}


def double_dissociation(dissociation: Dissociation, pairs: str | None = None) -> go.Figure:
    """Each cue's weight under each silencing, with 95% intervals, on one of `dissociation.sets`."""
    of_set = [row for row in dissociation.weights if row.pairs == (pairs or dissociation.sets[0])]
    traces = []
    for silenced in dict.fromkeys(row.silenced for row in of_set):
        rows = [row for row in of_set if row.silenced == silenced]
        weights = [row.weight for row in rows]
        bars = go.Bar(
            x=[f"the {row.cue} cue" for row in rows],
            y=[weight.value for weight in weights],
            error_y=style.whiskers(weights),
            name=f"{silenced} family" if silenced in CUES else silenced,
            marker_color=_SILENCED.get(silenced, style.CONTROL),
            marker_pattern_shape="/" if silenced.endswith("as unit") else "",
            hovertext=list(map(str, weights)),
            hoverinfo="name+text",
        )
        traces.append(bars)
    return style.figure(traces, "", "weight (nats per standard deviation)", legend_title_text="silenced:")


def dissociation_view(dissociation: Dissociation, pairs: str | None = None) -> View:
    """`pairs` is one of its held-out sets. By default it is the main one, which the sentence is about."""
    figure = double_dissociation(dissociation, pairs if pairs in dissociation.sets else None).update_layout(height=360)
    recorded = any(saved.recorded and saved.load() == dissociation for saved in DISSOCIATIONS.list())
    parts: list[Part] = [
        Origin(f"{dissociation.made_for}.", recorded),
        Finding(dissociation.sentence),
        Chart("double-dissociation", figure, dissociation.sentence),
        Note(_METHOD),
        Table("double-dissociation", pd.DataFrame(dissociation.rows())),
    ]
    if dissociation.account:
        parts.append(Note(dissociation.account.sentence))
    return View("Neurons", parts)

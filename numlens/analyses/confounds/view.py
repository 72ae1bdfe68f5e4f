"""The dull explanations as a sentence, a figure and their tables."""

import plotly.graph_objects as go

from numlens.analyses.confounds.study import CASES, COMMAS, PLAIN, Confounds
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Table, View


def confound_margins(result: Confounds) -> go.Figure:
    """For each way of asking, the margin towards the truth where the numeral must overrule the unit."""
    rows = result.rows
    points = go.Scatter(
        x=rows["margin_above"],
        y=rows["way"],
        mode="markers+text",
        text=[f"{share:.0%} right" for share in rows["right_above"]],
        textposition="top center",
        marker={"size": 12, "color": style.MODEL},
        error_x=style.spanning(rows["margin_above"], rows["margin_above_low"], rows["margin_above_high"]),
        hovertemplate="%{y}: %{x:+.2f} nats<extra></extra>",
    )
    drawn = style.figure([points], "margin towards the truth (nats, 95% interval)", "", 420, showlegend=False)
    drawn.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return drawn.update_yaxes(range=[len(rows) - 0.5, -0.8], type="category", dtick=1)


def _digits_note(result: Confounds) -> Note:
    rows = result.rows.set_index("way")
    gains = " and ".join(f"{gain} nats where the digits fall into {cut}" for cut, gain in result.comma_gains.items())
    plain, commas = (
        f"{rows.lead[way]:z.2f} [{rows.lead_low[way]:z.2f}, {rows.lead_high[way]:z.2f}]" for way in (PLAIN, COMMAS)
    )
    return Note(
        f"Commas add {gains}. A leading digit above the anchor's, where that says nothing of the truth, adds {plain} "
        f"nats in plain numerals and {commas} with commas."
    )


def confounds_view(result: Confounds) -> View:
    method = (
        "Each pair sets a numeral against a small number of a unit that is 1,000 times as large, as in 5500 g against "
        "3 kg. Ragged numerals end in other digits than zeros. The decision token is the plain run, read where the two "
        f"answers first differ, so that copying a long answer costs nothing. Intervals are over {len(CASES)} cases."
    )
    return View(
        "Dull explanations",
        [
            Origin(f"{result.made_for}. {len(result.trials):,} pairs, in both orders.", result.recorded),
            Finding(result.sentence),
            Chart("dull-explanations", confound_margins(result)),
            _digits_note(result),
            Note(method),
            Table("ways-of-asking", result.rows),
            Table("confound-margins", result.points),
        ],
    )

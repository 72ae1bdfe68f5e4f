"""HTML that needs no network: the page around a view or a talk, and its figures and tables."""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from numlens.prose import counted

MOST_ROWS = 2000

#: The browser itself then refuses any request.
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"
_CSS = """
body { font: 16px/1.4 system-ui, sans-serif; color: #22252B; background: white; margin: 0; overflow-wrap: anywhere; }
main { max-width: 1000px; margin: auto; padding: 1rem; }
.finding { font-size: 1.45rem; font-weight: 600; white-space: pre-line; }
.origin, footer { color: #565B64; font-size: 0.9rem; }
figure { margin: 2rem 0; } figcaption, summary { font-weight: 600; } details { overflow-x: auto; margin: 0.5rem 0; }
table { border-collapse: collapse; overflow-wrap: normal; } td, th { padding: 2px 10px; border-top: 1px solid #DDD; }
section { height: 100vh; box-sizing: border-box; padding: 2vw 3vw; display: flex; flex-direction: column;
  justify-content: center; scroll-snap-align: start; position: relative; }
section .number { position: absolute; right: 1vw; bottom: 0.6vw; color: #565B64; }
section .finding { font-size: max(1.2rem, 2.5vw); line-height: 1.2; margin: 0; }
section .figure { flex: 1; min-height: 0; }
html:has(section) { scroll-snap-type: y mandatory; }
"""
SLIDE_KEYS = """<script>
addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key.toLowerCase() === "f") {
    if (document.fullscreenElement) document.exitFullscreen();
    else document.documentElement.requestFullscreen();
  }
  const by = {ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1}[event.key];
  if (!by) return;
  event.preventDefault();
  document.querySelectorAll("section")[Math.round(scrollY / innerHeight) + by]?.scrollIntoView();
});
</script>"""


def document(title: str, body: str, figures: bool) -> str:
    library = f"<script>{get_plotlyjs()}</script>" if figures else ""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)} · NumLens</title><style>{_CSS}</style>{library}</head>\n<body>{body}</body></html>\n"
    )


def themed(plain: Mapping[str, Any]) -> go.Figure:
    return go.Figure(plain).update_layout(template="plotly_white")


def plot(figure: go.Figure, place: int) -> str:
    """`place` tells it from the page's other figures. With Plotly's random ids, no two exports would be the same."""
    config = {"displaylogo": False, "modeBarButtons": [["toImage"]]}
    return str(figure.to_html(config=config, include_plotlyjs=False, full_html=False, div_id=f"figure-{place}"))


def table(title: str, rows: pd.DataFrame) -> str:
    count = counted(len(rows), "row")
    if len(rows) > MOST_ROWS:
        count = f"the first {MOST_ROWS:,} of {count}"
    cells = rows.head(MOST_ROWS).to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
    return f"<details><summary>{escape(title)}: {count}</summary>{cells}</details>"

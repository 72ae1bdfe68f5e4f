"""Views and talks as HTML that needs no network, and views in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from numlens.figures import style
from numlens.views.view import Chart, Finding, Note, Origin, Part, Readings, Table, View, label

if TYPE_CHECKING:
    from numlens.views.talks import Talk

MOST_ROWS = 2000

#: The browser itself then refuses any request.
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"
_CSS = """
body { font: 16px/1.4 system-ui, sans-serif; color: #22252B; background: white; margin: 0; overflow-wrap: anywhere; }
main { max-width: 1000px; margin: auto; padding: 1rem; }
.finding { font-size: 1.45rem; font-weight: 600; }
.origin, footer { color: #565B64; font-size: 0.9rem; }
figure { margin: 2rem 0; } figcaption, summary { font-weight: 600; } details { overflow-x: auto; margin: 0.5rem 0; }
table { border-collapse: collapse; overflow-wrap: normal; } td, th { padding: 2px 10px; border-top: 1px solid #DDD; }
section { height: 100vh; box-sizing: border-box; padding: 2vw 3vw; display: flex; flex-direction: column;
  justify-content: center; scroll-snap-align: start; }
section .finding { font-size: max(1.2rem, 2.5vw); line-height: 1.2; margin: 0; }
section .figure { flex: 1; min-height: 0; }
html:has(section) { scroll-snap-type: y mandatory; }
"""
_SLIDE_KEYS = """<script>
addEventListener("keydown", (event) => {
  const by = {ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1}[event.key];
  if (!by || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  document.querySelectorAll("section")[Math.round(scrollY / innerHeight) + by]?.scrollIntoView();
});
</script>"""


def _document(title: str, body: str, figures: bool) -> str:
    library = f"<script>{get_plotlyjs()}</script>" if figures else ""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)} · NumLens</title><style>{_CSS}</style>{library}</head>\n<body>{body}</body></html>\n"
    )


def _themed(plain: Mapping[str, Any]) -> go.Figure:
    return go.Figure(plain).update_layout(template="plotly_white")


def _plot(figure: go.Figure) -> str:
    config = {"displaylogo": False, "modeBarButtons": [["toImage"]]}
    return str(figure.to_html(config=config, include_plotlyjs=False, full_html=False))


def _table(table: Table) -> str:
    rows = table.rows.drop(columns="link", errors="ignore")  # those lead into the app
    count = f"the first {MOST_ROWS:,} of " * (len(rows) > MOST_ROWS) + f"{len(rows):,} row{'s' * (len(rows) != 1)}"
    cells = rows.head(MOST_ROWS).to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
    return f"<details><summary>{escape(label(table.name))}: {count}</summary>{cells}</details>"


def _part(part: Part) -> str:
    if isinstance(part, Finding):
        return f'<p class="finding">{escape(part.sentence)}</p>'
    if isinstance(part, Origin):
        return f'<p class="origin">{escape(str(part))}</p>'
    if isinstance(part, Note | Readings):
        return f"<p>{escape(str(part))}</p>"
    if isinstance(part, Table):
        return _table(part)
    caption = escape(part.about or label(part.name))
    return f"<figure><figcaption>{caption}</figcaption>{_plot(_themed(part.to_plain()))}</figure>"


def _origins(origins: Iterable[Origin]) -> str:
    return "".join(map(_part, origins))


def view_html(view: View) -> str:
    problems = "".join(f'<p role="alert">{escape(message)}</p>' for message in view.problems)
    link = f"<footer>The live view, in NumLens: <code>{escape(str(view.link))}</code></footer>" if view.link else ""
    body = f"<main><h1>{escape(view.title)}</h1>{problems}{''.join(map(_part, view.parts))}{link}</main>"
    return _document(view.title, body, bool(view.figures))


def talk_html(talk: "Talk") -> str:
    sections = []
    for slide in talk.slides:
        plot = f'<div class="figure">{_plot(style.enlarged(_themed(slide.figure)))}</div>' if slide.figure else ""
        sections.append(f"<section>{_part(Finding(slide.sentence))}{plot}{_origins(slide.origins)}</section>")
    return _document(talk.title, "".join(sections) + _SLIDE_KEYS, any(slide.figure for slide in talk.slides))


def display_view(view: View) -> None:
    """Figures go through Plotly's own renderer, which knows each kind of notebook."""
    from IPython.display import HTML, display

    for part in view.parts:
        if isinstance(part, Chart):
            display(_themed(part.to_plain()))
        else:
            # The classes keep a notebook from reading what stands between two dollar signs as a formula.
            display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{_part(part)}</div>'))

"""Figures for a paper: PDF or SVG at a column's width, with the user's own labels. Kaleido draws them."""

import json
from collections.abc import Mapping
from html import unescape
from pathlib import Path
from typing import Annotated, Any

import plotly.graph_objects as go

from numlens.core import files
from numlens.core.limits import Limit, within
from numlens.errors import InputError, NumLensError
from numlens.views import style

FORMATS = ("pdf", "svg", "png")
#: Inches, as in the two-column styles of ACL and ICML.
WIDTHS = {"column": 3.25, "page": 6.75}
Inches = Annotated[float, Limit(1, 30, "A figure measures from {low} to {high} inches")]

_PIXELS_PER_INCH = 96
#: A figure is laid out larger than it is printed, so that its type of 13 pixels comes out at 6.5 points.
_PRINTED_SCALE = 2 / 3
_TYPE_SIZE = 13
_PNG_DOTS_PER_INCH = 400
#: Pixels. In a column a legend takes more lines than on a page, and would push an axis's title out of a low figure.
_LEAST_HEIGHT = 210
#: Where a figure holds text that is shown. Categories on an axis are in a trace's `x` or `y`.
_SHOWN_KEYS = {"text", "name", "ticktext", "categoryarray", "x", "y"}


def inches(given: str | float) -> float:
    if given in WIDTHS:
        return WIDTHS[str(given)]
    try:
        number = float(given)
    except ValueError:
        raise InputError(f"A figure's width is column, page or a number of inches, not {given!r}.") from None
    return within(Inches, number)


def _replaced(value: Any, labels: Mapping[str, str], seen: list[str], shown: bool = False) -> Any:
    """A copy of a figure's plain data with the labels replaced. Every label that it had is added to `seen`."""
    if isinstance(value, dict):
        return {key: _replaced(item, labels, seen, key in _SHOWN_KEYS) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, labels, seen, shown) for item in value]
    if not (shown and isinstance(value, str)):
        return value
    label = unescape(value.replace("<br>", " "))
    seen.append(label)
    return style.plain(labels[label], longest=200) if label in labels else value


def relabelled(figure: go.Figure, labels: Mapping[str, str]) -> dict[str, Any]:
    """The figure as plain data, with each label that is a key of `labels` replaced by the user's text."""
    plain = json.loads(figure.to_json())
    plain["layout"].pop("template", None)
    seen: list[str] = []
    changed: dict[str, Any] = _replaced(plain, labels, seen)
    for label in labels:
        if label not in seen:
            worded = [repr(text) for text in dict.fromkeys(seen) if any(map(str.isalpha, text))]
            raise InputError(f"This figure has no label {label[:60]!r}. It has: {', '.join(worded[:20])}.")
    return changed


def figure_bytes(
    figure: go.Figure,
    format: str = "pdf",
    width: str | float = "column",
    height: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> bytes:
    """What `save_figure` writes."""
    if format not in FORMATS:
        raise InputError(f"A figure is saved as .pdf, .svg or .png, not as {format[:20]!r}.")
    pixels_per_inch = _PIXELS_PER_INCH / _PRINTED_SCALE
    own_height = max(figure.layout.height or 340, _LEAST_HEIGHT)
    size = {"width": round(inches(width) * pixels_per_inch), "height": own_height}
    if height is not None:
        size["height"] = round(within(Inches, height) * pixels_per_inch)
    scale = _PNG_DOTS_PER_INCH / pixels_per_inch if format == "png" else _PRINTED_SCALE
    printed = go.Figure(relabelled(figure, labels or {}))
    printed.update_layout(template="plotly_white", font={"size": _TYPE_SIZE, "color": "black"})
    printed.update_layout(minreducedheight=2, minreducedwidth=2)  # short of room, the plot shrinks and its labels stay

    import kaleido  # it takes a while to import, and few runs need it
    from kaleido.errors import ChromeNotFoundError

    try:
        # MathJax would be fetched from the network, and would read a user's dollar signs as a formula.
        return kaleido.calc_fig_sync(printed, {"format": format, "scale": scale, **size}, kopts={"mathjax": False})
    except ChromeNotFoundError:
        raise NumLensError("Saving a figure needs Chrome or Chromium. Install one, or run plotly_get_chrome.") from None


def save_figure(
    figure: go.Figure,
    path: str | Path,
    width: str | float = "column",
    height: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> Path:
    """Write a figure as PDF, SVG or PNG, by the path's ending. Another file of that name is kept as NAME-earlier-1.

    Args:
        width: "column" (3.25 inches), "page" (6.75), or inches.
        height: inches. By default the figure keeps its height, relative to its type.
        labels: your own text for any of its labels, as in `{"Margin (nats)": "Log-odds"}`.
    """
    path = files.require_new(Path(path), again=True)
    files.write_keeping(path, figure_bytes(figure, path.suffix.lower().lstrip("."), width, height, labels))
    return path

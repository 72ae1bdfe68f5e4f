"""The links in a stored talk, with today's keys in place of those that earlier releases wrote."""

from numlens.views.links import Link

_VIEW_KEYS = {
    "Models": "models_view",
    "Multiplication": "multiplication_view",
    "Scales": "scales_view",
    "Side by side": "versus_view",
}
#: What the tour took for a quantity that was left out beside `tour_a` or `tour_b`.
_TOUR_PAIR = {"a": "900 cm", "b": "2 m"}
_COUNT_LABELS = {"load": "load C", "multiplications": "digit multiplications"}
#: What the reasoning began with where a link named no opener.
_OPENER = "I need both in the same unit. I know that"


def upgraded(text: str) -> str:
    """A link to the same view. One that needs no change comes back as it is."""
    link = Link.read(text)
    query = dict(link.query)
    view_key = _VIEW_KEYS.get(link.page)
    if view_key in query:
        query["view"] = query.pop(view_key)
    if link.page == "Tour" and query.keys() & {"tour_a", "tour_b"}:
        for side, default in _TOUR_PAIR.items():
            query[side] = query.pop(f"tour_{side}", [default])
    if link.page == "Multiplication" and link.text("against") in _COUNT_LABELS:
        query["against"] = [_COUNT_LABELS[link.text("against")]]
    for side in ("", "other_"):
        if link.text(f"{side}prompt") == "think" or link.text(f"{side}think") not in ("", "0"):
            query.setdefault(f"{side}opener", [_OPENER])
    return text if query == link.query else str(Link(link.page, query))

"""The balance on the Compare page, and the sentence that says what the edits did.

It is drawn as HTML, which a browser shows within a frame and fits to a phone. Its figure goes to slides and exports.
"""

from html import escape

import streamlit as st

from numlens.analyses.compare import view as views
from numlens.analyses.compare.balance import Balance, Needle, nats
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.shown import ShownPair
from numlens.core.home import public
from numlens.ui.frame import apart
from numlens.ui.state import State
from numlens.ui.text import collected, literal
from numlens.views import style
from numlens.views.links import FILES
from numlens.views.view import Note

#: The part of the page that a dial draws again.
PART = "balance"


def _at(scale: Balance, margin: float) -> str:
    return f"--at:{100 * scale.position(margin):.2f}%"


def _between(scale: Balance, start: float, end: float) -> str:
    width = abs(scale.position(start) - scale.position(end))
    return f"{_at(scale, (start + end) / 2)};--width:{100 * width:.2f}%"


def _needle(scale: Balance, needle: Needle, kind: str) -> str:
    place = _at(scale, needle.margin)
    label = f"{needle.name}: <b>{escape(needle.reading)}</b> <small>{nats(needle.margin)}</small>"
    return (
        f'<i class="nl-needle {kind}" style="{place}"></i>'
        f'<span class="nl-reading {kind}" style="{place}" data-margin="{needle.margin:+z.2f}">{label}</span>'
    )


def _html(scale: Balance, has_dials: bool) -> str:
    sides = "".join(
        f"<span><b>{escape(name)}</b> {remark}</span>" for name, remark in zip(scale.names, scale.remarks, strict=True)
    )
    marks = ['<i class="nl-beam"></i><i class="nl-pivot"></i>']
    for margin, share in scale.share_marks:
        marks.append(f'<span class="nl-share-mark" style="{_at(scale, margin)}">{share}</span>')
    for margin, text in scale.nats_marks:
        marks.append(f'<span class="nl-nats-mark" style="{_at(scale, margin)}">{text} nats</span>')

    other = scale.other_order
    marks.append(f'<i class="nl-other" style="{_at(scale, other.margin)}"></i>')
    key = [f'<span><i class="nl-other"></i>{other.name}: {escape(other.reading)}</span>']
    if scale.band:
        marks.append(f'<i class="nl-band" style="{_between(scale, *scale.band)}"></i>')
        key.append('<span><i class="nl-band"></i>Random edits of the same size</span>')
    marks.append(_needle(scale, scale.answer, "nl-answer"))
    if scale.edited:
        marks.append(f'<i class="nl-move" style="{_between(scale, scale.answer.margin, scale.edited.margin)}"></i>')
        marks.append(_needle(scale, scale.edited, "nl-edited"))
    elif has_dials:
        marks.append('<span class="nl-invitation">Turn a dial, and a second needle shows what it answers then.</span>')
    return (
        f'<div class="nl-balance" style="--nl-control:{style.CONTROL}">'
        f'<div class="nl-sides">{sides}</div>'
        f'<div class="nl-scale">{"".join(marks)}</div>'
        f'<div class="nl-key">{"".join(key)}</div></div>'
    )


def draw(state: State[CompareOptions], shown: ShownPair) -> None:
    apart(PART, state, lambda now: _draw(shown.under(now.options)))


def _draw(shown: ShownPair) -> None:
    verdict = shown.verdict
    assert verdict
    with st.container(gap="xsmall"):
        picture_place = st.empty()
        below = st.container(gap="xsmall", key="nl-effect")
    has_dials = shown.has_dials
    effect = shown.effect(control=False)
    picture_place.html(_html(Balance(verdict, effect), has_dials))
    if effect:
        below.markdown(f"**{literal(effect.sentence(verdict))}**")
    if effect and effect.control is None:  # the needle need not wait for the control, which takes longer
        effect = shown.effect()
        picture_place.html(_html(Balance(verdict, effect), has_dials))

    for warning in shown.warnings:
        below.caption(f":orange[**Note.**] {literal(warning)}")
    if effect and effect.repair and not effect.repair.declined:
        reading = "A probe that was trained on true values reads both sizes, and steers by them."
        below.caption(reading, help=literal(views.repair_note(effect.repair).text))
    if effect and shown.model and not public():
        onward = shown.in_force.sweep_link
        if shown.in_force.every_edit(patch=False):
            below.page_link(
                FILES[onward.page], label="Run these edits on many pairs →", query_params=dict(onward.query)
            )
    collected().parts += views.balance_view(verdict, effect).parts
    collected().parts += [Note(warning, warning=True) for warning in shown.warnings]

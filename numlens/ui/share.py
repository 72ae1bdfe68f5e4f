"""The Pin and Export buttons at the top of every page. Nothing is built until one of them is clicked."""

from functools import partial
from urllib.parse import urlsplit

import streamlit as st

from numlens.analyses.export.links import presenter_of, view_script
from numlens.analyses.talk.talks import Talk
from numlens.errors import explain
from numlens.ui import talk_keeping
from numlens.ui.state import carried
from numlens.ui.text import IMAGE_FORMAT, literal
from numlens.views.links import FILES, Link
from numlens.views.view import View


def _address(view: View) -> str:
    host = urlsplit(st.context.url or "")
    root = f"{host.scheme}://{host.netloc}/{st.get_option('server.baseUrlPath').strip('/')}" if host.netloc else ""
    return f"{root.rstrip('/')}{view.link}"


@st.fragment
def _pins(view: View, link: Link, owner: str | None) -> None:
    st.caption("Add a figure to the talk, as it is now.")
    outcome = st.container()
    with st.container(gap=None):
        for panel in view.panels:
            name = panel.chart.name if panel.chart else "finding"
            text = panel.chart.label if panel.chart else "The finding alone"
            if st.button(literal(text), key=f"pin-{name}", type="tertiary"):
                try:
                    talk = talk_keeping.change(owner, "pin a slide", partial(Talk.pinned, view=view, figure=name))
                    outcome.success(f"Pinned as slide {len(talk.slides)}.")
                except Exception as error:
                    outcome.error(literal(explain(error)))
    st.page_link(FILES["Talk"], label="**Open the talk →**", query_params=carried(link))


def bar(view: View, owner: str | None) -> None:
    """`owner` is whose talk a pin goes to."""
    assert view.link
    if view.panels and view.title != "Talk":
        with st.popover("Pin", type="tertiary"):
            _pins(view, view.link, owner)
    with st.popover("Export", type="tertiary"), st.container(width=380):
        st.caption("The link holds every choice on this page.")
        st.code(_address(view), None)
        row = st.container(horizontal=True)
        name = f"numlens_{view.link.name}"
        script = partial(view_script, view.link)
        row.download_button("Python script", script, f"{name}.py", "text/x-python", on_click="ignore")
        row.download_button("HTML file", view.html, f"{name}.html", "text/html", on_click="ignore")
        if presenter_of(view.link).bridge_script:
            script = partial(script, transformer_lens=True)
            file = f"{name}_transformer_lens.py"
            row.download_button("TransformerLens script", script, file, "text/x-python", on_click="ignore")
        label = "The camera on a figure saves it as"
        st.radio(label, ["PNG", "SVG"], horizontal=True, key=IMAGE_FORMAT, persist_state="session", on_change=st.rerun)

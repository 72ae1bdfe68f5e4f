"""Simulated visitors, who speak to a running app on localhost as its page does, without a browser."""

import html
import re
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect


@dataclass
class Seen:
    """What one run of the Compare page showed."""

    findings: list[str] = field(default_factory=list)
    margins: dict[str, float] = field(default_factory=dict)  # of the needles "answer" and "edited"
    alerts: list[str] = field(default_factory=list)
    figures: int = 0
    to_margin: float | None = None  # seconds


def own_link(visitor: int, turn: int = 0) -> dict[str, str]:
    """A pair that nobody else types, with one of five kinds of edit or none."""
    edits: tuple[dict[str, str], ...] = (
        {"unit_shift": f"{visitor % 11 / 2 + 0.5:g}"},
        {"number": "remove"},
        {"unit": "swap", "from_a": f"{visitor + 1} km"},
        {"repair": "true"},
        {"number_shift": "-2", "unit": "remove"},
        {},
    )
    return {"a": f"{visitor + 2}.{turn} cm", "b": f"{turn + 1} m", **edits[visitor % len(edits)]}


def visit(port: int, link: dict[str, str], patience: float = 900) -> Seen:
    """Open the Compare page at a link, and read it until it is whole."""
    seen = Seen()
    request = BackMsg()
    request.rerun_script.query_string = urlencode(link)
    with connect(f"ws://localhost:{port}/_stcore/stream", proxy=None, max_size=None, ping_interval=None) as socket:
        start = time.perf_counter()
        socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(bytes(socket.recv(patience, False)))
            if message.HasField("script_finished"):
                return seen
            element = message.delta.new_element
            finding = re.search('<div class="nl-finding"[^>]*>(.*?)</div>', element.markdown.body)
            if element.HasField("html"):
                for needle, margin in re.findall(r'nl-reading nl-(\w+)"[^>]* data-margin="(.*?)"', element.html.body):
                    seen.margins[needle] = float(margin)
            elif element.HasField("plotly_chart"):
                seen.figures += 1
            elif element.HasField("alert"):
                seen.alerts.append(element.alert.body.replace("\\", ""))
            elif finding:
                seen.findings.append(html.unescape(finding[1]))
                seen.to_margin = seen.to_margin or time.perf_counter() - start


def wait_for_model(port: int, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not visit(port, {"a": "1.5 km", "b": "3 m"}).margins:
        if time.monotonic() > deadline:
            raise TimeoutError("The app did not load its model.")
        time.sleep(1)

"""Thirty visitors at once, on a real public server."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from browsing import expect, finding

import numlens
from benchmarks.visitors import own_link, visit, wait_for_model


def alone(model, link):
    return numlens.compare(
        model,
        link["a"],
        link["b"],
        shift={cue: float(link[f"{cue}_shift"]) for cue in ("number", "unit") if f"{cue}_shift" in link},
        remove=[cue for cue in ("number", "unit") if link.get(cue) == "remove"],
        swap={"unit": (link["from_a"], "2 mm")} if "from_a" in link else None,
        repair="repair" in link,
    )


@pytest.mark.slow
def test_thirty_visitors_each_see_their_own_result(serve, llama, no_cache):
    port = urlsplit(serve("--public", f"--model={llama.name}", "--dtype=float32", "--device=cpu")).port
    wait_for_model(port)
    links = [own_link(visitor) for visitor in range(30)]
    with ThreadPoolExecutor(len(links)) as pool:
        pages = list(pool.map(lambda link: visit(port, link), links))
    for link, seen in zip(links, pages, strict=True):
        expected = alone(llama, link)
        assert seen.margins["answer"] == pytest.approx(expected.margin, abs=0.006)
        assert link["a" if expected.margin > 0 else "b"] in seen.findings[0]
        if expected.edited:
            assert seen.margins["edited"] == pytest.approx(expected.edited.margin, abs=0.006)
        else:
            assert "edited" not in seen.margins
        assert not [alert for alert in seen.alerts if "busy" in alert or "failed" in alert]


@pytest.mark.slow
def test_the_app_works_under_a_sub_path(page, serve, tmp_path):
    app = serve("--public", STREAMLIT_SERVER_BASE_URL_PATH="lens", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path))
    page.goto(f"{app}/lens/")
    page.get_by_role("link", name="Behaviour").click()
    expect(finding(page)).to_contain_text("draws the line")
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_test_id("stCode")).to_contain_text(f"{app}/lens/behaviour")

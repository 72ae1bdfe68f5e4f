import json
import random
from dataclasses import replace
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import pytest
from bs4 import BeautifulSoup
from manual import run_example
from typer.testing import CliRunner

import numlens
from numlens.analyses.talk import talks
from numlens.analyses.talk.history import History
from numlens.cli.application import app
from numlens.core.home import RECORDED
from numlens.ui import talk_keeping
from numlens.views.view import Chart, Finding, Origin, Table, View

MARKUP = '</script><img src="x"> {q1} "\' &amp;'


@pytest.fixture(scope="module")
def talk():
    tour, made = numlens.Tour(), numlens.Talk("Cues")
    for step in (tour.error(), tour.lens(), tour.dial()):
        made = made.pinned(step.view())
    return made


def test_a_figure_goes_with_its_own_sentence_and_model():
    first, second, third = Origin("A"), Origin("B", recorded=True), Origin("C")
    figure = go.Figure()
    parts = [Finding("one"), first, second, Chart("p", figure), Chart("q", figure, "own"), third, Chart("r-s", figure)]
    assert [(panel.sentence, panel.origins) for panel in View("Page", parts).panels] == [
        ("one", [first, second]),
        ("own", [first, second]),
        ("R s", [third]),
        ("one", [first, second]),
    ]


@pytest.mark.parametrize(
    "link",
    [
        *("/", "/behaviour", "/behaviour?view=stump", "/surrogates", "/neurons", "/neurons?task=addition"),
        *(f"/subspaces?view={view}" for view in ("rivals", "where", "layers", "transfer", "repair", "saved")),
        *("/arithmetic", "/scales", "/scales?view=ranking", "/scales?view=by+layer"),
        *("/versus", "/versus?view=one+study", "/multiplication"),
        *(f"/multiplication?view={v}" for v in ("many products", "strategy probe", "strategy adapters")),
    ],
)
def test_all_that_a_page_shows_can_be_pinned_saved_and_names_its_model(link, no_models):
    view, pinned = numlens.open_view(link), numlens.Talk()
    assert view.problems == []
    for name in [*view.figures, "finding"]:
        pinned = pinned.pinned(view, name)
    assert numlens.Talk.from_bytes(pinned.to_bytes(), "it") == pinned
    for slide in pinned.slides:
        assert slide.origins
        assert all(origin.recorded and "(revision " in origin.facts for origin in slide.origins)


def test_slides_move_go_and_take_the_speakers_words(talk):
    a, b, c = talk.slides
    assert talk.moved(0, 1).slides == (b, a, c)
    assert talk.moved(2, 0).slides == (c, a, b)
    assert talk.moved(0, -1).slides == talk.moved(2, 3).slides == (a, b, c)
    assert talk.without(1).slides == (a, c)
    assert [slide.sentence for slide in talk.worded(1, " Look ").slides] == [a.sentence, "Look", c.sentence]
    with pytest.raises(numlens.InputError, match="Choose from: lens, finding"):
        talk.pinned(numlens.Tour().lens().view(), "lenses")
    with pytest.raises(numlens.InputError, match="at most 60 slides"):
        numlens.Talk("Long", (a,) * talks.MAX_SLIDES).pinned(numlens.Tour().lens().view())


def changed(talk, **slide):
    file = json.loads(talk.to_bytes())
    file["content"]["slides"][0] |= slide
    return json.dumps(file).encode()


def test_a_file_opens_as_editors_save_it_and_a_bad_one_is_named(talk, tmp_path):
    assert numlens.Talk.load(talk.save(tmp_path / "cues.talk.json")) == talk
    pretty = json.dumps(json.loads(talk.to_bytes()), indent=2).replace("\n", "\r\n")
    assert numlens.Talk.from_bytes(pretty.encode("utf-8-sig"), "it") == talk
    picture = {"source": "picture.png"}
    refused = {
        b"": "damaged",
        b"[]": "damaged",
        b"\x89PNG\r\n": "damaged",
        talk.to_bytes()[:-40]: "damaged",
        b'{"format": "numlens-talk", "version": 1, "content": {}}': "damaged",
        talk.to_bytes().replace(b'"version":2', b'"version":99'): "Upgrade NumLens",
        (RECORDED / "stump.json").read_bytes(): "holds numlens-stump",
        changed(talk, link="/nowhere"): "damaged",
        changed(talk, figure={"data": 3, "layout": {}}): "damaged",
        changed(talk, figure={"data": [{"type": "bar", "x": 1, "no": 2}], "layout": {}}): "damaged",
        changed(talk, figure={"data": [], "layout": {"images": [picture]}}): "damaged",
        changed(talk, figure={"data": [], "layout": {"template": {"layout": {"images": [picture]}}}}): "damaged",
        changed(talk, figure={"data": [{"type": "scattermap"}], "layout": {}}): "damaged",
        numlens.Talk("Long", talk.slides * 21).to_bytes(): "has 63 slides",
        b" " * (talks.MAX_BYTES + 1): "over 20 MB",
    }
    for data, cause in refused.items():
        with pytest.raises(numlens.StoredFileError, match=f"^mine.json .*{cause}"):
            numlens.Talk.from_bytes(data, "mine.json")


def test_markup_stays_text_in_a_page_and_in_a_talk():
    figure = go.Figure(go.Bar(x=[MARKUP], y=[1]))
    parts = [Finding(MARKUP), Origin(MARKUP), Chart("c", figure, MARKUP), Table("t", pd.DataFrame({MARKUP: [MARKUP]}))]
    view = View(MARKUP, parts, problems=[MARKUP])
    for html, count in ((view.html(), 7), (numlens.Talk(MARKUP).pinned(view).html(), 2)):
        page = BeautifulSoup(html.rpartition("</head>")[2], "html.parser")
        assert page.select("img") == []
        assert page.get_text().count(MARKUP) == count


def test_the_manuals_example_runs(llama, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(numlens, "load", lambda: llama)
    monkeypatch.chdir(tmp_path)
    run_example("talks")
    assert numlens.compare(llama, "900 cm", "2 m").verdict.sentence in capsys.readouterr().out
    assert "With the repair on" in numlens.Talk.load("cues.talk.json").slides[0].sentence
    assert CliRunner().invoke(app, ["export", "cues.talk.json", "-o", "cues.html"]).exit_code == 0
    assert Path("cues.html").read_text().rpartition("</head>")[2].count("<section>") == 2


def test_visitors_talks_are_apart_and_bounded(talk, fresh_home, monkeypatch):
    monkeypatch.setattr(talk_keeping, "_visitors", {})
    monkeypatch.setattr(talk_keeping, "_VISITORS_BYTES", 2.5 * len(talk.to_bytes()))
    for owner in ("a", "b", "a", "c"):
        talk_keeping.keep(owner, talk)
    assert [len(talk_keeping.current(owner).slides) for owner in ("a", "b", "c", None)] == [3, 0, 3, 0]
    assert list(fresh_home.rglob("*.json")) == []


def test_any_run_of_changes_is_undone_and_redone_one_at_a_time(talk, fresh_home):
    def random_change(present):
        last = len(present.slides) - 1
        changes = [talk.with_new_keys(), numlens.Talk(), replace(present, title=str(rng.random()))]
        if present.slides:
            index = rng.randint(0, last)
            changes += 2 * [present.without(index), present.moved(index, rng.randint(0, last))]
            changes += 2 * [present.worded(index, str(rng.random()))]
        return rng.choice(changes)

    rng = random.Random(0)
    talk = replace(talk, slides=tuple(replace(slide, figure=None) for slide in talk.slides))
    states = [numlens.Talk()]
    for _ in range(40):
        changed = talk_keeping.change(None, "change", random_change)
        if not changed.is_same(states[-1]):
            states.append(changed)
    assert len(states) > 20
    for step, expected in ((History.undo, [*states[-2::-1], states[0]]), (History.redo, [*states[1:], states[-1]])):
        for state in expected:
            talk_keeping.travel(None, step)
            assert numlens.Talk.current().is_same(state)

    talk_keeping.travel(None, History.undo)
    talk_keeping.change(None, "retitle", lambda present: replace(present, title="Another way"))
    assert talk_keeping.history(None).undone == []


def test_undo_keeps_what_another_program_has_written_since(talk):
    first, second, third = talk.slides
    after = talk.without(0)
    since = after.worded(0, "Reworded").without(1).pinned(numlens.Tour().error().view())
    assert since.undoing(talk, after).slides == (first, replace(second, sentence="Reworded"), since.slides[-1])
    assert third not in since.undoing(talk, after).slides

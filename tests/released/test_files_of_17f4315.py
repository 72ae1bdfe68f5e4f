"""Everything that release 17f4315 stored opens whole, and is found again."""

import json
import shutil
from dataclasses import replace

import pytest
from released import surface

import numlens
from numlens.analyses.export import links as registry
from numlens.analyses.scales import stored
from numlens.analyses.talk.stored_links import upgraded
from numlens.core import scheduler
from numlens.views.links import Link
from numlens.views.saved import open_link


def with_unused_opener_open(held):
    """That release wrote its usual opener into a prompt that does not think, where it has no effect."""
    return held | {"opener": "auto"} if "opener" in held and held["think"] == 0 else held


RELEASE = surface.HERE / "17f4315"
CONTENTS = json.loads((RELEASE / "contents.json").read_text(), object_hook=with_unused_opener_open)
SCALES = "scales/model.safetensors"
TALK = "talks/current.json"
BARE = numlens.Prompt(examples=False)


@pytest.fixture
def released_home(tmp_path, monkeypatch):
    surface.place_model(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / "home"))
    return shutil.copytree(RELEASE / "home", tmp_path / "home")


def listed(home):
    return {saved.path.relative_to(home).as_posix(): saved for saved in numlens.list_saved()}


def test_every_file_is_listed_and_opens_whole(released_home):
    opened = {name: surface.opened_whole(saved) for name, saved in listed(released_home).items()}
    opened[SCALES] = stored.load(released_home / SCALES)
    assert opened.keys() == CONTENTS.keys()

    # That release called every unedited study repaired.
    for name, study in opened.items():
        if isinstance(study, numlens.Study) and "edited_margin" not in study.rows:
            assert study.about.edit == ""
            opened[name] = replace(study, about=replace(study.about, edit="the repair"))

    # A talk's links are upgraded, and have their own test.
    talk = opened[TALK]
    as_stored = zip(talk.slides, CONTENTS[TALK]["slides"], strict=True)
    opened[TALK] = replace(talk, slides=tuple(replace(slide, link=held["link"]) for slide, held in as_stored))
    assert [name for name, held in CONTENTS.items() if surface.contents(opened[name], held) != held] == []


def test_a_title_is_kept(released_home):
    assert numlens.Study.load("For Tuesday").rows["first"].tolist() == ["3 m", "5 g"]


def test_a_talks_links_lead_to_the_views_that_were_pinned(released_home, no_models):
    links = [Link.read(slide.link) for slide in numlens.Talk.current().slides]
    tour, *others = (registry.presenter_of(link).options.read(link) for link in links)
    assert (tour.step, tour.a, tour.b) == ("cues", "900 cm", "2 m")
    assert [options.view for options in others] == ["ranking", "one study", "many products", "saved work"]
    for link in links:
        assert link.query.keys() <= registry.presenter_of(link).options.model_fields.keys()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/tour?tour_a=5+km", "/tour?a=5+km&b=2+m"),
        ("/tour?a=5+km&b=1+m&tour_b=3+m", "/tour?a=900+cm&b=3+m"),
        ("/multiplication?against=load", "/multiplication?against=load+C"),
        ("/?prompt=think", "/?prompt=think&opener=I+need+both+in+the+same+unit.+I+know+that"),
        ("/?think=9&opener=So", "/?think=9&opener=So"),
        ("/?a=5%20km&scales_view=ranking", "/?a=5%20km&scales_view=ranking"),
    ],
)
def test_a_stored_link_keeps_its_meaning(old, new):
    assert upgraded(old) == upgraded(new) == new


def test_finished_work_is_found_and_not_done_again(model, released_home, monkeypatch):
    before = listed(released_home).keys()
    model.read_weights()
    monkeypatch.setattr(scheduler, "turn", lambda: pytest.fail("A pass was run: the work was done again."))
    assert numlens.sweep(model, n=12, prompt=BARE, title="another title").about.n == 12
    assert numlens.sweep(model, "metric-mass", 3, prompt=BARE, shift={"unit": 2}).about.n == 3
    assert numlens.spelling_study(model, "m, km", 2, prompt=BARE).sentence
    assert listed(released_home).keys() == before


def test_the_cache_gives_the_margin_that_it_gave(model, released_home):
    margin = json.loads((RELEASE / "margins.json").read_text())["cached"]
    assert numlens.compare(model, "3 km", "20 m", prompt=BARE).margin == pytest.approx(margin, abs=1e-3)


def test_every_file_has_a_link_that_opens_it(released_home):
    for saved in numlens.list_saved():
        link = open_link(saved)
        options = registry.presenter_of(link).options
        assert link.query.keys() <= options.model_fields.keys(), link
        view = numlens.open_view(link)
        assert (bool(view.sentence), view.problems) == (True, []), link
        if link.page not in ("Talk", "Compare"):  # a slide may be a recorded one, and Compare needs its model
            assert not any(origin.recorded for origin in view.origins), link

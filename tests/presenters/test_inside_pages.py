"""The geometry, the gate and located parts on their pages, and what ships of them."""

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.gate import page as gate_page
from numlens.analyses.gate.study import GATES
from numlens.analyses.geometry.study import GEOMETRIES
from numlens.analyses.locate import page as locate_page
from numlens.analyses.locate.study import LOCATED
from numlens.core import tasks
from numlens.engine.identity import hub_name
from numlens.interventions.edits import Edits
from numlens.views.links import Link
from numlens.views.saved import open_link


@pytest.mark.parametrize(
    ("link", "figure"),
    [
        ("/subspaces?view=geometry&a=900+cm&b=9+m&shown_layer=7", "quantity-map"),
        ("/subspaces?view=gate", "gate-by-layer"),
        ("/neurons?view=locate", "held-out-margins"),
    ],
)
def test_each_opens_on_a_recorded_result_without_a_model(link, figure, no_models, fresh_home):
    view = assert_page_and_script_agree(link)
    assert figure in view.figures
    assert view.origins[0].recorded
    assert hub_name("smollm3") in view.origins[0].facts


def test_what_ships_opens_by_its_link(no_models, fresh_home):
    shipped = [saved for store in (GEOMETRIES, GATES, LOCATED) for saved in store.list()]
    assert {saved.entry.model for saved in GEOMETRIES.list()} == {hub_name("smollm3"), hub_name("smollm2")}
    for saved in shipped:
        assert numlens.open_view(str(open_link(saved))).sentence == saved.load().sentence


def test_links_to_compare_make_the_edits_that_were_tested(fresh_home):
    for store, page in ((GATES, gate_page), (LOCATED, locate_page)):
        result = next(saved.load() for saved in store.list() if saved.load().edit)
        link = str(page.compare_link(result))
        assert len(link) < 8000  # what proxies take
        assert CompareOptions.read(Link.read(link)).every_edit(patch=True) == Edits.checked(**result.edit)


def test_a_typed_pair_is_marked_in_the_geometry_of_its_own_units(llama, fresh_home):
    view = assert_page_and_script_agree("/subspaces?view=geometry&a=3+tsp&b=1.2+cup", llama)
    assert view.tables["quantity-map"].query("typed")["quantity"].tolist() == ["3 tsp", "1.2 cup"]
    assert not view.origins[0].recorded


def test_a_link_alone_measures_no_geometry(llama, fresh_home):
    app = run_page("/subspaces?view=geometry&geometry_units=time", llama)
    assert drawn(app).origins[0].recorded
    assert any("Measure it" in button.label for button in app.button)
    assert not list(fresh_home.glob("fitted/geometry-*"))


def test_pasted_pairs_are_located_from_the_page(llama, fresh_home):
    app = run_page("/neurons?view=locate", llama)
    app.text_area[0].set_value("5 cm vs 3 m\n700 cm vs 3 m\n2 km vs 40 m\n1 km vs 4000 m").run()
    next(button for button in app.button if button.label.startswith("Locate on 4 pairs")).click().run()
    tasks.find("locate").wait()
    view = drawn(app.run())
    assert len(view.tables["located-pairs"]) == 4
    assert not view.origins[0].recorded

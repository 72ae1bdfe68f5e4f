import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens


@pytest.mark.parametrize("choices", ["study=metric-length", "study=metric-length&subset=boundary&length=false"])
def test_page_and_script_agree(choices, no_models):
    assert "surrogates" in assert_page_and_script_agree(f"/surrogates?{choices}").figures


def test_a_change_is_written_to_the_link_with_the_model(no_models):
    app = run_page("/surrogates?study=metric-length")
    app.toggle("surrogates-length").set_value(False).run()
    assert drawn(app).link.query == {"study": ["metric-length"], "model": [numlens.DEFAULT_MODEL], "length": ["false"]}


def test_an_unknown_study_is_named(no_models):
    with pytest.raises(numlens.NumLensError, match="no study 'nope'"):
        numlens.open_view("/surrogates?study=nope")
    assert "no study 'nope'" in drawn(run_page("/surrogates?study=nope")).problems[0]

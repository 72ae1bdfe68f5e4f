"""The Surrogates page keeps its choices, and one study or one bad choice spoils nothing else."""

import pytest
from presenting import run_page

import numlens


def test_a_look_at_the_other_views_keeps_the_study():
    app = run_page("/surrogates?study=metric-mass")
    before = app.selectbox("surrogates-study").value
    for view in ("decimals", "conversion", "surrogates"):
        app.segmented_control("surrogates-view").set_value(view).run()
        assert not app.error
    assert app.selectbox("surrogates-study").value == before == "metric-mass"


def test_a_study_of_words_leaves_the_decimals_as_they_were(llama):
    before = numlens.open_view("/surrogates?view=decimals").sentence
    words = numlens.read_pairs_text("first,second,truth\nmouse,elephant,second\nwhale,ant,first", truth="truth")
    study = numlens.sweep(llama, words)
    assert numlens.open_view("/surrogates?view=decimals").sentence == before
    with pytest.raises(numlens.InputError, match="no pair like"):
        numlens.weigh_decimals(study)


@pytest.mark.parametrize(
    "choices, cause",
    [
        ("view=conversion&n=2", "from 150 to"),
        ("view=conversion&setting=decimals", "no units to convert"),
        ("view=spelling&setting=decimals", "no units to respell"),
        ("view=spelling&n=3000", "from 2 to 2"),
    ],
)
def test_a_test_that_cannot_run_is_refused_before_start(llama, choices, cause):
    app = run_page(f"/surrogates?new=true&{choices}", llama)
    assert cause in app.error[0].value
    assert "Start" not in [button.label for button in app.button]

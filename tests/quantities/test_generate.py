import re
from collections import Counter

import pytest

from numlens import InputError, Recipe
from numlens.quantities.generate import margin_bin, natural_numeral, third
from numlens.quantities.settings import SETTINGS


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_setting_is_seeded_and_reads_the_same_in_long_names(setting):
    pairs, spelled = Recipe(setting).pairs(150), Recipe(setting, names="long").pairs(150)
    assert Recipe(setting).pairs(20) == pairs[:20] != Recipe(setting, seed=1).pairs(20)
    assert {pair.truth for pair in pairs} == {"first", "second"}
    assert [(p.first.value, p.second.value) for p in pairs] == [(p.first.value, p.second.value) for p in spelled]
    assert {pair.first.unit for pair in pairs} == ({*SETTINGS[setting].units, *SETTINGS[setting].others} or {""})
    assert all(pair.first.unit != pair.second.unit for pair in pairs) == (setting != "decimals")


def test_numeral_styles():
    assert [natural_numeral(x) for x in (0.1, 0.0996, 9.96, 123.4, 999.9, 4.04)] == [
        "0.1",
        "0.1",
        "10",
        "120",
        "1000",
        "4",
    ]
    assert all(re.fullmatch(r"\d{1,4}\.\d{3} \w+", p.first.text) for p in Recipe(numerals="published").pairs(300))
    assert all(0.1 <= float(p.first.numeral) <= 1000 for p in Recipe().pairs(300))


def test_samplings_fill_their_strata_equally():
    bins = Counter(margin_bin(p.cues.margin) for p in Recipe(sampling="bins").pairs(180))
    assert bins == {sign * i: 10 for i in range(1, 10) for sign in (1, -1)}
    assert set(Counter(third(p.cues.number, p.cues.unit) for p in Recipe(sampling="balanced").pairs(90)).values()) == {
        30
    }
    grid = Recipe(sampling="grid", numerals="published").pairs(240)
    assert len({(round(p.cues.number, 9) // 1, round(p.cues.unit)) for p in grid}) == 120


def test_own_units():
    assert Recipe("Metric Length") == Recipe()
    assert Recipe("tsp;tbsp; fl oz,").setting == "tsp, tbsp, fl oz"
    for units, cause in (("m, kg", "one kind"), ("metric", "neither a setting"), ("m, blorp", "blorp")):
        with pytest.raises(InputError, match=cause):
            Recipe(units)

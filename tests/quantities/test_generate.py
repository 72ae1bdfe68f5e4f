import hashlib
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


# Recordings and saved studies hold these pairs, by their recipe alone.
RELEASED = {
    "metric-length": "3589d81c546c5941",
    "imperial-length": "53a0008e94625eec",
    "mixed-length": "af0da850f771caba",
    "metric-mass": "b3d2b8f1087a15f8",
    "mixed-mass": "39755aa2c8238977",
    "time": "c8af8168468bc87a",
    "volume": "2b1785eb20479c48",
    "data": "1fa8944ed89e7707",
    "decimals": "3a13977bc7349311",
}


@pytest.mark.parametrize(("setting", "digest"), RELEASED.items())
def test_the_pairs_and_their_readings_are_the_released_ones(setting, digest):
    styles = [(numerals, names) for numerals in ("natural", "published") for names in ("short", "long")]
    pairs = [Recipe(setting, numerals=numerals, names=names).pairs(40) for numerals, names in styles]
    assert hashlib.sha256(repr(pairs).encode()).hexdigest()[:16] == digest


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

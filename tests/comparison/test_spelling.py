import numpy as np
import pytest
from planted import planted_study

import numlens
from numlens.analyses.spelling.grid import SpelledPair, respelled_so_far
from numlens.analyses.spelling.study import SpellingStudy, spelled_pairs
from numlens.core import files


@pytest.mark.parametrize(
    ("pair", "firsts", "seconds"),
    [
        (("900 cm", "2 m"), "9000 mm|900 cm|9 m|0.009 km", "2000 mm|200 cm|2 m|0.002 km"),
        (("5 ft", "3 dm"), "60 in|5 ft", "300 mm|30 cm|3 dm|0.3 m|0.0003 km"),
        (("1.5 kilograms", "3 lb"), "1500000 mg|1500 g|1.5 kilograms|0.0015 t", "48 oz|3 lb"),
    ],
)
def test_spellings_are_exact(pair, firsts, seconds):
    assert numlens.spellings(*pair) == (firsts.split("|"), seconds.split("|"))


@pytest.mark.parametrize("pair", [("9.9", "9.11"), ("$5", "$6"), ("5 ft", "3 kg"), ("20 C", "70 F")])
def test_a_pair_without_a_family_is_refused(pair):
    with pytest.raises(numlens.InputError, match="no family"):
        numlens.spellings(*pair)


def test_cells_come_one_by_one_are_cached_and_equal_compares(models, fresh_home):
    model, seen = models("llama"), []
    assert "None of the 16" in respelled_so_far(model, "900 cm", "2 m").view().sentence
    found = numlens.respell(model, "900 cm", "2 m", each=seen.append)
    assert [len(one.cells) for one in seen] == list(range(1, 17))
    assert seen[0].view().figures["spelling"].data[1].customdata == (["900 cm", "2 m"],)
    assert numlens.respell(model, "9 m", "200 cm", each=seen.append).cells == found.cells
    assert (len(seen), found.complete) == (16, True)
    for row in found.rows.iloc[[2, 13]].itertuples():
        result = numlens.compare(model, row.first, row.second)
        assert (row.margin, row.swapped_margin) == pytest.approx((result.margin, result.outcome.swapped_margin))
        assert row.right == result.verdict.correct
    assert files.from_json(files.to_json("spelling", found), "", "spelling", numlens.Respelled) == found
    assert "of 12 spellings" in numlens.respell(model, "1 m", "100 cm").view().sentence


@pytest.mark.parametrize(("unit_weight", "changes"), [(1, 0), (0, 1)])
def test_variance_is_split_into_value_and_spelling(unit_weight, changes):
    def cell(texts):
        cues = numlens.read_pair(*texts).cues
        margin = cues.number + unit_weight * cues.unit
        return SpelledPair(*texts, margin + 3, margin - 3)

    grids = spelled_pairs("metric-length", 6, 0)
    made_for = planted_study(lambda rows: 0, numlens.Recipe().pairs(1)).about.made_for
    found = SpellingStudy(made_for, "metric-length", 0, [list(map(cell, grid)) for grid in grids]).estimates
    values = np.mean([numlens.read_pair(*grid[0]).cues.margin ** 2 for grid in grids])
    spelling = (1 - unit_weight) * 2 * np.var([-3, -2, 0, 3])
    assert found["spelling_share"].value == pytest.approx(spelling / (spelling + values), abs=1e-9)
    assert (found["answer_changes"].value, found["right_same_unit"].value) == (changes, 1)

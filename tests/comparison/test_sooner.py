"""The typed order's verdict before the other order is run, and a dial's positions before they are asked for."""

from unittest import mock

import pytest

import numlens
from numlens.task.results import DIAL_POSITIONS


def test_a_first_verdict_comes_after_one_order_and_changes_no_result(llama, no_cache):
    said, pair, edits = [], ("31 cm", "4.7 km"), {"shift": {"unit": 2}, "ablate": "1.3"}
    with mock.patch.object(llama.passes, "run_each", wraps=llama.passes.run_each) as passes:
        split = numlens.compare(llama, *pair, early=lambda one: said.append((one, passes.call_count)), **edits)
    assert passes.call_count == 2
    ((sentence, before),) = said
    assert (before, split.verdict.sentence.startswith(sentence)) == (1, True)

    def figures(result):
        orders = (*result.orders, *result.edited.orders)
        return [*(one.margin for one in orders), *result.control.margins, *(one.effect for one in result.neurons)]

    found = figures(split)
    llama.drop_weights()
    assert found == pytest.approx(figures(numlens.compare(llama, *pair, **edits)), abs=1e-4)


def test_after_its_curve_no_position_of_a_dial_takes_a_pass(llama):
    pair, grown = ("31 cm", "4.7 km"), []
    curve = numlens.compare(llama, *pair, shift={"number": 1, "unit": 2}).dial_curve("unit", grown.append)
    assert sorted(curve.margins) == sorted(curve.controls) == DIAL_POSITIONS
    assert set(grown[2].margins) == set(grown[2].controls) == {1.5, 2, 2.5}
    with mock.patch.object(llama.passes, "rerun", side_effect=AssertionError):
        for decades in (-6, 0, 0.5):
            result = numlens.compare(llama, *pair, shift={"number": 1} | ({"unit": decades} if decades else {}))
            assert (result.edited.margin, result.control.margin) == (curve.margins[decades], curve.controls[decades])
    with pytest.raises(numlens.InputError, match="Unknown cue"):
        result.dial_curve("colour")

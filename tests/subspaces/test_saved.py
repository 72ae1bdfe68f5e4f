"""Saved and recorded subspaces and findings. No model runs here."""

from dataclasses import replace

import numlens
from numlens.subspaces.library import require_subspaces


def test_the_repair_warns_of_new_units_with_its_accuracy_on_their_kind():
    subspaces = require_subspaces(numlens.recorded_finding("rivals").made_for)
    (times,) = [test for test in subspaces.about.repairs if test.setting == "time"]
    assert subspaces.repair_warning(numlens.read_pair("3 ft", "110 centimetres")) is None
    warning = subspaces.repair_warning(numlens.read_pair("2 weeks", "90 min"))
    assert f"from {times.unedited.value:.0%} to {times.repaired.value:.0%} on 30 natural pairs of time." in warning
    assert "volume" not in warning
    assert "not been tested on this kind" in subspaces.repair_warning(numlens.read_pair("3 kW", "900 W"))
    untested = replace(subspaces, about=replace(subspaces.about, repairs=()))
    assert "%" not in untested.repair_warning(numlens.read_pair("9.11", "9.9"))

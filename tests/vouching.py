"""No repair helps a tiny random model, so it would decline every pair. A planted test result makes it act."""

from dataclasses import replace

from numlens.core.intervals import Estimate
from numlens.fitted.subspace_library import keep_prepared
from numlens.fitted.subspaces import RepairTest


def repair_test(units, errors=40, mended=40, broken=0, mix="typed"):
    """Of 100 pairs."""
    before = Estimate((100 - errors) / 100, 0, 1, 100)
    after = Estimate((100 - errors + mended - broken) / 100, 0, 1, 100)
    return RepairTest("length", mix, 0, False, before, after, broken, after, before, tuple(units))


def vouched(subspaces, **counts):
    planted = repair_test(subspaces.about.repair_spellings, **counts)
    return replace(subspaces, about=replace(subspaces.about, repairs=(planted,)))


def vouch_for_prepared(prepared):
    keep_prepared(vouched(prepared.subspaces), again=True)

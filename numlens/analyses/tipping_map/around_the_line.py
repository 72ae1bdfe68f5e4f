"""The recorded study of replies, whose pairs lie around the true tipping points of the recorded maps."""

from itertools import product
from pathlib import Path

from numlens.analyses.sweep.running import sweep
from numlens.analyses.sweep.study import STUDIES
from numlens.analyses.tipping.numerals import rounded
from numlens.analyses.tipping_map.study import ANCHORS, RECORDED_SETTINGS, unit_pairs_of
from numlens.engine.model import Model
from numlens.progress import Progress
from numlens.quantities import read_unit

#: The pairs' numerals, as multiples of the true tipping point.
_RECORDED_MULTIPLES = (0.5, 2, 2500)


def pairs_around_the_line() -> list[tuple[str, str]]:
    """For each pair of units of the recorded maps and each multiple, two anchors, one in each order."""
    unit_pairs = [units for setting in RECORDED_SETTINGS for units in unit_pairs_of(setting)]
    pairs = []
    cases = product(unit_pairs, _RECORDED_MULTIPLES, (False, True))
    for place, ((larger, smaller), multiple, swapped) in enumerate(cases):
        anchor = ANCHORS[(place + place // len(ANCHORS)) % len(ANCHORS)]
        numeral = rounded(anchor * multiple * float(read_unit(larger).size / read_unit(smaller).size))
        texts = f"{numeral.normalize():f} {smaller}", f"{anchor} {larger}"
        pairs.append(texts[::-1] if swapped else texts)
    return pairs


def record(model: Model, out: Path, progress: Progress) -> list[Path]:
    study = sweep(model, pairs_around_the_line(), title="around the line", replies=True, progress=progress)
    return [STUDIES.record(f"{model.called.rpartition('/')[2].lower()}-replies", study, out)]

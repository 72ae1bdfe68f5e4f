"""Measure a scale in a model, and analyse it."""

from numlens.progress import Progress, silent
from numlens.scales.embedding import Embedder
from numlens.scales.equivalence import Equivalence
from numlens.scales.evenness import Evenness
from numlens.scales.measuring import Measurement, measure
from numlens.scales.reading import make_scale
from numlens.scales.sentences import Scale


def analyse(measurement: Measurement) -> Evenness | Equivalence:
    return Evenness(measurement) if measurement.scale.kind == "rating" else Equivalence(measurement)


def analyse_scale(
    embedder: Embedder, scale: Scale | str = "x/10", progress: Progress = silent
) -> Evenness | Equivalence:
    """How an embedder lays out a rating scale, or the `scores` or `quantities`."""
    return analyse(measure(embedder, make_scale(scale) if isinstance(scale, str) else scale, progress))

"""The same analysis after each block of a language model."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.intervals import Estimate
from numlens.progress import Progress, silent
from numlens.scales.analysis import analyse
from numlens.scales.equivalence import Equivalence
from numlens.scales.estimates import FINDING, HELD_OUT, MIN_TOPICS, columns
from numlens.scales.evenness import Evenness
from numlens.scales.measuring import Measurement, measure
from numlens.scales.reading import make_scale
from numlens.scales.residuals import ResidualEmbedder
from numlens.scales.sentences import Scale
from numlens.store.export import records
from numlens.store.shown import Shown

if TYPE_CHECKING:
    from numlens.engine.model import Model


class ByLayer(Shown):
    def __init__(self, measurement: Measurement) -> None:
        self.measurement, self.layers = measurement, range(1, len(measurement.layers) + 1)

    def at(self, layer: int) -> Evenness | Equivalence:
        return analyse(self.measurement.at(layer))

    def _score(self, layer: int, topics: slice) -> Estimate:
        if self.measurement.topics < MIN_TOPICS:
            return self.at(layer).score
        return analyse(replace(self.measurement, layers=self.measurement.layers[:, topics]).at(layer)).score

    @cached_property
    def peak(self) -> int:
        """The layer with the highest score on half of the topics."""
        return self.layers[int(np.argmax([self._score(layer, FINDING).value for layer in self.layers]))]

    @property
    def peak_score(self) -> Estimate:
        """On the other half, so that choosing among layers does not flatter it."""
        return self._score(self.peak, HELD_OUT)

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "layer": layer,
                **columns(found.metric, found.score),
                **columns("chance", found.baseline),
                **(columns("control", found.control) if isinstance(found, Equivalence) else {}),
                **{f"fit_{name.split()[0]}": fit.value for name, fit in found.fits.items()},
            }
            for layer, found in ((layer, self.at(layer)) for layer in self.layers)
        )

    @property
    def sentence(self) -> str:
        scale, peak = self.measurement.scale, f"layer {self.peak} of {len(self.layers)}"
        held_out = " on held-out topics" * (self.measurement.topics >= MIN_TOPICS)
        if scale.kind == "rating":
            found = f"the linearity of {scale.name} peaks at {peak}: {self.peak_score}"
        else:
            share = f"{self.peak_score.value:.0%} of cases"
            found = f"value counts most at {peak}, where an equal value beats the same numeral in {share}"
        return f"Inside {self.measurement.label}, {found}{held_out}."

    def to_dict(self, layer: int | None = None) -> dict[str, Any]:
        """One layer in full, by default the peak, and a row for each."""
        return self.at(self.peak if layer is None else layer).to_dict() | {
            "layers_finding": self.sentence,
            "peak": self.peak,
            **columns("peak_score", self.peak_score),
            "layers": records(self.table),
        }


def analyse_layers(model: "Model", scale: Scale | str = "x/10", progress: Progress = silent) -> ByLayer:
    """A scale by name takes one phrasing a topic. A `Scale` is used as it is: see `Scale.thinned`."""
    chosen = make_scale(scale).thinned() if isinstance(scale, str) else scale
    return ByLayer(measure(ResidualEmbedder(model), chosen, progress))

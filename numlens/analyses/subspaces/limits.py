"""The limits of the subspace studies, which their functions, commands, links and widgets share."""

from typing import Annotated

from numlens.core.limits import Limit

Layer = Annotated[int, Limit(1, 1000, "The layer must be from {low} to {high}")]
Rank = Annotated[int, Limit(1, 4096, "The rank must be from {low} to {high}")]
Families = Annotated[int, Limit(20, 20_000, "The families must be from {low} to {high}")]
Steps = Annotated[int, Limit(0, 100_000, "The steps must be from {low} to {high}")]
Seed = Annotated[int, Limit(0, 10**9, "The seed must be from {low} to {high}")]

#: A study keeps the passes of as many held-out pairs in memory. A single evaluation goes through them in blocks.
StudyTests = Annotated[int, Limit(30, 1200, "A study tests on {low} to {high} interventions")]
Tests = Annotated[int, Limit(1, 100_000, "n must be from {low} to {high}")]

PatchedPairs = Annotated[int, Limit(2, 200, "Patching takes {low} to {high} counterfactual pairs a cue")]
ProbedPairs = Annotated[int, Limit(30, 5000, "A map probes {low} to {high} pairs")]
DialPairs = Annotated[int, Limit(2, 10_000, "The dials are tested on {low} to {high} pairs")]
Directions = Annotated[int, Limit(1, 1000, "The dials stand beside {low} to {high} random directions")]

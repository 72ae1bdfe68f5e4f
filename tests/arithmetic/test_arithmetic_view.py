"""The view of a solved problem, without a model."""

from dataclasses import replace

import numpy as np
import pytest

import numlens
from numlens.analyses.arithmetic.solutions import recorded_solutions


@pytest.mark.parametrize("model", ["smollm2", "smollm3"])
def test_the_lens_labels_have_room_and_each_is_its_layers_top_token(model):
    solution = recorded_solutions(model)[0]
    step = solution.step()
    all_different = [replace(row, top=str(100 + row.layer)) for row in step.lens]
    axis = numlens.figures.digit_lens(replace(step, lens=all_different)).layout.xaxis2
    assert axis.tickvals[-1] == step.lens[-1].layer
    assert np.diff(axis.tickvals).min() * 300 / len(step.lens) > 18  # pixels between labels, in a narrow figure
    assert list(axis.ticktext) == [str(100 + layer) for layer in axis.tickvals]


def test_a_token_that_many_layers_share_is_written_where_it_first_leads():
    step = recorded_solutions()[0].step()
    lens = [replace(row, top="158" if row.layer >= 20 else "the") for row in step.lens]
    assert numlens.figures.digit_lens(replace(step, lens=lens)).layout.xaxis2.tickvals == (20, lens[-1].layer)


def test_the_origin_names_only_the_examples_that_the_model_read():
    solution = replace(recorded_solutions()[0], problem=numlens.read_problem("61-25"), steps=[])
    assert solution.view().origins[0].facts.endswith("It read 61-25= after 240-73=167.")

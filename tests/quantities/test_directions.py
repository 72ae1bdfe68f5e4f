"""Whether a question's words ask for the larger or for the smaller."""

import pytest

from numlens.quantities.directions import direction_of


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        ("Which is HEAVIER, {q1} or {q2}?", "larger"),
        ("Get the maximal number", "larger"),
        ("Which is shorter, {q1} or {q2}? The answer is", "smaller"),
        ("Which weighs less?", "smaller"),
        ("Is {q1} larger or smaller than {q2}?", None),
        ("Pick one of 5 min and 2 h, regardless of the flower", None),
    ],
)
def test_a_direction_is_plain_or_there_is_none(text, direction):
    assert direction_of(text) == direction

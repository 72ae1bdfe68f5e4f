import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numlens import InputError
from numlens.analyses.scales.catalogue import RATINGS
from numlens.analyses.scales.reading import make_scale

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def test_each_rating_has_150_frames_and_no_sentence_twice():
    for scale in RATINGS.values():
        texts = {text for frame in scale.sentences for text in frame}
        assert len(texts) == 150 * len(scale.levels)
        assert make_scale(scale.name) == scale
    assert make_scale("x/10").sentences[1][6] == "I rate the hotel 7/10."
    assert len(make_scale("x/10").thinned().sentences) == 30


@pytest.mark.parametrize(
    ("typed", "name"),
    [(" X / 10", "x/10"), ("1–5", "x/5"), ("1 to 100", "x/100"), ("Letter grades", "grades"), ("x/7", "x/7")],
)
def test_names_as_typed(typed, name):
    assert make_scale(typed).name == name


@pytest.mark.parametrize(
    "typed",
    [
        "poor, só so, very good",
        "poor,só so,very good,",
        "poor,só so, very good",
        " poor ;só  so; very good",
        "poor\tsó so\tvery good",
        "poor < só so < very good",
        "\ufeffpoor\r\n\r\nso\u0301 so\r\nvery\u00a0good\r\n",
        "- poor\n- só so\n- very good",
        "poor,\nsó so,\nvery good",
        ["poor", " só so", "very good"],
    ],
)
def test_levels_as_typed(typed):
    assert make_scale(levels=typed).levels == ("poor", "só so", "very good")


@pytest.mark.parametrize(
    ("typed", "levels"),
    [
        ("0,5, 1, 1,5", "0,5|1|1,5"),
        ("1,2,3", "1|2|3"),
        ("1 2 3", "1|2|3"),
        ("0–3", "0|1|2|3"),
        ("-1 to 1", "-1|0|1"),
        (range(3), "0|1|2"),
        ("-1\n0\n+1", "-1|0|+1"),
        ("no, never\nmaybe\nyes, often", "no, never|maybe|yes, often"),
    ],
)
def test_numbers_and_commas_in_levels(typed, levels):
    assert "|".join(make_scale(levels=typed).levels) == levels


@pytest.mark.parametrize("slot", ["{x}", "{X}", "{ x }", "{}", "{score}", "{{level}}"])
def test_slots_as_typed_and_braces_stay_text(slot):
    scale = make_scale(levels="{topic}; {0}; \\1", frames=f"{{Topic}}, 100%s: {slot}", topics="{x}")
    assert scale.sentences == [["{x}, 100%s: {topic}", "{x}, 100%s: {0}", "{x}, 100%s: \\1"]]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"levels": "bad, good"}, "at least three levels, and this has 2"),
        ({"levels": ""}, "this has 0"),
        ({"levels": "bad, Good, good"}, "“Good” is repeated"),
        ({"levels": "1-5000"}, "5,000 levels, and the limit is 101"),
        ({"levels": "a, b, " + "c" * 81}, "81 characters"),
        ({"levels": "0-100", "topics": [f"t{i}" for i in range(50)]}, "25,250 sentences"),
        ({"frames": "It was {x}.\nIt was good."}, "“It was good.” has no slot"),
        ({"frames": "The {thing} was {x}."}, "unknown slot, {thing}"),
        ({"frames": "It was {x}.\nIt was {X}."}, "is repeated"),
        ({"frames": "It was {x}.\nThe {topic} was {x}."}, "in all or in none"),
        ({"frames": "It was {x}.", "topics": "tea"}, "for your topics"),
        ({"levels": "a, b, caf\udce9"}, "is not UTF-8"),
        ({"name": "likert"}, "Unknown scale “likert”"),
        ({"name": "x/2"}, "a top from 3 to 101"),
        ({"levels": "10-1"}, "Write the range as 1-10"),
        ({"name": "stars", "levels": "a, b, c"}, "not both"),
        ({"name": "scores", "levels": "1/10, good, 10/10"}, "“good” is no score"),
        ({"name": "scores", "levels": "1/10, 1/0, 10/10"}, "out of zero"),
        ({"name": "quantities", "levels": "1 m, 2 m, 3 kg"}, "cannot be compared"),
        ({"name": "quantities", "levels": "1 m, 0 m, 3 m"}, "not above zero"),
        ({"name": "quantities", "levels": "1 m, 2 m, 300 cm"}, "both its value and its numeral"),
    ],
)
def test_bad_input_names_its_cause(typed, cause):
    with pytest.raises(InputError) as refusal:
        make_scale(**typed)
    assert cause in str(refusal.value)


@quick
@given(
    st.lists(
        st.text("abz+% ", max_size=6).map(lambda rest: " ".join(f"a{rest}".split())),
        min_size=3,
        max_size=8,
        unique=True,
    ),
    st.sampled_from([",", ", ", "; ", "\n", "\r\n", "\t", " | "]),
)
def test_any_list_comes_back_as_it_was_written(levels, separator):
    assert list(make_scale(levels=separator.join(levels)).levels) == levels


@quick
@given(st.lists(st.text(max_size=6), max_size=5).map(",".join), st.text("{}x topic\n%", max_size=12))
def test_any_text_is_a_scale_or_a_refusal(levels, frame):
    try:
        scale = make_scale(levels=levels, frames=frame)
    except InputError as refusal:
        assert str(refusal).endswith(".")
    else:
        assert len(set(scale.sentences[0])) == len(scale.levels) >= 3

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.analyses.arithmetic.problems import OPERATORS, Problem, draw, split_of
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import Solution
from numlens.errors import InputError

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
SPELLINGS = {
    "+": ["+", "plus", "＋"],
    "-": ["-", "−", "–", "minus"],
    "*": ["*", "x", "X", "×", "·", "times"],
    "/": ["/", "÷", ":", "divided by"],
}


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("226-68=", "226-68="),
        ("226 − 68", "226-68="),
        ("12 x 7", "12*7="),
        ("84 ÷ 4", "84/4="),
        ("What is 84 divided by 4?", "84/4="),
        (" ２２６\u00a0－\u200b６８ ＝ ？\n", "226-68="),
        ("٢٢٦-٦٨", "226-68="),
        ("=1,200+007", "1200+7="),
        ("-5 - (−3)", "-5--3="),
        ("2.50*.5", "2.5*0.5="),
        ("-0/100", "0/100="),
        ("`12*7`", "12*7="),
    ],
)
def test_problems_as_people_type_them(text, clean):
    assert str(read_problem(text)) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("  ", "empty"),
        ("226", "not an arithmetic problem"),
        ("__import__('os').getcwd()", "not an arithmetic problem"),
        ("1e3+1", "not an arithmetic problem"),
        ("9**9**9", "does not study"),
        ("2²+3", "does not study"),
        ("1+2+3", "more than one operator"),
        ("226-68=158", "already has a result"),
        ("1,5+2", "comma"),
        ("2+1,5", "comma"),
        ("1234567890123+1", "at most 12 digits"),
        ("1" * 10**6, "at most 200 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_other_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_problem(text)


@QUICK
@given(st.integers(-(10**9), 10**9), st.sampled_from(list(SPELLINGS)), st.integers(-999, 999), st.data())
def test_any_spelling_reads_as_the_clean_problem(first, symbol, second, data):
    sign, gap, end = (data.draw(st.sampled_from(own)) for own in (SPELLINGS[symbol], ["", " ", "\t "], ["", "=", "=?"]))
    assert read_problem(f"{first:,}{gap}{sign}{gap}{second}{gap}{end}") == Problem(str(first), symbol, str(second))


@QUICK
@given(st.text("0123456789+-*/x=.,() ²٣e", max_size=9) | st.text(max_size=12))
def test_any_text_is_refused_or_reads_the_same_again(text):
    try:
        problem = read_problem(text)
    except InputError:
        return
    assert read_problem(str(problem)) == read_problem(problem.shown) == problem


@pytest.mark.parametrize(
    ("text", "answer", "correct", "truth", "notes"),
    [
        ("226-68", "158", True, "158", []),
        ("226-68", "1580", False, "158", []),
        ("226-68", "?", False, "158", []),
        ("68-226", "-158", True, "-158", ["negative"]),
        ("85/4", "21", True, "21.25", ["fractional"]),
        ("85/4", "21.75", False, "21.25", ["fractional"]),
        ("2/3", "0.67", True, "0.666666…", ["fractional"]),
        ("2/3", "1", False, "0.666666…", ["fractional"]),
        *(("1/2", text, True, "0.5", ["fractional"]) for text in ("1/2", "½", ".5", "1/2 = 0.5", "5e-1", "0 r 1")),
        *(("3/2", text, False, "1.5", ["fractional"]) for text in ("1/2", "1 r 2", "1/0", "1,5", "1%", "1 million")),
        *(("3/2", text, True, "1.5", ["fractional"]) for text in ("1 1/2", "1½", "1 remainder 1", "1.5. Next")),
        *(("226-68", text, False, "158", []) for text in ("158/2", "158e3", "158^2", "158²", "158 + 1", "226-68")),
        ("68-226", "−158", True, "-158", ["negative"]),
        ("1.5+1", "2", False, "2.5", ["fractional", "whole operands"]),
        ("5/0", "0", None, None, ["Division by zero"]),
        ("500*40", "20,000", True, "20000", ["over 999", "whole operands"]),
    ],
)
def test_answers_are_judged_and_odd_problems_get_notes(text, answer, correct, truth, notes):
    found = Solution(None, read_problem(text), answer, [])
    assert (found.correct, found.truth) == (correct, truth)
    assert all(word in note for word, note in zip(notes, found.notes, strict=True))
    assert ("wrong" in found.sentence) == (correct is False)


@pytest.mark.parametrize("symbol", OPERATORS)
def test_samples_are_seeded_varied_and_inside_the_grid(symbol):
    drawn = draw(symbol, 400, 0, ("train", "validation"))
    assert drawn[:50] == draw(symbol, 50, 0, ("train", "validation")) != draw(symbol, 50, 1, ("train", "validation"))
    assert len(set(drawn)) == 400
    assert {split_of(problem) for problem in drawn} == {"train", "validation"}
    assert not set(drawn) & set(draw(symbol, 400, 0, ("test",)))
    assert min(min(problem.variables) for problem in drawn) >= 0
    assert Counter(problem.whole_part for problem in drawn).most_common(1)[0][1] < 100
    assert sum(problem.first == problem.second for problem in drawn) >= 8


@pytest.mark.parametrize("symbol", OPERATORS)
def test_the_worked_examples_are_right(symbol):
    for line in OPERATORS[symbol].examples.split():
        question, _, answer = line.partition("=")
        assert read_problem(question).whole_part == answer

"""Problems, replies, operands and fits: no model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score

from numlens.analyses.multiplication.defaults import IMAGE_MODEL, TRANSCRIBER
from numlens.analyses.multiplication.figures import failure_kinds, load_curves
from numlens.analyses.multiplication.problems import Problem, ProductSet, generate, in_words, read_operand, template
from numlens.analyses.multiplication.products import (
    MODALITIES,
    Product,
    ProductAnswers,
    Respondent,
    recorded_products,
    wrong_digits,
)
from numlens.analyses.multiplication.reading import read_answer, read_operands
from numlens.analyses.multiplication.studies import (
    PRODUCT_STUDIES,
    LoadFit,
    ModalityRun,
    ProductStudy,
    fit,
    load_product_study,
)
from numlens.engine.identity import SMALLER_MODEL, Identity
from numlens.errors import InputError, StoredFileError

QUICK = settings(derandomize=True, max_examples=100, deadline=None, database=None)
OPERANDS = st.integers(0, 10**9 - 1)
MODEL = Identity("owner/model", "r", "f", "float32", "cpu")


@pytest.mark.parametrize(
    ("a", "b", "counts"),
    [(47, 36, (16, 4, 4)), (2, 3, (4, 1, 0)), (7, 8, (4, 1, 1)), (300, 20, (10, 1, 0)), (99, 99, (16, 4, 6))],
)
def test_load_digit_multiplications_and_carries(a, b, counts):
    problem = Problem(a, b)
    assert (problem.load, problem.multiplications, problem.carries) == counts


def test_a_seed_fixes_the_problems_and_they_cover_lengths_and_sparsities():
    problems = generate(2000, 3, 9)
    assert generate(50, 3, 9) == problems[:50] != generate(50, 4, 9)
    assert len(set(problems)) == 2000
    templates = {template(problem.a) for problem in problems}
    assert templates >= {"D", "DD", "DDD", "D0", "D00", "DD0", "D0D"}
    assert set(map(len, templates)) == set(range(1, 10))
    assert len(generate(64, 0, 1)) == 64
    for arguments in ((65, 0, 1), (0, 0, 3), (5, 0, 10), (10**6, 0, 9)):
        with pytest.raises(InputError):
            generate(*arguments)


@QUICK
@given(OPERANDS, OPERANDS)
def test_any_spelling_of_an_operand_or_answer_reads_back(a, b):
    problem = Problem(a, b)
    assert {read_operand(text) for text in (a, f" {a:,} ", f"{a:,}".replace(",", "\u202f"), in_words(a))} == {a}
    assert {read_operands(text) for text in (problem.text, problem.words, f"{a}, {b}", f"{a:,}x{b:,}")} == {(a, b)}
    assert {read_answer(text) for text in (f"{a * b}", f"{a * b:,}.", f"{problem} = {a * b}")} == {a * b}
    assert read_answer(f"It is {in_words(a)}.") == a
    assert read_answer(problem.text) is read_answer(problem.words) is None


@QUICK
@given(st.text("0123456789,. -x×*=/^e", max_size=30) | st.text(max_size=30))
def test_no_text_breaks_a_reader(text):
    assert type(read_answer(text)) in (int, type(None))
    assert len(read_operands(text) or (0, 0)) == 2
    try:
        assert 0 <= read_operand(text) < 10**9
    except InputError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("One thousand, six hundred and ninety-two", 1692),
        ("**1 692**", 1692),
        (r"$47 \times 36 = 1{,}692$", 1692),
        ("The product of 47 and 36 is 1692.", 1692),
        ("47 × 36 = 1410 + 282 = 1692", 1692),
        ("1692, from 47 times 36", 1692),
        ("1692 is the product of 47 and 36", 1692),
        ("a thousand six hundred ninety-two", 1692),
        ("47 × 36 = 1692 (47 × 30 = 1410)", 1692),
        ("The product of 47 and 36", None),
        ("(47) × (36)", None),
        ("I am not sure about this one.", None),
        ("1692.0", 1692),
        ("-1692", -1692),
        ("16.92", None),
        ("47 * 36 =", None),
        ("I cannot tell.", None),
        ("12 * 7 = 7 * (12 - 7)", None),
        ("12 * 7 = 70 + 14", None),
        ("12 * 7 = 168/2", None),
        ("12 * 7 = 7 * (", None),
        ("12 * 7 = (10 + 2) * 7 = 84", 84),
        ("12 - 7 = 5", 5),
        ("7 - 12 = -5", -5),
    ],
)
def test_replies(reply, answer):
    assert read_answer(reply) == answer


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "empty"),
        ("4.5", "not a whole number"),
        ("4,5", "not a whole number"),
        ("1.200", "decimals or thousands"),
        ("−3", "negative"),
        ("47 x 36", "not one whole number"),
        ("1234567890", "more than 9 digits"),
        ("9" * 5000, "at most 9 digits"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_operand_is_told_why(typed, cause):
    with pytest.raises(InputError, match=cause):
        read_operand(typed)


def test_a_worksheets_numbering_is_no_operand():
    assert read_operands("1. What is 47 x 36?") == (47, 36)


def test_wrong_digits_are_matched_by_place():
    assert wrong_digits(1792, 1692) == [False, True, False, False]
    assert wrong_digits(692, 1692) == [False] * 3
    assert wrong_digits(11692, 1692) == [True, *[False] * 4]


def test_failures_are_sorted():
    def product(reply, reading, problem=(47, 36), modality="text"):
        return Product(Respondent(modality, MODEL), problem and Problem(*problem), reply, reading)

    assert product("1,692", "4, 7").outcome == "right"
    assert product("1682", "36 times 47").outcome == "miscomputed"
    assert product("1476", "41, 36").outcome == product("1476", "a table").outcome == "misread"
    assert product("47 × 36", "47, 36").outcome == "no answer"
    assert product("1476", "41, 36", None).outcome == "right"
    assert product("1476", "a table", None).sentence == "model read no two operands, and answered 1476."
    assert ProductAnswers(47, 36, [product("1692", "47, 36"), product("1", "4, 3", modality="audio")]).sentence == (
        "47 × 36 = 1692, of load 16, came out right in 1 of 2 modalities: misread as speech."
    )
    wrong = [product("1", "47, 36", modality=modality) for modality in ("text", "words", "audio")]
    assert ProductAnswers(47, 36, wrong).sentence.endswith(": miscomputed as numerals, number words and speech.")


@pytest.mark.parametrize(
    ("reading", "reply"),
    [
        ("12 + 7", "12 + 7 = 19"),
        ("12-7", "12 x 7 = 5"),
        ("84 ÷ 4", "84 / 4 = 21"),
        ("What is 84/4?", "84 x 4 = 21"),
        ("Divide 84 by 4.", "21"),
        ("What is twelve minus seven?", "5"),
        ("2 × 3 × 4", "2 × 3 × 4 = 24"),
        ("2 × (3 - 1)", "4"),
        ("12 7", "12 + 7 = 19"),
    ],
)
def test_an_own_picture_of_another_problem_is_not_judged(reading, reply):
    product = Product(Respondent("image", MODEL), None, reply, reading)
    assert (product.outcome, product.judged, product.wrong_digits) == ("not judged", None, [])
    assert product.sentence.endswith("Only a product of two numbers is judged.")


@pytest.mark.parametrize("reading", ["12 × 7", "1. What is twelve times seven?", "12 x 7 = 70 + 14", "(12) * (7)", "?"])
def test_an_own_picture_of_a_product_is(reading):
    assert Product(Respondent("image", MODEL), None, "12 x 7 = 70 + 14 = 84", reading).outcome == "right"


def test_the_fit_recovers_a_planted_curve_and_equals_scikit_learns():
    loads = np.array([problem.load for problem in generate(3000, 1, 6)])
    right = np.random.default_rng(0).random(3000) < expit(4.8 - 0.08 * loads)
    found = fit(loads, right)
    assert found.half.low < 60 < found.half.high < found.half.low + 8
    assert found.slope.low < -0.08 < found.slope.high
    plain = LogisticRegression(C=1e9, tol=1e-8).fit(loads[:, None], right)
    chance = plain.predict_proba(loads[:, None])[:, 1]
    assert found.curve(loads) == pytest.approx(chance, abs=1e-4)
    assert found.r2.value == pytest.approx(r2_score([right[loads == load].mean() for load in loads], chance), abs=1e-4)
    null = log_loss(right, np.full(3000, right.mean()))
    assert found.pseudo_r2.value == pytest.approx(1 - log_loss(right, chance) / null, abs=1e-4)


def test_the_fit_copes_with_data_that_hold_no_curve():
    loads = np.repeat([4, 9, 16, 25], 20)
    assert fit(loads, loads > 0) == fit(loads, loads < 0) == fit(loads * 0, loads < 10) == LoadFit()
    assert 9 < fit(loads, loads < 10).half.value < 16
    assert fit(loads, loads > 10).half is None
    assert fit(loads, np.arange(80) % 10 > 0).half is None


def test_a_study_is_summed_up_drawn_and_stored(fresh_home):
    recipe = ProductSet(120, 5)
    easy = np.mean([p.load < 14 for p in recipe.problems()])
    text = [(p.a, p.b, str(p.product + (p.load > 14)), f"{p.a}, {p.b}") for p in recipe.problems()]
    image = [(p.a, p.b, str(p.a), "blank") for p in recipe.problems()]
    study = ProductStudy(
        recipe, [ModalityRun(Respondent("text", MODEL), text), ModalityRun(Respondent("image", MODEL), image)]
    )
    first, second = study.runs
    assert (first.accuracy.value, first.perception_when_wrong.value) == (easy, 1)
    assert 12 < first.fits["load"].half.value < 15
    assert first.fits["load"].pseudo_r2.value > first.fits["carries"].pseudo_r2.value
    assert (second.outcomes["misread"], second.copies, first.copies) == (120, 120, 0)
    assert [gap.value for _, gap in study.gaps()] == [pytest.approx(-easy)]
    assert [trace.mode for trace in load_curves(study.runs).data].count("markers") == 2
    assert np.sum([trace.x for trace in failure_kinds(study.runs).data], 0).tolist() == [120, 120]
    path = study.save()
    (listed,) = PRODUCT_STUDIES.list()
    assert load_product_study(listed.name) == load_product_study(path) == study
    assert listed.label.startswith("Products as numerals and image of numerals · model · 120 problems of seed 5")
    path.write_bytes(path.read_bytes().replace(b'"n":120', b'"n":12'))
    with pytest.raises(StoredFileError, match="damaged"):
        load_product_study(path)
    assert load_product_study(study.save().stem) == study
    for name in ("n" * 5000, "caf\udce9", "nothing"):
        with pytest.raises(StoredFileError, match="There is no product study"):
            load_product_study(name)


def test_a_gap_where_nothing_flips_has_a_width_and_one_problem_is_counted_as_one():
    recipe = ProductSet(1, max_digits=1)
    runs = [ModalityRun(Respondent(modality, MODEL), [(2, 3, "6", "2, 3")]) for modality in ("text", "words")]
    ((_, gap),) = ProductStudy(recipe, runs).gaps()
    assert gap.low < gap.value == 0 < gap.high
    assert str(recipe) == "1 problem of seed 0, with up to 1 digit"


def test_the_operands_of_ones_own_picture_may_stand_in_the_answer_alone():
    def seen(reply, problem=None):
        return Product(Respondent("image", MODEL), problem, reply, "the value of x?")

    assert seen("7 x 8 = 56").sentence == "model read 7 and 8 and answered 56, which is right."
    assert seen("7x^8 = 7 * 7").perceived is seen("7 x 8 = 56", Problem(7, 8)).perceived is None


def test_the_recorded_study_and_examples_hold_todays_problems_in_every_modality():
    from numlens.analyses.multiplication import asking, recording

    study, problems = load_product_study(), recording.RECIPE.problems()
    assert (study.recipe, len(problems)) == (recording.RECIPE, 200)
    assert [run.source.modality for run in study.runs] == [*MODALITIES, "text", "words"]
    assert all([product.problem for product in run.products] == problems for run in study.runs)
    assert {name for run in study.runs for name in run.source.names} == {SMALLER_MODEL, IMAGE_MODEL, TRANSCRIBER}
    assert study.runs[0].fits["load"].half
    assert not {read_operands(line) for line in asking.EXAMPLES.splitlines()} & {(one.a, one.b) for one in problems}
    found = [(product.problem.a, product.problem.b, product.source.modality) for product in recorded_products()]
    assert found == [(*operands, modality) for operands in recording.EXAMPLES for modality in MODALITIES]

import re
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.multiplication.reading import read_answer
from numlens.analyses.strategies import adapters, traces, training
from numlens.analyses.strategies.adapters import AdapterPlan
from numlens.analyses.strategies.checking import fault
from numlens.analyses.strategies.traces import KINDS, STRATEGIES, trace
from numlens.core.limits import limit_of
from numlens.errors import InputError, NumLensError

quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
operands = st.integers(10, 999_999)


def test_the_three_strategies_work_one_product_in_their_own_ways():
    steps = {kind: trace(kind, 47, 36).splitlines()[1:] for kind in STRATEGIES}
    assert steps == {
        "columnar": ["7×6=42", "4×6+4=28", "row 282", "7×3=21", "4×3+2=14", "row 1410", "282+1410=1692"],
        "decomposition": ["47=40+7", "40×36=1440", "7×36=252", "1440+252=1692"],
        "rounding": ["47=50-3", "50×36=1800", "3×36=108", "1800-108=1692"],
    }
    assert re.findall(r"\d+", trace("style", 47, 36)) == ["47", "36", "1692"]


@quick
@given(st.sampled_from(KINDS), operands, operands)
def test_every_trace_checks_and_reads_as_the_product(kind, a, b):
    assert fault(kind, a, b, text := trace(kind, a, b)) is None
    assert read_answer(text) == a * b
    assert fault(kind, a + 1, b, text)


@pytest.mark.parametrize("kind", KINDS)
def test_any_changed_digit_and_any_dropped_or_repeated_step_is_caught(kind):
    for a, b in adapters.problems(6, 3, 0, held_out=False):
        text = trace(kind, a, b)
        for at in (digit.start() for digit in re.finditer(r"\d", text)):
            assert fault(kind, a, b, f"{text[:at]}{(int(text[at]) + 1) % 10}{text[at + 1 :]}")
        steps = [line for line in text.splitlines() if re.search(r"\d", line)]
        for at in range(len(steps)):
            assert fault(kind, a, b, "\n".join(steps[:at] + steps[at + 1 :]))
            assert fault(kind, a, b, "\n".join(steps[: at + 1] + steps[at:]))


def test_true_steps_of_another_strategy_do_not_pass():
    for kind, other in permutations(KINDS, 2):
        assert fault(kind, 47, 36, trace(other, 47, 36))
    assert fault("rounding", 47, 36, "47 = 50 - 3\n50 × 36 = 1700") == "50×36=1700 is false."


@quick
@given(st.sampled_from(KINDS), st.text("0123456789×+-= \nrow٣", max_size=40))
def test_the_checker_takes_whatever_a_model_writes(kind, text):
    assert isinstance(fault(kind, 47, 36, text), str)


def test_training_stops_at_a_faulty_trace(monkeypatch):
    monkeypatch.setattr(traces, "nearest_round", lambda number: number + 1)
    with pytest.raises(NumLensError, match="does not split it as this strategy does"):
        training.checked_traces(AdapterPlan().training("rounding", 0))


def test_held_out_products_are_never_trained_on_in_either_order_even_at_the_limits():
    tested = {frozenset(pair) for pair in adapters.problems(500, 2, 0, held_out=True)}
    trained = {frozenset(pair) for pair in adapters.problems(2000, 2, 1, held_out=False)}
    assert (len(tested), len(trained), tested & trained) == (500, 2000, set())


def test_plans_refuse_what_cannot_be_run():
    assert AdapterPlan.named("paper", traces=None).traces == 1000
    for changes in ({"traces": 0}, {"traces": 2001}, {"runs": 1}, {"rate": float("nan")}, {"digits": 7}, {"seed": -1}):
        with pytest.raises(InputError):
            AdapterPlan.named("standard", **changes)


@quick
@given(st.integers(0, 10**9 - 1), st.integers(0, 999))
def test_a_contrast_is_a_true_step_and_a_false_one_that_differs_in_one_digit(a, b):
    for step in traces.contrasts(Problem(a, b)):
        x, y = map(int, re.findall(r"\d+", step.stem))
        assert x * y == step.right
        assert sum(ours != theirs for ours, theirs in zip(str(step.right), str(step.wrong), strict=True)) == 1
        assert step.right % 2 == step.wrong % 2


def test_the_probes_problems_fill_the_largest_size_and_its_openings_name_no_operand():
    problems = traces.ordinary_problems(limit_of(traces.ProbeItems).high, 0)
    assert len(set(problems) - set(traces.TRAPS)) == limit_of(traces.ProbeItems).high
    assert not re.search(r"\d", "".join(traces.continuations(problems[0])[:13]))

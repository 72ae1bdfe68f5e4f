"""Tables as people keep them: stray quotes, scales in headings, further headers, totals and whole questions."""

import csv
import io
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.errors import InputError
from numlens.quantities.tables import read_pairs_text

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
LARGER = "Which is larger, {q1} or {q2}?"


def texts(table):
    return [(pair.first.text, pair.second.text) for pair in table.pairs]


def skipped(table):
    return [each.row for each in table.skipped]


@quick
@given(
    st.lists(
        st.sampled_from(["", "ok", '"', '"approx', 'said so"', '12" pipe', '"a" and "b', '""']), min_size=2, max_size=6
    ),
    st.sampled_from(",;\t"),
    st.integers(0, 2),
    st.booleans(),
)
def test_no_row_vanishes_between_stray_quotes(notes, delimiter, place, header):
    pairs = [(f"{n} m", f"{n * 7} cm") for n in range(1, len(notes) + 1)]
    rows = [(("first", "second"), "note")] * header + list(zip(pairs, notes, strict=True))
    text = "\n".join(delimiter.join([*pair[:place], note, *pair[place:]]) for pair, note in rows)
    assert texts(read_pairs_text(text)) == pairs


@quick
@given(
    st.lists(st.sampled_from(["a\nb", "one, two\nthree", 'said "so"\n', "\n5 m", '"', ","]), min_size=1, max_size=4),
    st.integers(0, 2),
)
def test_a_properly_quoted_note_stays_one_cell(notes, place):
    saved, pair = io.StringIO(), ["1 m", "2 cm"]
    names = ["first", "second"]
    csv.writer(saved).writerows(
        [*row[:place], note, *row[place:]] for row, note in [(names, "note"), *((pair, n) for n in notes)]
    )
    table = read_pairs_text(saved.getvalue())
    assert (table.rows, table.skipped) == (list(range(2, len(notes) + 2)), [])


def test_a_stray_quote_leaves_the_quoted_cells_of_its_row_whole():
    assert texts(read_pairs_text('first,second,note\n"4,500 kg",5 t,"heavy\n1 g,2 g,light"')) == [
        ("4,500 kg", "5 t"),
        ("1 g", "2 g"),
    ]


@pytest.mark.parametrize("row", ['",cm,4,m', "3,cm,ditto,m", "3,〃,4,m", '3,"""",4,m'])
def test_a_ditto_mark_is_not_guessed_at(row):
    table = read_pairs_text(f"n1,u1,n2,u2\n1,kg,2,g\n{row}")
    assert (table.rows, ["ditto mark" in each.cause for each in table.skipped]) == ([2], [True])


def test_a_column_of_inch_marks_is_in_inches():
    assert texts(read_pairs_text('n1;u1;n2;u2\n1;";2;cm\n3;"""";4;m')) == [('1 "', "2 cm"), ('3 "', "4 m")]


HEADINGS = {
    (10**6, ""): [
        "(millions)",
        "[in Millions]",
        "in millions",
        "(mn)",
        "(×10⁶)",
        "(x 1,000,000)",
        "(millions of people)",
        "(1e6)",
    ],
    (10**3, ""): ["(thousands)", "(000s)", "('000)", "(x1000)", "(in 1000s)", "(k)", "(thousands, 2020)", "_thousands"],
    (10**5, ""): ["(lakhs)", "(hundreds of thousands)"],
    (Fraction(1, 1000), ""): ["(×10^-3)", "(per 1,000)", "(per thousand)"],
    (10**6, "$"): [
        "($m)",
        "($ millions)",
        "(millions of dollars)",
        "(USD mn)",
        "(US$ million)",
        "($, millions)",
        "$M",
        "(MUSD)",
    ],
    (10**3, "€"): ["(k€)", "(€000)", "(EUR '000)", "(thousand euros)", "(€ in thousands)"],
    (10**3, "km"): ["(thousand km)", "(10^3 km)", "(1000 km)", "(km × 1000)"],
    (1, "cm"): ["(cm)", "in cm", "/ cm", "_cm", "(in cm) (approx)"],
    (1, "in"): ["(in)", "in inches"],
    (1, "ppm"): ["(parts per million)"],
    (1, "%"): ["(%)", "%"],
}


@pytest.mark.parametrize("names", [("first", "second"), ("Exports", "Imports")])
@pytest.mark.parametrize(("tail", "key"), [(tail, key) for key, tails in HEADINGS.items() for tail in tails])
def test_a_heading_gives_its_scale_and_unit(names, tail, key):
    tail = tail if tail[0] == "_" else " " + tail
    pair = read_pairs_text(f"{names[0]}{tail};{names[1]}{tail}\n5;7").pairs[0]
    assert (pair.first.numeral, pair.first.unit, pair.second.numeral) == (5 * key[0], key[1], 7 * key[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("first (millions),second (thousands)\n5,1200", ("5 million", "1200 thousand")),
        ("first (M),second (K)\n5,1200", ("5 million", "1200 thousand")),
        ("first (m),second (k)\n5,1200", ("5 million", "1200 thousand")),
        ("first (m),second (km)\n5,1200", ("5 m", "1200 km")),
        ("first (K),second (°C)\n5,12", ("5 K", "12 °C")),
        ("first (millions),second\n5,1200", ("5 million", "1200")),
        ("first (millions),second (thousands)\n$5,$1200", ("$5 million", "$1200 thousand")),
        ("first ($m),second ($m)\n$5,1.2 billion", ("$5 million", "1.2 billion $")),
        ("first (thousands),second (thousands)\n5 km,3M", ("5 thousand km", "3M")),
        ("first (thousand km),second (thousands)\n5 mi,1e3", ("5 mi", "1e3 thousand")),
        ("first （millions）;second (thousands)\n３４．５;2½", ("３４．５ million", "2½ thousand")),
        ("first (millions);second (thousands)\nfive;10^3", ("five million", "10^3 thousand")),
        ("a (thousands),b,unit\n5,3,kg", ("5 thousand kg", "3 kg")),
        ("first,second\ncm,m\n110,1.2", ("110 cm", "1.2 m")),
        ("Width,Height\n(cm),(m)\n110,1.2", ("110 cm", "1.2 m")),
        ("Size (A),Size (B)\n5,3", ("5", "3")),
        ("Model T,Model S\n5,3", ("5", "3")),
    ],
)
def test_headings_and_cells_together(text, expected):
    assert texts(read_pairs_text(text)) == [expected]


def test_a_heading_that_is_not_understood_says_so():
    assert "“smoots”" in " ".join(read_pairs_text("first (smoots);second (m)\n5;3").notes)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("first (kg),second (g)", ("5 kg", "7 g")),
        ("second (kg),first (g)", ("7 g", "5 kg")),
        ("Weight (kg),Weight (g)", ("5 kg", "7 g")),
        ("2020 (kg),2021 (g)", ("5 kg", "7 g")),
        ("Total (kg),Total (g)", ("5 kg", "7 g")),
        ("kg,g", ("5 kg", "7 g")),
        ("first (millions),second (thousands)", ("5 million", "7 thousand")),
        ("first,second", ("5", "7")),
        ("Masses (kg),", ("5 kg", "7 kg")),
        (",(km)", ("5 cm", "7 km")),
    ],
)
@pytest.mark.parametrize("top", ["first (cm),second (m)", "Width (cm),Height (m)"])
def test_a_further_header_applies_below_it(top, header, expected):
    table = read_pairs_text(f"{top}\n110,1.2\n90,2\n\n{header}\n5,7")
    assert (texts(table), table.skipped) == ([("110 cm", "1.2 m"), ("90 cm", "2 m"), expected], [])
    assert "further header: row 5." in " ".join(table.notes)


@pytest.mark.parametrize("row", ["N/A,N/A", "NA,NA", "tall,short", "Group B,", "tall,short,second,first"])
def test_a_bad_row_is_no_header(row):
    table = read_pairs_text(f"first (cm),second (m)\n110,1.2\n{row}\n5,7")
    assert (texts(table)[-1], skipped(table)) == (("5 cm", "7 m"), [3])


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "**Grand total**", "Sum", "Sub-total", "Summe", "Average"])
def test_a_total_is_left_out_and_listed(label):
    table = read_pairs_text(f"site,first,second\nnorth,1 m,20 cm\nsouth,3 m,50 cm\n{label},4 m,70 cm")
    assert (table.rows, skipped(table)) == ([2, 3], [4])
    assert "total" in table.skipped[0].cause


@quick
@given(
    st.lists(st.lists(st.integers(1, 99), min_size=2, max_size=3), min_size=2, max_size=3),
    st.sampled_from(["Subtotal", "Sum"]),
)
def test_subtotals_are_left_out(groups, label):
    rows = []
    for group in groups:
        rows += [("item", n) for n in group] + [(label, sum(group))]
    rows.append(("Grand total", sum(map(sum, groups))))
    table = read_pairs_text("name,first,second\n" + "\n".join(f"{name},{n} kg,{2 * n} g" for name, n in rows))
    assert [pair.first.numeral for pair in table.pairs] == [n for group in groups for n in group]
    assert len(table.skipped) == len(groups) + 1


@pytest.mark.parametrize("labels", [("a", "b", "Total eclipse"), ("easy", "average", "hard"), ("total",) * 3])
def test_a_pair_that_only_sounds_like_a_total_is_kept(labels):
    rows = (f"{label},{n} m,{n + 1} cm" for label, n in zip(labels, (5, 8, 2), strict=True))
    assert read_pairs_text("kind,first,second\n" + "\n".join(rows)).rows == [2, 3, 4]


BENCHMARK = '"Which is larger, 110 cm or 1.2 m?",1.2 m,1\n"Which is larger, 4,500 g or 3 kg?","4,500 g",0'
ASKED = [("110 cm", "1.2 m"), ("4,500 g", "3 kg")]


@pytest.mark.parametrize("header", ["question,answer,label\n", "input,target,y\n", "Frage,Antwort,Klasse\n", ""])
def test_an_answer_is_never_paired_with_its_label(header):
    with pytest.raises(InputError, match=r"whole questions.*such as “Which is larger, \{q1\} or \{q2\}\?”"):
        read_pairs_text(header + BENCHMARK)
    table = read_pairs_text(header + BENCHMARK, template=LARGER)
    assert (texts(table), table.skipped) == (ASKED, [])


@pytest.mark.parametrize(
    "text",
    [
        "answer,label\n5 m,1\n3 m,0",
        "question,answer,label\nHow tall is a door,2 m,1\nHow long is a bus,12 m,0",
        "question,answer\nIs 5 m more than 3 m?,yes",
    ],
)
def test_answers_alone_are_no_pairs(text):
    with pytest.raises(InputError, match=r"No two columns|whole questions"):
        read_pairs_text(text)


@pytest.mark.parametrize("question", ["Which is longer?", "110 cm or 1.2 m?"])
def test_a_questions_options_are_its_pair(question):
    assert texts(read_pairs_text(f"question,this,that,answer,label\n{question},110 cm,1.2 m,1.2 m,1")) == ASKED[:1]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (LARGER, "Which is larger, 110 cm or 1.2 m?\nwhich is larger,4,500 g or 3 kg ?"),
        (
            LARGER,
            '"Q: Which is larger, 1 m or 2 m? A: 2 m\nQ: Which is larger, 110 cm or 1.2 m? A:"\n'
            '"Which is larger, 4,500 g or 3 kg?"',
        ),
        ("Compare {q1} with {q2}.", "Compare 110 cm with 1.2 m.\nCompare 4,500 g with 3 kg."),
        ("{q1}, {q2}", "110 cm, 1.2 m\t1\n4,500 g, 3 kg\t0"),
        ("Is {q2}, {more} than {q1}?", "Is 1.2 m, longer than 110 cm?\nIs 3 kg, heavier than 4,500 g?"),
        ("A: {q1}\\nB: {Q2}\\nLarger:", '"A: 110 cm\nB: 1.2 m\nLarger:",B\n"A: 4,500 g\nB: 3 kg\nLarger:",A'),
    ],
)
def test_a_template_cuts_the_pair_out(template, text):
    table = read_pairs_text(text, template=template)
    assert (texts(table), table.skipped) == (ASKED, [])


def test_no_question_vanishes_between_stray_quotes():
    text = 'question;note\nWhich is larger, 110 cm or 1.2 m?;"easy\nWhich is larger, 4,500 g or 3 kg?;hard"'
    table = read_pairs_text(text, template=LARGER)
    assert (texts(table), table.rows) == (ASKED, [2, 3])


def test_a_question_that_does_not_fit_is_listed():
    table = read_pairs_text(
        "question\nIs 5 m long?\nWhich is larger, 1 m or 2 m?\nWhich is larger, a cat or 2 m?", template=LARGER
    )
    assert (table.rows, skipped(table)) == ([3], [2, 4])
    assert "does not fit the question template" in table.skipped[0].cause


def test_a_template_that_fits_no_question_says_so():
    with pytest.raises(InputError, match="does not fit the question template"):
        read_pairs_text("Is 1 m more than 2 m?", template=LARGER)


@pytest.mark.parametrize(("template", "cause"), [("{q1} or", "needs both"), ("{q1} {q2}", "words between")])
def test_an_unusable_template(template, cause):
    with pytest.raises(InputError, match=cause):
        read_pairs_text("1 m or 2 m", template=template)

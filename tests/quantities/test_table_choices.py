"""Tables that could be read in two ways: what settles it, what is asked, and how the user answers."""

import json

import pytest

from numlens import AmbiguousTable, InputError, read_pairs_file, read_pairs_text

A, B, C = ("110 cm", "1.2 m"), ("5 kg", "12 lb"), ("3 h", "100 min")


def texts(table):
    return [(pair.first.text, pair.second.text) for pair in table.pairs]


def truths(text, **options):
    table = read_pairs_text(text, **options)
    assert table.skipped == []
    return [pair.truth for pair in table.pairs]


def asked(text, **options):
    with pytest.raises(AmbiguousTable) as raised:
        read_pairs_text(text, **options)
    return raised.value.option, raised.value.answers


SHAPES = {
    "records": lambda pairs: [{"first": a, "second": b} for a, b in pairs],
    "lists": lambda pairs: [list(pair) for pair in pairs],
    "versus": lambda pairs: [" vs ".join(pair) for pair in pairs],
    "columns": lambda pairs: {"first": [a for a, _ in pairs], "second": [b for _, b in pairs]},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_every_group_of_a_document_is_read(shape):
    document = {"meta": {"version": 1, "count": 4}, "task": {"1": shape([A, B]), "2": shape([C, A])}}
    table = read_pairs_text(json.dumps(document))
    assert (texts(table), table.rows) == ([A, B, C, A], [1, 2, 3, 4])
    assert table.groups == ["task/1", "task/1", "task/2", "task/2"]
    assert "Left out: “meta”" in " ".join(table.notes)
    chosen = read_pairs_text(json.dumps(document), groups=["task/2"])
    assert (texts(chosen), "“task/1”. You did not choose" in " ".join(chosen.notes)) == ([C, A], True)


def test_groups_of_whole_questions_are_all_read():
    groups = {str(n): [f"Get the maximal number: {n}.{i} and {n}.9 = {n}.9" for i in range(3)] for n in range(1, 5)}
    table = read_pairs_text(json.dumps({"max": groups}), template="number: {q1} and {q2} =")
    assert (len(table.pairs), len(set(table.rows))) == (12, 12)


@pytest.mark.parametrize(
    "text",
    [
        "first,second,,first,second\n110 cm,1.2 m,,3 h,100 min\n5 kg,12 lb",
        "id,a,b,id,a,b\n1,110 cm,1.2 m,3,3 h,100 min\n2,5 kg,12 lb,,,",
        "first,second,,note,first (h),second (min)\n110 cm,1.2 m,,ok,3,100\n5 kg,12 lb",
    ],
)
def test_blocks_side_by_side_are_all_read(text):
    table = read_pairs_text(text)
    assert (texts(table), table.skipped, len(set(table.rows))) == ([A, B, C], [], 3)


FOUR = "question,A,B,C,D,answer\nWhich is longest?,1 m,2 cm,3 km,4 mm,C\nWhich is longest?,9 km,2 cm,3 m,4 mm,A"


@pytest.mark.parametrize("options", [{}, {"truth": "answer"}])
def test_more_than_two_options_are_asked_about(options):
    assert asked(FOUR, **options) == ("columns", ("A,B", "A,C", "A,D", "B,C", "B,D", "C,D"))


def test_chosen_columns_take_their_own_headings_as_labels():
    table = read_pairs_text(FOUR, columns="C,D", truth="answer")
    assert ([(*texts(table)[0], table.pairs[0].truth)], table.rows) == ([("3 km", "4 mm", "first")], [2])
    assert [row.row for row in table.skipped] == [3]
    assert "Columns that are left out: “question”, “A”, “B”." in table.notes


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,c\n110 cm,1.2 m,easy", {}),
        ("first,second,c\n110 cm,1.2 m,3", {}),
        ("7 kg,1.2 m,110 cm", {"columns": [3, 2]}),
        ("p,x (cm),q (m)\n4,110,1.2", {"columns": ["x (cm)", "q (m)"]}),
        ("unit 1,value 1,unit 2,value 2,unit 3,value 3\ncm,110,g,4,m,1.2", {"columns": "value 1, value 3"}),
        ("2020,2021\n110 cm,1.2 m", {"header": 1}),
        ("110 cm:1.2 m", {"delimiter": ":"}),
    ],
)
def test_columns_as_shown_or_as_chosen(text, options):
    assert texts(read_pairs_text(text, **options)) == [A]


@pytest.mark.parametrize("options", [{}, {"truth": "target_scores"}])
def test_scored_options_are_the_pair(options):
    scores = [{"3 km": 1, "200 m": 0}, {"4 g": 0, "1 kg": 1}]
    document = {"examples": [{"input": "Which is more?", "target_scores": each} for each in scores]}
    table = read_pairs_text(json.dumps(document), **options)
    assert texts(table) == [("3 km", "200 m"), ("4 g", "1 kg")]
    assert [pair.truth for pair in table.pairs] == ["first", "second"]


def test_labels_of_zero_and_one_are_asked_about():
    text = "first,second,label\nant,dog,1\nwhale,cat,0"
    assert asked(text, truth="label") == ("labels", ("0,1", "1,0"))
    assert truths(text, truth="label", labels="0,1") == ["second", "first"]
    assert truths(text, truth="label", labels=[1, 0]) == ["first", "second"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("2,7,2", ["second"]),
        ("2,7,2\n5,3,1", ["second", "first"]),
        ("2,1,2\n5,9,9", ["first", "second"]),
        ("1 m,2 km,1\n3 kg,4 g,0", ["second", "first"]),
        ("1 m,2 km,0\n3 kg,4 g,1", ["second", "first"]),
        ("1 m,2 km,2\n3 kg,4 g,1\n1 ft,12 in,tie", ["second", "first", "tie"]),
        ("ant,dog,(B)\nwhale,cat,A.", ["second", "first"]),
    ],
)
def test_the_whole_column_tells_what_its_labels_mean(rows, expected):
    assert truths(f"first,second,label\n{rows}", truth="label") == expected


def test_labels_of_ones_own():
    assert truths("ant,dog,no\nwhale,cat,Yes", truth=3, labels="yes,no") == ["second", "first"]


def test_answers_that_name_the_smaller_are_asked_about():
    text = "first,second,answer\n9.11,9.9,9.11\n3.8,3.25,3.25"
    assert asked(text, truth="answer") == ("truth_names", ("larger", "smaller"))
    assert truths(text, truth="answer", truth_names="smaller") == ["second", "first"]
    assert truths(text, truth="answer", truth_names="larger") == ["first", "second"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,smaller\nant,dog,ant\nwhale,cat,cat", {"truth": "smaller"}),
        (
            "question,a,b,answer\nWhich is lighter? Say no more.,ant,dog,A\nWhich is heavier?,whale,cat,A",
            {"truth": "answer"},
        ),
        (
            "q;answer\nWhich is smaller, ant or dog?;ant\nWhich is larger, whale or cat?;whale",
            {"truth": "answer", "template": "Which is {how}, {q1} or {q2}?"},
        ),
    ],
)
def test_the_heading_or_the_question_says_which_is_named(text, options):
    assert truths(text, **options) == ["second", "first"]


@pytest.mark.parametrize(
    "row", ["5-10 mg/5 mL,3-4 mg/5 mL", "up to 5 kg,up to 3 g", "<5 mg,<10 mg", "1 g / 0 mL,3 x 100 m"]
)
@pytest.mark.parametrize("above", ["", "first,second\n1,2\n"])
def test_a_row_of_values_is_never_a_header(above, row):
    table = read_pairs_text(f"{above}{row}\n5,7")
    assert (texts(table)[-1], len(table.skipped)) == (("5", "7"), 1)


@pytest.mark.parametrize("above", ["", "first,second\n1,2\n"])
def test_a_number_in_the_denominator_makes_no_header(above):
    table = read_pairs_text(f"{above}125 mg/5 mL,250 mg/5 mL\n5,7")
    assert texts(table)[-2:] == [("125 mg/5 mL", "250 mg/5 mL"), ("5", "7")]


def test_the_columns_settle_the_decimal_mark():
    table = read_pairs_text("12.000 g;3 kg\n1.250.000 mm;2 km\n1,250 m;2 m")
    assert [(pair.first.text, pair.first.numeral) for pair in table.pairs[::2]] == [
        ("12.000 g", 12000),
        ("1,250 m", 1.25),
    ]
    assert "“12.000” is read as 12000" in " ".join(table.notes)
    assert truths("12.000 g;3 kg\n1,250,000 mm;2 km") == ["second", "second"]


def test_both_decimal_marks_are_asked_about_where_a_truth_depends_on_it():
    text = "1,5 m;2 m\n2.5 m;2 m\n"
    assert truths(text + "12.000 g;3 g") == ["second", "first", "first"]
    assert asked(text + "12.000 g;3 kg") == ("decimal", ("point", "comma"))
    assert [truths(text + "12.000 g;3 kg", decimal=mark)[2] for mark in ("point", ",")] == ["second", "first"]


def test_one_bad_byte_garbles_no_pair():
    data = "first,second,note\n5 µm,1 mm,ok\n110 cm,1.2 m,".encode() + b"caf\xe9"
    table = read_pairs_file(data, "pairs.csv")
    assert (texts(table), "utf-8" in table.skipped[0].cause) == ([A], True)
    assert texts(read_pairs_file(data, "pairs.csv", encoding="utf-8")) == [("5 µm", "1 mm"), A]


def test_the_preview_shows_columns_pairs_truths_notes_and_what_was_left_out():
    preview = read_pairs_text("id;first;second\n1;1 ton;950 kg\n2;1024 MB;1 GB\n3;tall;1 m").preview()
    for expected in (
        "semicolon",
        "“first”",
        "1 ton",
        "907.18",
        "tonne",
        "powers of 1000",
        "out: “id”",
        "row 4 (3 | tall",
    ):
        assert expected in preview


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "first"}, "Choose two columns"),
        ({"columns": "first,third"}, "No column is headed “third”"),
        ({"columns": "1,first"}, "the same one"),
        ({"header": 7}, "Row 7 is empty"),
        ({"groups": "test"}, "no group “test”"),
        ({"delimiter": "::"}, "one character"),
        ({"decimal": "'"}, "point or a comma"),
        ({"encoding": "hex"}, "no encoding"),
        ({"labels": "0,1"}, "Name that column"),
        ({"truth": "first", "labels": "0"}, "two labels"),
        ({"sheet": "x"}, "no option “sheet”"),
    ],
)
def test_an_unusable_option_says_why(options, cause):
    with pytest.raises(InputError, match=cause):
        read_pairs_file(b"first,second\n1 m,2 m", "pairs.csv", **options)

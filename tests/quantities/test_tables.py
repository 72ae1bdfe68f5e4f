"""Pasted text and CSV files, as people and spreadsheets write them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.errors import InputError
from numlens.quantities.tables import MAX_BYTES, MAX_ROWS, read_pairs_file, read_pairs_text

PAIRS = [("110 cm", "1.2 m"), ("5 kg", "12 lb")]


def texts(table):
    return [(pair.first.text, pair.second.text) for pair in table.pairs]


LAYOUTS = {
    "header": ("first,second\n110 cm,1.2 m\n5 kg,12 lb\n", [2, 3]),
    "no header": ("110 cm, 1.2 m\n5 kg, 12 lb", [1, 2]),
    "tabs": ("110 cm\t1.2 m\r\n5 kg\t12 lb\r\n", [1, 2]),
    "semicolons": ("First;SECOND\r110 cm;1.2 m\r5 kg;12 lb", [2, 3]),
    "declared separator": ("sep=;\nfirst;second\n110 cm;1.2 m\n5 kg;12 lb", [2, 3]),
    "versus": ("110 cm vs 1.2 m\n\n5 kg VS. 12 lb", [1, 3]),
    "mixed lines": ("110 cm versus 1.2 m\n5 kg,12 lb", [1, 2]),
    "bullets": ("- 110 cm vs 1.2 m\n- 5 kg or 12 lb", [1, 2]),
    "numbered": ("1. 110 cm vs 1.2 m\n2. 5 kg vs 12 lb", [1, 2]),
    "markdown": ("| first | second |\n|---|---|\n| 110 cm | 1.2 m |\n| 5 kg | 12 lb |", [3, 4]),
    "fenced": ("```csv\nfirst,second\n110 cm,1.2 m\n5 kg,12 lb\n```", [3, 4]),
    "title": ("Metric vs imperial, 2024\n,,\nfirst,second,\n110 cm,1.2 m,\n,,\n5 kg,12 lb,", [4, 6]),
    "margin": (",,\n,first,second\n,110 cm,1.2 m\n,5 kg,12 lb", [3, 4]),
    "reordered": ("id,truth,B,A\n7,second,1.2 m,110 cm\n9,second,12 lb,5 kg", [2, 3]),
    "numbered names": ("Quantity 1,Quantity 2\n110 cm,1.2 m\n5 kg,12 lb", [2, 3]),
    "short names": ("q1,q2,notes\n110 cm,1.2 m,a; b\n5 kg,12 lb,c; d", [2, 3]),
    "foreign header": ("Nr;Größe;Andere\n17;110 cm;1.2 m\n4;5 kg;12 lb", [2, 3]),
    "unnamed id": ("1,110 cm,1.2 m\n2,5 kg,12 lb", [1, 2]),
    "unnamed extras": ("110 cm,1.2 m,second,first,0.3\n5 kg,12 lb,second,second,-2", [1, 2]),
    "unit columns": ("n1,u1,n2,u2\n110,cm,1.2,m\n5,kg,12,lb", [2, 3]),
    "repeated unit heading": ("first,unit,second,unit\n110,cm,1.2,m\n5,kg,12,lb", [2, 3]),
    "repeated headings": ("value,unit,value,unit\n110,cm,1.2,m\n5,kg,12,lb", [2, 3]),
    "units first": ("Unit A,Value A,Unit B,Value B\ncm,110,m,1.2\nkg,5,lb,12", [2, 3]),
    "unnamed unit columns": ("110\tcm\t1.2\tm\n5\tkg\t12\tlb", [1, 2]),
    "unnamed units last": ("110,1.2,cm,m\n5,12,kg,lb", [1, 2]),
    "unit given twice": (
        "first,second,first_value,first_unit,second_unit\n110 cm,1.2 m,1.1,cm,m\n5 kg,12 lb,5,kg,lb",
        [2, 3],
    ),
    "line break in a cell": ('first,second,notes\n"110\ncm",1.2 m,"a\nb"\n5 kg, "12 lb",', [2, 3]),
    "protected cells": ('first,second\n\'110 cm,="1.2 m"\n5 kg,12 lb', [2, 3]),
}


@pytest.mark.parametrize(("text", "rows"), LAYOUTS.values(), ids=LAYOUTS)
def test_layout(text, rows):
    table = read_pairs_text(text)
    assert (texts(table), table.rows, table.skipped) == (PAIRS, rows, [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5;2,5\n3,5;1,25", [("1,5", "2,5"), ("3,5", "1,25")]),
        ("4,500 kg, 5 kg", [("4,500 kg", "5 kg")]),
        ("4,500 kg vs 5 kg", [("4,500 kg", "5 kg")]),
        ("1,5 m vs 2,5 m", [("1,5 m", "2,5 m")]),
        ('"4,500 kg",5 kg', [("4,500 kg", "5 kg")]),
        ("5'4\"\t160 cm\n6'1\"\t2 m", [("5'4\"", "160 cm"), ("6'1\"", "2 m")]),
        ("9.11,9.9,second\n1.5,1.25,first", [("9.11", "9.9"), ("1.5", "1.25")]),
        ("first,second,margin\n'-3 ft,'+2 m,-0.5", [("-3 ft", "+2 m")]),
        ("a,b,unit\n5,3,kg", [("5 kg", "3 kg")]),
        ("first (cm),second [m]\n110,1.2\n5 ft,2", [("110 cm", "1.2 m"), ("5 ft", "2 m")]),
        ("height_cm,height_m\n110,1.2", [("110 cm", "1.2 m")]),
        ("5,apples,3,apples", [("5 apples", "3 apples")]),
    ],
)
def test_cells_keep_their_meaning(text, expected):
    assert texts(read_pairs_text(text)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pair", [("5 µm", "1 mm"), ("22 °C", "70 °F"), ("½ cup", "3 cm³"), ("5’4”", "€5")])
@pytest.mark.parametrize("header", ["", "first;second\r\n"])
def test_encoding(encoding, pair, header):
    assert texts(read_pairs_file((header + ";".join(pair)).encode(encoding), "pairs.csv")) == [pair]


def test_bad_rows_are_listed_and_the_rest_kept():
    rows = [
        "first,second",
        "tall,3 m",
        "1 m,2 m",
        "3 m,",
        "5 m, 5  m",
        '"7 m,8 m',
        "4,500 kg,5 kg",
        "1 g,2 g",
    ]
    table = read_pairs_text("\n".join(rows))
    assert table.rows == [3, 8]
    causes = {
        2: "no number",
        4: "second quantity is empty",
        5: "same text",
        6: "first quantity",
        7: "“4,500 kg”",
    }
    assert [each.row for each in table.skipped] == list(causes)
    assert all(causes[each.row] in each.cause for each in table.skipped)
    assert table.skipped[0].text == "tall | 3 m"


def test_a_bad_first_row_is_not_taken_for_a_header():
    table = read_pairs_text("tall,3 m\n1 m,2 m\n3 m,4 m")
    assert [each.row for each in table.skipped] == [1]


def test_notes_say_what_was_assumed():
    notes = " ".join(read_pairs_text("My pairs\nid;size;other\n1;4,500 kg;5 kg\n2;5 kg;3 m").notes)
    for expected in ("columns 2 and 3", "header: rows 1, 2", "would be 4.5: row 3", "no true answer: row 4"):
        assert expected in notes


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"first,second\n", "no rows"),
        (b"110 cm\n1.2 m\n", "No two columns"),
        (b"id,second\n1,5 m\n2,3 m", "No two columns"),
        (b"110 cm,tall", "Row 1: The second quantity"),
        (b"1 m,2 m,3 m", "More than two columns"),
        (b"4,500 kg,5 kg", "More than two columns"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old xls"),
        (b"PK\x03\x04 cut short", "damaged"),
        (bytes(range(256)), "not a table"),
    ],
)
def test_unusable_file(data, cause):
    with pytest.raises(InputError, match=cause):
        read_pairs_file(data, "pairs.csv")


def test_limits():
    with pytest.raises(InputError, match="20 MB"):
        read_pairs_file(b" " * (MAX_BYTES + 1), "pairs.csv")
    with pytest.raises(InputError, match="100,000 rows"):
        read_pairs_text("first,second\n" + "1,2\n" * (MAX_ROWS + 1))


quantities = st.sampled_from(["110 cm", "1.2 m", "4,500 km", "5'4\"", "2 1/2 in", "-3 ft", "6 ft, 2 in", "½ mi"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(quantities, quantities).filter(lambda pair: pair[0] != pair[1]), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_what_a_csv_writer_saves_is_read_back(pairs, delimiter, quoting, header):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows([("first", "second")] * header + pairs)
    assert texts(read_pairs_file(saved.getvalue().encode(), "pairs.csv")) == pairs

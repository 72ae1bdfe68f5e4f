"""xlsx files."""

import datetime
import io
import zipfile

import openpyxl
import pytest

from numlens.errors import InputError
from numlens.quantities.tables import MAX_ROWS, read_pairs_file


def saved(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def workbook_of(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def read(workbook):
    return read_pairs_file(saved(workbook), "pairs.xlsx")


def texts(table):
    return [(pair.first.text, pair.second.text) for pair in table.pairs]


def test_rows_are_numbered_as_the_sheet_shows_them():
    table = read(
        workbook_of(["My pairs"], [], [None, "First", "Second"], [None, "110 cm", "1.2 m"], [], [None, 9.11, 10])
    )
    assert (texts(table), table.rows) == ([("110 cm", "1.2 m"), ("9.11", "10")], [4, 6])


def test_numbers_beside_unit_columns():
    table = read(workbook_of([110, "cm", 0.1 + 0.2, "m"], [1e-5, "kg", 2.0, "g"]))
    assert texts(table) == [("110 cm", "0.3 m"), ("0.00001 kg", "2 g")]


@pytest.mark.parametrize(
    ("value", "pattern", "text"),
    [
        (0.07, "0%", "7%"),
        (110, '0 "cm"', "110 cm"),
        (110, r"0\ \c\m", "110 cm"),
        (5, '"$"#,##0.00_);[Red]("$"#,##0.00)', "$5.00"),
        (5, "#,##0.00\\ [$€-407]", "€5.00"),
        (1500, '0.0,"km"', "1.5 km"),
        (1234.56, "#,##0", "1234.56"),
        (9.1, "0.00", "9.10"),
        (9.104, "0.00", "9.104"),
        (0.5, "0.0%", "50.0%"),
        (1500, "0.00E+00", "1.50E+03"),
    ],
)
def test_a_unit_in_the_number_format_is_kept(value, pattern, text):
    workbook = workbook_of(["first", "second"], [value, "1 m"])
    workbook.active["A2"].number_format = pattern
    assert texts(read(workbook)) == [(text, "1 m")]


def test_a_stored_number_is_not_ambiguous():
    table = read(workbook_of(["first", "second"], ["1,5", "2,5"], [1.125, 2], ["4.500", 2]))
    assert [pair.first.value for pair in table.pairs] == [1.5, 1.125, 4500]


def test_dates_and_booleans_are_not_numbers():
    table = read(workbook_of(["first", "second"], [datetime.date(2024, 11, 9), 9.9], [True, 2], [1, 2]))
    assert (table.rows, [each.row for each in table.skipped]) == ([4], [2, 3])


def test_every_visible_sheet_with_pairs_is_read():
    workbook = workbook_of(["Read me"])
    hidden = workbook.create_sheet("Old")
    hidden.append(["1 m", "2 m"])
    hidden.sheet_state = "hidden"
    workbook.create_sheet("Data").append(["3 m", "4 m"])
    workbook.create_sheet("More").append(["5 kg", "6 g"])
    table = read(workbook)
    assert (texts(table), table.rows, table.groups) == ([("3 m", "4 m"), ("5 kg", "6 g")], [1, 2], ["Data", "More"])
    assert "Left out: “Old”. It is hidden." in " ".join(table.notes)
    assert texts(read_pairs_file(saved(workbook), "pairs.xlsx", groups="old")) == [("1 m", "2 m")]


def test_an_empty_workbook():
    with pytest.raises(InputError, match="is empty"):
        read(workbook_of())


@pytest.mark.parametrize(
    ("piece", "count", "cause"),
    [(b" " * 2**20, 101, "unpacks to more"), (b"<row><c><v>1</v></c></row>" * MAX_ROWS, 2, "100,000 rows")],
    ids=["zip bomb", "too many rows"],
)
def test_an_oversized_workbook_is_refused_before_it_is_parsed(piece, count, cause):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(count):
            sheet.write(piece)
    with pytest.raises(InputError, match=cause):
        read_pairs_file(buffer.getvalue(), "pairs.xlsx")

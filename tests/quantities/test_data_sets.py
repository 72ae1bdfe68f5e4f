"""JSON, JSONL and Parquet files."""

import io
import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from numlens.errors import InputError
from numlens.quantities.tables import MAX_ROWS, read_pairs_file, read_pairs_text

PAIRS = [("110 cm", "1.2 m"), ("5 kg", "12 lb")]
RECORDS = [{"id": 7 * i, "second": b, "first": a, "label": i} for i, (a, b) in enumerate(PAIRS)]
FRAME = pd.DataFrame(RECORDS)


def texts(table):
    return [(pair.first.text, pair.second.text) for pair in table.pairs]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def stored(table):
    buffer = io.BytesIO()
    parquet.write_table(table, buffer)
    return buffer.getvalue()


def split(text):
    number, unit = text.split()
    return {"value": json.loads(number), "unit": unit}


SHAPES = {
    "records": RECORDS,
    "lists": [list(pair) for pair in PAIRS],
    "versus": [" vs ".join(pair) for pair in PAIRS],
    "other keys": [{"mine": a, "yours": b} for a, b in PAIRS],
    "numbers as keys": [{"0": a, "1": b} for a, b in PAIRS],
    "nested": [{"first": split(a), "second": split(b)} for a, b in PAIRS],
    "options": [{"question": "Which is more?", "options": [a, b], "answer": 1} for a, b in PAIRS],
}


@pytest.mark.parametrize("records", SHAPES.values(), ids=SHAPES)
def test_json_is_read_like_a_csv(records):
    documents = [records, {"name": "mine", "keywords": ["a", "b"], "examples": records}]
    files = [json.dumps(each, indent=indent).encode() for each in documents for indent in (None, 2)]
    for data in files + [lines(records)] * (not isinstance(records[0], str)):
        table = read_pairs_file(data, "pairs.json")
        assert (texts(table), table.rows, table.skipped) == (PAIRS, [1, 2], [])


@pytest.mark.parametrize("shape", ["records", "other keys", "numbers as keys", "nested", "options"])
def test_parquet_is_read_like_a_csv(shape):
    table = read_pairs_file(stored(pa.Table.from_pylist(SHAPES[shape])), "pairs.parquet")
    assert (texts(table), table.rows, table.skipped) == (PAIRS, [1, 2], [])


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values", "list"])
def test_every_way_in_which_pandas_writes_json(orient):
    frame = FRAME[["first", "second"]]
    text = json.dumps(frame.to_dict("list")) if orient == "list" else frame.to_json(orient=orient)
    assert texts(read_pairs_text(text)) == PAIRS


def test_a_pandas_index_is_no_quantity():
    frame = pd.DataFrame({"mine": [5, 8, 1], "yours": [3, 9, 2]}, index=[40, 17, 99])
    assert texts(read_pairs_file(frame.to_parquet(), "pairs.parquet")) == [("5", "3"), ("8", "9"), ("1", "2")]


def test_numbers_keep_their_digits():
    assert texts(read_pairs_text('{"a": 9.10, "b": 12345678901234567890}')) == [("9.10", "12345678901234567890")]
    narrow = pa.table({"options": pa.array([[1.2, 9.11]], pa.list_(pa.float32()))})
    assert texts(read_pairs_file(stored(narrow), "p.parquet")) == [("1.2", "9.11")]
    exact = pa.table({"a": [Decimal("9.10")], "b": [2**62]})
    assert texts(read_pairs_file(stored(exact), "p.parquet")) == [("9.10", str(2**62))]


def test_bad_lines_and_values_are_listed_and_the_rest_kept():
    data = (
        lines(RECORDS[:1])
        + b'{"first": "1 m", "sec\n\n'
        + lines([{"first": None, "second": 2}, {"first": True, "second": 2}, RECORDS[1]])
    )
    table = read_pairs_file(data, "pairs.jsonl")
    assert (texts(table), table.rows, [each.row for each in table.skipped]) == (PAIRS, [1, 6], [2, 4, 5])
    assert "not valid JSON" in table.skipped[0].cause


def test_whole_questions_need_a_template():
    asked = [f"Which is larger, {a} or {b}?" for a, b in PAIRS]
    records = [{"messages": [{"role": "user", "content": each}], "answer": "5 m", "label": 1} for each in asked]
    for data in (lines(records), json.dumps(asked).encode(), stored(pa.Table.from_pylist(records))):
        with pytest.raises(InputError, match="question template"):
            read_pairs_file(data, "questions")
        assert texts(read_pairs_file(data, "questions", template="Which is larger, {q1} or {q2}?")) == PAIRS


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[]", "is empty"),
        (b"{}", "is empty"),
        (json.dumps(RECORDS, indent=1).encode()[:-9], "not valid JSON.*line"),
        (b"[" * 100_000, "nested too deeply"),
        (b'[{"options": ["1 m", "2 m", "3 m"]}]', "more than two options"),
        (b"// mine\n" + json.dumps(RECORDS, indent=1).encode(), "not valid JSON.*line 1"),
        (b"PAR1 cut short", "damaged"),
        (stored(pa.table({"a": range(MAX_ROWS + 1), "b": range(MAX_ROWS + 1)})), "100,000 rows"),
    ],
    ids=range(8),
)
def test_unusable_file(data, cause):
    with pytest.raises(InputError, match=cause):
        read_pairs_file(data, "pairs")

"""Tables with a column that says which is larger."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest

import numlens
from numlens import InputError, read_pairs_text
from numlens.quantities.tables import PairTable

WANTED = [("Maus", "Elefant", "second"), ("Wal", "Hund", "first")]


def read(text, **told):
    table = read_pairs_text(text, **{"truth": "truth"} | told)
    return [(pair.first.text, pair.second.text, pair.truth) for pair in table.pairs], table


@pytest.mark.parametrize(
    "text",
    [
        "first,second,truth\nMaus,Elefant,second\nWal,Hund,first",
        "Tiere\n\nTruth;Tier;Anderes\nElefant;Maus;Elefant\nwal;Wal;Hund\n",
        "id\ta\ttruth\tb\n1\tMaus\t<\tElefant\n2\tWal\t>\tHund",
        "| first | second | truth | note |\n|---|---|---|---|\n| Maus | Elefant | 2 | |\n| Wal | Hund | 1 | ok |",
        json.dumps([dict(zip(("first", "second", "truth"), row, strict=True)) for row in WANTED]),
    ],
)
def test_texts_that_are_no_quantities_take_the_stated_truth(text):
    pairs, table = read(text)
    assert (pairs, table.skipped) == (WANTED, [])


def test_whole_questions_take_it_too():
    text = "Frage,Antwort\nMaus oder Elefant?,Elefant\nWal oder Hund?,Wal"
    assert read(text, truth="Antwort", template="{q1} oder {q2}?")[0] == WANTED


def test_it_counts_only_on_request_and_a_disagreement_is_listed():
    text = "first (cm),second (m),truth\n110,1.2,first\n900,2,first\n5,7,maybe"
    assert [pair.truth for pair in read_pairs_text(text).pairs] == ["second", "first", "second"]
    pairs, table = read(text)
    assert pairs == [("110 cm", "1.2 m", "first"), ("900 cm", "2 m", "first")]
    assert [pair.cues is None for pair in table.pairs] == [True, False]
    assert "reads the quantities otherwise: row 2" in " ".join(table.notes)
    assert [(row.row, "“maybe” does not say" in row.cause) for row in table.skipped] == [(4, True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("first,second\n1 m,2 m", "No column is headed “truth”"), ("p,q,r,truth\nA,B,C,first", "Which two columns")],
)
def test_a_table_without_the_columns_says_so(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_study_is_scored_by_it_and_keeps_it(llama, fresh_home):
    studies = [numlens.sweep(llama, read(f"first,second,truth\nMaus,Elefant,{larger}")[1]) for larger in (1, 2)]
    assert sorted(numlens.Behaviour(study).accuracy.value for study in studies) == [0, 1]
    assert [numlens.pairs_of(study).pairs[0].truth for study in studies] == ["first", "second"]


def test_a_study_keeps_the_notes_and_the_decimal_mark_of_its_pairs(llama, fresh_home):
    def study(decimal):
        pairs = [numlens.read_pair("12.000 g", "3 kg", decimal=decimal), numlens.read_pair("1 ton", "950 kg")]
        return numlens.sweep(llama, PairTable(pairs, [2, 3], [], ()))

    point, comma = study("."), study(",")
    assert (point.rows["truth"][0], comma.rows["truth"][0]) == ("second", "first")
    assert [pair.first.value for pair in study(",").pairs] == [12, Fraction("907.18474")]
    assert "tonne" in comma.rows["notes"][1]


def test_a_saved_study_with_other_truths_is_not_reopened(llama, fresh_home):
    pair = numlens.read_pair("3 kg", "40 g")
    numlens.sweep(llama, PairTable([replace(pair, truth="second")], [1], [], ()))
    assert numlens.sweep(llama, PairTable([pair], [1], [], ())).rows["truth"].tolist() == ["first"]

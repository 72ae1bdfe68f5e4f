import json
import math
import zlib

import numpy as np
import pytest
import torch
from tiny import SMALL, untouched
from typer.testing import CliRunner

import numlens
from numlens.analyses.geometry.grid import setting_for
from numlens.cli.application import app
from numlens.errors import InputError
from numlens.quantities import read_pair, read_unit

WIDTH = 256
BARE = numlens.Prompt(examples=False)


def direction(name):
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(WIDTH) / WIDTH**0.5


def planted(rate, curved=False):
    """Layer 0 is noise. Layer 1 holds the numeral plus `rate` times the unit's size, and apart from that the unit."""

    def state(text):
        numeral, unit = text.split(" ", 1)
        log_size = math.log10(read_unit(unit).size)
        held = math.log10(float(numeral)) + rate * log_size
        code = held * direction("line")
        if curved:
            code += math.sin(held) * direction("sine") + math.cos(held) * direction("cosine")
        return code + log_size * direction("unit's size") + direction(unit) + 0.05 * direction(text)

    return lambda texts: np.array([(direction(text), state(text)) for text in texts])


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize("setting", ["metric-length", ["in", "ft", "mi"]])
@pytest.mark.parametrize(("rate", "verdict"), [(1, "shared"), (0, "apart"), (0.4, "wrong rate")])
def test_planted_encoders_are_told_apart(rate, verdict, setting, curved):
    result = numlens.geometry(planted(rate, curved), setting)
    noise, row = result.rows.itertuples()
    assert noise.numeral_r2 < 0.1
    assert math.isnan(noise.exchange_rate)
    assert noise.shared_low < 0.6
    assert result.verdict(0) == "unread"
    assert row.numeral_r2 > 0.95
    assert row.exchange_rate == pytest.approx(rate, abs=0.15)
    assert result.verdict(1) == verdict
    if rate in (0, 1):
        assert row.shared == pytest.approx(rate, abs=0.15)


def test_a_probe_of_the_true_size_would_not_tell_them_apart():
    texts = numlens.geometry(planted(0)).grid.texts
    sizes = np.array([math.log10(read_pair(text, "7 m").first.value) for text in texts])
    states = planted(0)(texts)[:, 1]
    probe = np.linalg.lstsq(states[::2], sizes[::2], rcond=0.01)[0]
    assert np.corrcoef(states[1::2] @ probe, sizes[1::2])[0, 1] > 0.99


def test_a_typed_pair_is_marked_where_its_encoder_puts_it():
    def gap(rate):
        marks = numlens.geometry(planted(rate), pair=("870 cm", "8.7 m")).points(1).query("typed")
        assert marks["quantity"].tolist() == ["870 cm", "8.7 m"]
        return -marks["reading"].diff().iloc[-1]

    assert gap(1) == pytest.approx(0, abs=0.35)
    assert gap(0) == pytest.approx(2, abs=0.35)


@pytest.fixture(scope="module")
def model():
    return numlens.load(SMALL, device="cpu", dtype="float32")


@pytest.mark.parametrize(("token", "opening"), [(None, ""), ("second-unit", "3.7 m or ")])
def test_a_model_gives_what_plain_transformers_give_as_an_encoder(model, token, opening):
    network = untouched(model)

    def plain(texts):
        rows = [torch.tensor([model.tokenizer.encode(f"Which is larger, {opening}{text}")[0]]) for text in texts]
        # The last hidden state has passed the final norm.
        return torch.stack(
            [torch.cat(network(row, output_hidden_states=True).hidden_states[:-1])[:, -1] for row in rows]
        )

    pair = ("870 cm", "8.7 m")
    result = numlens.geometry(model, "cm, m", pair=pair, token=token, prompt=BARE)
    expected = numlens.geometry(plain, "cm, m", pair=pair)
    assert result.rows[:-1].to_numpy() == pytest.approx(expected.rows.to_numpy(), abs=0.02, nan_ok=True)
    assert result.marks[0].places[1] == pytest.approx(expected.marks[0].places[1], abs=0.02)


def test_an_edit_changes_the_layers_after_it(model):
    before = numlens.geometry(model, "cm, m", prompt=BARE).rows["numeral_r2"]
    edited = numlens.geometry(model, "cm, m", prompt=BARE, clamp="1.2@first-unit=500")
    assert edited.rows["numeral_r2"][:2].tolist() == pytest.approx(before[:2].tolist(), abs=1e-3)
    assert edited.rows["numeral_r2"][2] != pytest.approx(before[2], abs=1e-6)
    assert "clamped" in edited.sentence


def test_a_pair_chooses_its_setting():
    assert setting_for(read_pair("4500 grams", "3 kg")) == "metric-mass"
    assert setting_for(read_pair("5 ft", "2 m")) == "mixed-length"
    assert setting_for(read_pair("3 tsp", "1 cup")) == "cup, tsp"


@pytest.mark.parametrize(
    ("encoder", "choices", "message"),
    [
        (lambda texts: np.zeros((len(texts), 4)), {}, "texts × layers × width"),
        (lambda texts: ["no"] * len(texts), {}, "array of numbers"),
        (lambda texts: np.full((len(texts), 1, 4), np.nan), {}, "0.01 mm is not finite"),
        (planted(1), {"setting": "decimals"}, "two sizes"),
        (planted(1), {"setting": "°C, °F"}, "zero"),
        (planted(1), {"setting": "nm, um, mm, cm, dm, m, km, in, ft"}, "at most 8"),
        (planted(1), {"setting": "time", "pair": ("3 kg", "4 g")}, "must measure that too"),
        (planted(1), {"pair": ("9.11", "9.9")}, "with units"),
        (planted(1), {"prompt": "smaller"}, "no prompt"),
    ],
)
def test_bad_input_is_refused(encoder, choices, message):
    with pytest.raises(InputError, match=message):
        numlens.geometry(encoder, **choices)


def test_the_command_studies_an_encoder():
    ran = CliRunner().invoke(app, ["geometry", "--encoder", f"{__file__}:SHARED", "--pair", "9 m", "90 cm", "--json"])
    printed = json.loads(ran.stdout)
    assert printed["verdict"] == "shared"
    assert printed["rows"][0]["exchange_rate"] is None
    assert printed["points"][-1]["quantity"] == "90 cm"


SHARED = planted(1)

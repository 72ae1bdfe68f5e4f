import json
import re
from pathlib import Path

import numpy as np
import pytest
from planted_scales import MINI
from typer.testing import CliRunner

import numlens
from numlens.analyses.scales import recording, stored
from numlens.analyses.scales.catalogue import SCALES
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS, load_embedder
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import analyse_scale
from numlens.cli import application
from numlens.engine.identity import SMALLER_MODEL


def run(*arguments):
    return CliRunner().invoke(application.app, ["scales", *arguments], catch_exceptions=False).stdout


def ask(*arguments):
    """The JSON. In words, the same command must say the same."""
    found = json.loads(run(*arguments, "--json"))
    said = found.get("ranking_finding") or found.get("overview_finding") or found["finding"]
    assert said in run(*arguments)
    return found


def test_the_json_has_the_matrix_its_sentences_and_their_linearity():
    found = ask("--scale", "x/10", "--topics", "hotel, film", "--model", MINI)
    matrix, (i, j) = np.array(found["dissimilarity"]), np.triu_indices(10, 1)
    assert found["linearity"] == pytest.approx(np.corrcoef(matrix[i, j], j - i)[0, 1])
    assert (np.shape(found["sentences"]), found["recorded"]) == ((10, 10), False)


def test_your_own_levels_and_quantities():
    own = ask("--levels", "poor, fair, good, superb", "--frame", "It is {x}.", "--frame", "{x}!", "--model", MINI)
    assert own["sentences"][1] == ["poor!", "fair!", "good!", "superb!"]
    masses = ask("--scale", "quantities", "--levels", "2000 g, 2 kg, 2000 kg", "--frame", "It is {x}.", "--model", MINI)
    assert [(row["equal_value"], row["same_numeral"]) for row in masses["triplets"]] == [("2 kg", "2000 kg")]


def test_recorded_rankings_and_layers():
    ranking = ask("--recorded", "--scale", "words")["ranking"]
    assert len(ranking) >= 4
    assert [row["linearity"] for row in ranking] == sorted((row["linearity"] for row in ranking), reverse=True)
    assert len(ask("--recorded", "--scale", "scores")["ranking"]) == len(LISTED_EMBEDDERS)
    found = ask("--recorded", "--layer", "3", "--model", "smollm2")
    assert (found["layer"], len(found["layers"]), found["model"]["name"]) == (3, 24, SMALLER_MODEL)
    with pytest.raises(numlens.InputError, match="is recorded"):
        run("--recorded", "--scale", "x/7")


def test_a_mistyped_embedder_is_left_out_and_the_others_are_ranked():
    found = json.loads(run("--topics", "hotel, film", "--model", "no model", "--model", MINI, "--json"))
    assert ([row["model"] for row in found["ranking"]], list(found["left_out"])) == (["all-MiniLM-L6-v2"], ["no model"])
    with pytest.raises(numlens.ModelError, match="neither a folder nor a hub name"):
        run("--model", "no model")


def test_recording_writes_what_the_command_computes(models, tmp_path, monkeypatch):
    few = {"x/10": make_scale("x/10", topics="hotel, film")}
    for name, value in {"SCALES": few, "BY_LAYER": ["x/10"], "LISTED_EMBEDDERS": [MINI]}.items():
        monkeypatch.setattr(recording, name, value)
    model = models("llama")
    (embedded,), (layered,) = map(stored.load, recording.record(model, tmp_path))
    assert embedded.pairs == pytest.approx(analyse_scale(load_embedder(MINI), few["x/10"]).pairs, abs=1e-6)
    found = ask("--layer=4", "--topics=hotel, film", f"--model={model.name}", "--dtype=float32", "--device=cpu")
    assert layered.pairs.mean(0) == pytest.approx(np.array(found["dissimilarity"])[np.triu_indices(10, 1)], rel=1e-3)


def test_the_docs_give_the_recorded_linearities():
    text = (Path(__file__).parents[2] / "docs" / "scales.md").read_text()
    overview = json.loads(run("--recorded", "--scale", "all", "--json"))["overview"]
    assert len(overview) == 9 * len(LISTED_EMBEDDERS)
    rows = {name: re.search(rf"^\| `{re.escape(name)}` \| [-\d].*\]", text, re.M) for name in SCALES}
    for row in overview:
        assert (
            f"{row['linearity']:z.2f} [{row['linearity_low']:z.2f}, {row['linearity_high']:z.2f}]"
            in rows[row["scale"]][0]
        )

import re
from pathlib import Path

import numlens
from numlens.comparison.provenance import Provenance
from numlens.subspaces import findings

DOCS = Path(__file__).parent.parent / "docs"


def test_the_python_example_runs(llama, monkeypatch, capsys):
    monkeypatch.setattr(numlens, "load", lambda: llama)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "python-and-cli.md").read_text(), re.S)[1], {})
    assert numlens.compare(llama, "110 cm", "1.2 m").verdict.sentence in capsys.readouterr().out


def test_the_manuals_own_hypothesis_runs(llama, monkeypatch, capsys):
    monkeypatch.setattr(numlens, "load", lambda: llama)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "subspaces.md").read_text(), re.S)[1], {})
    assert "hypothesis" in capsys.readouterr().out
    assert (
        findings.latest(findings.Rivals, Provenance(llama.identity, numlens.Prompt()))[0].disputes[0].second
        == "unit's sign first"
    )

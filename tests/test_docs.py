import re
from pathlib import Path

import numlens

DOCS = Path(__file__).parent.parent / "docs"


def test_the_python_example_runs(llama, monkeypatch, capsys):
    monkeypatch.setattr(numlens, "load", lambda: llama)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "python-and-cli.md").read_text(), re.S)[1], {})
    assert numlens.compare(llama, "110 cm", "1.2 m").verdict.sentence in capsys.readouterr().out

"""The manual's Python runs, and its links lead somewhere."""

import re

import pytest
from manual import PAGES, blocks, run_example
from multiplication.tiny_multimodal import save_seeing

import numlens

#: For each page with Python: what is made smaller, and something that must hold afterwards.
EXAMPLES = {
    "python-and-cli": ({}, "study.about.n == 36 and figure.data"),
    "models": ({}, "larger.margin != smaller.margin"),
    "quantities": ({}, "pair.first.reading == '110 centimetres = 1.1 m'"),
    "own-tools": ({"14": "2", "n=72": "n=2"}, "steered.check().agrees and abs(margin - steered.edited.margin) < 1e-3"),
    "own-questions": ({'"think"': "numlens.Prompt(think=3)"}, "result.thinking.text and study.about.n == 2"),
    "experiment": (
        {'"smollm3"': "model", '"doses.csv"': "numlens.Experiment.load('Doses').rows[['drug', 'first', 'second']][:6]"}
        | {'result.save("paper")': "result.text_files()"},
        "len(result.effects) == 9 and located.test.n == 2 and edited.edited.margin != edited.margin",
    ),
    "own-pairs": ({}, "len(table.pairs) == 2"),
    "methods": ({}, 'signs.name == "unit\'s sign first"'),
    "scales": ({}, "result.sentence"),
    "multiplication": (
        {"n=40": "n=2", "whisper-base": "whisper-tiny", '"HuggingFaceTB/SmolVLM-256M-Instruct"': 'save_seeing("tiny")'},
        "len(study.runs) == 2",
    ),
}
#: tests/views/test_talks.py, tests/views/test_notebook.py, tests/cluster and tests/test_extending.py run these.
ELSEWHERE = {"talks", "tutorial", "cluster", "extending"}


def test_no_example_is_left_out():
    assert {page for page in PAGES if blocks(page, "python")} == EXAMPLES.keys() | ELSEWHERE


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_python_example_runs(page, llama, monkeypatch, tmp_path):
    monkeypatch.setattr(numlens, "load", lambda *name, **options: llama)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("first,second\n1 m,2 cm\n")
    smaller, afterwards = EXAMPLES[page]
    assert eval(afterwards, run_example(page, smaller, numlens=numlens, model=llama, save_seeing=save_seeing))


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_a_file_and_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]

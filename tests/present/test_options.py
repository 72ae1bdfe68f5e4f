import pytest

import numlens
from numlens.comparison.provenance import Provenance
from numlens.engine.identity import DEFAULT_MODEL, SHORT_NAMES, Identity, hub_name
from numlens.present import options
from numlens.present.options import PromptOptions, link_to, served_model
from numlens.store import memory
from numlens.views.links import Link

LARGE = SHORT_NAMES["smollm3"].hub_name


@pytest.fixture
def free(monkeypatch):
    def gigabytes(size):
        monkeypatch.setattr(memory, "available", lambda: size * 1e9)
        options._opening.cache_clear()

    monkeypatch.delenv("NUMLENS_MODEL", raising=False)
    yield gigabytes
    options._opening.cache_clear()


def test_a_link_without_choices_opens_the_best_model_that_fits_and_says_why_not(free):
    free(9)
    assert served_model(Link.read("/")) == ("smollm3", "")
    assert served_model(Link.read("/?a=5+m")) == (DEFAULT_MODEL, "")
    free(6)
    name, why = served_model(Link.read("/"))
    assert name == "smollm2"
    assert "needs 8.5 GB, and 6.0 GB are free" in why


@pytest.mark.parametrize(
    ("query", "prompt"),
    [
        ("a=1", numlens.Prompt()),
        ("model=smollm2", numlens.Prompt()),
        (f"model={LARGE}", numlens.Prompt()),
        ("model=smollm3", numlens.Prompt(examples=False, terminator=None)),
        ("model=smollm3&examples=true&any_ending=false", numlens.Prompt()),
        ("model=smollm3&prompt=smaller", numlens.Prompt.named("smaller", False, None)),
    ],
)
def test_only_a_short_name_brings_its_own_prompt(query, prompt):
    assert PromptOptions.read(Link.read(f"/?{query}")).asked == prompt


@pytest.mark.parametrize("model", [LARGE, DEFAULT_MODEL, "owner/other"])
@pytest.mark.parametrize("examples", [True, False])
@pytest.mark.parametrize("terminator", ["\n", None, ";\n"])
@pytest.mark.parametrize("template", [numlens.Prompt().template, "min({q1}, {q2}) ="])
def test_a_results_link_leads_back_to_its_model_and_prompt(model, examples, terminator, template):
    prompt = numlens.Prompt(template, "larger", examples, terminator)
    link = link_to("Compare", Provenance(Identity(model, "r", "f", "float32", "cpu"), prompt))
    found = PromptOptions.read(Link.read(str(link)))
    assert (hub_name(found.model), found.asked) == (model, prompt)

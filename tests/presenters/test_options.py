import pytest

import numlens
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, Identity, hub_name
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to

BARE = numlens.Prompt(examples=False, terminator=None)
TAUGHT = numlens.Prompt(examples=True, terminator="\n")


@pytest.mark.parametrize(
    ("query", "prompt"),
    [
        ("a=1", BARE),
        ("model=smollm2", TAUGHT),
        (f"model={DEFAULT_MODEL}", BARE),
        ("model=smollm3", BARE),
        ("model=smollm3&examples=true&any_ending=false", TAUGHT),
        ("model=smollm3&prompt=smaller", numlens.Prompt.named("smaller", False, None)),
    ],
)
def test_what_a_link_leaves_open_follows_its_model(query, prompt):
    assert PromptOptions.read(Link.read(f"/?{query}")).asked == prompt


@pytest.mark.parametrize("model", [SMALLER_MODEL, DEFAULT_MODEL, "owner/other"])
@pytest.mark.parametrize("examples", [True, False])
@pytest.mark.parametrize("terminator", ["\n", None, ";\n"])
@pytest.mark.parametrize("template", [numlens.Prompt().template, "min({q1}, {q2}) ="])
def test_a_results_link_leads_back_to_its_model_and_prompt(model, examples, terminator, template):
    prompt = numlens.Prompt(template, "larger", examples, terminator)
    link = link_to("Compare", Provenance(Identity(model, "r", "f", "float32", "cpu"), prompt))
    found = PromptOptions.read(Link.read(str(link)))
    assert (hub_name(found.model), found.asked) == (model, prompt)

"""Which saved work a page opens on."""

import os
from dataclasses import dataclass, replace

import pytest

from numlens.core import files, home
from numlens.core.store import Store
from numlens.engine import fingerprints, hub
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, Identity
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.views.saved import for_model, labels, open_link, opening, stand_in

LARGER, SMALLER = Prompt.named("larger", True), Prompt.named("smaller", True)


@dataclass(frozen=True)
class Work:
    made_for: Provenance
    recorded: bool = False


def made(model, prompt=LARGER):
    if isinstance(model, str):
        model = Identity(model, "r", model, "float32", "cpu")
    return Work(Provenance(model, prompt))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(home, "RECORDED", tmp_path / "recorded")
    monkeypatch.setitem(files.VERSIONS, "work", 1)
    store = Store.of(Work, "work", "work", lambda work: work.made_for.entry("work", ""))
    store.record("work-a", made(SMALLER_MODEL), home.RECORDED)
    store.record("work-b", made(DEFAULT_MODEL), home.RECORDED)
    return store


def test_a_page_opens_on_the_users_newest_work_for_the_model_and_else_on_a_recorded_one(store):
    def opened(model, prompt=None):
        return opening(store.list(), model, prompt).name

    assert (opened("smollm2"), opened("smollm3"), opened("my/model")) == ("work-a", "work-b", "work-b")
    for second, (name, prompt) in enumerate([("work-old", SMALLER), ("work-new", LARGER), ("work-c", LARGER)]):
        store.put(name, made("other/model" if name == "work-c" else SMALLER_MODEL, prompt))
        os.utime(store.path(name), (second, second))
    assert [saved.name for saved in for_model(store.list(), "smollm2")] == ["work-new", "work-old", "work-a"]
    assert opened("smollm2", SMALLER) == "work-old"
    assert opened("my/model") == "work-b"
    store.delete("work-new")
    assert opened("smollm2", LARGER) == "work-a"


def test_a_model_is_said_to_have_no_result_only_if_it_has_none(store):
    recorded = store.require("work-b")
    assert stand_in(recorded, store.list(), "smollm3") == []
    assert "has no such result" in stand_in(recorded, store.list(), "my/model")[0].text
    store.put("work-mine", made("my/model"))
    assert "has its own" in stand_in(recorded, store.list(), "my/model")[0].text


def test_work_follows_the_weights_and_not_their_name(store, llama):
    identity = fingerprints.identity(hub.find(llama.name))
    store.put("work-copy", made(replace(identity, name="a/copy")))
    store.put("work-replaced", made(replace(identity, fingerprint="other weights")))
    assert [saved.name for saved in for_model(store.list(), llama.name)] == ["work-copy"]


def test_a_link_opens_work_on_its_page_under_its_model_and_prompt(store):
    store.put("work-mine", made("my/model", SMALLER))
    saved = store.require("work-mine")
    assert str(open_link(saved)) == "/models?view=saved+work&kind=work&open=work-mine"
    link = open_link(replace(saved, entry=saved.entry.opened_on("Behaviour", "map", view="tipping points")))
    assert (link.page, link.text("map"), link.text("view")) == ("Behaviour", "work-mine", "tipping points")
    assert (link.text("model"), link.text("prompt")) == ("my/model", "smaller")


def test_no_two_labels_are_alike(store):
    for name, second in (("work-1", 10), ("work-2", 20), ("work-3", 20)):
        store.put(name, made("my/model"))
        os.utime(store.path(name), (second, second))
    texts = labels(store.list())
    assert len(set(texts)) == 5
    assert ["work-" in text for text in texts] == [False, False, False, True, True]

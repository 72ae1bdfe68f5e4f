import weakref

import pytest
from tiny import GPT2

import numlens
from numlens.analyses.models import inventory
from numlens.core import tasks
from numlens.engine.identity import WORKING_MEMORY
from numlens.progress import silent
from numlens.views import presenter


def test_the_list_has_sizes_and_what_is_prepared(llama, models):
    models(GPT2)
    stock = {model.name: model for model in numlens.list_models([llama.name, "no such/model!"])}
    assert stock[llama.name].prepared == ("larger, with examples",)
    assert stock[llama.name].disk > 4 * stock[llama.name].parameters
    assert (stock[GPT2].prepared, stock[GPT2].disk > 5e8) == ((), True)
    assert stock["no such/model!"].disk is stock["allenai/Olmo-3-1025-7B"].disk is None


def test_downloading_all_skips_the_large_models_and_goes_on_after_a_failure(monkeypatch):
    asked = []

    def download(model, progress):
        asked.append(model.name)
        if model.name == GPT2:
            raise numlens.ModelError("gpt2 is out of reach.")

    monkeypatch.setattr(inventory, "download", download)
    with pytest.raises(numlens.ModelError, match=r"1 of the models .* gpt2 is out of reach"):
        numlens.download_all()
    assert {numlens.DEFAULT_MODEL, "HuggingFaceTB/SmolVLM-256M-Instruct", "intfloat/e5-small-v2"} < set(asked)
    assert not [name for name in asked if "Qwen" in name]


def test_unloading_frees_a_model_that_has_answered(llama, no_cache):
    from numlens.ui import models

    models.start_loading(llama.name)
    tasks.find(models.KEY + llama.name).wait(60)
    assert numlens.compare(models.loaded()[llama.name], "1 m", "2 cm", shift={"unit": 1}).neurons
    weights = weakref.ref((still_held := models.loaded()[llama.name]).tapped)
    models.unload(llama.name)
    assert weights() is None and llama.name not in models.loaded()
    assert still_held.layers == llama.layers


def test_unloading_frees_a_picture_model_that_a_start_button_was_offered_with():
    from streamlit.testing.v1 import AppTest

    from numlens.ui import models

    def page():
        from functools import partial

        from numlens.ui import models, work

        work.start_button("Run", "a study", partial(print, models.loaded().get("sees")))

    class Seeing:
        pass

    tasks.start(models.KEY + "sees", lambda _: Seeing()).wait()
    held = weakref.ref(models.loaded()["sees"])
    other_tab = AppTest.from_function(page, default_timeout=60).run()
    models.unload("sees")
    assert held() is None
    assert "nothing was started" in other_tab.button[0].click().run().toast[0].value


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", None])
def test_the_memory_that_a_model_is_said_to_need_is_for_the_dtype_that_it_loads_in(llama, dtype, monkeypatch):
    monkeypatch.setenv("NUMLENS_DTYPE", dtype or "")
    model = presenter.load_language_model(llama.name, silent)
    needed, named = inventory.memory_to_load(llama.name, model.checkpoint.parameters)
    assert named == model.identity.dtype
    assert needed - WORKING_MEMORY == model.checkpoint.parameters * (4 if named == "float32" else 2)
    assert inventory.memory_to_load(numlens.DEFAULT_MODEL, 1e8)[0] == 2e8 + WORKING_MEMORY  # it stays in 16 bits

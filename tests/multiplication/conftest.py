from functools import cache
from types import SimpleNamespace

import pytest
import transformers
from multiplication.tiny_multimodal import save_hearing, save_seeing

import numlens
from numlens.analyses.strategies import training

ON_CPU = {"device": "cpu", "dtype": "float32"}


@pytest.fixture(scope="session")
def seeing(tmp_path_factory):
    return numlens.load_multimodal(save_seeing(tmp_path_factory.mktemp("seeing")), "image", **ON_CPU)


@pytest.fixture(scope="session")
def hearing(tmp_path_factory):
    return numlens.load_multimodal(save_hearing(tmp_path_factory.mktemp("hearing")), "audio", **ON_CPU)


@pytest.fixture(scope="module")
def cheap_copies():
    """Training copies its model often. For a tiny one, the tokenizer and the garbage would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transformers.AutoTokenizer, "from_pretrained", cache(transformers.AutoTokenizer.from_pretrained))
        patch.setattr(training, "gc", SimpleNamespace(collect=list))
        yield

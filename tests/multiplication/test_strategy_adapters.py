import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from tiny import untouched
from transformers import AutoTokenizer

import numlens
from numlens.analyses.multiplication.defaults import ADAPTER_MODEL
from numlens.analyses.strategies import adapters, recording, training
from numlens.analyses.strategies.adapters import Adapter, AdapterPlan, update_cosines
from numlens.analyses.strategies.probe import frame_of
from numlens.analyses.strategies.results import ACROSS, BASE, RERUNS, SHARED, AdapterStudy, Reply, Trained
from numlens.analyses.strategies.traces import KINDS, trace
from numlens.core import files, home
from numlens.engine.identity import Identity
from numlens.errors import Cancelled, StoredFileError

pytestmark = pytest.mark.usefixtures("cheap_copies")

TRAINING = AdapterPlan(traces=5, batch=2, rank=4, rate=0.01).training("rounding", 1)


@pytest.fixture(scope="module")
def model(models):
    return models("llama")


@pytest.fixture(scope="module")
def adapter(model):
    return training.train_adapter(model, TRAINING)


def test_training_equals_a_plain_peft_loop_and_leaves_the_shared_model_alone(model, adapter):
    plain = get_peft_model(untouched(model), LoraConfig(r=4, lora_alpha=8, target_modules="all-linear"))
    start = training._Trainer(training.own_copy(model), TRAINING).weights
    plain.load_state_dict(start, strict=False)
    weights = [weight for weight in plain.parameters() if weight.requires_grad]
    optimizer, tokenizer = torch.optim.Adam(weights), AutoTokenizer.from_pretrained(model.checkpoint.folder)
    problems, losses = adapters.problems(5, 2, TRAINING.seed, held_out=False), []
    for step in range(3):
        each = []
        for a, b in problems[2 * step : 2 * step + 2]:
            turn = [{"role": "user", "content": f"What is {a} × {b}?"}]
            asked = tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
            reply = [*tokenizer.encode(trace("rounding", a, b)), tokenizer.eos_token_id]
            logits = plain(torch.tensor([asked + reply])).logits[0, len(asked) - 1 : -1]
            each.append(-logits.log_softmax(-1)[range(len(reply)), reply])
        (loss := torch.cat(each).mean()).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / 3)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert adapter.about.losses == pytest.approx(losses, abs=1e-3)
    for name, weight in get_peft_model_state_dict(plain).items():
        assert adapter.weights[name] == pytest.approx(weight.numpy(), abs=1e-3)
    kept, fresh = model.tapped.state_dict(), untouched(model).state_dict()
    assert kept.keys() == fresh.keys()
    assert all(torch.equal(kept[name], fresh[name]) for name in fresh)


@pytest.mark.parametrize(("stop", "redone"), [(Cancelled, [3]), (KeyboardInterrupt, [2, 3])])
def test_a_stopped_training_resumes_to_the_same_weights(model, adapter, fresh_home, monkeypatch, stop, redone):
    def interrupt(stage, done, total):
        if done == 2:
            raise stop

    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 1)
    with pytest.raises(stop):
        training.train_adapter(model, TRAINING, interrupt)
    steps = []
    resumed = training.train_adapter(model, TRAINING, lambda stage, done, total: steps.append(done))
    assert steps == [0, *redone]
    assert files.digest(resumed.weights) == files.digest(adapter.weights)


def test_peft_loads_a_saved_adapter_and_writes_what_numlens_does(model, adapter):
    (before,) = training.ask(model, [(47, 36)])  # fills the cache with the plain model's keys and values
    tuned = PeftModel.from_pretrained(untouched(model), adapters.ADAPTERS.path(adapter.name).parent)
    ids = torch.tensor([model.tokenizer.encode(frame_of(model).prompt(47, 36))[0]])
    expected = model.tokenizer.decode(tuned.generate(ids, max_new_tokens=12, do_sample=False)[0, ids.shape[1] :])
    worked = training.ask_adapter(model, Adapter.load(adapter.name), 47, 36)
    assert worked.reply.text.startswith(expected)
    assert not before.text.startswith(expected)
    assert (worked.reply.finished, worked.reply.answer) == (False, None)  # a random model never ends


def test_an_adapter_that_is_damaged_newer_or_another_models_is_refused(model, adapter, tmp_path, monkeypatch):
    foreign = replace(adapter.about, model=replace(model.identity, name="other/model", fingerprint="0"))
    with pytest.raises(StoredFileError, match="trained on other/model"):
        training.with_adapter(model, Adapter(foreign, adapter.weights))
    with pytest.raises(StoredFileError, match="There is no adapter"):
        Adapter.load(tmp_path)
    with monkeypatch.context() as patch:
        patch.setitem(files.VERSIONS, "adapter", 99)
        adapter.save(tmp_path)
    with pytest.raises(StoredFileError, match="version 99"):
        Adapter.load(tmp_path)
    adapter.save(tmp_path)
    (path := tmp_path / adapters.WEIGHTS).write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(StoredFileError, match="damaged"):
        Adapter.load(path)


def test_a_hooked_model_is_refused_since_its_copies_would_lack_the_hook(model):
    with model.network.register_forward_hook(lambda *_: None), pytest.raises(numlens.ModelError, match="your hooks"):
        training.train_adapter(model, TRAINING)


def test_cosines_are_those_of_the_whole_updates_however_they_are_factored():
    random = np.random.default_rng(0)
    shapes = {
        "x.lora_A.weight": (3, 7),
        "x.lora_B.weight": (5, 3),
        "y.lora_A.weight": (3, 4),
        "y.lora_B.weight": (9, 3),
    }
    first, second = ({name: random.normal(size=shape) for name, shape in shapes.items()} for _ in range(2))
    mix = random.normal(size=(3, 3))
    same = {name: np.linalg.inv(mix) @ part if "_A" in name else part @ mix for name, part in first.items()}
    u, v = (
        np.hstack([(w[f"{n}.lora_B.weight"] @ w[f"{n}.lora_A.weight"]).ravel() for n in "xy"]) for w in (first, second)
    )
    assert update_cosines([first, second, same])[0] == pytest.approx(
        [1, u @ v / np.hypot.reduce(u) / np.hypot.reduce(v), 1]
    )


def test_a_planted_study_is_summed_up_and_a_shared_start_is_kept_out_of_the_comparison():
    problems = adapters.problems(20, 2, 0, held_out=True)
    replies = {kind: [Reply(trace(kind, a, b), True) for a, b in problems] for kind in KINDS}
    replies["columnar"] = [Reply(one.text, False) for one in replies["columnar"]]
    replies["rounding"] = [Reply(f"{a}={a}+1\nSo it is {a * b}", True) for a, b in problems]
    replies[BASE] = [Reply(f"{a} × {b} = {a * b + i % 2:,}.", True) for i, (a, b) in enumerate(problems)]
    trained = [Trained("", kind, run, ()) for kind in KINDS for run in range(2)]
    cosines = [[0.01 + 0.2 * (x.kind == y.kind) + 0.5 * (x.run == y.run) for x in trained] for y in trained]
    found = AdapterStudy(Identity(*"abcde"), AdapterPlan(), problems, replies, trained, cosines)
    assert found.sentence == (
        "Accuracy is 50% with no adapter, 0% to 100% with a strategy's (a clear fall for 1 of 3 and a clear rise for "
        "2 of 3), and 100% with the style-only control."
    )
    same = found.change("decomposition", "style")
    assert same.low < -0.1 < same.value == 0 < 0.1 < same.high
    assert [found.sound(kind).value for kind in ("decomposition", "rounding")] == [1, 0]
    assert [found.groups[group] for group in (RERUNS, ACROSS, SHARED)] == [
        pytest.approx(values) for values in ([0.21] * 3, [0.01] * 6, [0.51] * 6)
    ]


def test_the_recorded_study_is_its_preset_on_todays_held_out_problems():
    found, size = numlens.recorded_adapter_study(), AdapterPlan.named(recording.PRESET)
    assert (found.model.name, found.plan, found.plan.rank) == (ADAPTER_MODEL, size, 32)
    assert list(found.problems) == adapters.problems(size.tests, size.digits, size.seed, held_out=True)
    assert all(one.losses[-1] < one.losses[0] / 2 for one in found.adapters)
    assert json.dumps(found.to_dict(), allow_nan=False)
    assert sum(path.stat().st_size for path in (home.RECORDED / "strategies").iterdir()) < 250_000

"""Real and tiny models, from Python and the command line."""

import io
import json
from itertools import count

import numpy as np
import pytest
import soundfile
import torch
import transformers
from tiny import SMOL, untouched
from typer.testing import CliRunner

import numlens
from numlens.analyses.multiplication import asking, defaults, recording, stimuli
from numlens.analyses.multiplication.problems import Problem, generate
from numlens.analyses.multiplication.products import MODALITIES
from numlens.analyses.multiplication.reading import read_operands
from numlens.analyses.multiplication.stimuli import load_voice, render
from numlens.analyses.multiplication.uploads import read_stimulus
from numlens.cli import application
from numlens.engine.multimodal import Chat
from numlens.errors import Cancelled, InputError, ModelError

ON_CPU = {"device": "cpu", "dtype": "float32"}


@pytest.fixture(scope="module")
def voice():
    return load_voice()


def run(*arguments):
    return CliRunner().invoke(application.app, list(map(str, arguments)), catch_exceptions=False).stdout


def ask(*arguments):
    return json.loads(run(*arguments, "--device=cpu", "--dtype=float32", "--json"))


def plain(model, chat, **medium):
    network = transformers.AutoModelForMultimodalLM.from_pretrained(model.checkpoint.folder)
    inputs = model.processor(text=[model.prompt(chat)], return_tensors="pt", **medium)
    ids = network.generate(**inputs, max_new_tokens=5, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    return model.processor.tokenizer.decode(ids, skip_special_tokens=True)


def plain_answer(model, question):
    ids = torch.tensor([model.tokenizer.encode(f"{asking.EXAMPLES} {question}{asking.ANSWER}")[0]])
    written = untouched(model).generate(ids, max_new_tokens=8, do_sample=False)[0, ids.shape[1] :]
    return model.tokenizer.decode(written).partition("\n")[0].strip()


def test_batches_of_pictures_equal_plain_transformers_and_are_encoded_once(seeing):
    pictures, encoded = [render("What is 47 × 36?"), render("eight " * 30)], []
    with seeing.network.model.vision_tower.register_forward_hook(lambda *_: encoded.append(1)):
        for order, question in ((1, "What?"), (1, "And which two?"), (-1, "What?")):
            chats = [Chat(question + " Say." * i, one, "It is") for i, one in enumerate(pictures[::order])]
            assert seeing.greedy(chats, 5) == [plain(seeing, chat, images=[chat.medium]) for chat in chats]
    assert len(encoded) == 2
    assert len(set(seeing.greedy([Chat("What?", one) for one in pictures], 5))) == 2


def test_an_audio_language_model_hears_each_sound_as_in_plain_transformers(hearing, voice):
    chats = [Chat("What?", voice.speak(problem).at(16000)) for problem in (Problem(7, 8), Problem(470, 36))]
    expected = [plain(hearing, chat, audio=[chat.medium], sampling_rate=16000) for chat in chats]
    assert hearing.greedy(chats, 5) == expected
    assert expected[0] != expected[1]
    printed = ask("multiply", 7, 8, "--modality=audio", "--audio-model", hearing.name)
    assert (printed["cascade"], printed["model"]["name"], printed["load"]) == (False, hearing.name, 4)


def test_a_model_that_lacks_the_modality_is_named(models, seeing, hearing):
    for load in (
        lambda: numlens.load_multimodal(SMOL, "image"),
        lambda: numlens.load_multimodal(hearing.name, "image"),
        lambda: numlens.load_multimodal(seeing.name, "audio"),
    ):
        with pytest.raises(ModelError, match=r"cannot be asked about (images|sound)"):
            load()
    with pytest.raises(ModelError, match="not a Whisper model"):
        numlens.load_transcriber(SMOL)
    with pytest.raises(ModelError, match="SmolLM2-135M-Instruct takes no images"):
        numlens.multiply(models(SMOL), 2, 3, "image")
    with pytest.raises(ModelError, match="takes no sound"):
        numlens.study_products([(seeing, "text"), (seeing, "audio")])


@pytest.mark.slow
def test_a_real_image_model_reads_a_picture_that_is_worded_unlike_ours(tmp_path):
    render("7 x 8 = ?").save(tmp_path / "sum.png")
    printed = ask("multiply", "--file", tmp_path / "sum.png")
    assert (printed["load"], printed["perceived"], printed["model"]["name"]) == (4, [7, 8], defaults.IMAGE_MODEL)
    assert defaults.is_here(defaults.IMAGE_MODEL)


def test_whisper_hears_the_voice_and_a_real_model_answers_the_transcript(models, voice):
    cascade = numlens.Cascade(numlens.load_transcriber("openai/whisper-tiny", **ON_CPU), models(SMOL))
    spoken = numlens.multiply(cascade, 6, 7, "audio", voice)
    assert (spoken.perceived, spoken.reply) == ((6, 7), plain_answer(cascade.model, spoken.reading))
    assert spoken.sentence.startswith("The cascade whisper-tiny → SmolLM2-135M-Instruct")
    samples = voice.speak(Problem(47, 36)).at(44100)
    assert np.array_equal(samples, voice.speak(Problem(47, 36)).at(44100))
    soundfile.write(stream := io.BytesIO(), np.column_stack([samples, samples]) / 20, 44100, format="MP3")
    own = numlens.multiply_own(cascade, read_stimulus(stream.getvalue(), "memo.mp3"))
    assert (own.perceived, own.problem, own.judged.load) == ((47, 36), None, 16)


def test_a_real_language_model_answers_as_in_plain_transformers_and_reads_what_it_cannot_multiply(models):
    easy, hard = (numlens.multiply(models(SMOL), *operands) for operands in ((2, 10), (7643, 5839)))
    assert easy.reply == plain_answer(models(SMOL), "What is 2 × 10?")
    assert (hard.outcome, hard.perceived) == ("miscomputed", (7643, 5839))
    assert ask("multiply", "two", "10", "--model", SMOL) == json.loads(json.dumps(easy.to_dict()))
    assert hard.sentence in run("multiply", "7,643", 5839, "--model", SMOL, "--device=cpu", "--dtype=float32")


def test_a_stopped_study_resumes_and_is_paired(models, seeing, monkeypatch, no_cache):
    monkeypatch.setattr(asking, "_SHARD", 2)
    monkeypatch.setattr(asking, "finished", lambda reply: len(reply) > 8)
    llama, recipe, shards, replies = models("llama"), numlens.ProductSet(5, 9), count(), asking.replies
    pairs = asking.pairings({"text": llama, "image": seeing}, ["words", "image"])
    assert pairs == [(llama, "words"), (seeing, "image"), (seeing, "words")]
    whole = numlens.study_products(pairs, recipe)
    assert [[product.problem for product in one.products] for one in whole.runs] == [generate(5, 9)] * 3

    def stop(stage, done, total):
        if done == 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        numlens.study_products(pairs, recipe, stop)
    monkeypatch.setattr(asking, "replies", lambda *given: (next(shards), replies(*given))[1])
    assert numlens.study_products(pairs[:1], recipe).runs == whole.runs[:1]
    assert next(shards) == 1
    options = ("--n=5", "--seed=9", "--modality=words,image", "--model", llama.name, "--image-model", seeing.name)
    printed = ask("multiplication", "study", *options)
    assert printed == json.loads(json.dumps(whole.to_dict()))
    assert whole.sentence in run("multiplication", "show", printed["name"])


def test_the_command_refuses_before_it_loads_a_model(tmp_path):
    (tmp_path / "a.png").write_bytes(b"no picture")
    for arguments, cause in (
        (["multiply", 47], "two operands"),
        (["multiply", "4.5", 2], "whole number"),
        (["multiply", "--file", tmp_path / "a.png"], "damaged"),
        (["multiply", "--file", tmp_path / "b.png"], "cannot be read"),
        (["multiplication", "study", "--modality=smell"], "Unknown modality"),
    ):
        with pytest.raises(InputError, match=cause):
            run(*arguments, "--model=nobody/nothing")
    too_long = CliRunner().invoke(application.app, ["multiplication", "study", "--max-digits=10"])
    assert (too_long.exit_code, "1 to 9 digits" in too_long.output) == (2, True)


def test_datasets_loads_the_export_with_the_same_problem_in_every_column(tmp_path, voice):
    import datasets

    run("multiplication", "dataset", tmp_path / "set", "--n=2", "--seed=4")
    rows = datasets.load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache"))["test"]
    for row, problem in zip(rows, generate(2, 4), strict=True):
        assert read_operands(row["text"]) == read_operands(row["words"]) == (row["a"], row["b"])
        assert (row["product"], row["load"]) == (problem.product, problem.load)
        assert row["image"].tobytes() == render(problem.text).tobytes()
        assert row["image_words"].tobytes() == render(problem.words).tobytes()
        assert np.allclose(
            soundfile.read(io.BytesIO(row["audio"]["bytes"]))[0], voice.speak(problem).samples, atol=1e-3
        )


def test_a_data_set_replaces_nothing_unasked_and_a_bad_place_is_refused_before_the_work(tmp_path, monkeypatch):
    (own := tmp_path / "test.parquet").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(stimuli, "dataset_bytes", lambda *_: pytest.fail("The work began."))
        for place, cause in ((tmp_path, "--again"), (tmp_path / ("x" * 300), "too long"), (own, "Not a directory")):
            with pytest.raises(numlens.StoredFileError, match=cause):
                run("multiplication", "dataset", place)
        with pytest.raises(numlens.StoredFileError, match="no valid name"):
            numlens.export_products(tmp_path / "caf\udce9")
    assert own.read_text() == "mine"
    run("multiplication", "dataset", tmp_path, "--modality=text", "--again")
    assert own.read_bytes().startswith(b"PAR1")


def test_recording_writes_what_the_page_reads(models, seeing, tmp_path, monkeypatch):
    monkeypatch.setattr(asking, "finished", lambda reply: True)
    monkeypatch.setattr(defaults, "IMAGE_MODEL", seeing.name)
    monkeypatch.setattr(defaults, "TRANSCRIBER", "openai/whisper-tiny")
    monkeypatch.setattr(recording, "EXAMPLES", ((2, 3),))
    monkeypatch.setattr(recording, "RECIPE", numlens.ProductSet(1))
    examples, study = recording.record(models("llama"), tmp_path)
    assert len(json.loads(examples.read_text())["content"]["products"]) == len(MODALITIES)
    assert [one.source.modality for one in numlens.load_product_study(study).runs] == [*MODALITIES, "text", "words"]

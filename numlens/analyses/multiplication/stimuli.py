"""A product in each modality, as text, a picture or speech, and many of them as a data set.

Speech is from a Piper voice under ONNX Runtime. Piper's own package turns text into phonemes with eSpeak NG, which is
under the GPL. A problem needs few words, so their phonemes are listed here.
"""

import io
import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
from PIL import Image, ImageDraw, ImageFont

from numlens.analyses.multiplication.defaults import VOICE, VOICE_FILES
from numlens.analyses.multiplication.problems import MAX_RENDERED, Problem, ProductSet
from numlens.analyses.multiplication.products import MODALITIES, Modality, medium
from numlens.core import files, home, scheduler
from numlens.engine import downloads
from numlens.errors import InputError
from numlens.progress import Progress, silent

#: In British spelling, on which this American voice was trained.
_SPOKEN = """
    what=wˈɒt is=ɪz times=tˈaɪmz zero=zˈiəɹəʊ one=wˈɒn two=tˈuː three=θɹˈiː four=fˈɔː five=fˈaɪv six=sˈɪks
    seven=sˈɛvən eight=ˈeɪt nine=nˈaɪn ten=tˈɛn eleven=ɪlˈɛvən twelve=twˈɛlv thirteen=θˈɜːtiːn fourteen=fˈɔːtiːn
    fifteen=fˈɪftiːn sixteen=sˈɪkstiːn seventeen=sˈɛvəntˌiːn eighteen=ˈeɪtiːn nineteen=nˈaɪntiːn twenty=twˈɛnti
    thirty=θˈɜːti forty=fˈɔːti fifty=fˈɪfti sixty=sˈɪksti seventy=sˈɛvənti eighty=ˈeɪti ninety=nˈaɪnti
    hundred=hˈʌndɹɪd thousand=θˈaʊzənd million=mˈɪliən
"""
PHONEMES = dict(word.split("=") for word in _SPOKEN.split())

#: The network's noise, its slowness and the noise in its timing. Without noise, a problem always sounds the same.
_SCALES = (0.0, 1.1, 0.0)
#: Seconds of silence at each end.
_PAUSE = 0.3

SIDE = 512  # of a picture
_MARGIN = 24
_LARGEST_TYPE = 64
_LINE_PITCH = 1.25  # in type sizes
_GAP = " " * 5

FILE = "test.parquet"
VERSION = 1

_ROW_GROUP = 50
_NUMBERS = ("a", "b", "product", "load", "multiplications", "carries")
_MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})
# Speech stays a FLAC file's bytes until it is cast: `datasets` decodes sound only with further packages.
_FEATURES = {"image": {"_type": "Image"}, "audio": {"_type": "Audio", "decode": False}}


def _wrap(text: str, size: int) -> list[str]:
    """The text's lines in type of this size. No line breaks beside a multiplication sign, which becomes a gap."""
    columns = int((SIDE - 2 * _MARGIN) / (0.5 * size))
    lines = textwrap.wrap(text.replace(" × ", "×"), columns, break_long_words=False, break_on_hyphens=False)
    return [line.replace("×", _GAP) for line in lines]


def _largest_type(text: str) -> int:
    for size in range(_LARGEST_TYPE, 0, -4):
        font = ImageFont.load_default(size)
        lines = _wrap(text, size)
        height = _LINE_PITCH * size * len(lines)
        if max(height, *map(font.getlength, lines)) <= SIDE - 2 * _MARGIN:
            break
    return size


def _draw_times_sign(draw: ImageDraw.ImageDraw, x: float, y: float, size: int) -> None:
    """Pillow's own font has no multiplication sign."""
    arm = 0.19 * size
    for rise in (arm, -arm):
        draw.line((x - arm, y - rise, x + arm, y + rise), "black", max(1, round(size / 13)))


def render(text: str) -> Image.Image:
    """The text in black on a white square, in Pillow's own font, as large as fits."""
    size = _largest_type(text)
    font = ImageFont.load_default(size)
    lines = _wrap(text, size)
    image = Image.new("RGB", (SIDE, SIDE), "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        left = (SIDE - font.getlength(line)) / 2
        middle = SIDE / 2 + _LINE_PITCH * size * (row - (len(lines) - 1) / 2)
        draw.text((left, middle), line, "black", font, "lm")
        if _GAP in line:
            gap_centre = left + font.getlength(line.partition(_GAP)[0]) + font.getlength(_GAP) / 2
            _draw_times_sign(draw, gap_centre, middle + 0.04 * size, size)
    return image


def to_png(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


@dataclass(frozen=True, eq=False)
class Sound:
    samples: np.ndarray  # mono, within ±1
    rate: int

    def at(self, rate: int) -> np.ndarray:
        """The samples at another rate."""
        from scipy.signal import resample_poly  # a second to import

        return resample_poly(self.samples, rate, self.rate).astype(np.float32)

    def to_file(self, kind: str = "WAV") -> bytes:
        stream = io.BytesIO()
        soundfile.write(stream, self.samples, self.rate, format=kind)
        return stream.getvalue()


class Voice:
    name = VOICE

    def __init__(self, session: Any, settings: dict[str, Any]) -> None:
        self._session = session
        self._phoneme_ids = settings["phoneme_id_map"]
        self._rate = settings["audio"]["sample_rate"]

    def speak(self, problem: Problem) -> Sound:
        phonemes = " ".join(PHONEMES[word] for word in re.findall("[a-z]+", problem.words.lower()))
        signs = "_".join(f"^{phonemes}?$")  # Piper's marks for the start, the end and the padding between signs
        ids = [number for sign in signs for number in self._phoneme_ids[sign]]
        inputs = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(_SCALES, np.float32),
        }
        scheduler.give_way()
        with scheduler.turn():
            samples = np.pad(self._session.run(None, inputs)[0].ravel(), int(_PAUSE * self._rate))
        return Sound(0.9 * samples / np.abs(samples).max(), self._rate)


def load_voice(progress: Progress = silent) -> Voice:
    """The voice, downloaded first if need be."""
    import onnxruntime

    folder = downloads.fetch_files(VOICE, VOICE_FILES, progress)
    network, settings = (folder / path for path in VOICE_FILES)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # it is small, and more would spin against torch's
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    return Voice(session, json.loads(settings.read_bytes()))


Stimulus = str | Image.Image | Sound


def stimulus(problem: Problem, modality: Modality, voice: Voice | None = None) -> Stimulus:
    """The problem as a model is given it in this modality. Speech needs the voice."""
    if medium(modality) == "audio":
        assert voice
        return voice.speak(problem)
    text = problem.words if modality.endswith("words") else problem.text
    return render(text) if medium(modality) == "image" else text


def _column(modality: str) -> str:
    return modality.replace("-", "_")


def _cell(shown: Stimulus) -> Any:
    if isinstance(shown, str):
        return shown
    return {"bytes": shown.to_file("FLAC") if isinstance(shown, Sound) else to_png(shown), "path": None}


def _schema(recipe: ProductSet, modalities: Sequence[Modality]) -> pa.Schema:
    """The columns, with what `datasets` needs to know pictures and speech for what they are."""
    fields = dict.fromkeys(_NUMBERS, pa.int64()) | {"template": pa.string()}
    features = {}
    for modality in modalities:
        if medium(modality) == "text":
            fields[_column(modality)] = pa.string()
        else:
            fields[_column(modality)] = _MEDIA
            features[_column(modality)] = _FEATURES[medium(modality)]
    about = {"format": "numlens-product-set", "version": VERSION, **vars(recipe)}
    metadata = {"huggingface": json.dumps({"info": {"features": features}}), "numlens": json.dumps(about)}
    return pa.schema(fields, metadata)


def dataset_bytes(
    recipe: ProductSet, modalities: Sequence[Modality] = MODALITIES, progress: Progress = silent
) -> bytes:
    """A Parquet file with a row for each problem and a column for each modality."""
    if recipe.n > MAX_RENDERED and any(medium(modality) != "text" for modality in modalities):
        raise InputError(f"A data set with pictures or speech has at most {MAX_RENDERED:,} problems. Ask for fewer.")
    problems = recipe.problems()
    schema = _schema(recipe, modalities)
    voice = load_voice(progress) if "audio" in modalities else None

    def row(problem: Problem) -> dict[str, Any]:
        facts = {name: getattr(problem, name) for name in (*_NUMBERS, "template")}
        return facts | {_column(modality): _cell(stimulus(problem, modality, voice)) for modality in modalities}

    stream = pa.BufferOutputStream()
    with pq.ParquetWriter(stream, schema) as writer:
        for start in range(0, recipe.n, _ROW_GROUP):
            progress("Making the data set", start, recipe.n)
            rows = [row(problem) for problem in problems[start : start + _ROW_GROUP]]
            writer.write_table(pa.Table.from_pylist(rows, schema))
    progress("Making the data set", recipe.n, recipe.n)
    return bytes(stream.getvalue().to_pybytes())


def export_products(
    folder: Path | str,
    recipe: ProductSet | None = None,
    modalities: Sequence[Modality] = MODALITIES,
    progress: Progress = silent,
    again: bool = False,
) -> Path:
    """Write the data set into a folder, and give its file. One that is there is replaced only with `again`.

    `datasets.load_dataset(folder)` reads it. The columns are `a`, `b`, `product`, `load`, `multiplications`, `carries`,
    `template`, `text`, `words`, `image`, `image_words` and `audio`, which holds FLAC bytes. A set has up to 100,000
    problems, or 5,000 with pictures or speech.
    """
    path = files.require_new(Path(folder) / FILE, again)
    home.made(path.parent)
    files.write(path, dataset_bytes(recipe or ProductSet(), modalities, progress))
    return path

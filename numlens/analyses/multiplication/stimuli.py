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
from numlens.analyses.multiplication.problems import Problem, ProductSet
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
_GAP = " " * 5

FILE = "test.parquet"
VERSION = 1
#: Problems with pictures or speech, which take up to 150 kB each.
MAX_RENDERED = 5000

_GROUP = 50
_NUMBERS = ("a", "b", "product", "load", "multiplications", "carries")
_MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})
# Speech stays a FLAC file's bytes until it is cast: `datasets` decodes sound only with further packages.
_FEATURES = {"image": {"_type": "Image"}, "audio": {"_type": "Audio", "decode": False}}


def _lines(text: str, size: int) -> list[str]:
    """Broken at spaces, but not at those beside a multiplication sign."""
    columns = int((SIDE - 2 * _MARGIN) / (0.5 * size))
    lines = textwrap.wrap(text.replace(" × ", "×"), columns, break_long_words=False, break_on_hyphens=False)
    return [line.replace("×", _GAP) for line in lines]


def render(text: str) -> Image.Image:
    """Black on a white square, in Pillow's own font, as large as fits."""
    for size in range(_LARGEST_TYPE, 0, -4):
        font, lines, pitch = ImageFont.load_default(size), _lines(text, size), 1.25 * size
        if max(pitch * len(lines), *map(font.getlength, lines)) <= SIDE - 2 * _MARGIN:
            break
    image = Image.new("RGB", (SIDE, SIDE), "white")
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        left, middle = (SIDE - font.getlength(line)) / 2, SIDE / 2 + pitch * (row - (len(lines) - 1) / 2)
        draw.text((left, middle), line, "black", font, "lm")
        if _GAP in line:  # the font has no multiplication sign
            x = left + font.getlength(line.partition(_GAP)[0]) + font.getlength(_GAP) / 2
            y, arm = middle + 0.04 * size, 0.19 * size
            for slope in (arm, -arm):
                draw.line((x - arm, y - slope, x + arm, y + slope), "black", max(1, round(size / 13)))
    return image


def to_png(image: Image.Image) -> bytes:
    image.save(stream := io.BytesIO(), "PNG")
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
        soundfile.write(stream := io.BytesIO(), self.samples, self.rate, format=kind)
        return stream.getvalue()


class Voice:
    name = VOICE

    def __init__(self, session: Any, settings: dict[str, Any]) -> None:
        self._session, self._ids, self._rate = session, settings["phoneme_id_map"], settings["audio"]["sample_rate"]

    def speak(self, problem: Problem) -> Sound:
        phonemes = " ".join(PHONEMES[word] for word in re.findall("[a-z]+", problem.words.lower()))
        ids = [number for sign in "_".join(f"^{phonemes}?$") for number in self._ids[sign]]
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
    """Speech needs the voice."""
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
    fields = dict.fromkeys(_NUMBERS, pa.int64()) | {"template": pa.string()}
    fields |= {_column(one): pa.string() if medium(one) == "text" else _MEDIA for one in modalities}
    features = {_column(one): _FEATURES[medium(one)] for one in modalities if medium(one) != "text"}
    about = {"format": "numlens-product-set", "version": VERSION, **vars(recipe)}
    return pa.schema(
        fields, {"huggingface": json.dumps({"info": {"features": features}}), "numlens": json.dumps(about)}
    )


def dataset_bytes(
    recipe: ProductSet, modalities: Sequence[Modality] = MODALITIES, progress: Progress = silent
) -> bytes:
    """One row a problem, with a column for each modality."""
    if recipe.n > MAX_RENDERED and any(medium(one) != "text" for one in modalities):
        raise InputError(f"A data set with pictures or speech has at most {MAX_RENDERED:,} problems. Ask for fewer.")
    problems, schema = recipe.problems(), _schema(recipe, modalities)
    voice = load_voice(progress) if "audio" in modalities else None

    def row(problem: Problem) -> dict[str, Any]:
        facts = {name: getattr(problem, name) for name in (*_NUMBERS, "template")}
        return facts | {_column(one): _cell(stimulus(problem, one, voice)) for one in modalities}

    with pq.ParquetWriter(stream := pa.BufferOutputStream(), schema) as writer:
        for start in range(0, recipe.n, _GROUP):
            progress("Making the data set", start, recipe.n)
            writer.write_table(pa.Table.from_pylist([row(one) for one in problems[start : start + _GROUP]], schema))
    progress("Making the data set", recipe.n, recipe.n)
    return bytes(stream.getvalue().to_pybytes())


def export_products(
    folder: Path | str,
    recipe: ProductSet | None = None,
    modalities: Sequence[Modality] = MODALITIES,
    progress: Progress = silent,
    again: bool = False,
) -> Path:
    """Write the data set into a folder, and give its file. One that is there is replaced only with `again`."""
    home.made((path := files.require_new(Path(folder) / FILE, again)).parent)
    files.write(path, dataset_bytes(recipe or ProductSet(), modalities, progress))
    return path

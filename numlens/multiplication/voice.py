"""Speak a problem offline, with a Piper voice under ONNX Runtime.

Piper's own package turns text into phonemes with eSpeak NG, which is under the GPL. A problem needs few words,
so their phonemes are listed here.
"""

import json
import re
from typing import Any

import numpy as np

from numlens.engine import hub
from numlens.multiplication.defaults import VOICE, VOICE_FILES
from numlens.multiplication.problems import Problem
from numlens.multiplication.sounds import Sound
from numlens.progress import Progress, silent
from numlens.store import turns

#: In British spelling, on which this American voice was trained.
PHONEMES = {
    "what": "wˈɒt",
    "is": "ɪz",
    "times": "tˈaɪmz",
    "zero": "zˈiəɹəʊ",
    "one": "wˈɒn",
    "two": "tˈuː",
    "three": "θɹˈiː",
    "four": "fˈɔː",
    "five": "fˈaɪv",
    "six": "sˈɪks",
    "seven": "sˈɛvən",
    "eight": "ˈeɪt",
    "nine": "nˈaɪn",
    "ten": "tˈɛn",
    "eleven": "ɪlˈɛvən",
    "twelve": "twˈɛlv",
    "thirteen": "θˈɜːtiːn",
    "fourteen": "fˈɔːtiːn",
    "fifteen": "fˈɪftiːn",
    "sixteen": "sˈɪkstiːn",
    "seventeen": "sˈɛvəntˌiːn",
    "eighteen": "ˈeɪtiːn",
    "nineteen": "nˈaɪntiːn",
    "twenty": "twˈɛnti",
    "thirty": "θˈɜːti",
    "forty": "fˈɔːti",
    "fifty": "fˈɪfti",
    "sixty": "sˈɪksti",
    "seventy": "sˈɛvənti",
    "eighty": "ˈeɪti",
    "ninety": "nˈaɪnti",
    "hundred": "hˈʌndɹɪd",
    "thousand": "θˈaʊzənd",
    "million": "mˈɪliən",
}

#: The network's noise, its slowness and the noise in its timing. Without noise, a problem always sounds the same.
_SCALES = (0.0, 1.1, 0.0)
#: Seconds of silence at each end.
_PAUSE = 0.3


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
        turns.give_way()
        with turns.turn():
            samples = np.pad(self._session.run(None, inputs)[0].ravel(), int(_PAUSE * self._rate))
        return Sound(0.9 * samples / np.abs(samples).max(), self._rate)


def load_voice(progress: Progress = silent) -> Voice:
    """The voice, downloaded first if need be."""
    import onnxruntime

    folder = hub.fetch_files(VOICE, VOICE_FILES, progress)
    network, settings = (folder / path for path in VOICE_FILES)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2  # it is small, and more would spin against torch's
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    return Voice(session, json.loads(settings.read_bytes()))

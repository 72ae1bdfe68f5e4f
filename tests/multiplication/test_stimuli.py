"""Pictures and sounds: ours, and those that people save."""

import io
import re

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

from numlens.analyses.multiplication import stimuli
from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.multiplication.stimuli import PHONEMES
from numlens.analyses.multiplication.uploads import read_stimulus
from numlens.errors import InputError

PICTURE = stimuli.render("What is 47 × 36?")


def saved(image, kind="PNG", **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def claiming(side):
    """A small BMP whose header claims this many pixels a side."""
    data = saved(Image.new("1", (1, 1)), "BMP")
    return data[:18] + 2 * side.to_bytes(4, "little") + data[26:]


def written(samples, rate, kind="WAV", subtype=None):
    soundfile.write(stream := io.BytesIO(), samples, rate, subtype, format=kind)
    return stream.getvalue()


def tone(rate, seconds=1.0):
    return 0.1 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


def test_the_longest_problem_fits_its_picture_and_the_voice_knows_every_word():
    longest = Problem(777_777_777, 888_888_888)
    for text in (longest.text, longest.words):
        assert all(16 <= edge <= stimuli.SIDE - 16 for edge in ImageOps.invert(stimuli.render(text)).getbbox())
    words = {word for a in range(100) for word in re.findall("[a-z]+", Problem(a, longest.b).words.lower())}
    assert words == set(PHONEMES)


def test_the_multiplication_sign_is_a_cross_and_not_the_fonts_empty_box():
    sign = ImageOps.invert(stimuli.render("1 × 1").convert("L")).crop((236, 0, 276, 512))
    ink = np.array(sign.crop(sign.getbbox())) > 0
    middle = len(ink) // 2
    assert abs(ink.shape[0] - ink.shape[1]) <= 2
    assert ink[middle, middle] and not ink[middle, 0] and not ink[0, middle]


def test_pictures_as_cameras_and_editors_save_them_are_seen_alike():
    grey, turned = PICTURE.convert("L"), Image.Exif()
    turned[0x0112] = 6
    clear = Image.new("RGBA", PICTURE.size, "black")
    clear.putalpha(ImageOps.invert(grey))
    files = {
        "turned.JPG": saved(PICTURE.rotate(90), "JPEG", exif=turned, quality=95),
        "clear.png": saved(clear),
        "cmyk.jpeg": saved(PICTURE.convert("CMYK"), "JPEG"),
        "deep.png": saved(Image.fromarray((np.array(grey) * 250.0 + 1000).astype(np.uint16))),
        "twelve-bit.tif": saved(Image.fromarray(np.array(grey).astype(np.uint16) * 16), "TIFF"),
        "float.tiff": saved(Image.fromarray(np.array(grey).astype(np.float32) / 255), "TIFF"),
        "dim.png": saved(PICTURE.point(lambda level: level // 16)),
        "palette.gif": saved(PICTURE, "GIF"),
        "misnamed.png": saved(PICTURE, "WEBP"),
        "strip.png": saved(PICTURE.crop((0, 200, 512, 312))),
    }
    for name, data in files.items():
        assert np.abs(np.array(read_stimulus(data, name), float) - np.array(PICTURE)).max() < 90, name
    chalk = Image.new("RGBA", PICTURE.size, "white")
    chalk.putalpha(ImageOps.invert(grey))
    assert read_stimulus(saved(chalk), "chalk.png").tobytes() == ImageOps.invert(PICTURE).tobytes()
    chalk.putpixel((9, 9), (0, 0, 0, 255))
    assert read_stimulus(saved(chalk), "specked.png").tobytes() == ImageOps.invert(PICTURE).tobytes()
    chalk.paste(clear.crop((0, 0, 256, 512)))
    assert read_stimulus(saved(chalk), "both.png").convert("L").getextrema() == (0, 255)
    assert read_stimulus(saved(chalk), "both.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    ("name", "rate", "kind", "subtype"),
    [
        ("a.wav", 44100, "WAV", "PCM_24"),
        ("a.WAV", 8000, "WAV", "ULAW"),
        ("a.mp3", 44100, "MP3", None),
        ("a.flac", 96000, "FLAC", None),
        ("a.opus", 48000, "OGG", "OPUS"),
    ],
)
def test_stereo_sounds_keep_their_pitch_and_length(name, rate, kind, subtype):
    heard = read_stimulus(written(np.column_stack([0 * tone(rate), tone(rate)]), rate, kind, subtype), name).at(16000)
    assert (len(heard), np.abs(np.fft.rfft(heard)).argmax()) == (16000, 440)
    assert 0.8 < heard.max() < 1


def test_a_telephone_recording_is_read():
    heard = read_stimulus(written(tone(8000, 2), 8000, subtype="GSM610"), "call.wav").at(16000)
    assert np.abs(np.fft.rfft(heard[:16000])).argmax() == 440


def test_what_cannot_be_used_is_told_why():
    cases = [
        ("a.png", b"", "damaged"),
        ("a.tif", saved(Image.new("F", (9, 9), np.nan), "TIFF"), "blank"),
        ("a.png", saved(Image.new("RGBA", (9, 9))), "blank"),
        ("a.png", saved(PICTURE)[:2000], "damaged"),
        ("a.png", claiming(8000), "million pixels"),
        ("a.png", claiming(14000), "million pixels"),
        ("a.png", bytes(21 * 10**6), "20 MB"),
        ("a.wav", bytes(21 * 10**6), "20 MB"),
        ("a.m4a", b"\0\0\0\x20ftypM4A " + bytes(99), "M4A and WebM need converting"),
        ("a.wav", written(tone(8000, 31), 8000), "30 seconds"),
        ("a.wav", written(0 * tone(8000), 8000), "silent"),
        ("a.wav", written(np.nan * tone(8000), 8000, subtype="FLOAT"), "not numbers"),
        ("a.pdf", b"%PDF", "not named as an image or a sound"),
    ]
    for name, data, cause in cases:
        with pytest.raises(InputError, match=cause):
            read_stimulus(data, name)

"""Pictures and sounds of a product as users save them, made fit for a model."""

import io
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image, ImageOps

from numlens.analyses.multiplication.stimuli import Sound
from numlens.errors import InputError

MAX_BYTES = 20 * 10**6
MAX_PIXELS = 50 * 10**6
MAX_SECONDS = 30
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
SOUND_FORMATS = ("WAV", "MP3", "FLAC", "OGG", "AIFF")
#: HEIC, M4A and WebM cannot be read. They are let in so that a message can say how to convert them.
IMAGE_ENDINGS = ("png", "jpg", "jpeg", "jfif", "webp", "gif", "bmp", "tif", "tiff", "heic")
SOUND_ENDINGS = ("wav", "mp3", "flac", "ogg", "oga", "opus", "aif", "aiff", "m4a", "webm")

_KEPT_SIDE = 1024
_RATES = range(4000, 384_001)
_SILENCE = 1e-3


def _eight_bits(image: Image.Image) -> Image.Image:
    """Deep pixels may fill any part of their range, so the darkest becomes black and the lightest white."""
    if image.mode[0] not in "IF":
        return image
    levels = np.ma.masked_invalid(np.asarray(image, np.float32))
    stretched = (levels - levels.min()) / np.ma.ptp(levels) * 255
    return Image.fromarray(stretched.round().filled(0).astype(np.uint8))


def _ground_colour(image: Image.Image) -> str:
    """A ground that hides nothing: white for dark ink, black for light ink, and grey where there is much of both."""
    ink = image.getchannel("A").point(lambda alpha: 255 if alpha > 32 else 0)
    pixels_by_lightness = image.convert("L").histogram(ink)
    inked = sum(pixels_by_lightness)
    if inked > 0.9 * image.width * image.height:  # a sheet with clear corners, and not mere ink
        return "white"
    light_share = sum(pixels_by_lightness[128:]) / max(1, inked)
    if light_share < 0.02:
        return "white"
    return "black" if light_share > 0.98 else "grey"


def _opaque(image: Image.Image) -> Image.Image:
    image = image.convert("RGBA")
    ground = Image.new("RGBA", image.size, _ground_colour(image))
    return Image.alpha_composite(ground, image).convert("RGB")


def _padded_to_square(image: Image.Image) -> Image.Image:
    side = max(image.size)
    square = Image.new("RGB", (side, side), image.getpixel((0, 0)))
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square


def read_image(data: bytes, name: str) -> Image.Image:
    """The picture upright, opaque and padded to a square, since some models would stretch it into one."""
    too_large = InputError(f"{name} has more than {MAX_PIXELS // 10**6} million pixels. Crop it or scale it down.")
    try:
        with Image.open(io.BytesIO(data), formats=IMAGE_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise too_large
            image = _opaque(_eight_bits(ImageOps.exif_transpose(opened)))
    except Image.DecompressionBombError:
        raise too_large from None
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        kinds = ", ".join(IMAGE_FORMATS)
        raise InputError(
            f"{name} is damaged or is no image that NumLens reads. Save it with 8 bits as {kinds}."
        ) from error
    spread = np.ptp(np.asarray(image), axis=(0, 1)).max()
    if spread == 0:
        raise InputError(f"{name} is blank: all its pixels are alike. Save it again.")
    if spread < 64:  # such as 12 bits of colour in 16, of which Pillow keeps the top 8
        image = ImageOps.autocontrast(image, preserve_tone=True)
    image.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
    return _padded_to_square(image)


def read_sound(data: bytes, name: str) -> Sound:
    """The sound mixed down to one channel, and brought to the voice's loudness."""
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as opened:
            rate = opened.samplerate
            if rate not in _RATES:
                raise InputError(f"{name} has {rate:,} samples a second. Save it with 8,000 to 192,000.")
            if opened.frames > MAX_SECONDS * rate:
                raise InputError(f"{name} is longer than {MAX_SECONDS} seconds. Cut it down to the question.")
            # Telephone codecs such as GSM cannot seek, and are only read by count.
            samples = opened.read(opened.frames, "float32", always_2d=True).mean(1)
    except soundfile.SoundFileError as error:
        raise InputError(
            f"{name} is damaged or is no sound that NumLens reads. Save it as one of {', '.join(SOUND_FORMATS)}: "
            "M4A and WebM need converting."
        ) from error
    if not np.isfinite(samples).all():
        raise InputError(f"{name} is damaged: some of its samples are not numbers. Save it again.")
    if len(samples) < rate / 5 or np.ptp(samples) < _SILENCE:
        raise InputError(f"{name} is silent, or too short to hold a question. Record it again.")
    return Sound(0.9 * samples / np.abs(samples).max(), rate)


def read_stimulus(data: bytes, name: str) -> Image.Image | Sound:
    """A picture or a sound, by the ending of its name."""
    ending = Path(name).suffix.lower().removeprefix(".")
    if ending not in IMAGE_ENDINGS + SOUND_ENDINGS:
        raise InputError(f"{name} is not named as an image or a sound. Give a file such as .png, .jpg, .wav or .mp3.")
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 10**6} MB. Cut it down, or save it as JPEG or MP3.")
    return read_image(data, name) if ending in IMAGE_ENDINGS else read_sound(data, name)


def open_stimulus(path: str | Path) -> Image.Image | Sound:
    """A file with a picture or a sound of a product, for `multiply_own`."""
    try:
        with Path(path).expanduser().open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{str(path)[:200]} cannot be read: {error.strerror}. Check the path.") from error
    return read_stimulus(data, Path(path).name)

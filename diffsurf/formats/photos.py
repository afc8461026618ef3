"""Photos, opened as a viewer shows them: upright, in RGB, and with the lens that took them."""

import math
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from diffsurf.errors import InputError
from diffsurf.formats.atomic import atomic_file

MAX_PIXELS = 150_000_000
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_LARGEST_SHEET = 4096
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
_FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # millimetres


class Photo(NamedTuple):
    image: Image.Image
    focal_length: float | None  # in pixels, where the file says


PhotoLike = str | os.PathLike[str] | Image.Image | np.ndarray | Photo


def open_photo(source: PhotoLike) -> Photo:
    """From a path, a PIL image, or an (H, W), (H, W, 3) or (H, W, 4) array in RGB order."""
    if isinstance(source, Photo):
        return source
    if not isinstance(source, str | os.PathLike):
        return _as_shown(source.copy() if isinstance(source, Image.Image) else _from_array(source))
    try:
        with open(source, "rb") as file, warnings.catch_warnings(action="ignore"):  # noqa: PTH123
            return _as_shown(Image.open(file, formats=_FORMATS))
    except UnidentifiedImageError:
        cause = f"this is not a picture that can be read ({', '.join(_FORMATS)}). Export HEIC or raw files as JPEG."
    except Image.DecompressionBombError:
        cause = f"the photo is over the limit of {MAX_PIXELS / 1e6:.0f} megapixels."
    except InputError as error:
        cause = str(error)
    except Exception as error:  # Pillow raises all kinds on damaged pixels and EXIF data
        cause = getattr(error, "strerror", None) or f"the picture is truncated or damaged ({error})."
    raise InputError(f"{source}: {cause}")


def write_pictures(path: Path, pictures: Iterable[Image.Image], count: int) -> None:
    """One picture at its own size, or a sheet of `count` that share a size."""
    columns = count if count <= 4 else math.ceil(math.sqrt(count))
    for index, picture in enumerate(pictures):
        tile = picture if count == 1 else picture.reduce(math.ceil(columns * max(picture.size) / _LARGEST_SHEET))
        if index == 0:
            sheet = Image.new("RGB", (columns * tile.width, math.ceil(count / columns) * tile.height), "white")
        sheet.paste(tile, (index % columns * tile.width, index // columns * tile.height))
    with atomic_file(path) as file:
        sheet.save(file, Image.registered_extensions()[path.suffix.lower()], quality=92, compress_level=2)


def _as_shown(image: Image.Image) -> Photo:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise InputError(
            f"the photo is {image.width:,} x {image.height:,}: it must be from 1 pixel to "
            f"{MAX_PIXELS / 1e6:.0f} megapixels."
        )
    focal_length = _focal_length(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        image = Image.fromarray((values * (255 / max(values.max(), 1e-9))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return Photo(image if image.mode == "RGB" else image.convert("RGB"), focal_length)


def _focal_length(image: Image.Image) -> float | None:
    exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
    millimetres = exif.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(millimetres, int) or not 10 <= millimetres <= 2000:
        return None
    return millimetres / _FULL_FRAME_DIAGONAL * math.hypot(*image.size)


def _from_array(source: object) -> Image.Image:
    array = np.asarray(source)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "uif" or not array.size or not (array.ndim == 2 or array.shape[2:] in ((3,), (4,))):
        raise InputError(
            "a photo must be a path, a PIL image, or an array of shape (H, W), (H, W, 3) or (H, W, 4), "
            f"not {type(source).__name__} of shape {array.shape}"
        )
    if array.dtype != np.uint8:
        white = 65535 if array.dtype == np.uint16 else 1 if array.dtype.kind == "f" and array.max() < 2 else 255
        if not (array.min() >= 0 and array.max() <= white * 1.001):
            raise InputError("a photo's values must run from 0 to 255, or from 0 to 1 as floats")
        array = (array * np.float32(255 / white)).round().astype(np.uint8)
    return Image.fromarray(array)

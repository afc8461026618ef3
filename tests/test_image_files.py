import numpy as np
import pytest
from PIL import ExifTags, Image

from diffsurf.errors import InputError
from diffsurf.formats import photos
from diffsurf.formats.photos import open_photo

GREYS = np.tile(np.linspace(0, 255, 48).round().astype(np.uint8), (32, 1))
PICTURE = Image.fromarray(GREYS).convert("RGB")


def assert_same(source):
    image = open_photo(source).image
    assert image.mode == "RGB"
    np.testing.assert_allclose(np.asarray(image, int), np.asarray(PICTURE), atol=8)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("RGBA", "png"), ("LA", "png"), ("RGB", "webp"), ("L", "gif")]
)
def test_colour_modes(tmp_path, mode, suffix):
    PICTURE.convert(mode).save(tmp_path / f"photo.{suffix}")
    assert_same(tmp_path / f"photo.{suffix}")


def test_sixteen_bits_and_arrays(tmp_path):
    deep = GREYS.astype(np.uint16) * 257
    Image.fromarray(deep).save(tmp_path / "deep.png")
    for source in (tmp_path / "deep.png", deep, GREYS, GREYS[..., None] / 255, np.asarray(PICTURE, float)):
        assert_same(source)


def test_transparent_pixels_are_white():
    assert open_photo(np.zeros((2, 2, 4), np.uint8)).image.getpixel((0, 0)) == (255, 255, 255)


def test_exif_gives_the_rotation_and_the_lens(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLengthIn35mmFilm: 36}
    PICTURE.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.jpg", exif=exif)
    assert_same(tmp_path / "phone.jpg")
    with Image.open(tmp_path / "phone.jpg") as mine:
        assert_same(mine)
        assert open_photo(mine).focal_length == pytest.approx(48)
        assert mine.size == (32, 48)


def test_bad_photos_name_the_cause(tmp_path, monkeypatch):
    PICTURE.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:60])
    (tmp_path / "text.jpg").write_text("no picture")
    for source, cause in (
        (tmp_path / "cut.png", "truncated"),
        (tmp_path / "text.jpg", "not a picture"),
        (tmp_path / "absent.jpg", "No such file"),
        (np.zeros((3, 32, 48)), "shape"),
        (np.full((8, 8, 3), -1.0), "from 0 to"),
    ):
        with pytest.raises(InputError, match=cause):
            open_photo(source)
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="megapixels"):
        open_photo(tmp_path / "cut.png")

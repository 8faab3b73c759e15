"""Whatever a user's image file holds, local and hosted models are shown the picture that a viewer shows."""

import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from domains import InputError, Picture, TableDomain
from tests.learners import Line

NOISE = np.random.default_rng(0).integers(0, 256, (12, 16, 4), dtype=np.uint8)


@pytest.fixture
def show(tmp_path):
    """Save an image as a stimulus of a table domain, and return the picture that models are given."""

    def save(image, name, max_image_side=None, **options):
        image.save(tmp_path / name, **options)
        Image.new("RGB", (2, 2)).save(tmp_path / "other.png")
        (tmp_path / "table.csv").write_text(f"name,file,x\na,{name},0\nb,other.png,1\n")
        settings = {"max_image_side": max_image_side} if max_image_side else {}
        domain = TableDomain(tmp_path / "table.csv", id="name", image="file", coordinates=["x"], **settings)
        picture = domain.stimuli().shown[0]
        # What a server gets needs no interpretation, and is what a local model gets.
        sent = Image.open(io.BytesIO(picture.data))
        assert sent.get_format_mimetype() == picture.mime_type
        assert sent.format in ("PNG", "JPEG", "WEBP")
        assert sent.mode in ("RGB", "L")
        assert not sent.getexif()
        assert np.array_equal(sent.convert("RGB"), picture.image())
        return picture

    return save


def released_digest(path):
    """The digest that version 0.1.0 stored for an image file."""
    decoded = Image.open(path).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", decoded.size, "white"), decoded).convert("RGB")
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()


@pytest.mark.parametrize("name", ["grey.png", "grey.tiff"])
def test_sixteen_bit_grey_keeps_its_shades(show, tmp_path, name):
    picture = show(Image.fromarray(np.array([[0, 257 * 40, 257 * 128, 65535]], np.uint16)), name)
    assert np.asarray(picture.image())[0, :, 1].tolist() == [0, 40, 128, 255]
    assert picture.digest != released_digest(tmp_path / name)


def test_a_transparent_shade_of_sixteen_bit_grey_is_white(show):
    picture = show(Image.fromarray(np.array([[0, 2570]], np.uint16)), "grey.png", transparency=0)
    assert np.asarray(picture.image())[0, :, 1].tolist() == [255, 10]


@pytest.mark.parametrize("name", ["turned.png", "turned.jpg", "turned.webp", "turned.tiff"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, -1), (8, 1)])
def test_a_rotation_tag_is_applied(show, name, orientation, quarter_turns):
    image, exif = Image.fromarray(NOISE[:, :, :3]), Image.Exif()
    exif[0x0112] = orientation
    expected = np.rot90(np.asarray(show(image, name).image()), quarter_turns)
    assert np.array_equal(show(image, name, exif=exif).image(), expected)


@pytest.mark.parametrize(("name", "file_format"), [("a.jpg", "MPO"), ("a.png", "PNG"), ("a.gif", "GIF")])
def test_of_several_frames_the_first_is_shown(show, name, file_format):
    red, blue = Image.new("RGB", (8, 8), "red"), Image.new("RGB", (8, 8), "blue")
    picture = show(red, name, format=file_format, save_all=True, append_images=[blue])
    assert picture.image().getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=2)
    assert getattr(Image.open(io.BytesIO(picture.data)), "n_frames", 1) == 1


@pytest.mark.parametrize(
    ("mode", "name"),
    [(mode, "a.png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("CMYK", "a.jpg"), ("RGB", "a.jpg"), ("L", "a.jpg"), ("RGBA", "a.webp")],
)
def test_a_file_that_was_always_read_rightly_keeps_its_digest_and_its_pixels(show, tmp_path, mode, name):
    picture = show(Image.fromarray(NOISE).convert(mode), name)
    assert picture.digest == released_digest(tmp_path / name)
    assert Picture(lambda: picture.data).digest == picture.digest


def test_a_colour_profile_is_applied_unless_it_is_srgb(show, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red = Image.new("RGB", (2, 2), "red")
    assert show(red, "a.png", icc_profile=srgb).digest == released_digest(tmp_path / "a.png")
    # The same profile under another name, with its red and its green primary exchanged.
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"gXYZ", b"rXYZ").replace(b"temp", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    assert show(red, "a.png", icc_profile=swapped).image().getpixel((0, 0)) == pytest.approx(
        (0, 255, 0), abs=2
    )


def test_a_large_photograph_is_reduced_and_keeps_its_digest(show, tmp_path):
    rng = np.random.default_rng(0)
    photograph = Image.fromarray(rng.integers(0, 256, (1200, 1600, 3), dtype=np.uint8))
    picture = show(photograph, "a.jpg", quality=98)
    assert picture.image().size == (1024, 768)
    assert len(picture.data) < (tmp_path / "a.jpg").stat().st_size / 4
    assert picture.digest == released_digest(tmp_path / "a.jpg")
    smaller = show(photograph, "a.jpg", max_image_side=100, quality=98)
    assert smaller.image().size == (100, 75)
    assert smaller.digest != picture.digest


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_values_with_no_defined_white_are_refused(show, dtype):
    with pytest.raises(InputError, match=r"a\.tiff.*none is known to be white"):
        show(Image.fromarray(np.ones((2, 2), dtype)), "a.tiff")


def test_the_pictures_of_a_users_class_are_made_ready_too(tmp_path):
    grey = np.full((2, 2), 257 * 9, np.uint16)
    Image.fromarray(grey).save(tmp_path / "grey.png")

    class Shades(Line):
        def appearance(self, show):
            return [Picture((tmp_path / "grey.png").read_bytes), Picture.of_pixels(lambda: grey)]

    assert [picture.image().getpixel((0, 0)) for picture in Shades(2).stimuli().shown] == [(9, 9, 9)] * 2

"""Image stimuli, and how a user's file becomes the one picture that every model is shown.

Servers and image processors differ in what they make of transparency, rotation tags, colour profiles and
16-bit values. So all of that is settled here, and a model gets plain 8-bit pixels of a modest size.
"""

import base64
import hashlib
import io
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from domains.errors import InputError, listed

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_MAX_SIDE = 1024
READABLE_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF")
FORMATS_THAT_MODELS_TAKE = ("PNG", "JPEG", "WEBP")
# A reduced picture that is larger than this as a PNG is a photograph, which JPEG suits.
MAX_REDUCED_PNG_BYTES = 200_000
JPEG_QUALITY = 90
EXIF_ORIENTATION = 0x0112


@frozen(eq=False, slots=False)
class Picture:
    """An image stimulus. `render` returns its encoded file, and is called on first use, once.

    A domain may give `Picture(path.read_bytes)` or `Picture.of_pixels(draw)`, and its `stimuli` are then
    made ready for models. `name` is what an error message calls the picture.
    """

    render: Callable[[], bytes]
    mime_type: str = "image/png"
    name: str = field(default="", kw_only=True)
    is_ready: bool = field(default=False, kw_only=True)
    known_digest: str | None = field(default=None, kw_only=True)

    @classmethod
    def of_pixels(cls, draw: Callable[[], NDArray[np.uint8]]) -> Self:
        """A PNG of the (height, width, 3) array that `draw` returns, at that very size."""

        def render() -> bytes:
            from PIL import Image

            return _encode(_plain_pixels(Image.fromarray(draw())), "PNG")

        return cls(render, is_ready=True)

    @cached_property
    def data(self) -> bytes:
        """The encoded file."""
        return self.render()

    @cached_property
    def data_url(self) -> str:
        return f"data:{self.mime_type};base64,{base64.b64encode(self.data).decode()}"

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels, taken before any reduction, so that a newer encoder leaves it as it is."""
        return self.known_digest or _digest(self.image())

    def image(self) -> "Image":
        """Decode to RGB, with white behind any transparency."""
        from PIL import Image

        return _on_white(Image.open(io.BytesIO(self.data)))

    def ready_for_models(self, max_side: int = DEFAULT_MAX_SIDE) -> "Picture":
        """This picture upright, opaque, in 8-bit sRGB, and at most `max_side` pixels wide and high."""
        from PIL import Image, UnidentifiedImageError

        if self.is_ready:
            return self
        try:
            return _make_ready(self.render(), max_side)
        except UnidentifiedImageError as error:
            raise InputError(
                f"Cannot read the image {self.name}: it is not one of {listed(READABLE_FORMATS)}."
            ) from error
        # Pillow reports a damaged file in any of these ways.
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {self.name}: {error}.") from error


def _make_ready(data: bytes, max_side: int) -> Picture:
    from PIL import Image

    original = Image.open(io.BytesIO(data), formats=READABLE_FORMATS)
    can_be_sent = _needs_no_conversion(original)
    image = _plain_pixels(original)
    digest = _digest(image)
    if max(image.size) > max_side:
        image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
        if max_side != DEFAULT_MAX_SIDE:  # another size is another stimulus
            digest = hashlib.sha256(f"{digest} {image.size}".encode()).hexdigest()
        data, mime_type = _encode(image, "PNG"), "image/png"
        if len(data) > MAX_REDUCED_PNG_BYTES:
            data, mime_type = _encode(image, "JPEG", quality=JPEG_QUALITY), "image/jpeg"
    elif can_be_sent:
        mime_type = Image.MIME[str(original.format)]
    else:
        data, mime_type = _encode(image, "PNG"), "image/png"
    return Picture(lambda: data, mime_type, is_ready=True, known_digest=digest)


def _needs_no_conversion(image: "Image") -> bool:
    """Whether every decoder makes the same picture of this file."""
    return (
        image.format in FORMATS_THAT_MODELS_TAKE
        and image.mode in ("RGB", "L")
        and getattr(image, "n_frames", 1) == 1
        and not image.has_transparency_data
        and image.getexif().get(EXIF_ORIENTATION, 1) == 1
        and not _has_other_colour_space(image)
    )


def _plain_pixels(image: "Image") -> "Image":
    """The picture as a viewer shows it, in RGB and with no metadata. Of several frames, it is the first."""
    from PIL import ImageCms, ImageOps

    # Older releases of Pillow open a 16-bit grey PNG in the 32-bit mode "I".
    is_16_bit = image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PNG")
    if image.mode in ("I", "F") and not is_16_bit:
        raise ValueError("its values are signed or 32-bit, so none is known to be white. Save it as a PNG")
    image = ImageOps.exif_transpose(image)
    if is_16_bit:
        image = _to_8_bit(image)
    elif _has_other_colour_space(image):
        profile = io.BytesIO(image.info["icc_profile"])
        if image.mode != "CMYK":
            image = image.convert("RGBA")
        try:
            converted = ImageCms.profileToProfile(
                image, profile, ImageCms.createProfile("sRGB"), outputMode=image.mode.replace("CMYK", "RGB")
            )
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile does not fit it ({error})") from error
        assert converted is not None
        image = converted
    image = _on_white(image)
    image.info.clear()
    return image


def _has_other_colour_space(image: "Image") -> bool:
    """Whether a colour profile says that the values are not sRGB, as a phone's Display P3 does."""
    from PIL import ImageCms

    if not image.info.get("icc_profile"):
        return False
    profile = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"])).profile
    is_colour = profile.xcolor_space.strip() in ("RGB", "CMYK") and image.mode in ("RGB", "RGBA", "P", "CMYK")
    return is_colour and "srgb" not in (profile.profile_description or "").casefold()


def _to_8_bit(image: "Image") -> "Image":
    """Scale 16-bit grey. Pillow's own conversion would clip it, and turn nearly every value white."""
    from PIL import Image

    values = np.asarray(image)
    grey = np.rint(values / 257).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _on_white(image: "Image") -> "Image":
    from PIL import Image

    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _encode(image: "Image", file_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def _digest(image: "Image") -> str:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()

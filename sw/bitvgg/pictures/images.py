"""Image files, read as a viewer shows them."""

from __future__ import annotations

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_golden.maps import Array

from . import damage

MAX_PIXELS = 128_000_000
IMAGE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm")
)
# Thumbnails, deleted files and the like, from macOS, Windows, Synology and QNAP.
_LITTER = frozenset(
    ("__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "#recycle", "@recycle", "lost+found")
)
# Pillow blames the EXIF data of a TIFF file that is cut short, and the error gives the true cause.
warnings.filterwarnings("ignore", "Corrupt EXIF data|Truncated File Read", module="PIL.TiffImagePlugin")
_ORIENTATION_TAG, _QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def read_image(path: str | Path) -> Array:
    """Upright RGB uint8 pixels (height, width, 3). Transparent parts lie on white."""
    with _opened_file(Path(path)) as image:
        return _upright_rgb(image, str(path))


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_image` would give, from the header where that is enough."""
    with _opened_file(path) as image:
        if image.format == "TIFF":
            # Releases of Pillow differ in when they turn a TIFF.
            return ImageOps.exif_transpose(image).size
        turned = image.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def decode_image(data: bytes | bytearray, name: str) -> Array:
    """As `read_image`, for a file's contents. `name` stands for the file in errors."""
    with _opened(io.BytesIO(data), name, MAX_PIXELS) as image:
        return _upright_rgb(image, name)


def check_header(data: bytes | bytearray, name: str, max_pixels: int) -> None:
    """Refuse what is no image, or too large a one, without decoding it."""
    with _opened(io.BytesIO(data), name, max_pixels):
        pass


def write_image(path: Path, pixels: Array) -> None:
    """Save in the format that the suffix names."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise BitvggError(f"cannot write {path}: give it an image suffix, such as .png or .jpg")
    with atomic_write(path) as file:
        Image.fromarray(pixels).save(file, Image.registered_extensions()[path.suffix.lower()], quality=90)


def image_files(folder: Path) -> list[Path]:
    """The image files below `folder`, of which there must be one."""
    images = [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise BitvggError(f"{folder} holds no images")
    return images


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, sorted, without those that operating systems leave behind."""
    return list(_walk(folder, frozenset()))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follows links, except back to a folder `above`."""
    if (real := folder.resolve()) in above:
        return
    for name in sorted(os.listdir(folder)):
        if name.startswith(".") or name.lower() in _LITTER:
            continue
        if (path := folder / name).is_dir():
            yield from _walk(path, above | {real})
        else:
            yield path


def _opened_file(path: Path) -> AbstractContextManager[Image.Image]:
    if not path.is_file():
        raise BitvggError(f"cannot read {path}: {'not a file' if path.exists() else 'no such file'}")
    return _opened(path, str(path), MAX_PIXELS)


@contextmanager
def _opened(source: Path | io.BytesIO, name: str, max_pixels: int) -> Iterator[Image.Image]:
    try:
        with Image.open(source, formats=tuple(damage.SIGNATURES)) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise BitvggError(f"cannot read {name}: it has more than {max_pixels:,} pixels") from error
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, struct.error) as error:
        if isinstance(source, Path) and isinstance(error, OSError) and error.filename:
            raise BitvggError(f"cannot read {name}: {error.strerror}") from error
        with source.open("rb") if isinstance(source, Path) else source as file:
            raise BitvggError(f"cannot read {name}: {damage.cause(file, error)}") from error


def _upright_rgb(image: Image.Image, name: str) -> Array:
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        raise BitvggError(
            f"cannot read {name}: floating-point pixels have no fixed range; save it with 8 or 16 bits"
        )
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey at 255.
        deep = np.asarray(image)
        grey = (deep.clip(0, 65535) >> 8).astype(np.uint8)
        grey[deep == image.info.get("transparency", -1)] = 255
        image = Image.fromarray(grey)
    elif "transparency" in image.info or image.mode in ("RGBA", "LA", "PA"):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))

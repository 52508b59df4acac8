"""Boxes and labels drawn on pictures."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ...pictures.boxes import Detection

# Okabe and Ito's colours, which stay apart under colour blindness and carry black text.
_COLOURS = ("#E69F00", "#56B4E9", "#00C28C", "#F0E442", "#FF7A33", "#E08DBB")
# The PYNQ image's Pillow is too old to bring a font of its own.
_PILLOW_HAS_A_SCALABLE_FONT = "size" in inspect.signature(ImageFont.load_default).parameters
_SYSTEM_FONT = "DejaVuSans.ttf"
_SHEET_CELL, _SHEET_COLUMNS, _SHEET_ROWS, _SHEET_TITLE = 96, 12, 50, 22


class Painter:
    """Draws with a TrueType or OpenType `font`, or with Pillow's own, which has little beyond ASCII."""

    def __init__(self, labels: Sequence[str], font: Path | None = None) -> None:
        self._labels, self._font = list(labels), font
        face = _face(font, 16)
        absent = bytes(face.getmask("\U0010ffff"))
        letters = {letter for letter in "".join(labels) if not letter.isspace()}
        self.missing_letters = "".join(sorted(c for c in letters if bytes(face.getmask(c)) == absent))

    def annotate(self, picture: Array, objects: Iterable[Detection]) -> Array:
        """A copy of `picture` with each box, and its label and confidence at the box's lower left."""
        image = Image.fromarray(picture)
        draw, size = ImageDraw.Draw(image), max(max(image.size) // 36, 12)
        face = _face(self._font, size)
        for label, box, confidence in objects:
            text = f"{label} {confidence:.0%}"
            colour = _COLOURS[self._labels.index(label) % len(_COLOURS)]
            draw.rectangle((box.left, box.top, box.right - 1, box.bottom - 1), None, colour, size // 6)
            _, _, width, height = draw.textbbox((size // 4, 0), text, face)
            width, height = width + size // 4, height + size // 4
            # Below the box where there is room, and moved inside the picture where there is not.
            left = max(min(box.left, image.width - width), 0)
            top = max(min(box.bottom, image.height - height), 0)
            draw.rectangle((left, top, left + width, top + height), colour)
            draw.text((left + size // 4, top), text, "black", face)
        return np.asarray(image)

    def contact_sheet(self, images: Array, labels: Array) -> Array:
        """One row of evenly spaced examples for each of the first classes."""
        pitch, names = _SHEET_CELL + 2, self._labels[:_SHEET_ROWS]
        sheet = Image.new("RGB", (_SHEET_COLUMNS * pitch, len(names) * (pitch + _SHEET_TITLE)), "white")
        draw = ImageDraw.Draw(sheet)
        for row, name in enumerate(names):
            members, top = np.flatnonzero(labels == row), row * (pitch + _SHEET_TITLE)
            draw.text((2, top + 2), f"{name} ({len(members):,})", "black", _face(self._font, 15))
            shown = np.linspace(0, len(members) - 1, min(len(members), _SHEET_COLUMNS)).astype(int)
            for column, pixels in enumerate(images[members[shown]]):
                cell = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
                sheet.paste(cell.resize((_SHEET_CELL, _SHEET_CELL)), (column * pitch, top + _SHEET_TITLE))
        return np.asarray(sheet)


@lru_cache(maxsize=16)
def _face(font: Path | None, size: int) -> Any:
    try:
        if font is None and _PILLOW_HAS_A_SCALABLE_FONT:
            return ImageFont.load_default(size)
        return ImageFont.truetype(str(font or _SYSTEM_FONT), size)
    except OSError as error:
        raise BitvggError(f"cannot read the font {font or _SYSTEM_FONT} ({error}); see --font") from error

"""What is wrong with an image file that failed to decode. The decoders often name another cause."""

from __future__ import annotations

import io
import re
import struct
from typing import IO

from PIL import TiffImagePlugin, UnidentifiedImageError

# Pillow's readers, named one by one because some of its others start programs.
SIGNATURES = {
    "JPEG": rb"\xff\xd8",
    "PNG": rb"\x89PNG",
    "BMP": rb"BM(.{4}\0\0|.{0,5}\Z)",
    "GIF": rb"GIF8",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF.{4}WEBP",
    "PPM": rb"P[1-6]\s",
}
_HEADER_BYTES = 16
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82", "GIF": b"\0;"}
_SAYS_CUT = re.compile("truncated|EOF|not enough", re.IGNORECASE)
_TIFF_PIECES = (
    (TiffImagePlugin.STRIPOFFSETS, TiffImagePlugin.STRIPBYTECOUNTS),
    (TiffImagePlugin.TILEOFFSETS, TiffImagePlugin.TILEBYTECOUNTS),
)


def cause(file: IO[bytes], error: Exception) -> str:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(_HEADER_BYTES)
    kind = next(
        (kind for kind, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None
    )
    if kind is None:
        *most, last = SIGNATURES
        return f"not a {', '.join(most)} or {last} image"
    if _is_cut(kind, file, start, size, error):
        return f"the {kind} file is truncated: it ends after {size:,} bytes, before the picture does"
    detail = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
    return f"the {kind} file is damaged, or of a kind that cannot be decoded{detail}"


def _is_cut(kind: str, file: IO[bytes], start: bytes, size: int, error: Exception) -> bool:
    if kind in _ENDINGS:
        file.seek(max(size - len(_ENDINGS[kind]), 0))
        return file.read() != _ENDINGS[kind]
    if size < _HEADER_BYTES:
        return True
    if kind == "WEBP":
        return size < 8 + int.from_bytes(start[4:8], "little")
    if kind == "BMP":
        return size < int.from_bytes(start[2:6], "little")
    if kind == "TIFF":
        return _is_cut_tiff(file, start, size)
    return bool(_SAYS_CUT.search(str(error)))


def _is_cut_tiff(file: IO[bytes], start: bytes, size: int) -> bool:
    """Whether its directory, which many programs write last, or what that points to passes the end."""

    class Strict(io.RawIOBase):
        seek, tell = file.seek, file.tell

        def read(self, count: int = -1) -> bytes:
            if file.tell() + count > size:
                raise EOFError
            return file.read(count)

    try:
        directory = TiffImagePlugin.ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
        file.seek(directory.next)
        directory.load(Strict())  # type: ignore[arg-type]
        pieces = (zip(*(directory.get(tag, ()) for tag in tags), strict=False) for tags in _TIFF_PIECES)
        return any(offset + length > size for some in pieces for offset, length in some)
    except EOFError:
        return True
    except (SyntaxError, TypeError, ValueError, OverflowError, OSError, struct.error):
        return False

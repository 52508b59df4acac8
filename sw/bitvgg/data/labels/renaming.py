"""Label Studio renames the files that it is given, and its exports know them by the new names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

from .tree import folded

_UPLOAD_PREFIX, _DOWNLOAD_PREFIX = re.compile("^[0-9a-f]{8}-"), re.compile("^[0-9a-f]{8}__")


class Renamed:
    """Finds pictures by the name, or the stem, that Label Studio has for them."""

    def __init__(self, images: Iterable[Path], name_of: Callable[[Path], str]) -> None:
        self._images: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._images[_stored(name_of(image))].append(image)

    def find(self, name: str) -> list[Path]:
        """The copy that was exported, or else the original. Another upload of that name is neither."""
        stored = _stored(name)
        return self._images.get(stored) or self._images.get(_UPLOAD_PREFIX.sub("", stored), [])


def is_renamed(name: str) -> bool:
    return bool(_UPLOAD_PREFIX.match(name) or _DOWNLOAD_PREFIX.match(name))


def _stored(name: str) -> str:
    """Its web framework puts underscores for spaces, and drops other signs."""
    return re.sub(r"[^-\w.]", "", _DOWNLOAD_PREFIX.sub("", folded(unquote(name))).replace(" ", "_"))

"""The folder that `bitvgg dataset` fills: the set, and a sheet of its examples."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write, check_writable

from ...data import photo_set
from ...pictures.images import write_image
from ..detection.overlay import Painter

SHEET_NAME = "contact-sheet.png"


def check(folder: Path, photos: Path) -> None:
    """Refuse, before the work, a folder that cannot take the set."""
    for name in (photo_set.FILE_NAME, SHEET_NAME):
        check_writable(folder / name)
    if folder.resolve().is_relative_to(photos.resolve()):
        raise BitvggError(f"{folder} lies inside {photos}; write the data set elsewhere")


def write(folder: Path, built: photo_set.PhotoSet, painter: Painter) -> None:
    """Write both files, or leave things as they were."""
    train = built.parts["train"]
    shown = train.images[..., ::-1] if built.preprocessing.get("channel_order") == "bgr" else train.images
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with atomic_write(folder / photo_set.FILE_NAME) as file:
            photo_set.write(file, built)
            file.flush()
            write_image(folder / SHEET_NAME, painter.contact_sheet(shown, train.labels))
    except BaseException:
        with suppress(OSError):
            for path in new_folders:
                path.rmdir()
        raise

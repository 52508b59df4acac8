"""A run's state on disk, tied to the recipe and the data that produced it."""

from __future__ import annotations

import io
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write

VERSION = 1


def save_checkpoint(path: Path, identity: dict[str, Any], state: dict[str, Any]) -> None:
    contents = io.BytesIO()  # torch's writer would turn a full disk into a RuntimeError.
    torch.save({"version": VERSION, "identity": identity, "state": state}, contents)
    with atomic_write(path) as file:
        file.write(contents.getbuffer())


def load_checkpoint(path: Path, identity: dict[str, Any], advice: str) -> dict[str, Any]:
    """The state in `path`, provided that it was saved with the same `identity`. Errors end in `advice`."""
    unreadable = (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, RuntimeError, EOFError, ValueError)
    try:
        # torch.load does not check the archive's sums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["version"] != VERSION:
            raise BitvggError(f"{path} has version {saved['version']}, not {VERSION}; {advice}")
        differences = [name for name, value in identity.items() if saved["identity"].get(name) != value]
    except (*unreadable, LookupError, TypeError) as error:
        raise BitvggError(f"{path} is damaged or not a checkpoint; {advice}") from error
    if differences:
        raise BitvggError(f"{path} is from a run that differs in {', '.join(differences)}; {advice}")
    return saved["state"]

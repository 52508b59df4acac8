"""A run's state on disk, tied to the recipe and the data that produced it."""

from __future__ import annotations

import io
import pickle
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write, check_writable, first_bytes

VERSION = 2


def save_checkpoint(path: Path, identity: dict[str, Any], state: dict[str, Any]) -> None:
    contents = io.BytesIO()  # torch's writer would turn a full disk into a RuntimeError.
    torch.save({"version": VERSION, "identity": identity, "state": state}, contents)
    with atomic_write(path) as file:
        file.write(contents.getbuffer())


def load_checkpoint(
    path: Path, identity: dict[str, Any], advice: str, ignored: Collection[str] = ()
) -> dict[str, Any]:
    """The state to go on from, if it was saved with the same `identity`. Errors end in `advice`."""
    unreadable = (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, RuntimeError, EOFError, ValueError)
    try:
        # torch.load does not check the archive's sums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["version"] not in (1, VERSION):
            raise BitvggError(f"{path} has version {saved['version']}, not 1 or {VERSION}; {advice}")
        theirs = saved["identity"]
        names = (name for name in {**identity, **theirs} if name not in ignored)
        differences = [name for name in names if theirs.get(name) != identity.get(name)]
        if saved["version"] == 1:
            _upgrade(saved["state"])
    except (*unreadable, LookupError, TypeError, AttributeError) as error:
        raise BitvggError(f"{path} is damaged or not a checkpoint; {advice}") from error
    if differences:
        raise BitvggError(f"{path} is from a run that differs in {', '.join(differences)}; {advice}")
    check_writable(path, is_own=True)
    return saved["state"]


def is_foreign(path: Path) -> bool:
    """Whether another program wrote it. Ours name their parts at the start, even if the rest is damaged."""
    head = first_bytes(path, 1024)
    return bool(head) and b"identity" not in head


def _upgrade(state: dict[str, Any]) -> None:
    """Version 1 called the weights `latent`, and had their input channels on the last axis."""
    network = state["network"]
    for name in [name for name in network if name.endswith(".latent")]:
        network[name.replace(".latent", ".weights.weight")] = network.pop(name).movedim(-1, 1)
    for of_weight in state["optimizers"][0]["state"].values():
        of_weight["velocity"] = of_weight["velocity"].movedim(-1, 1)

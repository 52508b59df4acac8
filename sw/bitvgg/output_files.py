"""A model's outputs in a NumPy file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_golden.maps import Array


def check_output_file(names: Sequence[str], path: Path) -> None:
    if len(names) > 1 and not _is_archive(path):
        raise BitvggError(
            f"the model has {len(names)} outputs ({', '.join(names)}); write them to a .npz file"
        )


def save_outputs(outputs: Mapping[str, Array], path: Path) -> None:
    """A `.npz` holds each under its name. Any other file is a `.npy` of the only one."""
    with atomic_write(path) as file:
        if not _is_archive(path):
            np.save(file, next(iter(outputs.values())))
            return
        # np.savez takes names as keywords, and so cannot store an output called "file".
        with ZipFile(file, "w") as archive:
            for name, values in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, values)


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".npz"

"""Rendered scenes as a labelled folder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ...data.labels.voc import write_voc
from ...pictures.boxes import Labelled
from ...pictures.images import write_image
from ...progress import progress_bar


def write_rendered(
    folder: Path, count: int, seed: int, render: Callable[[int, Generator], tuple[Array, Sequence[Labelled]]]
) -> None:
    """Fill `folder` with JPEG scenes and their Pascal VOC files. `render` gets each one's number."""
    if folder.exists() and any(folder.iterdir()):
        raise BitvggError(f"{folder} is not empty; rendered scenes need a new folder")
    try:
        for index in progress_bar(range(count), "rendering", unit="scene", delay=2):
            scene, objects = render(index, np.random.default_rng([seed, index]))
            write_image(folder / f"{index:05}.jpg", scene)
            write_voc(folder / f"{index:05}.xml", scene, objects)
    except BaseException:
        # Half of the scenes would pass for a whole set, and would stand in the way of another try.
        for path in (*folder.glob("[0-9]*.jpg"), *folder.glob("[0-9]*.xml")):
            path.unlink()
        raise

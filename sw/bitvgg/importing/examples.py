"""A data set as an import reads it: pictures of the input's size, or the network's own numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError

from ..data import Split, arrays, load_split
from ..data.checks import holds_pictures
from ..data.loading import fit_split, picture_size
from .source import InputForm, same_sides

# Enough to tell conventions a few points apart. Large inputs get fewer, since each runs many times.
MOST_TRIED, LEAST_TRIED, VALUES_TRIED = 512, 48, 2**21


class Examples:
    """The `test` split is for the check. Choices rest on those `tried`, from training if it has any."""

    def __init__(self, path: Path, form: InputForm) -> None:
        self.path, self.form = path, form
        self.are_pictures = holds_pictures(path)
        self.test, self.training_problem = self._read("test"), ""

    @property
    def class_names(self) -> Sequence[str]:
        return self.test.class_names

    @cached_property
    def training(self) -> Split | None:
        """If there is none, `training_problem` says why."""
        try:
            return self._read("train")
        except BitvggError as error:
            self.training_problem = str(error)
            return None

    @property
    def tried_split(self) -> str:
        return "training" if self.training else "test"

    @cached_property
    def tried(self) -> Split:
        split = self.training or self.test
        count = int(np.clip(VALUES_TRIED // split.images[0].size, LEAST_TRIED, MOST_TRIED))
        return split.subset(count)

    def _read(self, name: str) -> Split:
        form = self.form
        if self.are_pictures:
            split = load_split(self.path, name, picture_size(form.shape, form.preprocessing))
            return fit_split(replace(split, validation=None), form.shape, form.preprocessing)
        split = arrays.read_numbers(self.path, name)
        values, sides = split.images, split.images.shape[1:]
        if sides != form.sizes and same_sides(sides, form.shape):
            values = form.from_maps(values)
        return replace(split, images=form.from_numbers(values))

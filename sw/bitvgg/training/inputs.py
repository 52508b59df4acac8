"""Brings a data set into the form that a recipe's network takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bitvgg_golden import Input, Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Shape
from bitvgg_golden.wording import counted

from ..compiler import check_model
from ..data import Split, arrays, load_split
from ..data.class_names import labels_among
from ..data.loading import fit_split, picture_size
from .outline import checked_plan, outline
from .plan import smallest_side
from .recipe import Augmentation, Network, Recipe, load_recipe


@dataclass(frozen=True)
class Inputs:
    """`coding` says how real numbers became the splits' bytes. Pictures have none."""

    train: Split
    validation: Split | None
    test: Split
    coding: Input | None = None

    @property
    def description(self) -> str:
        height, width, channels = self.train.images.shape[1:]
        if self.coding is None:
            return f"images of {width}×{height}"
        depth = counted(channels, "channel")
        if height > 1:
            return f"maps of {width}×{height} with {depth}"
        return f"signals of {width} steps and {depth}" if width > 1 else f"vectors of {channels}"

    def labelled_as(self, names: Sequence[str], data: Path) -> Inputs:
        """By a model's class numbers. Raises if the `data` has a class that the model lacks."""

        def relabelled(split: Split) -> Split:
            return replace(split, labels=labels_among(names, split, data), class_names=tuple(names))

        held = self.validation and relabelled(self.validation)
        return Inputs(relabelled(self.train), held, relabelled(self.test), self.coding)


def default_recipe(data: Path) -> Recipe:
    preset = {1: "vector", 2: "signal"}.get(arrays.input_rank(data)) if arrays.is_array_file(data) else None
    return load_recipe(preset) if preset else Recipe()


def load_inputs(
    recipe: Recipe, data: Path, start: Model | None = None, test_limit: int | None = None
) -> Inputs:
    """Read the splits, refusing first a network that the engine cannot run. `start` fixes their shape."""
    size = picture_size(start.input_shape, start.preprocessing) if start else recipe.network.input_size
    if arrays.is_array_file(data):
        splits, coding = arrays.read(data, start)
    else:
        if start:
            arrays.check_takes_pictures(start)
        splits, coding = {"train": load_split(data, "train", size)}, None
    train = splits["train"].subset(recipe.training.limit) if recipe.training.limit else splits["train"]
    if start:
        shape, steps = start.input_shape, start.preprocessing
    else:
        shape, steps = (train.images.shape[1:], {}) if coding else _picture_form(recipe.network, train)
    if coding:
        _check_changes_suit_numbers(recipe, shape)
    if not start:
        _check_network(recipe.network, shape, len(train.class_names), takes_numbers=bool(coding))
    test = splits["test"] if "test" in splits else load_split(data, "test", picture_size(shape, steps))
    train, test = fit_split(train, shape, steps), fit_split(test.select(slice(test_limit)), shape, steps)
    validation = train.validation
    if validation is None:
        train, validation = train.hold_out(recipe.training.validation_share)
    require(len(np.unique(train.labels)) > 1, "training needs images of at least two classes")
    return Inputs(train, validation if len(validation) else None, test, coding)


def _check_changes_suit_numbers(recipe: Recipe, shape: Shape) -> None:
    changes = [stage.augmentation for stage in recipe.by_stage()]
    if shape[:2] == (1, 1):
        require(all(one == Augmentation() for one in changes), "vectors take no augmentation")
    elif shape[0] == 1:
        require(not any(one.rotate for one in changes), "augmentation.rotate cannot turn a signal")


def _check_network(network: Network, shape: Shape, classes: int, takes_numbers: bool) -> None:
    if takes_numbers:
        require(network.input_size is None, "network.input_size resizes pictures; arrays keep their shape")
        if shape[:2] == (1, 1):
            require(not network.groups, "vectors take no convolutions; use --net vector, or groups = []")
        elif shape[0] == 1:
            require(
                shape[1] >= smallest_side(network),
                f"signals of {counted(shape[1], 'step')} and {counted(shape[2], 'channel')} are too short"
                " for the pools; their shape must be (n, length, channels)",
            )
    if network.weights == "binary":
        check_model(outline(network, shape, classes))
    else:  # Float networks never meet the engine's limits.
        checked_plan(network, shape, classes)


def _picture_form(network: Network, train: Split) -> tuple[Shape, dict[str, Any]]:
    """The input shape and preprocessing. Pictures a little too small for the pools get a black border."""
    height, width = network.input_size or train.images.shape[1:3]
    shortfall = smallest_side(network) - min(height, width)
    border = math.ceil(shortfall / 2) if 0 < shortfall < min(height, width) else 0
    steps = {**train.preprocessing, **({"border": border} if border else {})}
    return (height + 2 * border, width + 2 * border, train.images.shape[3]), steps

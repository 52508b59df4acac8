"""One whole run: read the data, train or resume, export, and test both forms of the network."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, Model, predict
from bitvgg_golden.maps import Array

from ..data import Split
from ..nn.conversion import Folding
from ..progress import progress_bar
from .export import export
from .inputs import Inputs, load_inputs
from .recipe import Recipe
from .run_folder import RunFolder
from .stages import trained_stages
from .trainer import Trainer

GOLDEN_BATCH = 100


@dataclass(frozen=True)
class TrainingResult:
    """Accuracies are percentages. With float weights there is no export, and no golden accuracy."""

    validation_accuracy: float | None
    test_images: int
    torch_accuracy: float
    golden_accuracy: float | None = None
    disagreements: int | None = None
    export: Folding | None = None


def train(
    recipe: Recipe,
    data: Path,
    folder: RunFolder,
    *,
    start: Model | None = None,
    restart: bool = False,
    test_limit: int | None = None,
) -> TrainingResult:
    """Train into `folder`, going on from the checkpoints there unless `restart`."""
    inputs = load_inputs(recipe, data, start, test_limit)
    if start and len(start.class_names) == len(inputs.train.class_names):
        with suppress(BitvggError):  # They are other classes.
            inputs = inputs.labelled_as(start.class_names, data)

    def trainer_for(stage: Recipe, before: Trainer | None) -> Trainer:
        trainer = Trainer(stage, inputs.train, inputs.validation, before or start)
        if not before and stage.network.weights != "float" and (start or stage.network.weight_bits != 1):
            # Only real weights show whether the sums fit, and it should not take a whole run to learn that.
            export(trainer.network, inputs.test)
        return trainer

    for trainer in trained_stages(
        recipe,
        trainer_for,
        folder,
        restart=restart,
        description=f"{len(inputs.train):,} {inputs.description} in {len(inputs.train.class_names)} classes",
        images=inputs.train.digest(),
        start=start,
    ):
        exported = _save_model(trainer, inputs, folder)
    return tested(trainer, inputs.test, exported, trainer.history[-1].validation_accuracy)


def golden_classes(model: Model, images: Array) -> Array:
    starts = progress_bar(
        range(0, len(images), GOLDEN_BATCH), "golden model", unit="batch", delay=2, leave=False
    )
    return np.concatenate([predict(model, images[at : at + GOLDEN_BATCH]).argmax(axis=1) for at in starts])


def _save_model(trainer: Trainer, inputs: Inputs, folder: RunFolder) -> Folding | None:
    if trainer.recipe.network.weights == "float":
        return None
    exported = export(trainer.network, inputs.test, inputs.coding)
    folder.save_model(exported.model)
    return exported


def tested(
    trainer: Trainer, test: Split, exported: Folding | None, validated: float | None
) -> TrainingResult:
    if exported is None:
        return TrainingResult(validated, len(test), trainer.accuracy(test))
    by_torch, by_golden = trainer.classes(test.images), golden_classes(exported.model, test.images)
    disagreements = int((by_torch != by_golden).sum())
    return TrainingResult(
        validated, len(test), test.accuracy(by_torch), test.accuracy(by_golden), disagreements, exported
    )

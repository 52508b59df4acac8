"""Measurements that several experiments use."""

from __future__ import annotations

from bitvgg_target.config import CONFIGS
from bitvgg_target.layout import ceil_div

from ..compiler.estimate import estimate
from ..training.outline import outline
from .sweep import Trial, Values, Workbench

CIFAR10_SHAPE, CIFAR10_CLASSES = (32, 32, 3), 10
TRAINING_IMAGES_JUDGED = 10_000


def errors(bench: Workbench) -> Values:
    """Error rates in percent after training, all without dropout."""
    trainer, inputs = bench.trained(), bench.inputs
    sample = inputs.train.select(slice(None, None, ceil_div(len(inputs.train), TRAINING_IMAGES_JUDGED)))
    splits = {"training": sample, "validation": inputs.validation, "test": inputs.test}
    return {f"{name}_error": 100 - trainer.accuracy(split) for name, split in splits.items() if split}


def predicted_cycles(trial: Trial) -> int:
    """For one CIFAR-10 image on the full engine. A stored result would outlive the engine that it was for."""
    model = outline(trial.recipe.network, CIFAR10_SHAPE, CIFAR10_CLASSES)
    return estimate(model, CONFIGS["full"]).cycles

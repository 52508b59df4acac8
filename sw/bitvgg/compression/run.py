"""One whole run: choose the widths, fine-tune or resume, export, and test."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError, Model, model_hash
from bitvgg_golden.errors import require
from bitvgg_target.config import Config

from ..compiler.estimate import Estimate, estimate
from ..data import Split
from ..nn.conversion import Folding
from ..progress import progress_bar
from ..training.checkpoint import load_checkpoint, save_checkpoint
from ..training.inputs import Inputs, load_inputs
from ..training.recipe import Recipe
from ..training.restored.export import refitted
from ..training.run import TrainingResult, golden_classes, tested
from ..training.run_folder import RunFolder
from ..training.stages import RESTART_ADVICE, trained_stages
from ..training.trainer import logits_of
from .distiller import Distiller
from .narrowing import Narrower
from .plot import Point, save_plot
from .probe import Probe
from .search import CycleCounter, search
from .widths import Choices, Widths

# The plot shows the rounded model at so many other budgets.
_PLOTTED_BUDGETS = 5


@dataclass(frozen=True)
class Compression:
    """`result` is of the network after `epoch`. If the original meets the budget, neither is given."""

    model: Model
    before: Estimate
    after: Estimate
    test_images: int
    original_accuracy: float
    result: TrainingResult | None = None
    epoch: int | None = None


def compress(
    model: Model,
    data: Path,
    budget: int,
    config: Config,
    recipe: Recipe,
    folder: RunFolder,
    *,
    restart: bool = False,
    test_limit: int | None = None,
) -> Compression:
    """Into `folder`, going on from the checkpoints there unless `restart`. `model` has one output."""
    choices, before = Choices(model), estimate(model, config)
    if before.cycles > budget:
        CycleCounter(Narrower(choices), config).narrow_enough(budget)
    inputs = load_inputs(recipe, data, model, test_limit).labelled_as(model.class_names, data)
    validation, test = inputs.validation, inputs.test
    if validation is None:
        raise BitvggError(f"{data} leaves no validation images to choose on; give it some, or 20 of a class")
    identity = {
        "starting model": model_hash(model),
        "images": inputs.train.digest(),
        "cycles": budget,
        "config": config.name,
        "seed": recipe.training.seed,
    }
    folder.claim()
    resumed = _resumed(folder, identity, restart)
    if before.cycles <= budget:
        folder.begin()
        for stage in (0, 1):
            save_checkpoint(folder.checkpoint(stage), identity, {})
        folder.save_model(model)
        point = before.cycles, _golden_accuracy(model, validation)
        save_plot(folder.path, budget, point, [], point)
        return Compression(model, before, before, len(test), _golden_accuracy(model, test))

    probe = Probe(choices, inputs.train, recipe.training.seed)
    chosen = resumed or _chosen(probe, choices, config, budget, validation, recipe.training.batch_size)
    if not resumed:
        save_checkpoint(folder.checkpoint(0), identity, chosen)
    trainer = _fine_tuned(recipe, inputs, probe, choices, chosen, folder, restart)
    exported = refitted(trainer.network)
    after = _saved(exported, budget, config, folder)
    accuracy = trainer.accuracy(validation)
    save_plot(
        folder.path, budget, (before.cycles, chosen["accuracy"]), chosen["rounded"], (after.cycles, accuracy)
    )
    result = tested(trainer, test, exported, accuracy)
    return Compression(
        exported.model, before, after, len(test), _golden_accuracy(model, test), result, trainer.best_epoch
    )


def _resumed(folder: RunFolder, identity: dict[str, Any], restart: bool) -> dict[str, Any] | None:
    """What an earlier run chose, which its checkpoint 0 holds."""
    if restart:
        return None
    if folder.checkpoint(0).exists():
        return load_checkpoint(folder.checkpoint(0), identity, RESTART_ADVICE)
    require(not folder.checkpoint(1).exists(), f"{folder.path} holds a run of `train`; {RESTART_ADVICE}")
    return None


def _chosen(
    probe: Probe, choices: Choices, config: Config, budget: int, validation: Split, batch_size: int
) -> dict[str, Any]:
    """All that is measured before training, so that a resumed run has the same on any machine."""
    counts = probe.code_counts()
    narrower = Narrower(choices, counts)
    count = CycleCounter(narrower, config)
    widths, others = search(count, lambda tried: probe.loss(narrower, tried), budget)

    def accuracy(network: Any) -> float:
        return validation.accuracy(logits_of(network, validation.images, batch_size).argmax(1).numpy())

    places = sorted({len(others) * part // _PLOTTED_BUDGETS for part in range(_PLOTTED_BUDGETS)})
    plotted = progress_bar([widths, *(others[place] for place in places)], "validating", delay=1, leave=False)
    rounded: list[Point] = [
        (count(one).cycles, accuracy(probe.narrowed(narrower, one)[0])) for one in plotted
    ]
    return {
        "weights": dict(widths.weights),
        "codes": dict(widths.codes),
        "counts": {family: found.tolist() for family, found in counts.items()},
        "augmentation": probe.tolerated_augmentation().model_dump(),
        "accuracy": accuracy(probe.original),
        "rounded": rounded,
    }


def _fine_tuned(
    recipe: Recipe,
    inputs: Inputs,
    probe: Probe,
    choices: Choices,
    chosen: dict[str, Any],
    folder: RunFolder,
    restart: bool,
) -> Distiller:
    narrower = Narrower(choices, {family: np.array(found) for family, found in chosen["counts"].items()})
    widths = Widths(chosen["weights"], chosen["codes"])

    def trainer_for(stage: Recipe, before: Distiller | None) -> Distiller:
        trainer = Distiller(stage, inputs, probe, narrower, widths)
        refitted(trainer.network)  # It should not take a whole run to learn that the engine refuses it.
        return trainer

    (trainer,) = trained_stages(
        recipe.changed(augmentation=chosen["augmentation"]),
        trainer_for,
        folder,
        restart=restart,
        description=f"{len(inputs.train):,} {inputs.description}",
        images=inputs.train.digest(),
        start=narrower.outline(widths),
    )
    trainer.keep_best()
    return trainer


def _saved(exported: Folding, budget: int, config: Config, folder: RunFolder) -> Estimate:
    cost = estimate(exported.model, config)
    require(
        cost.cycles <= budget,
        f"the trained model takes {cost.cycles:,} cycles, more than its widths did; ask for a few less",
    )
    folder.save_model(exported.model)
    return cost


def _golden_accuracy(model: Model, split: Split) -> float:
    return split.accuracy(golden_classes(model, split.images))

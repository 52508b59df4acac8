"""Takes a run through its stages, with a checkpoint after every epoch."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor

from bitvgg_golden import Model, model_hash

from .checkpoint import load_checkpoint, save_checkpoint
from .curves import save_curves
from .loop import Loop
from .recipe import Network, Recipe
from .run_folder import RunFolder

RESTART_ADVICE = "choose another folder, or pass --restart to replace it"
_FROM_THE_MODEL = [f"network.{name}" for name in Network.model_fields.keys() - {"normalization", "weights"}]
_Trainer = TypeVar("_Trainer", bound=Loop[Any])


def trained_stages(
    recipe: Recipe,
    trainer_for: Callable[[Recipe, _Trainer | None], _Trainer],
    folder: RunFolder,
    *,
    restart: bool,
    description: str,
    images: str,
    start: Model | None = None,
) -> Iterator[_Trainer]:
    """Yields each stage whose model is to be saved: those that had work left, and the last.

    `trainer_for` takes a stage and the one before it. `images` is a digest. `start` is being fine-tuned.
    """
    stages, before = recipe.by_stage(), None
    left: dict[str, str] = {}
    for number, stage in enumerate(stages, 1):
        trainer = trainer_for(stage, before)
        if number == 1:
            folder.claim()
        checkpoint = folder.checkpoint(number)
        identity = {
            **_settings(stage),
            **left,
            "images": images,
            "starting model": model_hash(start) if start and not before else None,
        }
        if checkpoint.exists() and not restart:
            state = load_checkpoint(checkpoint, identity, RESTART_ADVICE, _FROM_THE_MODEL if start else ())
            trainer.load_state_dict(state)
        else:
            state = trainer.state_dict()
            folder.begin()
            save_checkpoint(checkpoint, identity, state)
            if restart and number == 1:
                folder.remove_later_stages()
        if number == len(stages) or not trainer.finished:
            place = f"stage {number} of {len(stages)}: " * (len(stages) > 1)
            print(f"{place}{description}, {_plan(trainer)}", file=sys.stderr)
            _run_epochs(trainer, checkpoint, identity)
            yield trainer
            state = trainer.state_dict()
        before, left = trainer, {"the stage before": _digest(trainer, state["network"])}


def _run_epochs(trainer: Loop[Any], checkpoint: Path, identity: dict[str, Any]) -> None:
    with trainer.progress_bar() as progress:
        while not trainer.finished:
            epoch = trainer.run_epoch(progress.update)
            save_checkpoint(checkpoint, identity, trainer.state_dict())
            save_curves(checkpoint.parent, [*trainer.earlier, *trainer.history], trainer.VALIDATION)
            shown = {
                "epoch": len(trainer.history),
                "loss": epoch.loss,
                trainer.VALIDATION: epoch.validation_accuracy,
            }
            progress.set_postfix({name: value for name, value in shown.items() if value is not None})


def _settings(recipe: Recipe) -> dict[str, Any]:
    tables = {name: table for name, table in recipe.stored().items() if name != "version"}
    return {f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()}


def _digest(trainer: Loop[Any], saved: dict[str, Tensor]) -> str:
    """Of the network as its checkpoint holds it, which an older one does in its own way."""
    parts = (saved[name].cpu().numpy().tobytes() for name in trainer.network.state_dict() if name in saved)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _plan(trainer: Loop[Any]) -> str:
    weights = sum(map(Tensor.numel, trainer.network.weights))
    resumed = f"; resuming after epoch {len(trainer.history)}" if trainer.history else ""
    precision = "int8 and " * trainer.int8 + ("bfloat16" if trainer.bfloat16 else "float32")
    return f"{weights:,} weights, on {trainer.device.type} in {precision}{resumed}"

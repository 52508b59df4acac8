"""Runs trials, with one file a result, so that sweeps resume and shards merge by copying."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from matplotlib.figure import Figure

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write

from ..progress import progress_bar
from ..training.checkpoint import load_checkpoint, save_checkpoint
from ..training.inputs import Inputs, load_inputs
from ..training.plan import smallest_side
from ..training.recipe import Recipe
from ..training.trainer import Trainer
from .budget import Budget

VERSION = 1
TRIALS_FOLDER = "trials"
Values = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One measurement. Experiments that need the same one share its result."""

    measure: Callable[[Workbench], Values]
    data_set: str
    recipe: Recipe
    options: Mapping[str, Any] = field(default_factory=dict)

    def settings(self) -> dict[str, Any]:
        return {
            "measure": self.measure.__name__,
            "data_set": self.data_set,
            "recipe": self.recipe.stored(),
            "options": dict(self.options),
        }


@dataclass(frozen=True)
class Workbench:
    """What a trial works with."""

    recipe: Recipe
    options: Mapping[str, Any]
    inputs: Inputs
    checkpoint: Path

    def trained(self) -> Trainer:
        """Train by the recipe, from where an interrupted attempt stopped."""
        trainer = Trainer(self.recipe, self.inputs.train)
        if self.checkpoint.exists():
            trainer.load_state_dict(load_checkpoint(self.checkpoint, {}, "delete it"))
        with trainer.progress_bar(leave=False) as progress:
            while not trainer.finished:
                trainer.run_epoch(progress.update)
                save_checkpoint(self.checkpoint, {}, trainer.state_dict())
        return trainer


Results = Sequence[tuple[Trial, Values]]


@dataclass(frozen=True)
class SweepReport:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    figure: Figure


class Experiment(Protocol):
    def trials(self, budget: Budget) -> list[Trial]: ...

    def report(self, results: Results) -> SweepReport: ...


class Sweep:
    """`data` holds a folder for each data set. Results go to `output`/trials."""

    def __init__(self, data: Path, output: Path, test_limit: int | None = None) -> None:
        self.data, self.folder, self.test_limit = data, output / TRIALS_FOLDER, test_limit
        self._inputs: dict[tuple[object, ...], tuple[Inputs, str]] = {}

    def run(self, trials: Sequence[Trial], shard: int = 1, shards: int = 1) -> Results:
        """Measure what is missing of one shard of `trials`, then return every result at hand."""
        missing = [trial for trial in trials[shard - 1 :: shards] if not self._path(trial).exists()]
        for trial in progress_bar(missing, "trials", unit="trial", disable=None if missing else True):
            self._measure(trial)
        return [(trial, _read(path)["values"]) for trial in trials if (path := self._path(trial)).exists()]

    def _measure(self, trial: Trial) -> None:
        path = self._path(trial)
        checkpoint = path.with_suffix(".pt")
        values = trial.measure(Workbench(trial.recipe, trial.options, self._load(trial)[0], checkpoint))
        with atomic_write(path) as file:
            file.write(json.dumps({"version": VERSION, **self._describe(trial), "values": values}).encode())
        checkpoint.unlink(missing_ok=True)

    def _load(self, trial: Trial) -> tuple[Inputs, str]:
        """The trial's images, and their digest."""
        recipe = trial.recipe
        key = (
            trial.data_set,
            smallest_side(recipe.network),
            recipe.training.limit,
            recipe.training.validation_share,
        )
        if key not in self._inputs:
            inputs = load_inputs(recipe, self.data / trial.data_set, test_limit=self.test_limit)
            self._inputs[key] = inputs, inputs.train.digest() + inputs.test.digest()
        return self._inputs[key]

    def _describe(self, trial: Trial) -> dict[str, Any]:
        return {**trial.settings(), "images": self._load(trial)[1]}

    def _path(self, trial: Trial) -> Path:
        digest = hashlib.sha256(json.dumps(self._describe(trial), sort_keys=True).encode()).hexdigest()
        return self.folder / f"{trial.measure.__name__}-{trial.data_set}-{digest[:16]}.json"


def stored_results(folder: Path, trials: Sequence[Trial]) -> Results:
    """Those that have a file in `folder`, whatever images they were measured on. It needs no data set."""
    files, results = [_read(path) for path in sorted(folder.glob("*.json"))], []
    images: dict[str, str] = {}
    for trial in trials:
        settings = json.loads(json.dumps(trial.settings()))
        for stored in (file for file in files if settings.items() <= file.items()):
            require(
                images.setdefault(trial.data_set, stored["images"]) == stored["images"],
                f"{folder} holds trials on different images of {trial.data_set}; leave out --stored",
            )
            results.append((trial, stored["values"]))
    return results


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != VERSION:
            raise BitvggError(
                f"{path} has version {stored['version']}, not {VERSION}; delete it to measure again"
            )
        return {**stored, "images": stored["images"], "values": dict(stored["values"])}
    except (ValueError, LookupError, TypeError) as error:
        raise BitvggError(f"{path} is damaged; delete it to measure again") from error

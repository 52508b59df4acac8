"""How much computing an experiment gets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..training.recipe import Recipe, load_recipe

DATA_SETS = ("cifar10", "mnist", "svhn")


@dataclass(frozen=True)
class Budget:
    """`training` holds recipe settings that the user gave, which win over an experiment's own."""

    full: bool = False
    seeds: int = 3
    backend: str = "verilator"
    training: Mapping[str, Any] = field(default_factory=dict)

    def recipe(
        self,
        seed: int,
        preset: str = "shallow",
        limit: int = 500,
        epochs: int = 20,
        **tables: Mapping[str, Any],
    ) -> Recipe:
        """The recipe of one trial. `preset`, `limit` and `epochs` are those of the reduced budget."""
        effort = {"epochs": epochs, "batch_size": 50, "limit": limit}
        if self.full:
            preset, effort = "half", {"epochs": 100, "batch_size": 200}
        training = {**effort, "seed": seed, "validation_share": 0, "weight_decay": 0.02, **self.training}
        return load_recipe(preset).changed(training=training, **tables)

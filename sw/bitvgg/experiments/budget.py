"""How much computing an experiment gets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..training.recipe import Recipe, load_recipe

DATA_SETS = ("cifar10", "mnist", "svhn")
# Enough for the network to overfit. With fewer, a comparison would show only which regulariser learns faster.
STANDARD_EPOCHS = {"cifar10": 10, "mnist": 4, "svhn": 25}
STANDARD_FIRST_DROPPED = 3
BudgetName = Literal["reduced", "standard", "full"]


@dataclass(frozen=True)
class Budget:
    """`training` holds recipe settings that the user gave, which win over an experiment's own."""

    name: BudgetName = "reduced"
    seeds: int = 3
    backend: str = "verilator"
    training: Mapping[str, Any] = field(default_factory=dict)

    def with_dropout(self, seed: int, data_set: str, dropout: Mapping[str, Any]) -> Recipe:
        """The recipe of one trial that compares regularisers."""
        if self.name != "standard":
            return self.recipe(seed, dropout=dropout)
        recipe = self.recipe(seed, dropout={**dropout, "first_layer": STANDARD_FIRST_DROPPED})
        return recipe.changed(training={"epochs": STANDARD_EPOCHS[data_set], **self.training})

    def recipe(
        self,
        seed: int,
        preset: str | None = None,
        limit: int = 500,
        epochs: int = 20,
        **tables: Mapping[str, Any],
    ) -> Recipe:
        """The recipe of one trial. `limit` and `epochs` are those of the reduced budget.

        An experiment's own `preset` yields only to the full budget's.
        """
        efforts: dict[BudgetName, tuple[str, dict[str, Any]]] = {
            "reduced": (preset or "shallow", {"epochs": epochs, "batch_size": 50, "limit": limit}),
            "standard": (preset or "medium", {"epochs": 20, "batch_size": 200, "validation_share": 0.05}),
            "full": ("half", {"epochs": 100, "batch_size": 200}),
        }
        preset, effort = efforts[self.name]
        training = {"seed": seed, "validation_share": 0, "weight_decay": 0.02, **effort, **self.training}
        return load_recipe(preset).changed(training=training, **tables)

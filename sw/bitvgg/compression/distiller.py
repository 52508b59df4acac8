"""Trains a narrowed network on the labels and on the original's scores."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..training.inputs import Inputs
from ..training.loop import Epoch
from ..training.recipe import Recipe
from ..training.restored.network import RestoredNetwork
from ..training.trainer import Trainer, divergence, logits_of
from .narrowing import Narrower
from .probe import Probe
from .widths import Widths

TEMPERATURE = 2.0
TEACHER_SHARE = 0.5


class Distiller(Trainer):
    """It remembers the network that was the best on the validation images, the untrained one included."""

    network: RestoredNetwork

    def __init__(
        self, recipe: Recipe, inputs: Inputs, probe: Probe, narrower: Narrower, widths: Widths
    ) -> None:
        super().__init__(recipe, inputs.train, inputs.validation, narrower.outline(widths))
        probe.imitate(self.network, narrower, widths)
        self._measure_statistics(final=False)
        self.first_accuracy = self._validate()
        self._best = copy.deepcopy(self.network.state_dict())
        self._teacher, self._taught = probe.original, torch.empty(0)

    @property
    def best_epoch(self) -> int:
        """The last of the best, or 0 for none."""
        accuracies = [self.first_accuracy, *(epoch.validation_accuracy for epoch in self.history)]
        return max(range(len(accuracies)), key=lambda epoch: (accuracies[epoch] or 0, epoch))

    def keep_best(self) -> None:
        self.network.load_state_dict(self._best)

    def run_epoch(self, after_step: Callable[[], object] = lambda: None) -> Epoch:
        # The teacher sees each image once, unchanged, which takes a small part of one epoch.
        if not len(self._taught):
            self._taught = logits_of(self._teacher, self.images.numpy(), self.batch_size)
        epoch = super().run_epoch(after_step)
        if self.best_epoch == len(self.history):
            self._best = copy.deepcopy(self.network.state_dict())
        return epoch

    def _wanted(self, batch: Tensor) -> tuple[Tensor, ...]:
        return self.labels[batch], self._taught[batch]

    def _loss(self, output: Tensor, *wanted: Tensor) -> tuple[Tensor, Tensor]:
        labels, taught = wanted
        loss, correct_share = super()._loss(output, labels)
        distance = divergence(output, taught, self.network.model, TEMPERATURE) * TEMPERATURE**2
        return torch.lerp(loss, distance, TEACHER_SHARE), correct_share

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "best": self._best, "first accuracy": self.first_accuracy}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._best, self.first_accuracy = state["best"], state["first accuracy"]

"""Trains a detector."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from functools import partial
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bitvgg_golden import Model
from bitvgg_golden.maps import Array

from ...pictures.images import read_image
from ...pictures.letterbox import covered_size, letterboxed
from ...pictures.preprocess import BACKGROUND
from ...vision.detection.cells import Head, by_cell, decode
from ...vision.detection.scoring import LEAST_RANKED, Tally
from ..loop import Loop
from ..network import UnitNetwork
from ..recipe import Recipe
from ..restored.network import RestoredNetwork
from . import edge_filters
from .loss import detection_loss, targets_of
from .network import DetectorNetwork, cell_pixels, with_new_classes
from .photos import Photographs
from .processes import mean_gradients
from .views import Views

# How many views the normalisation statistics are measured on, unless an epoch has fewer.
STATISTICS_VIEWS_PER_EPOCH = 48
STATISTICS_VIEWS_AT_END = 500
# The curve's points are taken on so many photographs. The finished model meets them all.
WATCHED_PHOTOGRAPHS = 64


class DetectorTrainer(Loop[UnitNetwork]):
    VALIDATION = "validation mAP"

    def __init__(
        self, photographs: Photographs, recipe: Recipe, start: Model | DetectorTrainer | None
    ) -> None:
        """`start` is a model to fine-tune, or the finished trainer of the stage before."""
        assert recipe.detector
        self._classes = photographs.classes
        self.model: Model | None = start.model if isinstance(start, DetectorTrainer) else start
        is_new = None
        if isinstance(start, Model) and Head.of(start).classes != tuple(self._classes):
            self.model, is_new = with_new_classes(start, len(self._classes), recipe.training.seed)
        build: Callable[[], UnitNetwork] = (
            partial(RestoredNetwork, self.model, recipe.network, recipe.dropout)
            if self.model
            else partial(DetectorNetwork, recipe, len(self._classes))
        )
        super().__init__(recipe, build, recipe.detector.views, None if isinstance(start, Model) else start)
        if self.model and edge_filters.starts_with_edge_filters(self.model):
            edge_filters.hold(self.network.layers[0])
        # CUDA does not survive a fork.
        self._processes = 1 if torch.cuda.is_available() else recipe.detector.processes
        self._views = Views(photographs.train, recipe)
        if isinstance(start, DetectorTrainer):
            self._views.subjects.hardness[:] = start._views.subjects.hardness
        self._cell = cell_pixels(self.model or recipe.network)
        held_out = photographs.album.of_split("validation")
        self._watched = []
        for photo in held_out[:: -(-len(held_out) // WATCHED_PHOTOGRAPHS)]:
            picture = read_image(photo.path)
            self._watched.append((photo, picture.shape, letterboxed(picture, self.network.input_shape)))
        if isinstance(start, Model) and isinstance(self.network, RestoredNetwork):
            sample = torch.cat(list(self._statistics_batches(final=False))).to(self.device)
            self.network.start(sample, is_new)

    def _steps(self, epoch: int) -> Generator[Tensor, None, None]:
        self._views.subjects.begin_epoch()
        if self._processes == 1:
            yield from super()._steps(epoch)
            return
        learning = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        parts = [self._batches(epoch, part) for part in range(self._processes)]
        for reports in mean_gradients(learning, self._report, parts):
            for _, errors in reports:
                self._views.subjects.note(*errors)
            self._move_weights()
            yield torch.tensor(np.mean([outcome for outcome, _ in reports], axis=0))

    def _report(self, batch: tuple[Tensor, ...]) -> tuple[Array, tuple[Array, Array]]:
        return self._backward(*batch).numpy(), self._errors

    def _batches(self, epoch: int, part: int = 0) -> Iterator[tuple[Tensor, ...]]:
        rng = Random(f"{self.recipe.training.seed} {len(self.earlier) + epoch}" + "+" * part)
        torch.manual_seed(torch.initial_seed() + part)
        for _ in range(self.steps_per_epoch):
            views = [self._views.draw(rng) for _ in range(part, self.batch_size, self._processes)]
            examples = [(view.pixels, *targets_of(view, self._cell)) for view in views]
            yield tuple(torch.from_numpy(np.stack(parts)) for parts in zip(*examples, strict=True))

    def _loss(self, output: Tensor, *wanted: Tensor) -> tuple[Tensor, Tensor]:
        assert self.recipe.detector
        smoothing, large = self.recipe.training.label_smoothing, self.recipe.detector.large_box_weight
        loss = detection_loss(output, *wanted, label_smoothing=smoothing, large_box_weight=large)
        self._errors = loss.subjects.cpu().numpy(), loss.errors.cpu().numpy()
        self._views.subjects.note(*self._errors)
        return loss.total, loss.named_share

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "hardness": torch.tensor(self._views.subjects.hardness)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if "hardness" in state:  # An older run drew all subjects alike.
            self._views.subjects.hardness[:] = state["hardness"].numpy()

    def _statistics_batches(self, final: bool) -> Iterator[Tensor]:
        """Views, because plain photographs hold fewer objects and would shift every cell's presence."""
        rng = Random(self.recipe.training.seed)
        views = STATISTICS_VIEWS_AT_END if final else STATISTICS_VIEWS_PER_EPOCH
        for _ in range(max(1, min(views // self.batch_size, self.steps_per_epoch))):
            yield torch.from_numpy(np.stack([self._views.draw(rng).pixels for _ in range(self.batch_size)]))

    @torch.no_grad()
    def _validate(self) -> float:
        self.network.eval()
        tally, shape = Tally(), self.network.input_shape
        for at in range(0, len(self._watched), self.batch_size):
            photos, shapes, inputs = zip(*self._watched[at : at + self.batch_size], strict=True)
            outputs = self.network(torch.from_numpy(np.stack(inputs)).to(self.device)).permute(0, 2, 3, 1)
            for photo, (height, width, _), output in zip(photos, shapes, outputs.cpu().numpy(), strict=True):
                reach = covered_size(width, height, shape)
                found = decode(by_cell(output), 1, self._classes, LEAST_RANKED, reach, (width, height))
                tally.add_photo(found, photo, BACKGROUND)
        return 100 * (tally.mean_average_precision() or 0)

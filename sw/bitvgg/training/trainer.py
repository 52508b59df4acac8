"""Trains a classifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden import Model
from bitvgg_golden.maps import Array

from ..data import Split
from ..progress import progress_bar
from .augment import augment
from .loop import Loop
from .network import VGG, UnitNetwork
from .recipe import Recipe
from .restored.heads import with_new_scores
from .restored.network import RestoredNetwork

# How many training images the normalisation statistics are measured on.
STATISTICS_IMAGES_PER_EPOCH = 1_000
STATISTICS_IMAGES_AT_END = 10_000


class Trainer(Loop[UnitNetwork]):
    def __init__(
        self,
        recipe: Recipe,
        train: Split,
        validation: Split | None = None,
        start: Model | Trainer | None = None,
    ) -> None:
        """`start` is a model to fine-tune, or the finished trainer of the stage before."""
        self.model: Model | None = start.model if isinstance(start, Trainer) else start
        is_new = isinstance(start, Model) and start.class_names != train.class_names
        if self.model and is_new:
            self.model = with_new_scores(
                self.model, len(train.class_names), train.class_names, recipe.training.seed
            )
        build: Callable[[], UnitNetwork] = (
            partial(RestoredNetwork, self.model, recipe.network, recipe.dropout)
            if self.model
            else partial(VGG, recipe.network, recipe.dropout, train.images.shape[1:], len(train.class_names))
        )
        super().__init__(recipe, build, len(train), start if isinstance(start, Trainer) else None)
        self.validation = validation
        self.images = torch.from_numpy(np.require(train.images, requirements=["C", "W"]))
        self.labels = torch.tensor(train.labels, dtype=torch.int64)
        self._statistics_order = torch.randperm(len(self.labels))
        self._mirrored_first = torch.rand(len(self.labels)) < 0.5
        if isinstance(start, Model) and isinstance(self.network, RestoredNetwork):
            sample = self.images[self._statistics_order[: 2 * self.batch_size]].to(self.device)
            self.network.start(sample, np.ones(len(train.class_names), bool) if is_new else None)
        elif start is None and recipe.network.normalization != "none":
            self._measure_statistics(final=False)

    def _batches(self, epoch: int) -> Iterator[tuple[Tensor, ...]]:
        seen = self.steps_per_epoch * self.batch_size
        batches = torch.randperm(len(self.labels))[:seen].split(self.batch_size)
        # Each image is mirrored in every other epoch, which beats a coin toss (Jordan, 2024).
        mirrored = self._mirrored_first ^ bool(epoch % 2)
        for batch in batches:
            pixels = augment(self.images[batch].to(self.device), mirrored[batch], self.recipe.augmentation)
            yield pixels, *self._wanted(batch)

    def _wanted(self, batch: Tensor) -> tuple[Tensor, ...]:
        return (self.labels[batch],)

    def _loss(self, output: Tensor, *wanted: Tensor) -> tuple[Tensor, Tensor]:
        (labels,), smoothing = wanted, self.recipe.training.label_smoothing
        if self.model and (odds := _label_odds(output, self.model)) is not None:
            shares = nn.functional.one_hot(labels, output.shape[1]) * (1 - smoothing) + smoothing / 2
            loss = nn.functional.binary_cross_entropy_with_logits(odds, shares) * output.shape[1]
        else:
            loss = nn.functional.cross_entropy(output, labels, label_smoothing=smoothing)
        return loss, (output.argmax(1) == labels).float().mean()

    def _statistics_batches(self, final: bool) -> Iterator[Tensor]:
        images = STATISTICS_IMAGES_AT_END if final else STATISTICS_IMAGES_PER_EPOCH
        batches = max(1, min(images // self.batch_size, self.steps_per_epoch))
        return (self.images[batch] for batch in self._statistics_order.split(self.batch_size)[:batches])

    @property
    def _validates(self) -> bool:
        return self.validation is not None

    def _validate(self) -> float | None:
        return None if self.validation is None else self.accuracy(self.validation)

    def classes(self, images: Array) -> Array:
        """The network's answer for each image, computed in float32."""
        return logits_of(self.network, images, self.batch_size).argmax(1).numpy()

    def accuracy(self, split: Split) -> float:
        return split.accuracy(self.classes(split.images))


@torch.no_grad()
def logits_of(network: UnitNetwork, images: Array, batch_size: int) -> Tensor:
    network.eval()
    starts = progress_bar(range(0, len(images), batch_size), "PyTorch", unit="batch", delay=5, leave=False)
    batches = (torch.tensor(images[at : at + batch_size], device=network.weights[0].device) for at in starts)
    return torch.cat([network(batch) for batch in batches]).cpu()


def divergence(logits: Tensor, wanted: Tensor, model: Model, temperature: float = 1) -> Tensor:
    """Kullback and Leibler's, for each input, between the probabilities that two outputs of `model` mean."""

    def log_shares(output: Tensor) -> Tensor:
        if (odds := _label_odds(output, model)) is not None:
            output = torch.stack([odds, torch.zeros_like(odds)], -1)
        return (output / temperature).log_softmax(-1)

    return nn.functional.kl_div(
        log_shares(logits), log_shares(wanted), reduction="batchmean", log_target=True
    )


def _label_odds(output: Tensor, model: Model) -> Tensor | None:
    """Each label's logit, if the model's labels are independent."""
    even_odds = model.results[0].even_odds
    return None if even_odds is None else output - even_odds * model.score_scale

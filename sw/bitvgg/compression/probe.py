"""Measurements of the original on a sample of the training images."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from bitvgg_golden import SCORE_BITS
from bitvgg_golden.maps import Array

from ..batches import takes_pictures
from ..data import Split
from ..training.augment import augment
from ..training.recipe import Augmentation, Dropout, Network
from ..training.restored.network import RestoredNetwork
from ..training.restored.weighted import RestoredUnit
from ..training.trainer import divergence
from .narrowing import Narrower
from .rounding import error_spread, round_from
from .widths import Choices, Widths

# The sample has as many images as hold so many pixels, within these limits.
_SAMPLE_PIXELS, _SAMPLE_IMAGES = 2**17, (32, 256)
# Training images are changed only in ways that cost the original at most so many points.
_TOLERATED_LOSS = 5
_SHIFT_SHARE = 1 / 16


class Probe:
    """`original` computes what the model does."""

    def __init__(self, choices: Choices, train: Split, seed: int) -> None:
        model = choices.model
        count = int(np.clip(_SAMPLE_PIXELS // np.prod(model.input_shape[:2]), *_SAMPLE_IMAGES))
        self._choices, self.device = choices, torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._sample = train.select(np.random.default_rng(seed).permutation(len(train))[:count])
        self.pixels = torch.tensor(self._sample.images, device=self.device)
        torch.manual_seed(seed)
        self.original = RestoredNetwork(model, Network(), Dropout(kind="none")).to(self.device)
        self.original.start(self.pixels)
        self._spreads: dict[RestoredUnit, Tensor | None] = {}
        self._logits = self.original.prepare_each(
            self.pixels, lambda unit, x: self._spreads.setdefault(unit, error_spread(unit, x))
        )

    @torch.no_grad()
    def code_counts(self) -> dict[int, Array]:
        counts = {family: np.zeros(256) for family in self._choices.codes}
        for number, codes in enumerate(self.original.maps(self.pixels)):
            if self._choices.model.bits[number] != SCORE_BITS:
                found = codes.to(torch.uint8).flatten().bincount(minlength=256)
                counts[self._choices.families[number]] += found.cpu().numpy()
        return counts

    def narrowed(self, narrower: Narrower, widths: Widths) -> tuple[RestoredNetwork, Tensor]:
        """Before any training; with its logits for the sample."""
        network = RestoredNetwork(narrower.outline(widths), Network(), Dropout(kind="none")).to(self.device)
        return network, self.imitate(network, narrower, widths)

    def imitate(self, network: RestoredNetwork, narrower: Narrower, widths: Widths) -> Tensor:
        """Give a network of that outline the original's weights, rounded; return its logits for the sample.

        There each channel's level gets the original's mean and deviation, which undoes the rounding's bias.
        """
        recodings, indices = (
            narrower.recodings(widths),
            {unit: index for index, unit in network.units.items()},
        )

        def prepare(unit: RestoredUnit, x: Tensor) -> None:
            wider, made = self.original.units[indices[unit]], recodings[indices[unit] + 1]
            round_from(unit.weights, wider.weights, self._spreads[wider])
            unit.measure(x)
            spread, centre = wider.normalizer.spread_and_centre()
            if made:
                spread, centre = made.line(spread, centre + wider.layer.bottom_code)
                centre = centre - unit.layer.bottom_code
            unit.normalizer.set_spread_and_centre(spread, centre)

        return network.prepare_each(self.pixels, prepare)

    def loss(self, narrower: Narrower, widths: Widths) -> float:
        """How far those widths take the classes' probabilities from the original's."""
        return float(divergence(self.narrowed(narrower, widths)[1], self._logits, self._choices.model))

    def tolerated_augmentation(self) -> Augmentation:
        """A mirrored cat is a cat, but a mirrored digit is none. The original knows which it has."""
        model = self._choices.model
        if not takes_pictures(model):
            return Augmentation()
        least = self._accuracy(Augmentation()) - _TOLERATED_LOSS
        shift = min(int(_SHIFT_SHARE * min(model.input_shape[:2])), 256)
        return Augmentation(
            flip=self._accuracy(Augmentation(flip=True)) >= least,
            shift=shift * (self._accuracy(Augmentation(shift=shift)) >= least),
        )

    @torch.no_grad()
    def _accuracy(self, changes: Augmentation) -> float:
        pixels = augment(self.pixels, torch.ones(len(self.pixels), dtype=torch.bool), changes)
        return self._sample.accuracy(self.original(pixels).argmax(1).cpu().numpy())

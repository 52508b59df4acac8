"""Chooses what a tile of a view is to show."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import numpy as np

from bitvgg_golden.maps import Array

from ..recipe import DetectorSettings
from .photos import Example

# The class of a box that is labelled as background.
DECOY = -1
MOST_REPEATS = 50
# How far one showing moves a subject's hardness towards its error.
FOLLOWING_SHARE = 0.4
# What is learned still comes up, so that forgetting it is noticed.
LEAST_HARDNESS = 0.02
# What stays wrong is often mislabelled or cannot be seen, and must not take over.
MOST_HARDNESS = 0.6


class Subjects:
    """All objects and decoys, numbered. `hardness` is each one's recent error, and 1 until it is shown."""

    def __init__(self, examples: Sequence[Example], settings: DetectorSettings) -> None:
        counts = [len(one.boxes) + len(one.decoys) for one in examples]
        self._firsts = np.cumsum([0, *counts])
        self._photographs = np.repeat(np.arange(len(examples)), counts)
        self.boxes = np.concatenate([part for one in examples for part in (one.boxes, one.decoys)])
        self.classes = np.concatenate(
            [part for one in examples for part in (one.classes, np.full(len(one.decoys), DECOY))]
        )
        self.hardness = np.ones(len(self.boxes))
        self._hard_share = settings.hard_share

        scales = np.array([one.scale for one in examples])[self._photographs]
        lengths = scales * (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)
        self._kinds = np.unique(self.classes, return_inverse=True)[1]
        medians = np.array([np.median(lengths[self._kinds == kind]) for kind in range(self._kinds.max() + 1)])
        self._repeats = ((lengths / medians[self._kinds]) ** settings.large_bias).clip(1, MOST_REPEATS)
        self.begin_epoch()

    def in_photograph(self, photograph: int) -> Array:
        return np.arange(self._firsts[photograph], self._firsts[photograph + 1])

    def begin_epoch(self) -> None:
        """The chances change only here, so that a run which resumes draws the same."""
        self._totals = {leads: self._chances(self._repeats**leads).cumsum() for leads in (False, True)}

    def draw(self, rng: Random, leads: bool) -> tuple[int, list[float]]:
        """A photograph and a box in it. The subject that `leads` a view is more often a large one."""
        totals = self._totals[leads]
        number = totals.searchsorted(rng.random() * totals[-1])
        return int(self._photographs[number]), self.boxes[number].tolist()

    def note(self, numbers: Array, errors: Array) -> None:
        # A diverged run must reach the end of its epoch, which reports it.
        self.hardness[numbers] += FOLLOWING_SHARE * (np.nan_to_num(errors, nan=1) - self.hardness[numbers])

    def _chances(self, repeats: Array) -> Array:
        """Each class comes equally often, so that rare ones are learned too; or else each by its hardness."""
        even = repeats / np.bincount(self._kinds, repeats)[self._kinds]
        hard = repeats * (self.hardness.clip(max=MOST_HARDNESS) + LEAST_HARDNESS)
        return (1 - self._hard_share) * even / even.sum() + self._hard_share * hard / hard.sum()

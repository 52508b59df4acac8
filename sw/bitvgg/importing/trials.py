"""Trying a network on labelled data, to learn how it takes a pixel and how it orders its classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..conventions import Convention, InputRange, usual_conventions
from ..data.class_names import labels_among
from ..progress import progress_bar
from .classes import Names, best_order, refuse_other_order
from .evidence import beats, beats_chance, chance
from .examples import Examples

# Starting a runtime takes time, so it gets several conventions' inputs at once.
VALUES_PER_RUN = 2**24

# From a batch of the network's own input to the class that its runtime gives each.
Classify = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class FeedingTrial:
    """Fed by `convention`, the network made these `predictions` for `labels`, which count in `order`."""

    convention: Convention | None
    order: Names
    predictions: Array
    labels: Array

    @property
    def right(self) -> Array:
        return np.equal(self.predictions, self.labels)

    @property
    def accuracy(self) -> float:
        return 100 * float(self.right.mean())

    @property
    def beats_chance(self) -> bool:
        return beats_chance(self.predictions, self.labels)


def find_order(
    classify: Classify, examples: Examples, orders: Sequence[Names], fed: Convention | None
) -> FeedingTrial:
    """For a network whose input is settled."""
    inputs = examples.tried.images
    values = examples.form.from_pixels(inputs, fed) if fed and examples.are_pictures else inputs
    trial = _trial(fed, classify(values), examples, orders)
    refuse_other_order(trial.order, [trial.predictions], trial.labels, trial.right)
    return trial


def find_convention(
    classify: Classify,
    examples: Examples,
    orders: Sequence[Names],
    known: InputRange | None,
    channel_order: str | None,
) -> tuple[FeedingTrial, list[FeedingTrial]]:
    """The trial to take, and all of them with the best first. Between equals, the `known` range decides."""
    form, pictures = examples.form, examples.tried.images
    channels = form.shape[2]
    usual = usual_conventions(channels)
    channel_orders = [channel_order] if channel_order else ["rgb", "bgr"] if channels == 3 else ["rgb"]
    candidates = [
        convention.in_order(order)
        for convention in usual
        for order in channel_orders
        if not (known and known.is_sliver(convention.in_order(order).values(channels)))
    ]
    advice = "give the --scale, --mean, --std and --channel-order of its training"
    require(candidates, f"the graph takes {known}, which no usual convention for pictures reaches; {advice}")

    trials: list[FeedingTrial] = []
    step = max(1, VALUES_PER_RUN // pictures.size)
    with progress_bar(total=len(candidates), desc="trying conventions", delay=1, leave=False) as progress:
        for start in range(0, len(candidates), step):
            some = candidates[start : start + step]
            predictions = classify(np.concatenate([form.from_pixels(pictures, one) for one in some]))
            pairs = zip(some, np.split(predictions, len(some)), strict=True)
            trials += [_trial(*pair, examples, orders) for pair in pairs]
            progress.update(len(some))

    plain = known and known.plain_convention()

    def fit(trial: FeedingTrial) -> tuple[bool, float, bool]:
        convention = trial.convention
        assert convention
        overlap = known.overlap(convention.values(channels)) if known else 0
        return convention.in_order("rgb") == plain, overlap, convention in usual

    trials.sort(key=lambda trial: -trial.accuracy)
    best = trials[0]
    tries = [trial.predictions for trial in sorted(trials, key=fit, reverse=True)]
    refuse_other_order(best.order, tries, best.labels, best.right)
    require(
        best.beats_chance,
        f"no usual convention makes the network clearly better than chance on {len(pictures):,}"
        f" {examples.tried_split} pictures: the best, {best.convention}, gets {best.accuracy:.0f}% right, and"
        f" chance {100 * chance(best.predictions, best.labels):.0f}%; check --data and --classes,"
        f" or {advice}",
    )

    equals = [trial for trial in trials if trial.beats_chance and not beats(best.right, trial.right)]
    if not known:
        equals = [trial for trial in equals if trial.accuracy == best.accuracy]
    return max(equals, key=fit), trials


def _trial(
    fed: Convention | None, predictions: Array, examples: Examples, orders: Sequence[Names]
) -> FeedingTrial:
    order = best_order(orders, predictions, examples.tried)
    return FeedingTrial(fed, order, predictions, labels_among(order, examples.tried, examples.path))

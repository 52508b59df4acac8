"""Precision, recall and average precision of detections against labelled boxes, by COCO's rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...data.labels import Photo
from ...data.labels.names import name_key
from ...pictures.boxes import Box, Detection, Labelled

MATCH_IOU = 0.5
# A detection that matches no box, and lies this far inside a crowd's, counts for nothing.
CROWD_SHARE = 0.5
# Average precision ranks the detections down to this confidence, whatever the threshold.
LEAST_RANKED = 0.01
_RECALL_LEVELS = np.linspace(0, 1, 101)
_FEW_BOXES = 40
_THRESHOLDS = np.arange(5, 96) / 100


@dataclass
class Ranking:
    """The detections of one class, each as its confidence and whether it matched a box.

    `by_centre`, a detection matches any box that holds its centre.
    """

    by_centre: bool = False
    labelled: int = 0
    outcomes: list[tuple[float, bool]] = field(default_factory=list)

    def add(self, found: Sequence[Detection], truth: Sequence[Box], crowds: Sequence[Box]) -> None:
        """The surest detection chooses first, and takes the free box that it overlaps most."""
        self.labelled += len(truth)
        free = list(truth)
        for _, box, confidence in sorted(found, key=lambda one: -one.confidence):
            fits = ((self._matches(box, one), box.iou(one), at) for at, one in enumerate(free))
            is_match, _, best = max(fits, default=(False, 0, 0))
            if is_match:
                del free[best]
            elif any(box.shared_area(crowd) >= CROWD_SHARE * box.area for crowd in crowds):
                continue
            self.outcomes.append((confidence, is_match))

    def _matches(self, found: Box, truth: Box) -> bool:
        if not self.by_centre:
            return found.iou(truth) >= MATCH_IOU
        across, down = (found.left + found.right) / 2, (found.top + found.bottom) / 2
        return truth.left <= across <= truth.right and truth.top <= down <= truth.bottom

    def counts(self, threshold: float) -> tuple[int, int]:
        """How many are detected with that confidence, and how many of them are correct."""
        hits = [hit for confidence, hit in self.outcomes if confidence >= threshold]
        return len(hits), sum(hits)

    def average_precision(self) -> float | None:
        """The mean, over 101 levels of recall, of the best precision at that recall or more."""
        if not self.labelled:
            return None
        correct = np.cumsum([hit for _, hit in sorted(self.outcomes, key=lambda outcome: -outcome[0])])
        precisions = np.append(correct / np.arange(1, len(correct) + 1), 0)
        best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
        return float(best_from_here[np.searchsorted(correct / self.labelled, _RECALL_LEVELS)].mean())


class Tally:
    """Labels are compared by `name_key`, and reported as `names` or the photographs spell them."""

    def __init__(self, names: Sequence[str] = (), by_centre: bool = False) -> None:
        self.by_centre = by_centre
        self._names = {name_key(name): name for name in names}
        self._classes: dict[str, Ranking] = defaultdict(lambda: Ranking(by_centre))
        self._any_class = Ranking(by_centre)

    def add(
        self, found: Sequence[Detection], truth: Sequence[Labelled], crowds: Sequence[Labelled] = ()
    ) -> None:
        """A crowd excuses only detections of its own class."""
        self._any_class.add(found, [box for _, box in truth], [box for _, box in crowds])
        labels = [one.label for one in found] + [one.label for one in truth]
        for key, label in {name_key(label): label for label in labels}.items():
            self._classes[self._names.setdefault(key, label)].add(
                [one for one in found if name_key(one.label) == key],
                [one.box for one in truth if name_key(one.label) == key],
                [one.box for one in crowds if name_key(one.label) == key],
            )

    def add_photo(self, found: Sequence[Detection], photo: Photo, background: str | None) -> None:
        """A photograph in a class's folder shows one object, anywhere, unless the class is `background`."""
        nothing = name_key(background or "")
        if photo.folder_class is None:
            self.add(found, [one for one in photo.boxes if name_key(one.label) != nothing], photo.crowds)
        else:
            anywhere = Box(0, 0, 1, 1)
            truth = [Labelled(label, anywhere) for label in photo.labels if name_key(label) != nothing]
            self.add([one._replace(box=anywhere) for one in found], truth)

    def mean_average_precision(self) -> float | None:
        """Over the classes that have boxes."""
        each = [ranking.average_precision() for ranking in self._classes.values()]
        known = [one for one in each if one is not None]
        return sum(known) / len(known) if known else None

    def best_threshold(self) -> float:
        """The middle one of those with the best harmonic mean of precision and recall.

        A lead of a box or two is luck, so thresholds that close count as equal.
        """
        scores = []
        for threshold in _THRESHOLDS:
            detected, correct = self._counts(threshold)
            scores.append(2 * correct / max(detected + self._any_class.labelled, 1))
        luck = 1 / max(self._any_class.labelled, _FEW_BOXES)
        best = _THRESHOLDS[np.greater_equal(scores, max(scores) - luck)]
        return float(best[len(best) // 2])

    def score(self, threshold: float) -> dict[str, Any]:
        """Rates are percentages. `located` detections match a box, and `correct` ones its label too."""
        labelled, (detected, correct) = self._any_class.labelled, self._counts(threshold)
        boxes, located = self._any_class.counts(threshold)
        return {
            **_rates(labelled, detected, correct),
            "located": located,
            "box_precision": _percent(located, boxes),
            "box_recall": _percent(located, labelled),
            "mean_average_precision": _percent(self.mean_average_precision(), 1),
            "classes": {
                name: {
                    **_rates(ranking.labelled, *ranking.counts(threshold)),
                    "average_precision": _percent(ranking.average_precision(), 1),
                }
                for name, ranking in sorted(self._classes.items())
            },
        }

    def _counts(self, threshold: float) -> tuple[int, int]:
        each = [ranking.counts(threshold) for ranking in self._classes.values()]
        return sum(detected for detected, _ in each), sum(correct for _, correct in each)


def _rates(labelled: int, detected: int, correct: int) -> dict[str, float | None]:
    rates = {"precision": _percent(correct, detected), "recall": _percent(correct, labelled)}
    return {"labelled": labelled, "detected": detected, "correct": correct, **rates}


def _percent(part: float | None, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole and part is not None else None

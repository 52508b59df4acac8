"""Finds objects with a classifier: OpenCV proposes regions, and the network names or rejects each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bitvgg_golden.maps import Array

from ...backends import Backend
from ...outputs import class_probabilities, class_scores, has_independent_labels
from ...pictures.boxes import Box, Detection
from ...pictures.preprocess import BACKGROUND, prepare
from .detector import DEFAULT_THRESHOLD, Detector, Stopwatch
from .regions import FoundRegion, find_regions

DEFAULT_REGIONS = 16
# Two boxes that overlap or nest more than this show one object.
SAME_OBJECT_IOU = 0.45
SAME_OBJECT_NESTING = 0.8
# An object that fills the picture has no outline. Any region of some strength outranks this guess.
WHOLE_PICTURE_STRENGTH = 0.1
# Where no class can reject a region, it must have this share of the best one's strength.
PROMINENCE = 0.4


class RegionDetector(Detector):
    def __init__(
        self, backend: Backend, threshold: float = DEFAULT_THRESHOLD, regions: int = DEFAULT_REGIONS
    ) -> None:
        model = backend.model
        super().__init__(backend, threshold, model.class_names, model.preprocessing.get(BACKGROUND))
        self.regions = regions

    def ranked(self, picture: Array, watch: Stopwatch, least: float) -> list[Detection]:
        model, background = self.backend.model, self.background
        with watch.stage("regions"):
            regions = find_regions(picture, self.regions)
            if background is None:
                regions = [
                    region for region in regions if region.strength >= PROMINENCE * regions[0].strength
                ]
                regions = [regions[index] for index in _distinct([region.box for region in regions])]
            elif regions:
                regions.append(FoundRegion(Box.whole(picture), WHOLE_PICTURE_STRENGTH))
        with watch.stage("preprocess"):
            crops = prepare([box.crop(picture) for box, _ in regions], model.input_shape, model.preprocessing)
        with self._turn, watch.stage("network"):
            scores = class_scores(self.backend.predict(crops)) if regions else np.zeros((0, len(self.labels)))

        ranked, independent = [], has_independent_labels(model)
        for (box, strength), row in zip(regions, class_probabilities(model, scores), strict=True):
            for number in range(len(row)) if independent else [int(row.argmax())]:
                found = Detection(model.class_names[number], box, round(float(row[number]), 4))
                if found.label != background and found.confidence >= least:
                    # A doubtful region must not hide one that reaches the threshold.
                    ranked.append((found.confidence >= self.threshold, row[number] * strength, found))
        objects = [found for *_, found in sorted(ranked, reverse=True)]
        # One object may have several independent labels.
        groups = [found.label if independent else None for found in objects]
        return [objects[index] for index in _distinct([found.box for found in objects], groups)]


def _distinct(boxes: Sequence[Box], groups: Sequence[object] = ()) -> list[int]:
    """The places of the boxes that show something other than an earlier one of their group."""
    kept: list[int] = []
    for index, box in enumerate(boxes):
        others = [boxes[earlier] for earlier in kept if not groups or groups[earlier] == groups[index]]
        if all(box.iou(o) < SAME_OBJECT_IOU and box.nesting(o) < SAME_OBJECT_NESTING for o in others):
            kept.append(index)
    return kept

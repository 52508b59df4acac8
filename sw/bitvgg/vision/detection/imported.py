"""Finds the objects in a picture with an imported detector, as its family's own tools do."""

from __future__ import annotations

import math
from collections.abc import Iterator

from bitvgg_golden.maps import Array

from ...backends import Backend
from ...heads import FOMO, SSD, ImportedHead, first_score
from ...pictures.boxes import Box, Detection
from ...pictures.framing import framed, place_in_input
from ...pictures.preprocess import BACKGROUND
from .box_lists import decode_ssd, decode_yolo
from .candidates import Candidate
from .detector import Detector, Stopwatch
from .heat_maps import decode_heat_map

_DIGITS = 4


class ImportedDetector(Detector):
    def __init__(self, backend: Backend, threshold: float | None = None) -> None:
        """The threshold is by default the family's own."""
        head = self._head = ImportedHead.of(backend.model)
        super().__init__(
            backend, head.threshold if threshold is None else threshold, head.classes, BACKGROUND
        )
        self.finds_centres = head.kind == FOMO

    def ranked(self, picture: Array, watch: Stopwatch, least: float) -> list[Detection]:
        model, head = self.backend.model, self._head
        with watch.stage("preprocess"):
            pixels = framed(head.kind, picture, model.input_shape)
        with self._turn, watch.stage("network"):
            predicted = self.backend.predict(pixels[None])
        with watch.stage("decode"):
            candidates = self._candidates(head.values(model, predicted), least)
            wants_doubtful = least < self.threshold
            wanted = [one for one in candidates if one.passes or (wants_doubtful and one.confidence >= least)]
            wanted = [one for one in wanted if all(map(math.isfinite, one.corners))]
            found = (self._placed(one, picture) for one in sorted(wanted, key=lambda one: -one.confidence))
            return [one for one in found if one.box.area]

    def _candidates(self, outputs: list[Array], least: float) -> Iterator[Candidate]:
        head, count = self._head, len(self.labels)
        if head.kind == SSD:
            return decode_ssd(outputs, head, self.threshold)
        if head.kind == FOMO:
            return decode_heat_map(outputs[0][0, ..., -count:], self.threshold, least)
        width = first_score(head.kind) + count
        table = outputs[0].reshape(width, -1).T if head.anchors_last else outputs[0].reshape(-1, width)
        return decode_yolo(table, head, self.backend.model.input_shape, self.threshold, least)

    def _placed(self, found: Candidate, picture: Array) -> Detection:
        shape, (height, width) = self.backend.model.input_shape, picture.shape[:2]
        place = place_in_input(self._head.kind, width, height, shape)
        across, down = width / (place.right - place.left), height / (place.bottom - place.top)
        left, right = ((share * shape[1] - place.left) * across for share in found.corners[::2])
        top, bottom = ((share * shape[0] - place.top) * down for share in found.corners[1::2])
        # Rounding must not carry a confidence across the threshold.
        rounded, just_below = round(found.confidence, _DIGITS), self.threshold - 10**-_DIGITS
        confidence = max(rounded, self.threshold) if found.passes else min(rounded, just_below)
        # An edge midway between two pixels must not depend on the last bit.
        box = Box.within(picture, *(round(edge, 6) for edge in (left, top, right, bottom)))
        return Detection(self.labels[found.number], box, min(confidence, 1.0))

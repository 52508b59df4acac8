"""Finds the objects in a picture with one run of a detector's network."""

from __future__ import annotations

from bitvgg_golden.maps import Array

from ...backends import Backend
from ...outputs import listed
from ...pictures.boxes import Detection
from ...pictures.letterbox import covered_size, letterboxed
from ...pictures.preprocess import BACKGROUND
from .cells import Head, by_cell, decode
from .detector import Detector, Stopwatch


class SinglePassDetector(Detector):
    def __init__(self, backend: Backend, threshold: float | None = None) -> None:
        """The threshold is by default the model's own."""
        head = Head.of(backend.model)
        super().__init__(
            backend, head.threshold if threshold is None else threshold, head.classes, BACKGROUND
        )

    def ranked(self, picture: Array, watch: Stopwatch, least: float) -> list[Detection]:
        model, size = self.backend.model, (picture.shape[1], picture.shape[0])
        with watch.stage("preprocess"):
            pixels = letterboxed(picture, model.input_shape)
        with self._turn, watch.stage("network"):
            output = listed(self.backend.predict(pixels[None]))[0][0]
        with watch.stage("decode"):
            zero = model.results[0].zero
            cells, covered = (
                by_cell(output - zero if zero else output),
                covered_size(*size, model.input_shape),
            )
            return decode(cells, model.score_scale, self.labels, least, covered, size)

"""What both ways of finding objects offer, and how a result is reported."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bitvgg_golden.maps import Array

from ...backends import Backend
from ...pictures.boxes import Detection
from ...pictures.preprocess import check_steps

DEFAULT_THRESHOLD = 0.5


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.milliseconds[name] = round(1000 * (time.perf_counter() - started), 2)


class Detector(ABC):
    """Safe to share between threads: they take turns at `backend`. The label `background` means no object."""

    # Its boxes only mark where objects have their centres.
    finds_centres = False

    def __init__(
        self, backend: Backend, threshold: float, labels: Sequence[str], background: str | None
    ) -> None:
        check_steps(backend.model.preprocessing)
        self.backend, self.threshold = backend, threshold
        self.labels, self.background = tuple(labels), background
        self._turn = threading.Lock()

    def detect(self, picture: Array, watch: Stopwatch) -> list[Detection]:
        """The objects in an RGB picture, the surest first."""
        return self.ranked(picture, watch, self.threshold)

    @abstractmethod
    def ranked(self, picture: Array, watch: Stopwatch, least: float) -> list[Detection]:
        """Those objects, and after them the doubtful ones down to the confidence `least`."""


def describe(picture: Array, objects: Sequence[Detection], watch: Stopwatch) -> dict[str, Any]:
    """One picture's result, as `detect` prints it and `serve` sends it."""
    return {
        "width": picture.shape[1],
        "height": picture.shape[0],
        "objects": [{**detection._asdict(), "box": list(detection.box)} for detection in objects],
        "milliseconds": watch.milliseconds,
    }

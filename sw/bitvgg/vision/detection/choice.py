"""A detector finds objects by itself. A classifier is shown regions."""

from __future__ import annotations

from collections.abc import Sequence

from bitvgg_golden import Model
from bitvgg_golden.errors import require

from ...backends import Backend
from ...model_kinds import check_classifier, is_detector
from .by_regions import DEFAULT_REGIONS, RegionDetector
from .cells import Head
from .detector import DEFAULT_THRESHOLD, Detector
from .single_pass import SinglePassDetector


def checked_labels(model: Model, regions: int | None) -> Sequence[str]:
    """What `model` can name. Refuses, before a back end starts, one that cannot find objects that way."""
    if is_detector(model):
        require(regions is None, "--regions is for classifiers; a detector sees the whole picture")
        return Head.of(model).classes
    check_classifier(model)
    return model.class_names


def detector_for(backend: Backend, threshold: float | None = None, regions: int | None = None) -> Detector:
    if is_detector(backend.model):
        return SinglePassDetector(backend, threshold)
    return RegionDetector(
        backend, DEFAULT_THRESHOLD if threshold is None else threshold, regions or DEFAULT_REGIONS
    )

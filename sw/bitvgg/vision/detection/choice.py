"""A detector finds objects by itself. A classifier is shown regions."""

from __future__ import annotations

from collections.abc import Sequence

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.errors import require

from ...backends import Backend
from ...batches import takes_pictures
from ...heads import ImportedHead, graph_shapes, why_no_head
from ...model_kinds import check_classifier, is_detector, is_imported_detector
from .by_regions import DEFAULT_REGIONS, RegionDetector
from .cells import Head
from .detector import DEFAULT_THRESHOLD, Detector
from .imported import ImportedDetector
from .single_pass import SinglePassDetector


def checked_labels(model: Model, regions: int | None) -> Sequence[str]:
    """What `model` can name. Refuses, before a back end starts, one that cannot find objects that way."""
    if is_detector(model):
        require(regions is None, "--regions is for classifiers; a detector sees the whole picture")
        return (ImportedHead.of(model) if is_imported_detector(model) else Head.of(model)).classes
    is_row = model.shapes[model.results[0].source][:-1] in ((), (1, 1))
    shapes = graph_shapes(model)
    # Saying how pixels become the input would not help a model of several raw maps.
    if not is_row and max(shapes[0][:-1], default=1) > 1 and (takes_pictures(model) or len(shapes) > 1):
        raise BitvggError(
            f"this model is no detector or classifier: {why_no_head(model)}; `bitvgg run` takes any model"
        )
    check_classifier(model)
    return model.class_names


def detector_for(backend: Backend, threshold: float | None = None, regions: int | None = None) -> Detector:
    if is_imported_detector(backend.model):
        return ImportedDetector(backend, threshold)
    if is_detector(backend.model):
        return SinglePassDetector(backend, threshold)
    return RegionDetector(
        backend, DEFAULT_THRESHOLD if threshold is None else threshold, regions or DEFAULT_REGIONS
    )

"""One whole run: read the photographs, train or resume, export, choose the threshold, and test."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bitvgg_golden import Model
from bitvgg_golden.wording import counted

from ...backends import open_backend
from ...data.labels import Photo
from ...pictures.boxes import Detection
from ...pictures.images import read_image, write_image
from ...pictures.preprocess import BACKGROUND
from ...progress import progress_bar
from ...vision.detection.cells import Head
from ...vision.detection.detector import DEFAULT_THRESHOLD, Stopwatch
from ...vision.detection.overlay import Painter
from ...vision.detection.scoring import LEAST_RANKED, Tally
from ...vision.detection.single_pass import SinglePassDetector
from ..export import in_integers
from ..recipe import Recipe
from ..run_folder import RunFolder
from ..stages import trained_stages
from .network import cell_pixels, untrained_detector
from .photos import load_photographs, small_box_warnings
from .sheet import results_sheet
from .trainer import DetectorTrainer

SHEET_FILE = "validation.jpg"
_Results = list[tuple[Photo, list[Detection]]]


@dataclass(frozen=True)
class DetectorResult:
    """`scores` has the golden model's `Tally.score` for each held-out split."""

    head: Head
    scores: dict[str, dict[str, Any]]


def train_detector(
    recipe: Recipe,
    data: Path,
    folder: RunFolder,
    warn: Callable[[str], None],
    *,
    start: Model | None = None,
    restart: bool = False,
    test_limit: int | None = None,
) -> DetectorResult:
    """Train into `folder`, going on from the checkpoints there unless `restart`."""
    if start is not None:
        network = recipe.network.model_copy(update={"input_size": start.input_shape[:2]})
        recipe = recipe.model_copy(update={"network": network})
    photographs = load_photographs(recipe, data)
    album, classes = photographs.album, photographs.classes
    for kind, messages in (
        ("skipped", album.skipped),
        ("note", album.notes),
        ("warning", small_box_warnings(photographs, recipe, cell_pixels(start or recipe.network))),
    ):
        for message in messages:
            warn(f"{kind}: {message}")
    if start is None:  # It should not take a whole run to learn that the engine refuses the network.
        untrained_detector(recipe, len(classes))
    kinds = counted(len(classes), "class", "classes")
    for trainer in trained_stages(
        recipe,
        lambda stage, before: DetectorTrainer(photographs, stage, before or start),
        folder,
        restart=restart,
        description=f"{counted(len(photographs.train), 'photograph')} in {kinds}",
        images=photographs.digest(),
        start=start,
    ):
        model = Head(classes, DEFAULT_THRESHOLD).stored_in(in_integers(trainer.network, ()).model)
        results = _results(model, album.of_split("validation"))
        tallies = {"validation": _tally(results)}
        head = Head(classes, tallies["validation"].best_threshold())
        folder.save_model(head.stored_in(model))
        sure = [
            (photo, [one for one in found if one.confidence >= head.threshold]) for photo, found in results
        ]
        write_image(folder.path / SHEET_FILE, results_sheet(sure, Painter(classes)))
    if test := album.of_split("test")[:test_limit]:
        tallies["test"] = _tally(_results(model, test))
    return DetectorResult(head, {split: tally.score(head.threshold) for split, tally in tallies.items()})


def _results(model: Model, photos: Sequence[Photo]) -> _Results:
    with open_backend("golden", model) as backend:
        detector = SinglePassDetector(backend, LEAST_RANKED)
        return [
            (photo, detector.detect(read_image(photo.path), Stopwatch()))
            for photo in progress_bar(photos, "golden model", unit="photo", delay=2, leave=False)
        ]


def _tally(results: _Results) -> Tally:
    tally = Tally()
    for photo, found in results:
        tally.add_photo(found, photo, BACKGROUND)
    return tally

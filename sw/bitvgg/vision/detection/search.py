"""One run of a detector over an image, a folder, a video or a live source."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError
from bitvgg_golden.files import check_writable
from bitvgg_golden.maps import Array

from ...data.labels import SPLITS, Album, Photo, find_photos
from ...data.labels.names import name_key
from ...pictures.boxes import Detection
from ...pictures.images import IMAGE_SUFFIXES, image_files, read_image, write_image
from ...pictures.video import LiveFeed, Video, is_live
from ...pictures.video_writer import video_writer
from ...progress import progress_bar
from .detector import Detector, Stopwatch, describe
from .overlay import Painter
from .recording import LIVE_VIDEO_RATE, Save, in_real_time
from .scoring import LEAST_RANKED, Tally

# A camera may run for weeks, so only its last results are kept.
LIVE_RESULTS_KEPT = 10_000


@dataclass(frozen=True)
class Request:
    """What to search. One that cannot work is refused here, before a back end starts.

    Attributes:
        output: Where the annotated image, folder or video goes.
        frames: Stop after this many.
        score: Compare with the folder's labels.
        split: Take only this split of a labelled folder.
    """

    source: str
    output: Path | None = None
    frames: int | None = None
    score: bool = False
    split: str | None = None

    def __post_init__(self) -> None:
        source = Path(self.source)
        if not is_live(self.source) and not source.exists():
            raise BitvggError(f"{source} is not a file, a folder, a camera's number or a URL")
        if self.output and self.output.resolve().is_relative_to(source.resolve()):
            raise BitvggError(f"{self.output} would change {source}; write the output elsewhere")
        if (self.score or self.split) and not source.is_dir():
            raise BitvggError(f"--{'score' if self.score else 'split'} needs a folder of labelled images")


@dataclass
class Findings:
    """`frames` are as `describe` gives them, each with its `file` or its `frame` number."""

    frames: deque[dict[str, Any]]
    examined: int = 0
    dropped: int = 0
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stage_totals: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    tally: Tally = field(default_factory=Tally)
    split_tallies: dict[str, Tally] = field(default_factory=dict)
    has_boxes: bool = True

    def mean_milliseconds(self) -> dict[str, float]:
        return {stage: round(total / self.examined, 2) for stage, total in self.stage_totals.items()}


def search(
    request: Request,
    detector: Detector,
    painter: Painter | None,
    on_frame: Callable[[dict[str, Any]], None],
    warn: Callable[[str], None],
) -> Findings:
    """`painter` draws the output. `on_frame` gets each result at once, and `warn` a camera's troubles."""
    run, path = _Search(request, detector, painter, on_frame), Path(request.source)
    if is_live(request.source):
        run.watch(warn)
    elif path.is_dir():
        run.search_folder(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        run.search_image(path)
    else:
        run.play(path)
    return run.findings


class _Search:
    def __init__(
        self,
        request: Request,
        detector: Detector,
        painter: Painter | None,
        on_frame: Callable[[dict[str, Any]], None],
    ) -> None:
        self._request, self._detector, self._painter, self._on_frame = request, detector, painter, on_frame
        self.findings = Findings(deque(maxlen=LIVE_RESULTS_KEPT if is_live(request.source) else None))

    def search_image(self, path: Path) -> None:
        watch = Stopwatch()
        with watch.stage("read"):
            picture = read_image(path)
        self._examine({"file": str(path)}, picture, watch, _image_saver(self._request.output))

    def search_folder(self, folder: Path) -> None:
        request, findings = self._request, self.findings
        labelled = request.score or request.split
        photos = self._chosen(find_photos(folder)) if labelled else list(map(Photo, image_files(folder)))
        photos = photos[: request.frames]
        if request.output:
            for photo in photos:
                check_writable(request.output / photo.path.relative_to(folder))
        for photo in progress_bar(photos, unit="image", delay=2, leave=False):
            watch = Stopwatch()
            try:
                with watch.stage("read"):
                    picture = read_image(photo.path)
            except BitvggError as error:
                findings.skipped.append(str(error))
                continue
            output = request.output and request.output / photo.path.relative_to(folder)
            found = self._examine({"file": str(photo.path)}, picture, watch, _image_saver(output))
            if request.score:
                for tally in filter(None, (findings.tally, findings.split_tallies.get(photo.split or ""))):
                    tally.add_photo(found, photo, self._detector.background)
        if not findings.examined:
            raise BitvggError(f"no image in {folder} is usable: {findings.skipped[-1]}")

    def play(self, path: Path) -> None:
        wanted, findings = self._request.frames, self.findings
        with closing(Video(str(path))) as video, self._video_saver(video.rate) as save:
            with progress_bar(total=wanted or video.length, unit="frame", delay=2, leave=False) as bar:
                while findings.examined != wanted:
                    watch = Stopwatch()
                    with watch.stage("read"):
                        picture = video.read()
                    if picture is None:
                        break
                    self._examine({"frame": findings.examined}, picture, watch, save)
                    bar.update()
            if not findings.examined:
                raise BitvggError(f"{path} holds no readable frame")
            if findings.examined != wanted and findings.examined < 0.9 * video.length:
                findings.skipped.append(f"{path} ends after {findings.examined} of its {video.length} frames")

    def watch(self, warn: Callable[[str], None]) -> None:
        """Until an interrupt, which is the ordinary way to stop and keep the output."""
        request, findings = self._request, self.findings
        with self._video_saver(LIVE_VIDEO_RATE) as save, closing(LiveFeed(request.source, warn)) as feed:
            save = save and in_real_time(save)
            with suppress(KeyboardInterrupt):
                while findings.examined != request.frames:
                    watch = Stopwatch()
                    with watch.stage("read"):
                        newest = feed.take(timeout=1)
                    if newest:
                        findings.dropped = newest[0] - findings.examined
                        self._examine({"frame": newest[0]}, newest[1], watch, save)

    def _chosen(self, album: Album) -> list[Photo]:
        split, findings = self._request.split, self.findings
        if split and split not in album.split_origins:
            raise BitvggError(f"{self._request.source} gives no {split} split, by a folder or a list")
        photos = album.of_split(split) if split else album.photos
        findings.skipped += album.skipped
        findings.notes += album.notes
        findings.has_boxes = not any(photo.folder_class for photo in photos)
        labels, by_centre = self._detector.labels, self._detector.finds_centres
        findings.tally = Tally(labels, by_centre)
        findings.split_tallies = {
            name: Tally(labels, by_centre)
            for name in SPLITS
            if name in album.split_origins and split in (None, name)
        }
        known = {name_key(name) for name in (*labels, self._detector.background or "")}
        if self._request.score and (
            unknown := [name for name in album.class_names if name_key(name) not in known]
        ):
            findings.notes.append(f"the model has no class {', '.join(unknown)}, so it misses those objects")
        return photos

    def _examine(
        self, name: dict[str, Any], picture: Array, watch: Stopwatch, save: Save | None
    ) -> list[Detection]:
        """Returns what is to be scored, which includes the doubtful objects."""
        threshold = self._detector.threshold
        least = min(threshold, LEAST_RANKED) if self._request.score else threshold
        ranked = self._detector.ranked(picture, watch, least)
        objects = [one for one in ranked if one.confidence >= threshold]
        if save and self._painter:
            with watch.stage("draw"):
                annotated = self._painter.annotate(picture, objects)
            with watch.stage("write"):
                save(annotated)
        self.findings.frames.append({**name, **describe(picture, objects, watch)})
        self.findings.examined += 1
        for stage, milliseconds in watch.milliseconds.items():
            self.findings.stage_totals[stage] += milliseconds
        self._on_frame(self.findings.frames[-1])
        return ranked

    def _video_saver(self, rate: float) -> AbstractContextManager[Save | None]:
        return video_writer(self._request.output, rate) if self._request.output else nullcontext()


def _image_saver(path: Path | None) -> Save | None:
    return partial(write_image, path) if path else None

"""`bitvgg detect`: find and name the objects in images, a video, a camera or a stream."""

import argparse
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.labels import SPLITS
from ..data.labels.split_names import split_named
from ..pictures.video import without_secrets
from ..shipped import load_model
from ..vision.detection.choice import checked_labels, detector_for
from ..vision.detection.scoring import MATCH_IOU, Tally
from ..vision.detection.search import Findings, Request, search
from .arguments import positive_int
from .backend_options import backend_from
from .printing import Outcome, warn
from .scores import class_table, score_line
from .vision_options import add_detector_arguments, painter_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_detector_arguments(parser)
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an image, a folder, a video, a camera's number or a stream's URL")
    add("-o", "--output", type=Path, help="the annotated image, folder or video")
    add("--frames", type=positive_int, metavar="N", help="stop after N frames or images")
    add("--score", action="store_true", help="compare with the labels of any folder that `dataset` reads")
    add("--split", type=_split, choices=SPLITS, help="take only this split of a labelled folder")


def run(args: argparse.Namespace) -> Outcome:
    request = Request(args.source, args.output, args.frames, args.score, args.split)
    model = load_model(args.model)
    labels = checked_labels(model, args.regions)
    painter = painter_from(args, labels) if args.output else None
    with backend_from(args, model) as backend:
        detector = detector_for(backend, args.threshold, args.regions)
        findings = search(request, detector, painter, (lambda _: None) if args.json else _print_frame, warn)
    return _outcome(request, findings, detector.threshold)


def _split(text: str) -> str:
    return split_named(text) or text


def _print_frame(frame: dict[str, Any]) -> None:
    found = "; ".join(
        f"{one['label']} {one['confidence']:.0%} at {tuple(one['box'])}" for one in frame["objects"]
    )
    tqdm.write(f"{frame.get('file') or 'frame ' + str(frame['frame'])}: {found or 'nothing'}")


def _outcome(request: Request, findings: Findings, threshold: float) -> Outcome:
    means = findings.mean_milliseconds()
    data: dict[str, Any] = {
        "source": without_secrets(request.source),
        "frames": list(findings.frames),
        "threshold": threshold,
        "dropped": findings.dropped,
        "skipped": findings.skipped,
        "notes": findings.notes,
        "milliseconds": means,
    }
    times = ", ".join(f"{stage} {mean:,.1f}" for stage, mean in means.items())
    lines = [
        *(f"skipped: {message}" for message in findings.skipped),
        *(f"note: {message}" for message in findings.notes),
        f"{findings.examined:,} examined, {findings.dropped:,} dropped. Mean milliseconds: {times}",
    ]
    if request.score:
        score = data["score"] = _score(findings.tally, threshold, findings.has_boxes)
        by_split = data["split_scores"] = {
            split: _score(tally, threshold, findings.has_boxes)
            for split, tally in findings.split_tallies.items()
        }
        rule = "With centres inside" if findings.tally.by_centre else f"At IoU {MATCH_IOU}"
        how, things = (rule, "boxes") if findings.has_boxes else ("By class alone", "objects")
        lines += [f"\n{class_table(score)}\n", f"{how}, on {score_line(score, things)}"]
        if len(by_split) > 1:
            lines += [f"  {split}, {score_line(one, things)}" for split, one in by_split.items()]
    return Outcome(data, "\n".join(lines))


def _score(tally: Tally, threshold: float, has_boxes: bool) -> dict[str, Any]:
    return tally.score(threshold) | ({} if has_boxes else {"box_precision": None, "box_recall": None})

"""`bitvgg eval`: accuracy on a data set's test split."""

import argparse
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bitvgg_golden.files import atomic_write, check_writable
from bitvgg_golden.wording import counted

from ..data import load_for_model
from ..measurement.evaluation import evaluate
from ..model_kinds import check_classifier
from ..outputs import class_probabilities, has_independent_labels
from ..shipped import load_model
from .arguments import add_model_argument, positive_int
from .backend_options import add_backend_arguments, backend_from, images_per_call
from .printing import Outcome, table, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the data set's folder")
    add_backend_arguments(parser)
    add("--limit", type=positive_int, metavar="N", help="only the first N images")
    add("--min-accuracy", type=_percent, metavar="PERCENT", help="fail if less than this is right")
    add("--confusion", type=_plot_path, metavar="FILE.png", help="draw the confusion matrix; or .svg or .pdf")
    add("--save-scores", type=Path, metavar="FILE.npy", help="the integer scores, one row an image")


def run(args: argparse.Namespace) -> Outcome:
    model = load_model(args.model)
    check_classifier(model, of_pictures=False)
    for path in filter(None, (args.save_scores, args.confusion)):
        check_writable(path)
    if args.confusion:
        # Here, so that a missing matplotlib is found before the work.
        from ..measurement.confusion_plot import plot_confusion
    split = load_for_model(model, args.data, "test", args.limit)
    with backend_from(args, model) as backend:
        result = evaluate(backend, split, images_per_call(args.backend))
    data: dict[str, Any] = {
        "passed": result.accuracy >= (args.min_accuracy or 0),
        "backend": args.backend,
        "images": len(split),
        "accuracy": result.accuracy,
        "min_accuracy": args.min_accuracy,
        "error": 100 - result.accuracy,
        "images_per_second": len(split) / result.seconds,
        "classes": [asdict(entry) for entry in result.classes()],
    }
    if has_independent_labels(model):
        data["labels_right"] = result.labels_right(class_probabilities(model, result.scores))
    if args.save_scores:
        with atomic_write(args.save_scores) as file:
            np.save(file, result.scores)
    if args.confusion:
        plot_confusion(result, f"{Path(args.model).name} on {args.backend}", args.confusion)
        data["confusion"] = result.confusion().tolist()
    return Outcome(data, _text(data), data["passed"])


def _percent(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 0 to 100")
    if 0 < value <= 1 and not text.endswith("%"):
        warn(f"warning: --min-accuracy {text} means {value:g}%; for {100 * value:g}%, write {100 * value:g}")
    return value


def _plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{text!r} does not end in .png, .svg or .pdf")
    return Path(text)


def _text(data: dict[str, Any]) -> str:
    rows = [
        [
            entry["name"],
            entry["images"],
            entry["right"],
            *("" if entry[key] is None else f"{entry[key]:7.2f}%" for key in ("accuracy", "precision")),
            entry["most_mistaken_for"] or "",
        ]
        for entry in data["classes"]
    ]
    lines = [
        table(["class", "images", "right", "accuracy", "precision", "most mistaken for"], rows),
        "",
        f"{data['accuracy']:.2f}% right ({data['error']:.2f}% error) on {counted(data['images'], 'image')};"
        f" {data['backend']} ran {data['images_per_second']:,.1f} images/s of wall time",
    ]
    if "labels_right" in data:
        lines.append(
            "That is by the likeliest label. The labels are independent, and on"
            f" {data['labels_right']:.2f}% of the images the right one alone passes 50%"
        )
    if data["min_accuracy"] is not None:
        verdict, relation = ("PASS", "reaches") if data["passed"] else ("FAIL", "is below")
        right = sum(entry["right"] for entry in data["classes"])
        lines.append(
            f"{verdict}: {right:,} right of {data['images']:,} on {data['backend']}"
            f" {relation} the minimum of {data['min_accuracy']:g}%"
        )
    return "\n".join(lines)

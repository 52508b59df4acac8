"""`bitvgg classify`: the label of each image file, or its labels if they are independent."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model_kinds import check_classifier
from ..outputs import class_probabilities, class_scores, found_classes, has_independent_labels
from ..pictures.images import read_image
from ..pictures.preprocess import prepare
from ..progress import progress_bar
from ..shipped import load_model
from .arguments import add_model_argument
from .backend_options import add_backend_arguments, backend_from
from .printing import Outcome, table

LABELS_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="image files, each showing one object")
    add_backend_arguments(parser)


def run(args: argparse.Namespace) -> Outcome:
    model = load_model(args.model)
    check_classifier(model)
    inputs = [
        prepare([read_image(file)], model.input_shape, model.preprocessing)
        for file in progress_bar(args.images, "reading", unit="image", delay=2, leave=False)
    ]
    with backend_from(args, model) as backend:
        scores = class_scores(backend.predict(np.concatenate(inputs)))
    names, probabilities = model.class_names, class_probabilities(model, scores)
    results: list[dict[str, Any]] = [
        {"file": file, "label": names[row.argmax()], "scores": row.tolist(), "probabilities": odds.tolist()}
        for file, row, odds in zip(args.images, scores, probabilities, strict=True)
    ]
    if not has_independent_labels(model):
        return Outcome(results, table(("file", "label"), [(row["file"], row["label"]) for row in results]))
    for result, row in zip(results, scores, strict=True):
        result["labels"] = found_classes(model, row)
        result["label"] = next(iter(result["labels"]), None)
    rows = [
        (row["file"], ", ".join(row["labels"]) or "none", _likeliest(names, row["probabilities"]))
        for row in results
    ]
    return Outcome(results, table(("file", "labels", "probabilities"), rows))


def _likeliest(names: Sequence[str], probabilities: Sequence[float]) -> str:
    ranked = sorted(zip(names, probabilities, strict=True), key=lambda pair: -pair[1])
    return ", ".join(f"{name} {100 * probability:.1f}%" for name, probability in ranked[:LABELS_SHOWN])

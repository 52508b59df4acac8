"""`bitvgg classify`: one label for each image file."""

import argparse

import numpy as np

from ..model_kinds import check_classifier
from ..outputs import class_scores
from ..pictures.images import read_image
from ..pictures.preprocess import prepare
from ..progress import progress_bar
from ..shipped import load_model
from .arguments import add_model_argument
from .backend_options import add_backend_arguments, backend_from
from .printing import Outcome, table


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
    results = [
        {"file": file, "label": model.class_names[row.argmax()], "scores": row.tolist()}
        for file, row in zip(args.images, scores, strict=True)
    ]
    return Outcome(results, table(("file", "label"), [(row["file"], row["label"]) for row in results]))

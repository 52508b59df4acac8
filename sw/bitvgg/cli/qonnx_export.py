"""`bitvgg export`: write a model as QONNX, and run the result under qonnx's executor."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from bitvgg_golden import BitvggError, predict

from ..shipped import load_model, model_path
from .common import Outcome, add_model_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--float-scores",
        action="store_true",
        help="end in float32 logits, for tools without integer operators; a near tie can then change class",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ..qonnx.agreement import probe_images
    from ..qonnx.executor import Executor
    from ..qonnx.exporter import build_graph, save_graph

    model = load_model(args.model)
    if args.output.exists() and args.output.samefile(model_path(args.model)):
        raise BitvggError(f"{args.output} is the model itself; choose another output file")
    graph = build_graph(model, args.float_scores)
    images = probe_images(model.input_shape)
    theirs, ours = Executor(graph, len(images)).predict(images), predict(model, images)
    same_predictions = int(np.sum(theirs.argmax(axis=1) == ours.argmax(axis=1)))
    same_scores = int(np.sum((theirs == ours).all(axis=1)))
    passed = args.float_scores or same_scores == len(images)
    if passed:
        save_graph(graph, args.output)

    operators = dict(Counter(node.op_type for node in graph.graph.node))
    same, what = (same_predictions, "prediction") if args.float_scores else (same_scores, "scores")
    lines = [
        f"qonnx's executor gives the golden model's {what} on {same} of {len(images)} generated images.",
        "Operators: " + ", ".join(f"{count} {name}" for name, count in operators.items()),
        f"Wrote {args.output}" if passed else "Nothing was written.",
    ]
    data = {
        "file": str(args.output) if passed else None,
        "operators": operators,
        "exact": not args.float_scores,
        "images": len(images),
        "agreement": 100 * same_predictions / len(images),
    }
    return Outcome(data, "\n".join(lines), passed)

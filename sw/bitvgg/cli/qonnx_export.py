"""`bitvgg export`: write a model as QONNX, and run the result under qonnx's executor."""

import argparse
from collections import Counter
from pathlib import Path

from bitvgg_golden.files import check_writable

from ..shipped import load_model
from ..tails import tail_note, tail_operators
from .arguments import add_model_argument
from .printing import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--float-scores",
        action="store_true",
        help="end in float32 logits, for tools without integer operators; a near tie can then change class",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ..qonnx.exporter.graph import build_graph, check_export, save_graph

    model = load_model(args.model)
    check_writable(args.output)
    graph = build_graph(model, args.float_scores)
    check = check_export(model, graph)
    passed = args.float_scores or check.same_outputs == check.inputs
    if passed:
        save_graph(graph, args.output)

    operators = dict(Counter(node.op_type for node in graph.graph.node))
    same, what = (
        (check.same_predictions, "prediction") if args.float_scores else (check.same_outputs, "outputs")
    )
    lines = [
        f"qonnx's executor gives the golden model's {what} on {same} of {check.inputs} generated inputs.",
        "Operators: " + ", ".join(f"{count} {name}" for name, count in operators.items()),
        f"Wrote {args.output}" if passed else "Nothing was written.",
    ]
    data = {
        "file": str(args.output) if passed else None,
        "operators": operators,
        "tail": tail_operators(model),
        "exact": not args.float_scores,
        "images": check.inputs,
        "agreement": 100 * check.same_predictions / check.inputs,
    }
    return Outcome(data, "\n".join(lines) + tail_note(model), passed)

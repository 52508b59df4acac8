"""`bitvgg import`: convert a QONNX graph to a model, and check it against qonnx's executor."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from bitvgg_golden import BitvggError, save_model

from .common import Outcome, positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph", type=Path, metavar="FILE.onnx", help="a sequential graph with binary weights"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    pixels = parser.add_argument_group(
        "input", "The graph takes (pixel × scale − mean) / std, in NCHW order."
    )
    pixels.add_argument("--scale", type=_ratio, default=1 / 255, help="a number or a ratio (default: 1/255)")
    for name, default in (("--mean", 0.0), ("--std", 1.0)):
        text = f"one number, or one per channel with commas between (default: {default:g})"
        pixels.add_argument(name, type=_ratios, default=[default], help=text)
    pixels.add_argument(
        "--input-shape",
        type=_sizes,
        metavar="H,W,C",
        help="the image's shape, if the graph takes it flattened",
    )
    parser.add_argument("--classes", type=_names, metavar="A,B,…", help="class names, in the scores' order")
    parser.add_argument("--data", type=Path, help="check on this test split (default: generated images)")
    parser.add_argument("--limit", type=positive_int, metavar="N", help="use the split's first N images")


def run(args: argparse.Namespace) -> Outcome:
    from ..data import load_for_model
    from ..qonnx.importer import convert
    from ..qonnx.loading import load_graph
    from ..qonnx.pixels import InputFormat

    if args.limit and not args.data:
        raise BitvggError("--limit needs --data")
    graph = load_graph(args.graph)
    if args.output.exists() and args.output.samefile(args.graph):
        raise BitvggError(f"{args.output} is the graph itself; choose another output file")
    conversion = convert(graph, InputFormat(args.scale, args.mean, args.std, args.input_shape), args.classes)
    model = conversion.model
    split = load_for_model(model, args.data, "test", args.limit) if args.data else None
    if split and not args.classes and model.class_names == tuple(map(str, range(len(split.class_names)))):
        model = replace(model, class_names=split.class_names)
    agreement = conversion.check(split.images if split else None)
    if not agreement.problem:
        save_model(model, args.output)

    count = len(agreement.graph_predictions)
    same = int((agreement.graph_predictions == agreement.model_predictions).sum())
    data: dict[str, Any] = {
        "file": None if agreement.problem else str(args.output),
        "input_shape": model.input_shape,
        "layers": [{"kind": layer.kind} for layer in model.layers],
        "score_scale": model.score_scale,
        "images": count,
        "agreement": 100 * same / count,
        "values": agreement.values,
        "rounded": agreement.rounded,
        "mismatches": agreement.mismatches,
    }
    lines = [
        f"Input {'×'.join(map(str, model.input_shape))}, then {', '.join(model.layer_names)}",
        f"Agreement with qonnx's executor: {data['agreement']:.2f}%"
        f" ({same:,} of {count:,} predictions, on {'test' if split else 'generated'} images)",
        f"Layer by layer: {agreement.mismatches:,} mismatches in {agreement.values:,} values;"
        f" {agreement.rounded:,} differ where a sum lies within float32 rounding of a threshold",
        f"Scores count in steps of {model.score_scale:.3g}; logits closer than that may tie",
    ]
    if split:
        data["accuracy"] = split.accuracy(agreement.model_predictions)
        data["executor_accuracy"] = split.accuracy(agreement.graph_predictions)
        lines.append(f"Accuracy: {data['accuracy']:.2f}%; qonnx's executor: {data['executor_accuracy']:.2f}%")
    lines.append(f"Nothing was written: {agreement.problem}" if agreement.problem else f"Wrote {args.output}")
    return Outcome(data, "\n".join(lines), not agreement.problem)


def _ratio(text: str) -> float:
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or a ratio such as 1/255") from None


def _ratios(text: str) -> list[float]:
    return [_ratio(part) for part in text.split(",")]


def _sizes(text: str) -> list[int]:
    return [positive_int(part) for part in _names(text.lower().replace("x", ","))]


def _names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]

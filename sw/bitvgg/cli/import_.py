"""`bitvgg import`: convert an ONNX or LiteRT graph, whichever the file holds, and quantize a float one."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bitvgg_golden import BitvggError
from bitvgg_golden.files import check_writable
from bitvgg_golden.model_file import save_imported_model

from ..batches import load_batch
from ..conventions import CHANNEL_ORDERS
from ..heads import HEAD_CHOICES
from .arguments import positive_int
from .printing import Outcome

if TYPE_CHECKING:
    from ..importing.source import SourceNetwork


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph", type=Path, metavar="FILE", help="an ONNX or .tflite file, quantized or float"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="X.npy",
        help="samples for the check, and for the scales of a float network or an input with no quantizer",
    )
    pixels = parser.add_argument_group(
        "pictures",
        "The graph takes (pixel × scale − mean) / std. Without these, the file, labelled --data or the"
        " range of its input must show how.",
    )
    pixels.add_argument(
        "--scale", type=_ratio, help="a number or a ratio (default with --mean or --std: 1/255)"
    )
    for name, default in (("--mean", 0), ("--std", 1)):
        text = f"one number, or one per channel with commas between (default: {default})"
        pixels.add_argument(name, type=_ratios, help=text)
    pixels.add_argument(
        "--channel-order",
        type=str.lower,
        choices=CHANNEL_ORDERS,
        help="that the graph takes, also of --mean and --std",
    )
    pixels.add_argument(
        "--input-shape",
        type=_sizes,
        metavar="H,W,C",
        help="the picture's shape, if the graph takes it flattened or leaves it open",
    )
    parser.add_argument(
        "--outputs",
        type=_names,
        metavar="A,B,…",
        help="end the graph at these tensors, not at its own outputs",
    )
    parser.add_argument("--classes", type=_names, metavar="A,B,…", help="class names, in the scores' order")
    parser.add_argument(
        "--head", type=str.lower, choices=HEAD_CHOICES, help="a detector's family, where that is doubtful"
    )
    parser.add_argument(
        "--data",
        type=Path,
        help="labelled data, to find what the file does not say, to quantize on, and to check on",
    )
    parser.add_argument(
        "--max-loss",
        type=float,
        metavar="POINTS",
        help="that quantizing a float network may lose (default: 5)",
    )
    parser.add_argument(
        "--limit", type=positive_int, metavar="N", help="use the first N of --data or --inputs"
    )


def run(args: argparse.Namespace) -> Outcome:
    if args.limit and not (args.data or args.inputs):
        raise BitvggError("--limit needs --data or --inputs")
    check_writable(args.output)
    from ..importing import ImportOptions, import_network

    options = ImportOptions(
        args.scale,
        args.mean,
        args.std,
        args.channel_order,
        args.input_shape,
        args.classes,
        load_batch(args.inputs) if args.inputs else None,
        args.data,
        args.limit,
        head=args.head,
        max_loss=args.max_loss,
    )
    report = import_network(read_network(args.graph, args.outputs), options)
    if not (problem := report.problem):
        save_imported_model(report.model, args.output)
    verdict = f"Nothing was written: {problem}" if problem else f"Wrote {args.output}"
    data = {**report.data(), "file": None if problem else str(args.output)}
    return Outcome(data, "\n".join([*report.lines(), verdict]), not problem)


def read_network(path: Path, outputs: list[str] | None = None) -> "SourceNetwork":
    """Each front end needs an extra of its own."""
    if _is_litert(path):
        from ..litert.importer import LitertNetwork

        return LitertNetwork(path, outputs)
    from ..qonnx.importer.network import OnnxNetwork

    return OnnxNetwork(path, outputs)


def _is_litert(path: Path) -> bool:
    if path.suffix.lower() == ".tflite":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == b"TFL3"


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

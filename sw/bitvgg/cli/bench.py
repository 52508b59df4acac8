"""`bitvgg bench`: latency and throughput on the engine, beside the golden model on this processor."""

import argparse
from dataclasses import asdict
from typing import Any

from ..measurement.benchmark import against_qonnx, benchmark
from ..shipped import load_model
from .arguments import add_model_argument, positive_int
from .backend_options import BOARDS, add_backend_arguments, backend_from
from .printing import Outcome, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_backend_arguments(parser, default="verilator")
    parser.add_argument(
        "-n",
        type=positive_int,
        dest="count",
        metavar="N",
        help="images in a batch (default: 16; 64 on a board)",
    )
    parser.add_argument(
        "--against-qonnx", action="store_true", help="also time qonnx's executor on the exported model"
    )


def run(args: argparse.Namespace) -> Outcome:
    model, on_board = load_model(args.model), args.backend in BOARDS
    with backend_from(args, model) as backend:
        result = benchmark(backend, args.count or (64 if on_board else 16))
    passed = not result.mismatches
    data = {"passed": passed, "backend": args.backend, "simulated": not on_board, **asdict(result)}
    if args.against_qonnx:
        data |= asdict(against_qonnx(model))
    return Outcome(data, _text(data), passed)


def _text(data: dict[str, Any]) -> str:
    mhz, source = data["clock_mhz"], "simulated" if data["simulated"] else "measured on the board"
    rows = [
        [name, f"{data[key]:,} cycles, {data[key] / mhz:,.1f} µs"]
        for name, key in (
            ("one image, weights loaded", "latency_cycles"),
            ("  as predicted by info", "predicted_cycles"),
            ("one image, with weight loading", "cold_cycles"),
        )
    ]
    rows.append(["share of the array's peak", f"{data['peak_share']:.1%}"])
    rows.append([f"a batch of {data['images']}", f"{data['images_per_second']:,.0f} images/s"])
    if data["simulated"]:
        rows.append(["the simulator, wall time", f"{data['wall_cycles_per_second']:,.0f} cycles/s"])
    else:
        rows.append(["one call, wall time", f"{data['wall_latency_seconds'] * 1e6:,.0f} µs"])
        rows.append(["a batch, wall time", f"{data['wall_images_per_second']:,.0f} images/s"])
    rows.append(["the golden model, wall time", f"{data['golden_images_per_second']:,.1f} images/s"])
    if "golden_speedup_over_qonnx" in data:
        speedup = f"{data['golden_speedup_over_qonnx']:.1f}×, both on a batch of {data['qonnx_batch']}"
        rows.append(["  against qonnx's executor", speedup])
    rows.append(["scores that differ from golden", str(data["mismatches"])])
    return table([f"{data['config']} at {mhz:g} MHz", source], rows)

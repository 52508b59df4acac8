"""`bitvgg bench`: latency and throughput on the engine, beside the golden model on this processor."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError, Model, predict
from bitvgg_golden.model import Array

from ..compiler.estimate import estimate
from ..compiler.program import CompiledModel
from ..runtime.accelerator import Accelerator
from ..shipped import load_model
from .common import Outcome, add_backend_arguments, add_model_argument, backend_from, positive_int, table

# The fastest of a few repeats is the one least disturbed by other work.
REPEATS = 3
QONNX_BATCH = 64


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
    model, on_board = load_model(args.model), args.backend == "pynq"
    images = _noise(model, args.count or (64 if on_board else 16))
    with backend_from(args, model) as backend:
        if not isinstance(backend, Accelerator):
            raise BitvggError("bench needs a hardware back end; it always times the golden model beside it")
        latency = backend.profile(images[0]).cycles
        call_seconds, _ = _timed(backend.predict, images[:1])
        seconds, scores = _timed(backend.predict, images)
        batch_cycles, mhz, config = backend.cycles, backend.clock_mhz, backend.config
        cold = latency + backend.load_cycles
    golden_seconds, expected = _timed(partial(predict, model), images)
    data: dict[str, Any] = {
        "backend": args.backend,
        "simulated": not on_board,
        "config": config.name,
        "clock_mhz": mhz,
        "latency_cycles": latency,
        "predicted_cycles": estimate(CompiledModel(model, config)).cycles,
        "cold_cycles": cold,
        "images_per_second": len(images) * mhz * 1e6 / batch_cycles,
        "wall_latency_seconds": call_seconds,
        "wall_images_per_second": len(images) / seconds,
        "wall_cycles_per_second": batch_cycles / seconds,
        "golden_images_per_second": len(images) / golden_seconds,
        "mismatches": int((scores != expected).sum()),
    }
    if args.against_qonnx:
        data["golden_speedup_over_qonnx"] = _speedup_over_qonnx(model)
    return Outcome(data, _text(data, len(images)), passed=not data["mismatches"])


def _noise(model: Model, count: int) -> Array:
    """The engine's cycles do not depend on the pixels."""
    return np.random.default_rng(0).integers(0, 256, (count, *model.input_shape), dtype=np.uint8)


def _timed(function: Callable[[Array], Array], images: Array) -> tuple[float, Array]:
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        scores = function(images)
        seconds.append(time.perf_counter() - started)
    return min(seconds), scores


def _speedup_over_qonnx(model: Model) -> float:
    from ..qonnx.executor import Executor
    from ..qonnx.exporter import build_graph

    images = _noise(model, QONNX_BATCH)
    theirs, _ = _timed(Executor(build_graph(model), batch=QONNX_BATCH).predict, images)
    return theirs / _timed(partial(predict, model), images)[0]


def _text(data: dict[str, Any], count: int) -> str:
    mhz, source = data["clock_mhz"], "simulated" if data["simulated"] else "measured on the board"
    rows = [
        [name, f"{data[key]:,} cycles, {data[key] / mhz:,.1f} µs"]
        for name, key in (
            ("one image, weights loaded", "latency_cycles"),
            ("  as predicted by info", "predicted_cycles"),
            ("one image, with weight loading", "cold_cycles"),
        )
    ]
    rows.append([f"a batch of {count}", f"{data['images_per_second']:,.0f} images/s"])
    if data["simulated"]:
        rows.append(["the simulator, wall time", f"{data['wall_cycles_per_second']:,.0f} cycles/s"])
    else:
        rows.append(["one call, wall time", f"{data['wall_latency_seconds'] * 1e6:,.0f} µs"])
        rows.append(["a batch, wall time", f"{data['wall_images_per_second']:,.0f} images/s"])
    rows.append(["the golden model, wall time", f"{data['golden_images_per_second']:,.1f} images/s"])
    if "golden_speedup_over_qonnx" in data:
        rows.append(["  against qonnx's executor", f"{data['golden_speedup_over_qonnx']:.1f}×"])
    rows.append(["scores that differ from golden", str(data["mismatches"])])
    return table([f"{data['config']} at {mhz:g} MHz", source], rows)

"""`bitvgg validate`: a back end against test vectors, layer by layer."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bitvgg_golden import load_vectors

from ..runtime.accelerator import Accelerator
from ..runtime.backend import Backend
from ..shipped import load_model
from ..validation import Report, validate
from .common import (
    Outcome,
    add_backend_arguments,
    add_model_argument,
    backend_from,
    dimensions,
    positive_int,
    table,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("vectors", type=Path, metavar="VECTORS", help="a file from `bitvgg vectors`")
    add_backend_arguments(parser)
    parser.add_argument(
        "--soak", type=positive_int, default=0, metavar="SECONDS", help="repeat for this long"
    )


def run(args: argparse.Namespace) -> Outcome:
    model, vectors = load_model(args.model), load_vectors(args.vectors)
    vectors.check_made_for(model)
    with backend_from(args, model) as backend:
        report = validate(backend, vectors, args.soak)
        data = _data(report, backend, args.backend)
    return Outcome(data, _text(data, report), passed=not report.mismatches)


def _data(report: Report, backend: Backend, name: str) -> dict[str, Any]:
    profile, first = report.profile, report.first_mismatch
    hardware = backend if isinstance(backend, Accelerator) else None
    return {
        "backend": name,
        "simulated": name != "pynq",
        "config": hardware and hardware.config.name,
        "clock_mhz": hardware and hardware.clock_mhz,
        "images": report.images,
        "rounds": report.rounds,
        "seconds": report.seconds,
        "mismatches": report.mismatches,
        "untraced_mismatches": report.untraced.mismatches,
        "first_mismatch": first and asdict(first),
        "latency_cycles": profile and profile.cycles,
        "load_cycles": hardware and hardware.load_cycles,
        "layers": [
            {
                "name": layer.name,
                "shape": layer.shape,
                "values": layer.values,
                "mismatches": layer.mismatches,
                "cycles": profile and profile.layer_cycles[index],
            }
            for index, layer in enumerate(report.layers)
        ],
    }


def _text(data: dict[str, Any], report: Report) -> str:
    rows = [
        [
            layer["name"],
            dimensions(layer["shape"]),
            layer["values"],
            layer["mismatches"],
            _cycles(layer["cycles"]),
        ]
        for layer in data["layers"]
    ]
    untraced = report.untraced
    rows.append(["untraced", dimensions(untraced.shape), untraced.values, untraced.mismatches, ""])
    lines = [table(["layer", "output", "compared", "mismatches", "cycles"], rows), ""]
    if report.profile:
        cycles, clock = report.profile.cycles, data["clock_mhz"]
        source = "simulated" if data["simulated"] else "measured on the board"
        lines.append(f"One image: {cycles:,} cycles, {cycles / clock:,.1f} µs at {clock:g} MHz ({source})")
    target = data["backend"] + (f" ({data['config']})" if data["config"] else "")
    rounds = f" × {report.rounds:,} rounds" if report.rounds > 1 else ""
    work = f"{report.images:,} images{rounds}, {report.seconds:.1f} s"
    if report.mismatches:
        lines.append(f"FAIL: {report.mismatches:,} values differ on {target}; {work}")
        lines.append(f"First difference: {report.first_mismatch}")
    else:
        lines.append(f"PASS: every layer on {target} equals the golden model, bit for bit; {work}")
    return "\n".join(lines)


def _cycles(cycles: int | None) -> int | str:
    return "" if cycles is None else cycles or "fused"

"""The `verilator` back end: the RTL under a C++ harness, for bulk runs and for cycle counts."""

import os
from collections.abc import Sequence
from pathlib import Path

from bitvgg_flow.builds import verilate
from bitvgg_flow.design import TOP, Design
from bitvgg_target.config import Config

from .process_bus import ProcessBus
from .protocol import BEATS_BETWEEN_RESTS, DDR_BASE, DDR_BYTES, DDR_LATENCY, Fault, Operation

HARNESS = Path(__file__).parent / "harness"
BUS_RULES = (HARNESS / "axi_rules.sv", HARNESS / "bus_watch.sv")


def build(
    design: Design, name: str = "harness", flags: Sequence[str] = (), files: Sequence[Path] = ()
) -> Path:
    """A variant, such as one with tracing or coverage, has its own `name` and further `flags` and `files`."""
    constants = {
        "DDR_BASE": DDR_BASE,
        "DDR_BYTES": DDR_BYTES,
        "DDR_LATENCY": DDR_LATENCY,
        "BEATS_BETWEEN_RESTS": BEATS_BETWEEN_RESTS,
        **{f"OPERATION_{operation.name}": operation.value for operation in Operation},
        **{f"FAULT_{name}": fault.value for name, fault in Fault.__members__.items()},
    }
    defines = " ".join(f"-D{name}={value}" for name, value in constants.items())
    sources = [HARNESS / "main.cpp", *sorted(HARNESS.glob("*.h")), *BUS_RULES, *files]
    return verilate(name, design, TOP, ["-CFLAGS", defines, *flags], sources)


def start(design: Design, seed: int = 1) -> ProcessBus:
    return ProcessBus([build(design)], os.environ, seed)


def connect(config: Config) -> ProcessBus:
    return start(Design(config))

"""The `verilator` back end: the RTL under a C++ harness, for bulk runs and for cycle counts."""

import os
from pathlib import Path

from bitvgg.compiler.timing import BEATS_BETWEEN_RESTS, DDR_LATENCY
from bitvgg_hls.config import Config

from .builds import verilate
from .design import TOP, Design
from .protocol import DDR_BASE, DDR_BYTES, Fault, Operation
from .process_bus import ProcessBus

HARNESS = Path(__file__).parent / "harness"


def build(design: Design) -> Path:
    constants = {
        "DDR_BASE": DDR_BASE,
        "DDR_BYTES": DDR_BYTES,
        "DDR_LATENCY": DDR_LATENCY,
        "BEATS_BETWEEN_RESTS": BEATS_BETWEEN_RESTS,
        **{f"OPERATION_{operation.name}": operation.value for operation in Operation},
        **{f"FAULT_{name}": fault.value for name, fault in Fault.__members__.items()},
    }
    defines = " ".join(f"-D{name}={value}" for name, value in constants.items())
    return verilate("harness", design, TOP, ["-CFLAGS", defines], [HARNESS / "main.cpp", HARNESS / "ddr.h"])


def start(design: Design, seed: int = 1) -> ProcessBus:
    return ProcessBus([build(design)], os.environ, seed)


def connect(config: Config, bitstream: object = None) -> ProcessBus:
    return start(Design(config))

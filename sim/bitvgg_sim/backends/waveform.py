"""Replays images on a Verilator build with tracing, and keeps the waveform of one layer."""

import os
import shutil
import tempfile
from pathlib import Path

from bitvgg.backends.accelerator import Accelerator
from bitvgg.compiler.link import link
from bitvgg.compiler.quickest import quickest_plan
from bitvgg.validation.comparison import Mismatch
from bitvgg_flow.design import Design
from bitvgg_golden import Model
from bitvgg_golden.files import atomic_write
from bitvgg_golden.maps import Array
from bitvgg_target.config import Config

from . import verilator_bus
from .process_bus import ProcessBus
from .protocol import Operation

# About 200 MB of VCD on the full engine.
MOST_CYCLES = 50_000


def record_layer(model: Model, config: Config, images: Array, mismatch: Mismatch, path: Path) -> None:
    """Write a VCD of the cycles that go to the mismatch's layer, in the kind of run that showed it."""
    plan, number = quickest_plan(model, config), model.layer_names.index(mismatch.layer) + 1
    # A fused pool, addition or table runs inside another layer's task.
    task = next(task for task in plan.tasks if number in (task.unpooled, *task.stages))
    flags = ["--trace-vcd", "--no-trace-params", "--timescale", "1ns/1ps"]
    files = [verilator_bus.HARNESS / name for name in ("waveform.vlt", "layer_watch.sv")]
    simulator = verilator_bus.build(Design(config), "waveform", flags, files)
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "layer.vcd")
        bus = ProcessBus([simulator], {**os.environ, "BITVGG_SIM_WAVEFORM": str(recording)})
        with Accelerator(bus) as accelerator:
            accelerator.load_compiled(model, link(plan))
            bus.request(Operation.RECORD, task.layer, MOST_CYCLES)
            (accelerator.trace if mismatch.traced else accelerator.predict)(images)
        with recording.open("rb") as source, atomic_write(path) as target:
            shutil.copyfileobj(source, target)

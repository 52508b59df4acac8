"""`make bench-arm`: counts the ARM instructions of warm calls under qemu, and estimates a PYNQ-Z2's times.

docs/board.md gives the method. Only the counts are measured.
"""

import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from bitvgg.board.bundle import EXECUTABLE, MODEL, write_bundle
from bitvgg.board.wheel import pack_wheel
from bitvgg.cli.printing import table
from bitvgg.shipped import model_path
from bitvgg_target.config import CONFIGS
from bitvgg_target.executable_file import load_executable
from support import board_pythons
from support.single_step import stretches

BATCH = 256
LOOP_TURNS = 20
SERIAL, OVERLAPPED = "SIGUSR1", "SIGUSR2"

ENGINE_MHZ = 100
ARM_MHZ = 650
# Assumed: cycles an instruction, and microseconds for what the instructions of user space leave out.
CYCLES_AN_INSTRUCTION = 2
MICROSECONDS = {"syncs": 10, "bytes": 0.008, "accesses": 0.3}
# https://discuss.pynq.io/t/mmio-write-is-too-slow/389 reports 150 to 200 ms for 5,600 turns on a PYNQ-Z1.
REPORTED_TURN_MICROSECONDS = 200_000 / 5_600


def measure(model):
    """Each call's tallies by "KIND what", and the engine's cycles an image."""
    python = board_pythons.emulated(board_pythons.image_python())
    with tempfile.TemporaryDirectory() as scratch:
        folder, stub = Path(scratch), Path(scratch, "stub")
        write_bundle(folder, model_path(model), CONFIGS["full"], None, None)
        zipfile.ZipFile(io.BytesIO(pack_wheel()[1])).extractall(folder)
        search = os.pathsep.join([scratch, python.environment["PYTHONPATH"]])
        qemu, *rest = python.command
        script = [Path(__file__).with_name("arm_calls.py"), folder / MODEL, str(BATCH), str(LOOP_TURNS)]
        with subprocess.Popen(
            [qemu, "-g", stub, *rest, *script],
            env={**os.environ, **python.environment, "PYTHONPATH": search, "PYTHONHASHSEED": "0"},
            stdout=subprocess.PIPE,
        ) as process:
            try:
                counted = iter(list(stretches(stub)))
            except BaseException:
                process.kill()
                raise
            calls = {call.pop("name"): Counter(call) for call in map(json.loads, process.stdout)}
        assert "batch" in calls, "the emulated Python failed"
        cycles = load_executable(folder / EXECUTABLE).untraced.cycles

    overhead = 0
    for name, call in calls.items():
        for kind, count in itertools.islice(
            counted, call[f"{SERIAL} stretches"] + call[f"{OVERLAPPED} stretches"]
        ):
            # An empty stretch holds what the signals themselves take.
            overhead = count if name == "nothing" else overhead
            call[f"{kind} instructions"] += count - overhead
    assert not list(counted)
    return calls, cycles


def microseconds(call, engine, an_instruction):
    """From the call to its return. Work beside the engine counts only where it outlasts the engine."""
    prices = {**MICROSECONDS, "instructions": an_instruction}
    serial, overlapped = (
        sum(call[f"{kind} {what}"] * price for what, price in prices.items()) for kind in (SERIAL, OVERLAPPED)
    )
    return serial + max(engine, overlapped)


def report(model):
    calls, cycles = measure(model)
    turn = calls["MMIO loop"][f"{SERIAL} instructions"] / LOOP_TURNS
    paces = CYCLES_AN_INSTRUCTION / ARM_MHZ, REPORTED_TURN_MICROSECONDS / turn
    rows = []
    for name, images in (("one image", 1), ("one image, in place", 1), ("batch", BATCH)):
        call, engine = calls[name], images * cycles / ENGINE_MHZ
        times = [microseconds(call, engine, pace) for pace in paces]
        counts = [call[f"{SERIAL} {what}"] for what in ("instructions", "syncs", "bytes", "accesses")]
        estimates = [f"{time:,.0f} µs ({engine / time:.0%})" for time in times]
        rows.append(
            [name, images, *counts, call[f"{OVERLAPPED} instructions"], f"{engine:,.0f} µs", *estimates]
        )
    header = ["call", "images", "instructions", "syncs", "bytes", "accesses", "overlapped", "engine"]
    print(table([*header, *(f"at {pace * ARM_MHZ:.1f} cycles" for pace in paces)], rows))
    print(
        f"\nCounted under qemu; the times are estimates, with the engine's share. A turn of the reported"
        f" MMIO loop is {turn:,.0f} instructions, which gives the second pace."
    )


if __name__ == "__main__":
    report(sys.argv[1])

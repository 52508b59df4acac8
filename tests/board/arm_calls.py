"""The calls that arm_cost.py counts. This runs on the emulated ARM, with the board's own classes and pynq.

Plain memory stands for the registers, and a system call that does nothing for XRT's cache maintenance.
"""

import ctypes
import json
import os
import signal
import sys
from collections import Counter
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pynq
from pynq._3rdparty import xrt
from pynq.pl_server.xrt_device import XrtDevice

import bitvgg
from bitvgg.backends.accelerator import Accelerator
from bitvgg.runtime import pynq_bus
from bitvgg_sim.backends.pynq_device import SimulatedDevice
from bitvgg_sim.backends.simulated_bus import SimulatedBus
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import ENGINE_VERSION
from bitvgg_target.registers import IDENTITY, Register, Status

# The engine waits for the first kind of work, and runs beside the second.
SERIAL, OVERLAPPED, UNCOUNTED = signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM
WARM_UPS = 20
FULL = CONFIGS["full"]
READ_ONLY = {
    Register.IDENTITY: IDENTITY,
    Register.VERSION: ENGINE_VERSION,
    Register.LANES: FULL.lanes,
    Register.MAP_DEPTH: FULL.map_depth,
    Register.WEIGHT_DEPTH: FULL.weight_depth,
    Register.CLOCK_KHZ: 100_000,
    Register.STATUS: Status.DONE,
}


class NoFabric(SimulatedBus):
    def request(self, operation, first=0, second=0):
        return 0

    def close(self):
        pass


class Device(SimulatedDevice):
    flush, invalidate, handle = XrtDevice.flush, XrtDevice.invalidate, None

    def mmap(self, base_addr, length):
        mapped = super().mmap(base_addr, length)
        if isinstance(mapped, np.ndarray):
            return mapped
        words = np.zeros(length // 4, np.uint32)
        for register, value in READ_ONLY.items():
            words[register.offset // 4] = value
        return words

    def allocate(self, *arguments, **options):
        array = super().allocate(*arguments, **options)
        array.bo = 1
        return array


class Bench:
    def __init__(self, model):
        xrt.libc = SimpleNamespace(xclSyncBO=ctypes.CDLL(None).sched_yield)
        self.device, self.tally = Device(NoFabric(np.zeros(2**23, np.uint8))), Counter()
        self.mark = self.note
        overlay = write_stand_in(self.device.folder / "bitvgg.bit")
        self.board = Accelerator(pynq_bus.PynqBus(overlay, self.pause))
        self.board.load(model)

    def note(self, kind):
        self.kind = kind
        self.tally[f"{kind.name} stretches"] += 1

    def pause(self, seconds):
        """In no time, the engine overwrites every marker."""
        self.mark(UNCOUNTED)
        for buffer in self.device.buffers:
            buffer.cpu[:] = 0
        self.mark(SERIAL)
        pynq_bus.pause(0)

    def mark_overlaps(self):
        """This adds a few instructions of its own, so it is only for batches in parts."""
        run = self.board.engine.run

        def marked(meanwhile):
            self.mark(OVERLAPPED)
            meanwhile()
            self.mark(SERIAL)

        self.board.engine.run = lambda *arguments: run(*arguments[:-1], partial(marked, arguments[-1]))

    def count(self, name, call):
        """Signals the stretches of one warm call. Then another tallies what instructions do not show."""
        for _ in range(WARM_UPS):
            call()
        self.mark = mark = partial(os.kill, os.getpid())
        mark(SERIAL)
        call()
        mark(UNCOUNTED)

        self.mark, self.tally = self.note, Counter()
        self.note(SERIAL)
        with ExitStack() as patches:
            for owner, method, amounts in (
                (self.board.bus, "read", lambda *_: {"accesses": 1}),
                (self.board.bus, "write", lambda *_: {"accesses": 1}),
                (xrt, "xclSyncBO", lambda *arguments: {"syncs": 1, "bytes": arguments[3]}),
            ):
                tallied = partial(self.tallied, getattr(owner, method), amounts)
                patches.enter_context(mock.patch.object(owner, method, tallied))
            call()
        print(json.dumps({"name": name, **self.tally}))

    def tallied(self, function, amounts, *arguments):
        self.tally.update({f"{self.kind.name} {key}": value for key, value in amounts(*arguments).items()})
        return function(*arguments)


def write_pixels(registers, image):
    """The loop whose time on a PYNQ-Z1 was reported; see arm_cost.py."""
    address = 0
    for row in range(len(image)):
        for column in range(len(image[0])):
            registers.write(address, image[row][column])
            address = address + 4


if __name__ == "__main__":
    bench, batch, turns = Bench(bitvgg.load_model(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])
    board = bench.board
    images = np.ones((batch, *board.model.input_shape), np.uint8)
    bench.count("nothing", int)
    bench.count("one image", partial(board.predict, images[:1]))
    bench.count("one image, in place", partial(board.predict, board.input_buffer()))
    engine_address = next(iter(bench.device._engines))
    bench.count("MMIO loop", partial(write_pixels, pynq.MMIO(engine_address, 4096), [[7] * turns]))
    bench.mark_overlaps()
    bench.count("batch", partial(board.predict, images))

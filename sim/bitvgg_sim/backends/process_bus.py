"""The driver's bus to a simulator that runs in another process."""

import mmap
import os
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bitvgg.runtime.errors import HardwareError
from bitvgg_flow.tools import cause_of_exit

from .protocol import DDR_BYTES, REPLY, REQUEST, Operation
from .simulated_bus import SimulatedBus


class ProcessBus(SimulatedBus):
    """Starts `command`, which finds its pipes, its DDR and its seed in the environment."""

    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str], seed: int = 1) -> None:
        folder = tempfile.TemporaryDirectory(prefix="bitvgg-")
        self._log = Path(folder.name, "simulator.log")
        self.ddr_path = Path(folder.name, "ddr")
        with self.ddr_path.open("w+b") as file:
            file.truncate(DDR_BYTES)
            super().__init__(np.frombuffer(mmap.mmap(file.fileno(), DDR_BYTES), np.uint8))

        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        settings = {"REQUESTS": their_requests, "REPLIES": their_replies, "DDR": self.ddr_path, "SEED": seed}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env={**environment, **{f"BITVGG_SIM_{name}": str(value) for name, value in settings.items()}},
                cwd=folder.name,
                pass_fds=(their_requests, their_replies),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        os.close(their_requests)
        os.close(their_replies)
        self._stop = weakref.finalize(self, _stop, self._process, self._requests, self._replies, folder)

    def close(self) -> None:
        self._stop()

    def request(self, operation: Operation, first: int = 0, second: int = 0) -> int:
        if not self._stop.alive:
            raise HardwareError("the simulator has stopped")
        try:
            os.write(self._requests, REQUEST.pack(operation, first, second))
            reply = os.read(self._replies, REPLY.size)
        except BrokenPipeError:
            reply = b""
        except KeyboardInterrupt:
            # Its reply would be taken for the next one's.
            self._process.kill()
            self.close()
            raise
        if len(reply) < REPLY.size:
            cause = cause_of_exit(self._process.wait(), self._log)
            self.close()
            raise HardwareError(f"the simulator stopped: {cause}")
        return int(REPLY.unpack(reply)[0])


def _stop(
    process: "subprocess.Popen[bytes]",
    requests: int,
    replies: int,
    folder: "tempfile.TemporaryDirectory[str]",
) -> None:
    # The end of its requests tells the simulator to finish its files and exit.
    os.close(requests)
    try:
        process.wait(timeout=30)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    os.close(replies)
    folder.cleanup()

"""The simulator's side of the `cocotb` back end: serves the driver's requests until its pipe closes."""

import os
from typing import Any

import cocotb
import numpy as np

from .axi_bench import AxiBench
from .protocol import REPLY, REQUEST, Operation


@cocotb.test()
async def serve(dut: Any) -> None:
    requests, replies = int(os.environ["BITVGG_SIM_REQUESTS"]), int(os.environ["BITVGG_SIM_REPLIES"])
    bench = AxiBench(
        dut, np.memmap(os.environ["BITVGG_SIM_DDR"], np.uint8, "r+"), int(os.environ["BITVGG_SIM_SEED"])
    )
    await bench.start()
    # Blocking is right here: simulated time must stand still while the driver thinks.
    while request := os.read(requests, REQUEST.size):
        operation, first, second = REQUEST.unpack(request)
        os.write(replies, REPLY.pack(await bench.serve(Operation(operation), first, second)))

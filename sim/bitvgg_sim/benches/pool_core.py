"""The pool core against the golden model, on windows of every size and codes of every width, mixed."""

import random
from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from bitvgg_golden import Pool
from bitvgg_golden.maps import ACTIVATION_BITS
from bitvgg_target.cores import AT_POOL, AT_RESULT, Code, StepControl
from bitvgg_target.isa import Finish

from . import bench_config, reset, start_clock
from .common import join_bits

WINDOWS = 200


def _window(rng: np.random.Generator, lanes: int) -> tuple[list[tuple[StepControl, int]], int, int]:
    """One window's steps with their codes; the result that they must give; and its width in bits."""
    bits, size = int(rng.choice(ACTIVATION_BITS)), rng.integers(1, 4, 2)
    before = rng.integers(0, size)
    after = rng.integers(0, size - before)
    layer = Pool(
        rng.random(lanes) < 0.5, size=tuple(size.tolist()), padding=(*before.tolist(), *after.tolist())
    )
    # The padding holds codes too, which the core must ignore.
    codes = rng.integers(0, 2**bits, (*size, lanes), dtype=np.uint8)
    inside = np.zeros(size, bool)
    inside[place := tuple(map(slice, before, size - after))] = True
    stored_bits = max(bits, 2)

    offered = []
    for y, x in np.ndindex(*size):
        step = StepControl.unpack(random.getrandbits(StepControl.width()))
        step.skip_padding, step.last_of_pool = not inside[y, x], (y + 1, x + 1) == tuple(size)
        step.finish = Finish(bits_log2=stored_bits.bit_length() - 1)
        lanes_codes = (Code(*pair).pack() for pair in zip(codes[y, x], layer.minimum, strict=True))
        offered.append((step, join_bits(lanes_codes, Code.width())))
    return offered, join_bits(layer.run(codes[place][None]).ravel(), stored_bits), lanes * stored_bits


def _with_gaps(
    offered: list[tuple[StepControl, int]], idle: float
) -> Iterator[tuple[StepControl, int] | None]:
    for item in offered:
        while random.random() < idle:
            yield None
        yield item


@cocotb.test()
@cocotb.parametrize(idle=[0.0, 0.5])
async def results_match(dut: Any, idle: float) -> None:
    rng, lanes = np.random.default_rng(cocotb.RANDOM_SEED), bench_config().lanes
    windows = [_window(rng, lanes) for _ in range(WINDOWS)]
    slots = [slot for offered, _, _ in windows for slot in _with_gaps(offered, idle)]
    start_clock(dut.clk)
    dut.codes_coming.value = 0
    await reset(dut.clk, dut.rst)

    results, latency = {}, AT_RESULT - AT_POOL + 1
    for cycle, slot in enumerate([*slots, *[None] * 2 * latency]):
        dut.codes_coming.value = slot is not None
        dut.coming_step.value = slot[0].pack() if slot else random.getrandbits(StepControl.width())
        await RisingEdge(dut.clk)
        dut.codes.value = slot[1] if slot else random.getrandbits(lanes * Code.width())
        if dut.result_valid.value:
            results[cycle] = int(dut.result.value)

    assert list(results) == [
        cycle + latency for cycle, slot in enumerate(slots) if slot and slot[0].last_of_pool
    ]
    for number, (result, (_, expected, width)) in enumerate(zip(results.values(), windows, strict=True)):
        assert result % 2**width == expected, f"window {number}"

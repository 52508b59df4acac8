"""The conv core against the golden model. It runs compiled programs; the rest of the engine is modelled."""

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from bitvgg.compiler import compile_model
from bitvgg_golden import SCORE_BITS, trace
from bitvgg_golden.maps import ACTIVATION_BITS, Array, Shape
from bitvgg_target.config import MAP_ADDRESS_BITS, TAPS, WEIGHT_DEPTHS, Config
from bitvgg_target.cores import AT_BANKS, AT_POOL, PARAMETER_SPACING, Code, Position, StepControl
from bitvgg_target.isa import (
    Arithmetic,
    Compute,
    Form,
    LoadMap,
    LoadTable,
    LoadWeights,
    Region,
    Residual,
    Store,
    Walk,
    decode,
)

from ..stimulus.architectures import every_operator
from ..stimulus.graph_builder import GraphBuilder
from . import bench_config, reset, start_clock
from .common import join_bits, split_bits
from .memory_model import Memories
from .walker_model import walk_steps

# What enters the core in one cycle.
_Slot = tuple[Position, StepControl] | None
# A finished sum's step, and each lane's code.
_Codes = tuple[StepControl, list[Code]]


def _schedule(steps: Iterable[tuple[Position, StepControl]], idle: float) -> list[_Slot]:
    """With no `idle`, as close together as the core allows."""
    slots: list[_Slot] = []
    parameters_allowed, parameters_read = 0, -PARAMETER_SPACING
    for position, step in steps:
        while random.random() < idle or (step.is_parameters and len(slots) < parameters_allowed):
            slots.append(None)
        if step.is_parameters:
            parameters_read = len(slots)
        else:
            parameters_allowed = parameters_read + PARAMETER_SPACING
        slots.append((position, step))
    return slots


async def _compute(dut: Any, memories: Memories, slots: Sequence[_Slot]) -> list[_Codes]:
    """Every input is noise whenever it should not matter."""
    config, noise = memories.config, random.getrandbits
    tile, arrivals, results, coming = 0, [], [], None
    for cycle, slot in enumerate([*slots, *[None] * (AT_POOL + 1)]):
        dut.step_valid.value = slot is not None
        dut.position.value = slot[0].pack() if slot else noise(Position.width())
        dut.step.value = slot[1].pack() if slot else noise(StepControl.width())
        await RisingEdge(dut.clk)

        addresses = split_bits(int(dut.map_addresses.value), MAP_ADDRESS_BITS, TAPS)
        reading = slots[cycle - AT_BANKS] if 0 <= cycle - AT_BANKS < len(slots) else None
        # The residual reader may have the banks in any other cycle.
        banks = memories.banks if reading and not reading[1].same_words else [{}] * TAPS
        words = map(dict.get, banks, addresses)
        dut.map_words.value = join_bits(
            (noise(config.word_bits) if word is None else word for word in words), config.word_bits
        )
        dut.weight_tile.value, reads = tile, dut.weight_read_valid.value
        tile = memories.tiles[int(dut.weight_address.value)] if reads else noise(config.tile_bits)

        if coming:
            codes = split_bits(int(dut.codes.value), Code.width(), config.lanes)
            results.append((coming, list(map(Code.unpack, codes))))
            arrivals.append(cycle)
        coming = StepControl.unpack(int(dut.coming_step.value)) if dut.codes_coming.value else None

    assert arrivals == [cycle + AT_POOL for cycle, slot in enumerate(slots) if slot and slot[1].last]
    return results


def _pooled(results: Iterable[_Codes]) -> list[int]:
    packed, window = [], []
    for step, codes in results:
        if not step.skip_padding:
            window.append(codes)
        if step.last_of_pool:
            best = (
                (min if lane[0].minimum else max)(c.code for c in lane) for lane in zip(*window, strict=True)
            )
            packed.append(join_bits(best, 2**step.finish.bits_log2))
            window = []
    return packed


async def _check(
    dut: Any, graph: GraphBuilder, idle: float = 0, config: Config | None = None
) -> list[tuple[Walk, Compute]]:
    """Compare every layer on an image of noise. Returns what the core was given to do."""
    config, model, images = config or bench_config(), graph.model(), graph.images
    executable = compile_model(model, config)
    memories, work, walk, results = Memories(executable, images[0]), [], Walk(), []
    residual = Residual()
    start_clock(dut.clk)
    dut.step_valid.value = 0
    await reset(dut.clk, dut.rst)

    for instruction in decode(executable.setup.code + executable.traced.code):
        if isinstance(instruction, LoadMap | LoadTable | LoadWeights):
            memories.load(instruction)
        elif isinstance(instruction, Walk):
            walk = instruction
        elif isinstance(instruction, Residual):
            residual = instruction
        elif isinstance(instruction, Compute):
            work.append((walk, instruction))
            results = await _compute(dut, memories, _schedule(walk_steps(instruction, walk, config), idle))
        elif isinstance(instruction, Store):
            codes = _pooled(results)
            memories.store(
                instruction, memories.added(residual, codes) if instruction.adds_residual else codes
            )

    layers = zip(model.layer_names, executable.traced.results, trace(model, images[:1]), strict=True)
    for name, result, expected in layers:
        assert np.array_equal(result.read(memories.ddr[Region.OUTPUT][None]), expected), f"{name} differs"
    return work


class _Graph(GraphBuilder):
    """Its weights reach both ends of their width, so that none takes fewer planes."""

    signed = True

    def _weights(self, shape: Shape, bits: int) -> Array:
        least = -(2 ** (bits - 1)) * self.signed
        values = (-1, 1) if self.signed and bits == 1 else range(least, least + 2**bits)
        weights = self.rng.choice(values, shape).astype(np.int8)
        weights.flat[:2] = values[0], values[-1]
        return weights


def _graph_with_codes(bits: int, channels: int, size: Shape) -> tuple[_Graph, int]:
    graph = _Graph((*size, 2), np.random.default_rng(cocotb.RANDOM_SEED))
    return graph, graph.conv(0, channels, bits, (1, 1), weight_bits=2)


@cocotb.test()
@cocotb.parametrize(input_bits=ACTIVATION_BITS, signed=[True, False])
async def every_weight_width_takes_a_step_a_bit(dut: Any, input_bits: int, signed: bool) -> None:
    # Whole words: a spare channel can make the compiler give weights of ±1 two planes.
    graph, source = _graph_with_codes(input_bits, 2 * bench_config().word_bits // max(input_bits, 2), (2, 2))
    graph.signed, widths = signed, range(1, 9 if signed else 8)
    for bits, output_bits in zip(widths, itertools.cycle((8, *ACTIVATION_BITS)), strict=False):
        graph.conv(source, bench_config().lanes, output_bits, weight_bits=bits, padding=1)

    work = await _check(dut, graph)
    walks = {compute.layer: walk for walk, compute in work if compute.layer}
    assert [walk.last_plane + 1 for walk in walks.values()] == list(widths)
    assert [walk.steps for walk in walks.values()] == [bits * walks[1].steps for bits in widths]


@cocotb.test()
@cocotb.parametrize(input_bits=ACTIVATION_BITS)
async def few_channels_and_few_inputs_take_fewer_steps(dut: Any, input_bits: int) -> None:
    lanes, sizes = bench_config().lanes, ((3, 3), (1, 1))
    graph, source = _graph_with_codes(input_bits, 2, (5, 8))
    for size, channels in itertools.product(sizes, (lanes, lanes // 2, lanes // 4)):
        graph.conv(source, channels, 8, size, weight_bits=8)

    work = await _check(dut, graph)
    assert [walk.steps for walk, compute in work if compute.layer] == [8, 4, 2, 4, 2, 2]


@cocotb.test()
@cocotb.parametrize(input_bits=ACTIVATION_BITS)
async def channelwise_sums_match(dut: Any, input_bits: int) -> None:
    channels = bench_config().lanes + 3
    graph, source = _graph_with_codes(input_bits, channels, (2, 3))
    depthwise = graph.conv(source, channels, 8, (3, 4), weight_bits=8, padding=1, groups=channels)
    graph.add([source], 4, factor_bits=18)
    graph.average_pool(depthwise, (2, 2), 2)
    graph.multiply(depthwise, depthwise, 8)

    work = await _check(dut, graph)
    assert {walk.arithmetic for walk, compute in work if compute.layer} == {
        Arithmetic.CHANNELWISE,
        Arithmetic.PRODUCT,
    }


@cocotb.test()
@cocotb.parametrize(idle=[0.0, 0.5])
async def every_form_of_step_matches(dut: Any, idle: float) -> None:
    graph, source = _graph_with_codes(8, 5 * bench_config().word_bytes, (2, 4))
    for size in ((2, 2), (1, 3), (1, 1)):
        graph.conv(source, 3, SCORE_BITS, size, stride=(1, 2))
    graph.conv(graph.pool(source, size=(2, 3), stride=2, padding=1), 2, 8, (1, 1))
    graph.conv(len(graph.layers), 3, 8, (1, 1), weight_bits=4)

    work = await _check(dut, graph, idle)
    assert {walk.form for walk, _ in work} == set(Form)
    assert any(walk.skip_padding for walk, _ in work)


@cocotb.test()
async def a_short_last_turn_takes_half_the_steps(dut: Any) -> None:
    graph, source = _graph_with_codes(8, 11 * bench_config().word_bytes, (1, 2))
    graph.conv(source, bench_config().lanes, 8, (1, 1), weight_bits=8)

    work = await _check(dut, graph)
    assert [walk.steps for walk, compute in work if compute.layer] == [12]


@cocotb.test()
async def sums_resume_when_weights_do_not_fit(dut: Any) -> None:
    graph, source = _graph_with_codes(8, 2 * bench_config().lanes, (2, 3))
    graph.conv(source, 3, 8, weight_bits=8, padding=1)
    small = replace(bench_config(), weight_depth=WEIGHT_DEPTHS[0])

    work = await _check(dut, graph, config=small)
    assert any(compute.resume for _, compute in work)


@cocotb.test()
async def every_operator_matches_with_gaps(dut: Any) -> None:
    await _check(dut, every_operator(np.random.default_rng(cocotb.RANDOM_SEED), bench_config()), idle=0.3)

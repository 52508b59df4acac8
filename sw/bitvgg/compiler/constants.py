"""Encodes weights, parameters and tables as the bytes that the loader reads."""

import numpy as np

from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import NO_TIES
from bitvgg_target.config import BEAT_BYTES, COLUMN_BITS, TAPS, Config
from bitvgg_target.cores import (
    CHANNEL_BITS,
    NARROW_FACTOR_BITS,
    RISE_SHIFT,
    WIDE_FACTOR_BITS,
    ChannelParameters,
    parameter_repeats_log2,
    parameter_tiles,
)
from bitvgg_target.isa import TABLE_ENTRIES, Arithmetic, Form
from bitvgg_target.layout import Layout
from bitvgg_target.limits import ACCUMULATOR_BITS, ADDEND_BITS, MULTIPLIER_BITS, SHIFTS

from .encodings import BYTE_PLANES, Encoding
from .numbers import Numbers, lane_numbers
from .plan import Plan
from .tasks import SCORE_BYTES, Task
from .terms import STEP_SIZES, Part, Term
from .walks import tap_offsets

# Where each quarter of the digits lies in a tile.
_QUARTER_ORDER = [0, 2, 1, 3]


def encode_constants(plan: Plan) -> bytes:
    pieces: list[bytes] = []
    for task in plan.tasks:
        numbers = lane_numbers(task)
        for part in plan.weights.parts[task]:
            pieces += map(_in_fill_order, encode_part(plan, task, part, numbers))
    every = np.concatenate([plan.maps.tables, plan.lookups.tables])
    tables = np.zeros((len(every), TABLE_ENTRIES, BEAT_BYTES), np.uint8)
    tables[..., : plan.config.word_bytes] = every
    return b"".join([*pieces, tables.tobytes()])


def encode_part(plan: Plan, task: Task, part: Part, numbers: Numbers) -> list[Array]:
    """For each term, the bytes of its tiles, without the repeats."""
    config, headers = plan.config, []
    fill = plan.maps.fills[task.sources[0] if task.lookup and not task.lookup.before else task.stages[0]]
    encoded: list[list[Array]] = [[] for _ in part.terms]
    for group in part.groups:
        excess = np.zeros(config.lanes, np.int64)
        for term, tiles in zip(part.terms, encoded, strict=True):
            source = plan.maps.layouts[term.operand.source]
            if term.encoding.is_channelwise:
                tiles.append(_factor_tiles(task, term, group, part.share, config))
            else:
                bits, surplus = _array_tiles(task, term, group, part.share, source)
                tiles.append(bits)
                excess += surplus
        headers.append(_parameter_tiles(task, group, numbers, excess, fill, config))
    bodies = [
        tiles[:1] if term.encoding.one_tile else tiles
        for term, tiles in zip(part.terms, encoded, strict=True)
    ]
    return [
        np.packbits(np.concatenate([tile.ravel() for tile in tiles]), bitorder="little")
        for tiles in [[*headers, *bodies[0]], *bodies[1:]]
    ]


def _own_weights(task: Task, term: Term, group: int, lanes: int) -> tuple[Array, Array, Array]:
    """The lanes that the term adds to, their weights within its rows and columns, and their outputs."""
    operand, (rows, columns, _) = term.operand, term.extent
    outputs = (group * lanes + np.arange(lanes)) // (
        SCORE_BYTES if task.is_scores else 1
    ) - operand.first_output
    used = np.flatnonzero((outputs >= 0) & (outputs < len(operand.weights)))
    weights = operand.weights[:, rows.start : rows.stop, columns.start : columns.stop]
    chosen = slice(outputs[used[0]], outputs[used[-1]] + 1)
    return used, weights[chosen], outputs[used]


def _by_step(kernel: Array, term: Term) -> Array:
    """(lanes, rows, columns, words, codes), padded to whole steps, as (steps, taps, codes, lanes)."""
    rows, columns, words = STEP_SIZES[term.form]
    taps = [kernel[:, y::rows, x::columns, word::words] for y, x, word in tap_offsets(term.form)]
    return np.moveaxis(np.stack(taps, axis=4), 0, -1).reshape(-1, TAPS, kernel.shape[-1], len(kernel))


def _array_tiles(task: Task, term: Term, group: int, share: int, source: Layout) -> tuple[Array, Array]:
    """The tiles as bits, and by how much each lane's sum over them exceeds the true one: see count.x."""
    if term.body_and_tail:
        bits, excesses = zip(
            *(_array_tiles(task, own, group, share, source) for own in term.body_and_tail), strict=True
        )
        pixels = term.turns[0] * term.turns[1]
        return np.concatenate([own.reshape(pixels, -1) for own in bits], axis=1), excesses[0] + excesses[1]
    lanes, codes, encoding = source.lanes, source.word_channels, term.encoding
    used, weights, outputs = _own_weights(task, term, group, lanes)
    rows, columns, words = (
        turns * size for turns, size in zip(term.turns, STEP_SIZES[term.form], strict=True)
    )
    kernel = np.zeros((lanes, rows, columns, words * codes), np.int16)
    wanted = range(term.extent.words.start * codes, term.extent.words.stop * codes)
    origin = term.first_word * codes
    for lane, output in zip(used, outputs, strict=True):
        start, own = int(term.operand.starts[output]), weights[output - outputs[0]]
        first, stop = max(start, wanted.start), min(start + own.shape[2], wanted.stop)
        if first < stop:
            kernel[lane, : own.shape[0], : own.shape[1], first - origin : stop - origin] = own[
                ..., first - start : stop - start
            ]
    steps = _by_step((kernel * share).reshape(lanes, rows, columns, words, codes), term)

    # The shared lane counts `neither` where the sum needs one less, for each pair that it counts.
    top_code, at_once = 2**source.bits - 1, encoding.planes_at_once
    pairs = len(steps) * codes * (3 if term.form == Form.TRIPLE else TAPS) // 2
    if encoding.signs:
        planes, places = (steps >= 0)[:, None], np.array([2], np.int64)
        # What is no part of the kernel has a weight of +1, and reads the pad code.
        excess = encoding.pad_code * (steps == 0).sum(axis=(0, 1, 2), dtype=np.int64) + top_code * pairs
    else:
        numbers = _plane_numbers(encoding, lanes)[:, :, None]
        stored = np.tile(steps[..., : lanes // encoding.folds], encoding.folds) + np.int16(encoding.offset)
        planes = stored[:, None] & (1 << numbers).astype(np.int16) != 0
        places = 1 << at_once * np.arange(encoding.steps, dtype=np.int64)
        excess = np.full(lanes, encoding.offset * top_code * pairs, np.int64)

    by_quarter = np.moveaxis(planes.reshape(*planes.shape[:3], lanes // 4, -1, lanes), 4, 2)
    both_zero = (~by_quarter[..., ::2, :] & ~by_quarter[..., 1::2, :]).sum(axis=(0, 2, 3, 4), dtype=np.int64)
    fold_places = 1 << np.arange(0, BYTE_PLANES, BYTE_PLANES // encoding.folds, dtype=np.int64)
    excess[: lanes // encoding.folds] += (
        top_code * fold_places @ (places @ both_zero).reshape(encoding.folds, -1)
    )
    if encoding.arithmetic == Arithmetic.DIGITS:
        by_quarter = by_quarter.reshape(len(steps), 4, encoding.tiles, -1).swapaxes(1, 2)
    return by_quarter[:, :, _QUARTER_ORDER] if by_quarter.shape[2] == 4 else by_quarter, excess


def _plane_numbers(encoding: Encoding, lanes: int) -> Array:
    """Which plane of the weights lies at each (step, tap, lane)."""
    by_step = encoding.planes_at_once * np.arange(encoding.steps)
    by_tap = (np.arange(TAPS) % 3 > 0) * (encoding.form == Form.TRIPLE)
    by_lane = np.arange(lanes) // (lanes // encoding.folds) * (BYTE_PLANES // encoding.folds)
    return by_step[:, None, None] + by_tap[:, None] + by_lane


def _factor_tiles(task: Task, term: Term, group: int, share: int, config: Config) -> Array:
    used, weights, _ = _own_weights(task, term, group, config.lanes)
    rows, columns, _ = STEP_SIZES[term.form]
    kernel = np.zeros((config.lanes, rows * term.turns[0], columns * term.turns[1]), np.int64)
    kernel[used, : weights.shape[1], : weights.shape[2]] = weights[..., 0]
    if term.encoding.one_tile:
        kernel = np.full_like(kernel[:, :rows, :columns], term.operand.extremes[0])
    taps = [kernel[:, y::rows, x::columns].reshape(config.lanes, -1).T for y, x in np.ndindex(rows, columns)]
    widths = [WIDE_FACTOR_BITS, *[NARROW_FACTOR_BITS] * (TAPS - 1)]
    fields = [
        share * tap[..., None] >> np.arange(width) & 1 for tap, width in zip(taps, widths, strict=False)
    ]
    bits = np.concatenate(fields, axis=2).astype(bool)
    bits = np.pad(bits, ((0, 0), (0, 0), (0, CHANNEL_BITS - bits.shape[2])))
    tiles = bits.reshape(len(bits), parameter_tiles(config), -1)
    return tiles[:, : 1 if term.encoding.one_tile else term.encoding.tiles]


def _parameter_tiles(
    task: Task, group: int, numbers: Numbers, excess: Array, fill: int, config: Config
) -> Array:
    tiles, packed = parameter_tiles(config), []
    slice_bits = (config.tile_bits >> parameter_repeats_log2(config)) // config.lanes
    for lane in range(config.lanes):
        # A score is four channels with the same map, each shifted one byte further.
        channel, byte = divmod(group * config.lanes + lane, SCORE_BYTES if task.is_scores else 1)
        parameters = ChannelParameters(addend=fill << SHIFTS[0])
        if channel < task.shape[2]:
            parameters = ChannelParameters(
                multiplier=numbers.multiplier[channel] % 2**MULTIPLIER_BITS,
                addend=numbers.addend[channel] % 2**ADDEND_BITS,
                bias=(task.offset - numbers.centre[channel] - int(excess[lane])) % 2**ACCUMULATOR_BITS,
                rise=numbers.rise[channel] >> RISE_SHIFT,
                shift=SHIFTS.index(numbers.shift[channel] + 8 * byte),
                coarse=numbers.coarse[channel],
                ties=numbers.tie_parity[channel] != NO_TIES,
                parity=numbers.tie_parity[channel] == 1,
                minimum=bool(task.pooling and task.pooling.minimum[channel]),
            )
        packed.append(parameters.pack().to_bytes(tiles * slice_bits // 8, "little"))
    slices = np.frombuffer(b"".join(packed), np.uint8).reshape(config.lanes, tiles, -1).swapaxes(0, 1)
    return np.unpackbits(slices.ravel(), bitorder="little").astype(bool)


def _in_fill_order(tiles: Array) -> bytes:
    """Eight 9-byte columns become one beat of their top bytes, then eight beats of the rest."""
    columns = tiles.reshape(-1, COLUMN_BITS // 8)
    missing = -len(columns) % 8
    runs = np.pad(columns, ((0, missing), (0, 0))).reshape(-1, 8, COLUMN_BITS // 8)
    beats = np.concatenate([runs[:, None, :, -1], runs[:, :, :-1]], axis=1).reshape(-1, BEAT_BYTES)
    return bytes(beats[: len(beats) - missing].tobytes())

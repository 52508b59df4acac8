"""Recomputes the tables of docs/walkthrough.md. A failure prints what the page should say."""

import re
from pathlib import Path

import numpy as np
import pytest

import bitvgg
from bitvgg.compiler import compile_model
from bitvgg_golden import trace
from bitvgg_golden.reference import input_codes
from bitvgg_target import isa
from bitvgg_target.config import BEAT_BYTES, CONFIGS, TAPS
from bitvgg_target.cores import ChannelParameters
from bitvgg_target.executable import Result
from bitvgg_target.layout import Layout
from bitvgg_target.limits import SHIFTS

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text(encoding="utf-8")
TINY = CONFIGS["tiny"]
Y, X = 0, 1


def grid(values, width):
    return [" ".join(f"{value:{width}}" for value in row) for row in values]


def side_by_side(*columns):
    """Each column is a heading and its lines."""
    height = max(map(len, columns))
    padded = [
        [line.ljust(max(map(len, lines))) for line in [*lines, *[""] * height][:height]] for lines in columns
    ]
    return "\n".join("      ".join(row).rstrip() for row in zip(*padded, strict=True))


def digits(word):
    return " ".join(str(word >> 2 * place & 3) for place in range(TINY.lanes))


def packed(codes, bits):
    """One pixel's word, checked against the target's layout."""
    word = sum(int(code) << bits * channel for channel, code in enumerate(codes))
    beat = np.frombuffer(word.to_bytes(BEAT_BYTES, "little"), np.uint8)
    stored = Result(0, Layout(TINY.lanes, 1, 1, len(codes), bits), codes.shape, is_scores=False)
    assert stored.read(beat[None])[0].tolist() == codes.tolist()
    return word


class Example:
    """The page's model, what the golden model makes of its image, and its compiled form."""

    def __init__(self):
        names = {}
        exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], names)
        self.model, self.images = names["model"], names["image"][None]
        self.conv, _, self.dense = self.model.layers
        self.codes = input_codes(self.model, self.images)
        self.sums = self.conv.sums(self.codes)[0]
        self.unpooled, self.pooled, self.scores = (layer[0] for layer in trace(self.model, self.images))

        self.executable = compile_model(self.model, TINY)
        self.setup, self.program = (
            isa.decode(p.code) for p in (self.executable.setup, self.executable.untraced)
        )
        self.owners = {i.parameter_address: i.layer for i in self.program if isinstance(i, isa.Compute)}
        self.loads = {self.owners[i.address]: i for i in self.setup if isinstance(i, isa.LoadWeights)}

    def stored_tiles(self, layer):
        """Each lane's parameters, and the planes as (plane, tap, code, lane), from the constants."""
        load = self.loads[layer]
        stored = self.executable.constants[load.transfer.offset :][: load.transfer.last_byte + 1]
        runs = [stored[start : start + 72] for start in range(0, len(stored), 72)]
        columns = [
            run[8 * n + 8 : 8 * n + 16] + run[n : n + 1] for run in runs for n in range(len(run) // 8 - 1)
        ]
        data, header = np.frombuffer(b"".join(columns), np.uint8), load.parameter_tiles * TINY.tile_bits // 8
        slices = data[:header].reshape(load.parameter_tiles, TINY.lanes, -1).swapaxes(0, 1)
        parameters = [ChannelParameters.unpack(int.from_bytes(lane.tobytes(), "little")) for lane in slices]
        bits = np.unpackbits(data[header:], bitorder="little").astype(int)
        return parameters, bits.reshape(-1, TAPS, TINY.lanes >> load.repeats_log2, TINY.lanes)

    @property
    def planes(self):
        return self.stored_tiles(0)[1][:, :, 0, 0].reshape(-1, 3, 3)


def pixels(example):
    return side_by_side(
        ["pixels", *grid(example.images[0, ..., 0], 3)], ["codes", *grid(example.codes[0, ..., 0], 2)]
    )


def input_word(example):
    bits = 1 << next(i.input_bits_log2 for i in example.program if isinstance(i, isa.Walk))
    codes = example.codes[0, 0, 2]
    word = packed(codes, bits)
    return f"code {codes[0]} at y 0, x 2:  digits {digits(word)}, lowest first;  word {word:#06x}"


def banks(example):
    block = next(i.block for i in example.program if isinstance(i, isa.LoadMap))
    y, x = np.mgrid[: block.last_row + 1, : block.last_column + 1]
    y, x = y + block.row_phase, x + block.column_phase
    addresses = y // 3 * block.row_stride + x // 3 * block.column_stride
    return side_by_side(["bank", *grid(y % 3 * 3 + x % 3, 1)], ["address in the buffer", *grid(addresses, 1)])


def planes(example):
    weights = example.conv.weights[0, ..., 0]
    assert (example.planes[0] + 2 * example.planes[1] == weights + 1).all()
    return side_by_side(
        ["weights", *grid(weights, 2)],
        *([f"plane {n}", *grid(plane, 1)] for n, plane in enumerate(example.planes)),
    )


def tiles(example):
    load = example.loads[0]
    return (
        f"conv1: {load.parameter_tiles} tiles of parameters and {len(example.planes)} of weights,"
        f" {TINY.tile_bits} bits each;  {load.transfer.last_byte + 1} bytes in DDR"
    )


def steps(example):
    taps = example.conv.window.slide(example.codes, example.conv.pad_code)[0, Y, X, ..., 0].astype(int)
    products = taps * example.planes[0], taps * 2 * example.planes[1], -taps
    assert np.sum(products) == example.sums[Y, X, 0]
    return side_by_side(
        ["taps", *grid(taps, 2)],
        *(
            [name, *grid(step, 3), f"= {step.sum()}"]
            for name, step in zip(("step 0, plane 0", "step 1, plane 1", "offset"), products, strict=True)
        ),
        ["sum", "", "", "", f"= {np.sum(products)}"],
    )


def requantized(example):
    total, terms, lane = int(example.sums[Y, X, 0]), example.conv.requantizer, example.stored_tiles(0)[0][0]
    code, shift = example.unpooled[Y, X, 0], SHIFTS[lane.shift]
    assert total * lane.multiplier + lane.addend >> shift == code
    return (
        f"golden model   ({total} × {terms.multiplier[0]} + {terms.addend[0]}) >> {terms.shift[0]} = {code}\n"
        f"lane 0         ({total} × {lane.multiplier} + {lane.addend}) >> {shift} = {code}"
    )


def pooled(example):
    sums, codes = (values[:2, :2].reshape(4, -1).T for values in (example.sums, example.unpooled))
    return side_by_side(
        ["", "channel 0", "channel 1"],
        ["sums", *grid(sums, 2)],
        ["codes", *grid(codes, 1)],
        ["pooled", *map(str, example.pooled[0, 0])],
    )


def result_words(example):
    words = {(y, x): packed(example.pooled[y, x], 2) for y, x in np.ndindex(example.pooled.shape[:2])}
    return "\n".join(
        f"y {y}, x {x}:  digits {digits(word)};  word {word:#06x}" for (y, x), word in words.items()
    )


def scores(example):
    lanes, lines = example.stored_tiles(2)[0], []
    for n, total in enumerate(example.dense.sums(example.pooled[None])[0].tolist()):
        own = lanes[4 * n : 4 * n + 4]
        stored = bytes(total * lane.multiplier + lane.addend >> SHIFTS[lane.shift] & 255 for lane in own)
        assert int.from_bytes(stored, "little", signed=True) == example.scores[n]
        lines.append(
            f"{example.model.class_names[n]:7}   sum {total:2}   score {example.scores[n]:4}"
            f"   lanes {4 * n} to {4 * n + 3}: {stored.hex(' ')}"
        )
    return "\n".join(lines)


def described(example, instruction):
    names = example.model.layer_names
    match instruction:
        case isa.LoadWeights(transfer=transfer):
            return f"{transfer.last_byte + 1} bytes of tiles for {names[example.owners[instruction.address]]}"
        case isa.LoadMap(transfer=transfer) | isa.LoadTable(transfer=transfer):
            return f"{transfer.last_byte + 1} bytes from the {isa.Region(transfer.region).name.lower()}"
        case isa.Walk():
            return (
                f"pool {instruction.last_pool_row + 1}×{instruction.last_pool_column + 1},"
                f" taps {(instruction.bottom_taps & instruction.right_taps).bit_count()},"
                f" planes {instruction.last_plane + 1}, steps a result {instruction.steps}"
            )
        case isa.Compute():
            rows, columns = instruction.last_row + 1, instruction.last_column + 1
            return f"{names[instruction.layer]}, results {rows}×{columns}"
        case isa.Store():
            return "to the " + (
                isa.Region(instruction.transfer.region).name.lower() if instruction.to_ddr else "banks"
            )
    return ""


def programs(example):
    lines = []
    for name, program in (("setup", example.setup), ("image", example.program)):
        for place, instruction in enumerate(program):
            opcode = isa.Opcode(instruction.opcode).name
            lines.append(f"{'' if place else name:8}{opcode:14}{described(example, instruction)}".rstrip())
        lines.append("")
    return "\n".join(lines[:-1])


TABLES = pixels, input_word, banks, planes, tiles, steps, requantized, pooled, result_words, scores, programs


@pytest.fixture(scope="module")
def example():
    return Example()


@pytest.mark.parametrize("table", TABLES)
def test_the_page_has_the_true_numbers(example, table):
    shown = dict(zip(TABLES, re.findall(r"```text\n(.*?)\n```", PAGE, re.S), strict=True))
    assert shown[table] == table(example), f"docs/walkthrough.md should have:\n{table(example)}"


def test_the_rtl_gives_the_pages_numbers(example):
    with bitvgg.open_backend("verilator", example.model, config="tiny") as backend:
        layers, given = backend.trace(example.images), backend.predict(example.images)
    expected = example.unpooled, example.pooled, example.scores
    assert [layer[0].tolist() for layer in layers] == [layer.tolist() for layer in expected]
    assert given[0].tolist() == example.scores.tolist()

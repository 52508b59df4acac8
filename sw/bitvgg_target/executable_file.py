"""The `.bvgx` file: an `Executable` as little-endian words, which C reads in place, with no parser or heap.

A `Header`, then the sections that it places, then the CRC-32 of all before it. The C runtime gets its offsets
from these records.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require

from .config import BEAT_BYTES, Config, sized_config
from .executable import Executable, Program, Result
from .isa import ENGINE_VERSION, INSTRUCTION_BYTES
from .layout import Layout
from .limits import MAX_LAYERS, MAX_MAP_BYTES
from .record import Record, bits, part
from .registers import ALIGNMENT_BYTES

SUFFIX = ".bvgx"
MAGIC = b"BVGGEXEC"
FORMAT_VERSION = 1
CHECKSUM_BYTES = 4
# A layer's name, padded with at least one zero.
NAME_BYTES = 32
MAX_FILE_BYTES = 2**31 - 1
MAX_REGION_BYTES = 2**30


@dataclass
class Section(Record):
    """`count` entries, from `offset` bytes into the file."""

    offset: int = bits(32)
    count: int = bits(32)


@dataclass
class Sides(Record):
    rows: int = bits(32)
    columns: int = bits(32)
    channels: int = bits(32)


@dataclass
class ResultEntry(Record):
    """A score is `stored` as four channels of 8 bits. A `shape` of no rows and columns is a vector."""

    offset: int = bits(32)
    stored: Sides = part(Sides)
    code_bits: int = bits(32)
    is_scores: int = bits(32)
    shape: Sides = part(Sides)


@dataclass
class ProgramEntry(Record):
    code: Section = part(Section)
    results: Section = part(Section)
    cycles: int = bits(64)
    output_bytes: int = bits(32)
    scratch_bytes: int = bits(32)


@dataclass
class Header(Record):
    """Every version starts with the same two fields, and ends the file with the same checksum."""

    magic: int = bits(64)
    format_version: int = bits(32)
    engine_version: int = bits(32)
    lanes: int = bits(32)
    map_depth: int = bits(32)
    weight_depth: int = bits(32)
    input: Sides = part(Sides)
    names: Section = part(Section)
    constants: Section = part(Section)
    setup: ProgramEntry = part(ProgramEntry)
    untraced: ProgramEntry = part(ProgramEntry)
    traced: ProgramEntry = part(ProgramEntry)
    model_hash: int = bits(256)


HEADER_BYTES = Header.width() // 8
RESULT_BYTES = ResultEntry.width() // 8
# The engine counts cycles in 48 bits.
MAX_CYCLES = 2**48


def encode_executable(executable: Executable) -> bytes:
    body = bytearray(HEADER_BYTES)

    def section(data: bytes, entry_bytes: int) -> Section:
        body.extend(data)
        return Section(len(body) - len(data), len(data) // entry_bytes)

    def entry(program: Program) -> ProgramEntry:
        results = b"".join(_result_entry(r).pack().to_bytes(RESULT_BYTES, "little") for r in program.results)
        sections = section(program.code, INSTRUCTION_BYTES), section(results, RESULT_BYTES)
        return ProgramEntry(*sections, program.cycles, program.output_bytes, program.scratch_bytes)

    config = executable.config
    names = b"".join(
        name.encode()[: NAME_BYTES - 1].ljust(NAME_BYTES, b"\0") for name in executable.layer_names
    )
    header = Header(
        int.from_bytes(MAGIC, "little"),
        FORMAT_VERSION,
        ENGINE_VERSION,
        config.lanes,
        config.map_depth,
        config.weight_depth,
        Sides(*executable.input_shape),
        section(names, NAME_BYTES),
        section(executable.constants, 1),
        entry(executable.setup),
        entry(executable.untraced),
        entry(executable.traced),
        int.from_bytes(bytes.fromhex(executable.model_hash), "little"),
    )
    body[:HEADER_BYTES] = header.pack().to_bytes(HEADER_BYTES, "little")
    require(len(body) + CHECKSUM_BYTES <= MAX_FILE_BYTES, "the executable would pass the limit of 2 GiB")
    return sealed(bytes(body))


def sealed(body: bytes) -> bytes:
    return body + zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def load_executable(path: Path) -> Executable:
    try:
        require(path.is_file(), "it is not a file")
        require(path.stat().st_size <= MAX_FILE_BYTES, "it passes the limit of 2 GiB for an executable")
        return decode_executable(path.read_bytes())
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from error
    except BitvggError as error:
        raise BitvggError(f"{path}: {error}") from error


def decode_executable(data: bytes) -> Executable:
    body = memoryview(data)[:-CHECKSUM_BYTES]
    require(data.startswith(MAGIC), "it is not a bitvgg executable")
    require(
        len(body) >= HEADER_BYTES and zlib.crc32(body) == int.from_bytes(data[-CHECKSUM_BYTES:], "little"),
        "it is truncated or altered: its checksum does not match",
    )
    header = Header.unpack(int.from_bytes(body[:HEADER_BYTES], "little"))
    for what, found, needed in (
        ("format", header.format_version, FORMAT_VERSION),
        ("engine", header.engine_version, ENGINE_VERSION),
    ):
        require(found == needed, f"it has {what} version {found}, and this bitvgg needs {needed}")

    config = sized_config(header.lanes, header.map_depth, header.weight_depth)
    names = _entries(body, header.names, NAME_BYTES)
    _check(0 < len(names) <= MAX_LAYERS and not any(name[-1] for name in names))
    _check(0 < _volume(header.input) <= MAX_MAP_BYTES and header.constants.count)
    programs = [_program(body, entry, config) for entry in (header.setup, header.untraced, header.traced)]
    _check(programs[1].results and programs[2].results)
    return Executable(
        config,
        _shape(header.input),
        [name.partition(b"\0")[0].decode(errors="replace") for name in names],
        _section(body, header.constants, 1),
        *programs,
        model_hash=header.model_hash.to_bytes(32, "little").hex(),
    )


def _result_entry(result: Result) -> ResultEntry:
    layout = result.layout
    stored, shape = Sides(layout.height, layout.width, layout.channels), Sides(*(0, 0, *result.shape)[-3:])
    return ResultEntry(result.offset, stored, layout.bits, result.is_scores, shape)


def _program(body: memoryview, entry: ProgramEntry, config: Config) -> Program:
    _check(entry.code.count and 0 < entry.cycles <= MAX_CYCLES)
    for size in (entry.output_bytes, entry.scratch_bytes):
        _check(size % ALIGNMENT_BYTES == 0 and size <= MAX_REGION_BYTES)
    results = [
        _result(ResultEntry.unpack(int.from_bytes(packed, "little")), config, entry.output_bytes)
        for packed in _entries(body, entry.results, RESULT_BYTES)
    ]
    code = _section(body, entry.code, INSTRUCTION_BYTES)
    return Program(code, entry.cycles, results, entry.output_bytes, entry.scratch_bytes)


def _result(entry: ResultEntry, config: Config, output_bytes: int) -> Result:
    stored, value_bytes = entry.stored, 4 if entry.is_scores else 1
    shape = _shape(entry.shape) if entry.shape.rows or entry.shape.columns else (entry.shape.channels,)
    _check(entry.code_bits in ((8,) if entry.is_scores else (2, 4, 8)) and stored.channels % value_bytes == 0)
    _check(0 < _volume(stored) == value_bytes * (_volume(entry.shape) if len(shape) > 1 else shape[0]))
    layout = Layout(config.lanes, *_shape(stored), entry.code_bits)
    _check(entry.offset % BEAT_BYTES == 0 and entry.offset + layout.size <= output_bytes)
    return Result(entry.offset, layout, shape, bool(entry.is_scores))


def _shape(sides: Sides) -> tuple[int, int, int]:
    return sides.rows, sides.columns, sides.channels


def _volume(sides: Sides) -> int:
    return sides.rows * sides.columns * sides.channels


def _section(body: memoryview, section: Section, entry_bytes: int) -> bytes:
    end = section.offset + section.count * entry_bytes
    _check(end <= len(body))
    return bytes(body[section.offset : end])


def _entries(body: memoryview, section: Section, entry_bytes: int) -> list[bytes]:
    data = _section(body, section, entry_bytes)
    return [data[start : start + entry_bytes] for start in range(0, len(data), entry_bytes)]


def _check(holds: object) -> None:
    require(holds, "it is not a well-formed executable")

"""bitvgg_target.h: the registers, the executable's layout and the driver's limits, from their definitions."""

import zlib
from collections.abc import Iterator

from bitvgg_target import executable_file, limits
from bitvgg_target.config import BEAT_BYTES, LANES
from bitvgg_target.executable_file import Header, ProgramEntry, ResultEntry, Section, Sides
from bitvgg_target.isa import ENGINE_VERSION, INSTRUCTION_BYTES
from bitvgg_target.record import Record
from bitvgg_target.registers import ALIGNMENT_BYTES, IDENTITY, Control, Interrupt, Register, Status

from ..runtime import engine
from ..runtime.batch import CACHE_FAULT
from . import c_text

_RECORDS = {
    "HEADER": Header,
    "PROGRAM": ProgramEntry,
    "RESULT": ResultEntry,
    "SECTION": Section,
    "SIDES": Sides,
}
_FILE_NUMBERS = (
    "FORMAT_VERSION",
    "HEADER_BYTES",
    "RESULT_BYTES",
    "NAME_BYTES",
    "CHECKSUM_BYTES",
    "MAX_FILE_BYTES",
    "MAX_REGION_BYTES",
    "MAX_CYCLES",
)
_DRIVER_NUMBERS = ("WATCHDOG_CYCLES", "SLOWDOWN_LIMIT", "RESET_POLLS", "SHORTEST_WAIT", "CLOCK_TOLERANCE")


def target_header() -> str:
    groups: dict[str, dict[str, int | str]] = {
        "The engine": {
            "IDENTITY": f"{IDENTITY:#x}u",
            "ENGINE_VERSION": ENGINE_VERSION,
            "ALIGNMENT": ALIGNMENT_BYTES,
            "BEAT_BYTES": BEAT_BYTES,
            "INSTRUCTION_BYTES": INSTRUCTION_BYTES,
            "MAX_LAYERS": limits.MAX_LAYERS,
            "MAX_MAP_BYTES": limits.MAX_MAP_BYTES,
            "IS_LANES(n)": f"({' || '.join(f'(n) == {lanes}' for lanes in LANES)})",
        },
        "Its registers, and their bits": {
            **{f"REGISTER_{register.name}": f"{register.offset:#05x}u" for register in Register},
            **{
                f"{prefix}_{name}": f"{flag.value:#04x}u"
                for prefix, flags in (("CONTROL", Control), ("FLAG", Status), ("INTERRUPT", Interrupt))
                for name, flag in flags.__members__.items()
            },
        },
        "The executable": {
            "MAGIC": c_text.string(executable_file.MAGIC.decode()),
            **{name: getattr(executable_file, name) for name in _FILE_NUMBERS},
            "CRC_TABLE": f"{{{', '.join(f'{_crc_of_nibble(nibble):#x}u' for nibble in range(16))}}}",
        },
        "Its fields, in bytes from the start of their record": {
            f"AT_{name}": offset for key, record in _RECORDS.items() for name, offset in _offsets(key, record)
        },
        "As in the Python driver": {
            **{name: getattr(engine, name) for name in _DRIVER_NUMBERS},
            "WATCHDOG_TEXT": f'"{engine.WATCHDOG_CYCLES:,}"',
            "SLOWDOWN_TEXT": f'"{engine.SLOWDOWN_LIMIT}"',
            "CACHE_FAULT_MESSAGE": c_text.string(CACHE_FAULT),
        },
    }
    parts = [
        "\n".join([f"/* {title} */", *c_text.defines("BITVGG_", group)]) for title, group in groups.items()
    ]
    return c_text.header("BITVGG_TARGET_H", "What the runtime knows of the engine.", ["\n\n".join(parts)])


def _offsets(prefix: str, record: type[Record], start: int = 0) -> Iterator[tuple[str, int]]:
    for field in record.layout():
        name, offset = f"{prefix}_{field.name.upper()}", start + field.low // 8
        yield name, offset
        # A program's fields are reached through a pointer to it.
        if field.record and field.record is not ProgramEntry:
            yield from _offsets(name, field.record, offset)


def _crc_of_nibble(nibble: int) -> int:
    """The remainder of those four bits: zlib's, with its inversions undone."""
    return zlib.crc32(bytes([nibble << 4]), 2**32 - 1) ^ 2**32 - 1

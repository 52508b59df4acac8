"""Bit-field layouts that Python, DSLX and Verilog all derive from."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

_Self = TypeVar("_Self", bound="Record")


class Field(NamedTuple):
    """`record` is set when the field is itself a record."""

    name: str
    low: int
    width: int
    record: type[Record] | None


def bits(width: int) -> Any:
    return field(default=0, metadata={"width": width})


def part(record: type[Record]) -> Any:
    return field(default_factory=record, metadata={"width": record.width(), "record": record})


@dataclass
class Record:
    """A dataclass of `bits` and `part` fields, the first in the lowest bits."""

    @classmethod
    def layout(cls) -> tuple[Field, ...]:
        return _layout(cast(type, cls))

    @classmethod
    def width(cls) -> int:
        return sum(place.width for place in cls.layout())

    def pack(self) -> int:
        """A value that does not fit is an error, never truncated."""
        packed = 0
        for name, low, width, record in self.layout():
            value = getattr(self, name).pack() if record else int(getattr(self, name))
            if value >> width:
                raise OverflowError(f"{type(self).__name__}.{name} = {value} does not fit {width} bits")
            packed |= value << low
        return packed

    @classmethod
    def unpack(cls: type[_Self], packed: int) -> _Self:
        values: dict[str, Any] = {}
        for name, low, width, record in cls.layout():
            value = packed >> low & (1 << width) - 1
            values[name] = record.unpack(value) if record else value
        return cls(**values)


@cache
def _layout(record: type) -> tuple[Field, ...]:
    places, low = [], 0
    for entry in fields(record):
        places.append(Field(entry.name, low, entry.metadata["width"], entry.metadata.get("record")))
        low += entry.metadata["width"]
    return tuple(places)

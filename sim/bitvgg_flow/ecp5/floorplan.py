"""Where the engine's block RAMs and multipliers lie on an ECP5 of size 85.

Left to nextpnr, they land far from their logic, and the wires to them fill the chip. Here data flows upward:
from the map RAM, through the array between its weights, to the lanes.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

RAM, MULTIPLIER = "DP16KD", "MULT18X18D"
# A row of either kind has a group of four sites at each of these columns.
_GROUPS = (*range(4, 59, 9), *range(69, 115, 9))
_SITES = {
    RAM: {0: "EBR0", 2: "EBR1", 4: "EBR2", 6: "EBR3"},
    MULTIPLIER: {0: "MULT18_0", 1: "MULT18_1", 4: "MULT18_4", 5: "MULT18_5"},
}
# Every second site, where a row has the room, leaves wires for the logic around each cell.
_SPACING = 2


def _rows(cells: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, int, list[str]]]:
    """A kind of cell, a row, and the cells of that row from left to right."""

    def named(kind: str, pattern: str) -> list[str]:
        return sorted(
            name for name, cell in cells.items() if cell["type"] == kind and re.search(pattern, name)
        )

    weights = named(RAM, "weight_ram")
    yield RAM, 82, named(RAM, "map_ram")
    yield RAM, 70, weights[1::2]
    yield MULTIPLIER, 58, named(MULTIPLIER, "channelwise")
    yield RAM, 46, weights[::2]
    yield MULTIPLIER, 34, named(MULTIPLIER, r"quarter\[[01]\].*lane")
    yield MULTIPLIER, 10, named(MULTIPLIER, r"quarter\[[23]\].*lane")


def pinned_sites(cells: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """By the cell's name in a flat netlist. Others, and any that outnumber their row, are the placer's."""
    pinned = {}
    for kind, row, names in _rows(cells):
        sites = [f"X{group + step}/Y{row}/{site}" for group in _GROUPS for step, site in _SITES[kind].items()]
        span = min(_SPACING * len(names), len(sites))
        if len(names) <= span:
            for number, name in enumerate(names):
                pinned[name] = sites[(len(sites) - span) // 2 + number * span // len(names)]
    return pinned

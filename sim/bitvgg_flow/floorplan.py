"""Where the proxy's block RAMs and multipliers lie on the ECP5.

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
# The first site of each quarter of the weights.
_QUARTER_STARTS = (14, 2, 26, 38)


def _regions() -> Iterator[tuple[str, str, int, range]]:
    """A kind of cell, a pattern for names, a row, and the sites of that row that those cells spread over."""
    yield RAM, r"map_ram", 82, range(6, 46)
    for quarter, start in enumerate(_QUARTER_STARTS):
        for half, row in enumerate((46, 70)):
            yield RAM, rf"weight_ram\.quarter\[{quarter}\].*\.{half}$", row, range(start, start + 12)
    yield MULTIPLIER, r"channelwise", 58, range(4, 40)
    yield MULTIPLIER, r"quarter\[[01]\].*lane(?!\.weigh)", 34, range(6, 46)
    yield MULTIPLIER, r"quarter\[[23]\].*lane(?!\.weigh)", 10, range(6, 46)


def pinned_sites(cells: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """By the cell's name in a flat netlist. Cells that outnumber their region are left to the placer."""
    pinned = {}
    for kind, pattern, row, places in _regions():
        sites = [f"X{group + step}/Y{row}/{site}" for group in _GROUPS for step, site in _SITES[kind].items()]
        names = sorted(
            name for name, cell in cells.items() if cell["type"] == kind and re.search(pattern, name)
        )
        if len(names) <= len(places):
            for number, name in enumerate(names):
                pinned[name] = sites[places[number * len(places) // len(names)]]
    return pinned

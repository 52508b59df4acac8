"""docs/hardware.md against the definitions that it describes."""

import re
from pathlib import Path

from bitvgg_target.board import BOARD_NAMES
from bitvgg_target.config import CONFIGS, MAP_DEPTHS, WEIGHT_DEPTHS
from bitvgg_target.registers import ALIGNMENT_BYTES, Control, Interrupt, Register, Status

PAGE = (Path(__file__).parents[2] / "docs" / "hardware.md").read_text(encoding="utf-8")


def test_the_registers_are_current():
    named = set(re.findall(r"`([A-Z_]+)`", PAGE.split("## Registers")[1]))
    assert named and named <= {
        name for kind in (Register, Control, Status, Interrupt) for name in kind.__members__
    }
    assert f"multiples of {ALIGNMENT_BYTES} bytes" in PAGE


def test_the_sizes_and_boards_are_current():
    assert " | ".join(str(config.lanes) for config in CONFIGS.values()) in PAGE
    for key, legal in (("map_depth", MAP_DEPTHS), ("weight_depth", WEIGHT_DEPTHS)):
        named = " | ".join(f"{getattr(config, key):,}" for config in CONFIGS.values())
        assert f"| {legal[0]} to {legal[-1]:,} | {named} |" in PAGE
    assert [name for name in BOARD_NAMES if f"`{name}`" not in PAGE] == []

"""The engine's size, the rules for one that can be built, and the named sizes."""

import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path

from bitvgg_golden import BitvggError

from .settings_file import check_keys, read_settings

TAPS = 9
BEAT_BYTES = 8
# Weight RAM is built from 72-bit columns, the widest port of a BRAM36.
COLUMN_BITS = 72
MAP_ADDRESS_BITS = 12
WEIGHT_ADDRESS_BITS = 11

LANES = (8, 16, 32)
MAP_DEPTHS = range(32, 2**MAP_ADDRESS_BITS + 1)
WEIGHT_DEPTHS = range(16, 2**WEIGHT_ADDRESS_BITS + 1)


@dataclass(frozen=True)
class Config:
    """`lanes` output channels are computed at once, each from nine words of `lanes` 2-bit digits.

    `map_depth` is the words in each of the nine map banks, and `weight_depth` the tiles in weight RAM.
    """

    name: str
    lanes: int
    map_depth: int
    weight_depth: int

    def __post_init__(self) -> None:
        if self.lanes not in LANES:
            raise BitvggError(
                f"lanes is {self.lanes}; it must be 8, 16 or 32, since a word must hold a pair of 8-bit codes"
                " and divide a 64-bit beat"
            )
        for name, allowed, least in (
            ("map_depth", MAP_DEPTHS, "a window and its result"),
            ("weight_depth", WEIGHT_DEPTHS, "one step of 8-bit weights and their parameters"),
        ):
            if getattr(self, name) not in allowed:
                raise BitvggError(
                    f"{name} is {getattr(self, name)}; it must be from {allowed[0]}, to hold {least},"
                    f" to {allowed[-1]:,}, which an instruction can address"
                )

    @property
    def word_bits(self) -> int:
        return 2 * self.lanes

    @property
    def word_bytes(self) -> int:
        return self.lanes // 4

    @property
    def tile_bits(self) -> int:
        return TAPS * self.lanes**2


CONFIGS = {
    config.name: config
    for config in (
        Config("full", lanes=32, map_depth=512, weight_depth=512),
        Config("compact", lanes=16, map_depth=2048, weight_depth=512),
        Config("tiny", lanes=8, map_depth=2048, weight_depth=1024),
    )
}


def sized_config(lanes: int, map_depth: int, weight_depth: int) -> Config:
    """The named configuration of these sizes, or else one that is named after them."""
    sizes = (lanes, map_depth, weight_depth)
    named = [config for config in CONFIGS.values() if astuple(config)[1:] == sizes]
    return named[0] if named else Config("x".join(map(str, sizes)), *sizes)


def named_config(config: str | os.PathLike[str]) -> Config:
    """By its name, which may be its sizes as in `16x1024x256`, or from a TOML file of them."""
    name = os.fspath(config)
    if name.lower() in CONFIGS:
        return CONFIGS[name.lower()]
    if sizes := re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})x([0-9]{1,9})", name.lower()):
        return sized_config(*map(int, sizes.groups()))
    if not os.path.exists(name):
        raise BitvggError(
            f"unknown configuration {name!r}; choose from {', '.join(CONFIGS)}, or give a TOML file of sizes"
        )
    try:
        settings = read_settings(Path(name))
        check_keys(settings, dict.fromkeys(("lanes", "map_depth", "weight_depth"), int))
        return sized_config(**settings)
    except BitvggError as error:
        raise BitvggError(f"{name}: {error}") from error

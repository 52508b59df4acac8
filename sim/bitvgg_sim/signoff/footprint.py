"""How much of each RAM a program reaches, worked out from its instructions alone."""

from typing import NamedTuple

from bitvgg_target.config import Config
from bitvgg_target.cores import parameter_tiles
from bitvgg_target.executable import Program
from bitvgg_target.isa import Arithmetic, Block, Compute, Form, Hop, LoadMap, Store, Walk, decode


class Footprint(NamedTuple):
    """One more than the greatest address that is written in the banks, and that is read in weight RAM."""

    map_depth: int
    weight_depth: int


def footprint(program: Program, config: Config) -> Footprint:
    map_depth = weight_depth = 0
    walk = Walk()
    for now in decode(program.code):
        if isinstance(now, LoadMap):
            map_depth = max(map_depth, _end(now.block, Hop(1), Hop(1)))
        elif isinstance(now, Store) and now.to_map:
            map_depth = max(map_depth, _end(now.block, now.row_hop, now.column_hop))
        elif isinstance(now, Walk):
            walk = now
        elif isinstance(now, Compute):
            tiles = 1 if walk.one_tile else (now.last_group + 1) * _group_tiles(walk, config)
            weight_depth = max(weight_depth, now.weight_address + tiles)
    return Footprint(map_depth, weight_depth)


def _group_tiles(walk: Walk, config: Config) -> int:
    windows = (walk.last_kernel_row + 1) * (walk.last_kernel_column + 1)
    if walk.is_channelwise:
        return windows * (walk.last_word * parameter_tiles(config) // 4 + 1)
    if walk.arithmetic == Arithmetic.DIGITS:
        return windows * ((walk.last_word + 1) * (1 if walk.form == Form.TRIPLE else 2) - walk.triple_tail)
    return windows * (walk.last_word + 1) * (walk.last_plane + 1)


def _end(block: Block, row_hop: Hop, column_hop: Hop) -> int:
    end = block.address + (block.last_group + 1) * (block.last_word + 1)
    for phase, hops, hop, stride in (
        (block.row_phase, block.last_row, row_hop, block.row_stride),
        (block.column_phase, block.last_column, column_hop, block.column_stride),
    ):
        passes = (phase + hops * hop.turn) // 3
        end += passes * stride + (hops - passes) * hop.jump
    return end

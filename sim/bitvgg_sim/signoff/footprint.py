"""How much of each RAM a program reaches, worked out from its instructions alone."""

from typing import NamedTuple

from bitvgg_target.executable import Program
from bitvgg_target.isa import Block, Compute, LoadMap, Store, Walk, decode


class Footprint(NamedTuple):
    """One more than the greatest address that is written in the banks, and that is read in weight RAM."""

    map_depth: int
    weight_depth: int


def footprint(program: Program) -> Footprint:
    map_depth = weight_depth = 0
    walk = Walk()
    for now in decode(program.code):
        if isinstance(now, LoadMap) or (isinstance(now, Store) and now.to_map):
            map_depth = max(map_depth, _end(now.block))
        elif isinstance(now, Walk):
            walk = now
        elif isinstance(now, Compute):
            steps = walk.steps // ((walk.last_pool_row + 1) * (walk.last_pool_column + 1))
            tiles = 1 if walk.one_tile else (now.last_group + 1) * steps
            weight_depth = max(weight_depth, now.weight_address + tiles)
    return Footprint(map_depth, weight_depth)


def _end(block: Block) -> int:
    rows, columns = (block.row_phase + block.last_row) // 3, (block.column_phase + block.last_column) // 3
    words = (block.last_group + 1) * (block.last_word + 1)
    return block.address + rows * block.row_stride + columns * block.column_stride + words

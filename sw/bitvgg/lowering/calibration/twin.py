"""The model's graph without its roundings.

It must equal the float network, which shows that each operator was read rightly. With the roundings of one
layer put back, it shows what that layer costs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden import SCORE_BITS, Add, Layer, Table
from bitvgg_golden.maps import Array

from ..grid import Grid
from ..tensors import Node, Sum
from .calibrator import in_code_units, nearest_codes
from .floating import float_sums, moved, real_values
from .weights import RoundedWeights

Maps = dict[Node, Array]


@dataclass(frozen=True)
class FloatTwin:
    """Of `nodes`, the first is the input, on that `grid`. Each map is in the units of its codes."""

    nodes: Sequence[Node]
    grid: Grid
    roundings: Mapping[Layer, RoundedWeights]

    @property
    def rounding_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.meaning or not node.layer]

    def run(self, inputs: Array) -> Maps:
        maps = {self.nodes[0]: in_code_units(inputs.astype(np.float32), self.grid)}
        for node in self.nodes[1:]:
            maps[node] = self._map(node, maps, rounds=False)
        return maps

    def with_rounding(self, exact: Maps, rounded: Node) -> Maps:
        """The `exact` maps, as they would be if that one layer were the model's."""
        first = self._map(rounded, exact, rounds=True) if rounded.layer else exact[rounded]
        maps = {**exact, rounded: first if rounded.type.bits == SCORE_BITS else 1.0 * nearest_codes(first)}
        for node in self.nodes:
            if any(maps[source] is not exact[source] for source in node.sources):
                maps[node] = self._map(node, maps, rounds=False)
        return maps

    def _map(self, node: Node, maps: Maps, rounds: bool) -> Array:
        assert node.layer
        sources = [maps[source].astype(np.float32, copy=False) for source in node.sources]
        if not node.meaning:
            return moved(node.layer, sources)
        total, steps, grid = node.meaning
        sums = sources[0] if isinstance(node.layer, Table) else self._sums(total, sources, rounds)
        units = in_code_units(real_values(total, steps, sums), grid)
        # A lone logit lies behind a constant zero.
        return np.pad(units, [(0, 0)] * (units.ndim - 1) + [(node.type.channels - units.shape[-1], 0)])

    def _sums(self, total: Sum, sources: Sequence[Array], rounds: bool) -> Array:
        if not rounds and (found := self.roundings.get(total.layer)):
            return float_sums(total.layer, sources, found.exact) - found.drift[:, 0].astype(np.float32)
        if not rounds and isinstance(total.layer, Add):
            grids = [source.grid for source in total.sources]
            terms = zip(sources, grids, strict=True)
            value = sum((one + grid.origin[:, 0]) * grid.spacing[:, 0] for one, grid in terms)
            return (value / total.slope[:, 0] - total.offset[:, 0]).astype(np.float32)
        return float_sums(total.layer, sources)

"""The codes of a float network's input."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

import numpy as np

from bitvgg_golden.maps import Array, MapType

from ..grid import TOP_CODE, Grid, find_grid
from ..steps import run_steps
from ..tensors import Coded, GraphInput, Tensor
from .calibrator import Calibrator, in_code_units, nearest_codes
from .ranges import anchored_grid, expected_range, sampled_range, shared


class SampledInput:
    """`samples` are a batch of maps. If only the (channels, n) `levels` can come, those set its range.

    Otherwise the samples do, with room for each channel, unless it may be a picture, whose range is bounded.
    """

    def __init__(
        self, calibrator: Calibrator, samples: Array, levels: Array | None, may_be_picture: bool
    ) -> None:
        self.calibrator, self.samples, self.levels = calibrator, samples, levels
        self.may_be_picture = may_be_picture
        self.coded: Coded | None = None

    def tensor(self, places: Array) -> Tensor:
        return Tensor(GraphInput(self._code), self.samples.shape[1:], places)

    @property
    def thresholds(self) -> Array:
        assert self.coded
        grid = self.coded.grid
        rows = (np.arange(0.5, TOP_CODE) + grid.origin) * grid.spacing
        return rows[:1] if (rows == rows[0]).all() else rows

    def _code(self, tensor: Tensor, padding: Array | None) -> Coded:
        """The graph may normalise its input itself. The value that then becomes zero gets the common code."""
        if not self.coded:
            scaling = list(takewhile(lambda step: step.is_affine, tensor.steps))
            start, following = run_steps(scaling, np.tile([0.0, 1.0], (tensor.channels, 1))).T
            zero = np.nan_to_num(start / (start - following), posinf=0, neginf=0)[:, None]
            grid = self._grid(zero)
            node = self.calibrator.builder.input(MapType(self.samples.shape[1:], 8), label="the input")
            self.calibrator.samples[node] = nearest_codes(
                in_code_units(self.samples.astype(np.float32), grid)
            )
            self.coded = Coded(node, grid)
        return self.coded

    def _grid(self, zero: Array) -> Grid:
        levels = self.levels
        if levels is None and len(distinct := np.unique(self.samples)) <= TOP_CODE + 1:
            levels = np.tile(distinct, (len(zero), 1))
        # Values that are codes already, as pixels are, lose nothing.
        if levels is not None and (exact := find_grid(levels, zero)) and exact.top_code > TOP_CODE // 2:
            return replace(exact, tops=np.full_like(exact.tops, TOP_CODE))
        if self.levels is not None:
            return anchored_grid(np.sort(self.levels.astype(np.float64))[:, [0, -1]], zero, may_fall=False)
        # The input's ranges cost no cycles.
        values, method = self.samples - zero[:, 0], replace(self.calibrator.method, by_channel=True)
        if self.may_be_picture:
            ranges = shared(sampled_range(values, method))
        else:
            ranges = expected_range(values, method, holds_zero=True)
        return anchored_grid(ranges + zero, zero, may_fall=False)

"""From the graph's input to the codes that the first layer reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from bitvgg_golden import Input
from bitvgg_golden.maps import Array
from bitvgg_golden.model import identity_table

from ..folding import find_steps
from .grid import Grid, find_grid, plain_grid
from .input_plan import InputPlan
from .nodes import Refusal
from .steps import FAR, Step, falling, run_steps
from .tensors import Coded, GraphInput, Tensor, channels_first, channels_last


@dataclass(frozen=True)
class InputCoding:
    """There is no `port` if a lookup table makes codes rise and fall. The `table` then takes pixels."""

    coded: Coded
    table: Array
    port: Input | None


def input_tensor(plan: InputPlan, name: str) -> Tensor:
    form = plan.form
    places = (channels_first if form.channels_first else channels_last)(form.shape).reshape(form.sizes)
    tensor = Tensor(name, GraphInput(), form.shape, places)
    if plan.levels is None:
        return tensor
    levels = np.sort(plan.levels, axis=1)
    middles = (levels[:, 1:] + levels[:, :-1].astype(np.float64)) / 2

    def nearest(values: Array) -> Array:
        indices = np.array([np.searchsorted(row, part) for row, part in zip(middles, values, strict=True)])
        return np.take_along_axis(levels, indices, axis=1).astype(values.dtype)

    return tensor.then(Step(NodeProto(name=name, op_type="input"), nearest, levels=levels.astype(np.float64)))


def code_input(plan: InputPlan, tensor: Tensor, padding: Array | None) -> InputCoding:
    """Codes rise with the input, so that thresholds give them."""
    steps, levels = tensor.steps, tensor.levels()
    quantizer = next((step.node for step in reversed(steps) if step.levels is not None), None)
    has_table = any(step.is_table for step in steps)
    falls = falling(steps, tensor.channels) & (not has_table)
    grid = None if levels is None else _grid(levels, None if falls.any() else padding)
    if levels is None or not grid:
        raise Refusal(
            quantizer, "the input does not lie on 256 even levels", "quantize it to 8 bits or fewer"
        )
    grid = grid.flipped(falls)
    port, form = None, plan.form
    if not has_table:
        port = Input(form.sizes, _thresholds(steps, grid), form.channels_first, False, form.dtype)
        table = identity_table(tensor.channels).clip(0, grid.top_code)
    elif plan.pixel_values is None:
        raise Refusal(
            quantizer, "the engine has a lookup table for pictures only", "give the picture's --scale"
        )
    else:
        table = (
            grid.codes(run_steps(steps, plan.pixel_values.astype(np.float32)))
            .clip(0, grid.top_code)
            .astype(np.uint8)
        )
    is_frozen = not np.ptp(levels, axis=1).any()
    return InputCoding(Coded(0, grid, grid.bits(padding), quantizer if is_frozen else None), table, port)


def _grid(levels: Array, padding: Array | None) -> Grid | None:
    return plain_grid(levels, padding) or find_grid(levels, padding) or find_grid(levels)


def _thresholds(steps: Sequence[Step], grid: Grid) -> Array:
    """The least float32 that reaches each code. Positive floats have the order of their bit patterns."""

    def floats(ranks: Array) -> Array:
        return np.copysign(np.abs(ranks).astype(np.int32).view(np.float32), ranks).astype(np.float32)

    far = np.full(len(grid.tops), np.float32(FAR).view(np.int32), np.int64)
    _, ranks = find_steps(
        lambda ranks: grid.codes(run_steps(steps, floats(ranks))), (-far, far), 8, grid.top_code
    )
    thresholds = np.select([ranks <= -far[0], ranks > far[0]], [-np.inf, np.inf], floats(ranks))
    return thresholds[:1] if (thresholds == thresholds[0]).all() else thresholds

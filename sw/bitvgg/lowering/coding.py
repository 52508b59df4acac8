"""Turning a tensor into a map of codes, at the moment that a layer needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden import Concat, Table
from bitvgg_golden.maps import Array

from . import rules
from .builder import Builder, unchanged
from .grid import Grid, find_grid, one_row_if_alike, regrid
from .refusals import Refusal, labelled
from .rounding import float32, unrounded
from .steps import Step, falling, run_steps
from .tensors import Coded, GraphInput, Joined, Meaning, Node, Resampling, Shortcut, Sum, Tensor


def codes(builder: Builder, tensor: Tensor, padding: Array | None = None) -> Coded:
    """The map of `tensor`, without its border, on a grid that has a code for the (channels, 1) `padding`."""
    try:
        coded = _codes(builder, tensor, padding)
        if not holds(coded, padding):
            coded = evened(builder, coded, padding) or coded
            rules.PAD_CODE.check(holds(coded, padding), tensor.border.label if tensor.border else "")
    except Refusal as refusal:
        builder.refusals.append(labelled(refusal, builder.label))
        return builder.stand_in(tensor.shape)
    return coded


def sealed(builder: Builder, tensor: Tensor) -> Tensor:
    """The same tensor with nothing left to do to its map, which any number of nodes can read."""
    if isinstance(tensor.origin, Coded) and not tensor.actions and builder.is_exact:
        return tensor
    return tensor.restarted(codes(builder, tensor))


def holds(coded: Coded, padding: Array | None) -> bool:
    code = coded.grid.pad_code(padding)
    return coded.node.is_guess or (code is not None and code <= coded.node.type.top_code)


def evened(builder: Builder, coded: Coded, padding: Array | None) -> Coded | None:
    """A layer that gives the same values with one spacing if it can, and a code for the padding."""
    if builder.calibrator:
        return builder.calibrator.evened(coded, padding)
    total = unchanged(builder.label, coded)
    if builder.is_exact:
        key = coded, None if padding is None or not padding.any() else padding.tobytes()
        return builder.once(key, lambda: unrounded.stored(builder, total, [], padding))
    grid = find_grid(coded.grid.levels, padding)
    return float32.renumbered(builder, total, grid, padding) if grid else None


def concatenated(builder: Builder, label: str, parts: Sequence[Coded]) -> Coded:
    """Along the channels, each with its own grid."""
    spacing, origin, tops = (
        np.vstack([getattr(part.grid, name) for part in parts]) for name in ("spacing", "origin", "tops")
    )
    tops = np.full_like(tops, tops.max()) if builder.is_exact else tops
    node = builder.add(Concat(), [part.node for part in parts], label)
    return Coded(node, Grid(spacing, origin, tops, parts[0].grid.noise))


def resampled(builder: Builder, coded: Coded, tensor: Tensor) -> Coded:
    """After the tensor's pools and upsamplings. Its steps keep or reverse the order, so they can go first."""
    for index, action in enumerate(tensor.actions):
        if isinstance(action, Resampling):
            later = [step for step in tensor.actions[index:] if isinstance(step, Step)]
            layer = action.make(falling(later, tensor.channels) ^ (coded.grid.spacing[:, 0] < 0))
            coded = replace(coded, node=builder.add(layer, [coded.node], action.label))
    return coded


def looked_up(
    builder: Builder, source: Node, table: Array, bits: int, meaning: Meaning | None = None
) -> Node:
    """A table with a row for each channel or for all, and an entry for each code in use."""
    rows = one_row_if_alike(table)
    rows = np.pad(rows, [(0, 0), (0, source.type.top_code + 1 - rows.shape[1])], "edge").astype(np.uint8)
    return builder.add(Table(rows, bits), [source], meaning.total.label if meaning else "", meaning)


def _codes(builder: Builder, tensor: Tensor, padding: Array | None) -> Coded:
    if builder.calibrator:
        return builder.calibrator.codes(tensor, padding)
    if builder.is_exact:
        coded = builder.once((tensor.origin, tensor.actions), lambda: _new_codes(builder, tensor, padding))
    else:
        coded = _new_codes(builder, tensor, padding)
    if tensor.name:
        builder.witnesses.setdefault(coded.node, tensor.restarted(coded))
    return coded


def _new_codes(builder: Builder, tensor: Tensor, padding: Array | None) -> Coded:
    origin, steps = tensor.origin, tensor.steps
    if isinstance(origin, Joined):
        return concatenated(builder, origin.label, [codes(builder, part) for part in tensor.split(origin)])
    if isinstance(origin, Shortcut):
        raise rules.QUANTIZED.refusal(origin.label)
    if isinstance(origin, GraphInput):
        return resampled(builder, origin.code(tensor, padding), tensor)
    if isinstance(origin, Coded):
        if builder.is_exact and not steps:
            return resampled(builder, origin, tensor)
        if grid := regrid(origin.grid, run_steps(steps, origin.grid.levels)):
            return resampled(builder, replace(origin, grid=grid), tensor)
    total = origin if isinstance(origin, Sum) else unchanged(steps[-1].label, origin)
    if builder.is_exact:
        return resampled(builder, unrounded.stored(builder, total, steps, padding), tensor)
    if coded := _rounded(builder, tensor, total, padding):
        return resampled(builder, coded, tensor)
    assert tensor.first_quantized
    first = _codes(builder, tensor.first_quantized, None)
    return _codes(builder, tensor.restarted(first, tensor.first_quantized), padding)


def _rounded(builder: Builder, tensor: Tensor, total: Sum, padding: Array | None) -> Coded | None:
    """One layer for all the tensor's steps, or None if those after its first quantizer need another."""
    origin, steps, levels, first = tensor.origin, tensor.steps, tensor.levels(), tensor.first_quantized
    if levels is None:
        raise rules.QUANTIZED.refusal(total.label)
    if coded := float32.requantized(builder, total, steps, levels, padding):
        return coded
    if isinstance(origin, Coded) and (grid := find_grid(levels, padding) or find_grid(levels)):
        table = grid.codes(run_steps(steps, origin.grid.levels.astype(np.float32))).clip(0, grid.top_code)
        meaning = Meaning(total, steps, grid)
        return Coded(looked_up(builder, origin.node, table, grid.bits(padding), meaning), grid)
    if first and len(first.steps) < len(steps):
        return None
    rule = rules.QUANTIZED if isinstance(origin, Coded) else rules.EVEN_STEPS
    raise rule.refusal(float32.culprit(total, steps))

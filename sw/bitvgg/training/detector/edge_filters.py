"""A first layer that is designed, not learned: four colours, and Gabor filters whose weights add up to zero.

Narrow weights that learn never add up to zero, so the ground's brightness drowns a faint edge. These give
nothing on an even ground, and their codes are bent just there, so that any texture shows.
"""

from __future__ import annotations

import numpy as np
import torch

from bitvgg_golden import Conv, Model
from bitvgg_golden.maps import Array

from ..network import Unit, WeightedUnit

# Light, dark, and two differences, over red, green and blue.
COLOURS = ((1, 1, 1), (-1, -1, -1), (1, -1, 0), (0, -1, 1))
# A wave's length, as a share of the kernel's side, and its phase in quarter turns.
WAVES = ((1.3, 1), (1.3, 3), (0.8, 0), (0.8, 1), (0.8, 2), (0.5, 0), (0.5, 1))
DIRECTIONS = 4
# The deviations of the windows, as shares of the side.
COLOUR_WINDOW, WAVE_WINDOW = 0.22, 0.31
# An edge's codes fill up at a third of the usual size, so that faint and strong things look alike.
EDGE_GAIN, DIFFERENCE_GAIN = 3.0, 0.7


def kernel_side(stride: int) -> int:
    return 2 * max(stride, 2) + 1


def filter_bank(side: int, top: int) -> Array:
    """(32, side, side, 3) whole numbers, of which each filter's largest is ±`top`."""
    down, across = (np.indices((side, side)) - side // 2) / side
    spot, window = (np.exp(-(across**2 + down**2) / (2 * width**2)) for width in (COLOUR_WINDOW, WAVE_WINDOW))
    filters = [np.rint(top * spot)[..., None] * colour for colour in COLOURS]
    for length, phase in WAVES:
        for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
            along = across * np.cos(angle) + down * np.sin(angle)
            wave = window * np.cos(2 * np.pi * (along / length + phase / 4))
            filters.append(_balanced(wave - window * wave.sum() / window.sum(), top)[..., None] * COLOURS[0])
    return np.array(filters, np.int8)


@torch.no_grad()
def install(unit: Unit) -> None:
    assert unit.plan.weight_bits and unit.quantizer
    bank = filter_bank(unit.plan.weight_shape[1], 2 ** (unit.plan.weight_bits - 1) - 1)
    latent = torch.tensor(bank).float().movedim(-1, 1)
    unit.weights.weight.copy_(latent / latent.square().sum((1, 2, 3), keepdim=True).sqrt())
    spread, centre = unit.normalizer.spread_and_centre()
    differences, edges = slice(2, len(COLOURS)), slice(len(COLOURS), None)
    spread[differences] *= DIFFERENCE_GAIN
    centre[differences] = (unit.quantizer.top_code + 1) / 2
    spread[edges] *= EDGE_GAIN
    centre[edges] = 0.5
    unit.normalizer.set_spread_and_centre(spread, centre)
    hold(unit)


def hold(unit: WeightedUnit) -> None:
    """Training leaves it as it is, and needs no gradient of its codes."""
    unit.weights.requires_grad_(False)
    unit.normalizer.requires_grad_(False)


def starts_with_edge_filters(model: Model) -> bool:
    first = model.layers[0]
    return isinstance(first, Conv) and np.array_equal(
        first.weights, filter_bank(first.weights.shape[1], int(np.abs(first.weights).max()))
    )


def _balanced(wave: Array, top: int) -> Array:
    """Rounded so that it adds up to zero. Its peaks are cut a little, which leaves more steps to the rest."""
    # Without the last digits, in which machines differ, equal taps are moved in the same order everywhere.
    exact = (wave * (top + 0.8) / np.abs(wave).max()).clip(-top, top).round(6)
    whole = np.rint(exact)
    while excess := np.sign(whole.sum()):
        can_move = (whole * excess > -top) & (np.abs(exact) < top)
        whole.flat[np.where(can_move, (whole - exact) * excess, -np.inf).argmax()] -= excess
    return whole

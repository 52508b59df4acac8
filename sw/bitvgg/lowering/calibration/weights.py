"""Rounding a layer's float weights to 8 bits, with the codes that it will read in view."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bitvgg_golden import Conv, Dense
from bitvgg_golden.maps import Array
from bitvgg_target.limits import SUM_BITS

from .. import rules
from ..grid import TOP_CODE

GREATEST = 127
# The sizes of one output's weights add up to less, so that a lane holds every sum that they can reach.
_GREATEST_TOTAL = 0.9 * 2**SUM_BITS / TOP_CODE
_WINDOWS_SAMPLED = 4096
# Compensation takes time with the cube of the inputs, and sums of more average their errors out.
_MOST_COMPENSATED = 2304


class RoundedWeights(NamedTuple):
    """A sum of `layer` is worth `unit`. It falls short of that of the `exact` weights by `drift` on average.

    Those are (outputs, inputs) and (outputs, 1).
    """

    layer: Conv | Dense
    unit: Array
    exact: Array
    drift: Array


def rounded_weights(layer: Conv | Dense, codes: Array, compensates: bool) -> RoundedWeights:
    """The weights of `layer` are floats, which weigh such a batch of `codes`."""
    rows = layer.weights.reshape(len(layer.weights), -1).astype(np.float64)
    rules.FINITE.check(np.isfinite(rows).all())
    sizes = np.abs(rows)
    unit = np.maximum(sizes.max(axis=1) / GREATEST, sizes.sum(axis=1) / _GREATEST_TOTAL)[:, None]
    unit = np.where(unit > 0, unit, unit[unit > 0].min(initial=1.0))
    inputs = _sampled_inputs(layer, codes)
    exact = (rows / unit).reshape(len(inputs), -1, rows.shape[1])
    means = inputs.mean(axis=1, keepdims=True)
    can_compensate = compensates and rows.shape[1] <= _MOST_COMPENSATED
    whole = _compensated(exact, inputs - means) if can_compensate else np.rint(exact)
    drift = ((exact - whole) * means).sum(axis=2).reshape(-1, 1)
    weights = np.ascontiguousarray(whole.reshape(layer.weights.shape), np.int8)
    return RoundedWeights(replace(layer, weights=weights), unit, exact.reshape(rows.shape), drift)


def _sampled_inputs(layer: Conv | Dense, codes: Array) -> Array:
    """As (groups, windows, inputs of one output)."""
    if isinstance(layer, Dense):
        return codes.reshape(1, len(codes), -1).astype(np.float32)
    windows = layer.window.slide(codes, layer.pad_code)
    count = int(np.prod(windows.shape[:3]))
    chosen = np.random.default_rng(0).choice(count, min(count, _WINDOWS_SAMPLED), replace=False)
    some = windows[np.unravel_index(chosen, windows.shape[:3])]
    by_group = some.reshape(len(some), -1, layer.groups, layer.weights.shape[3]).transpose(2, 0, 1, 3)
    return by_group.reshape(layer.groups, len(some), -1).astype(np.float32, order="C")


def _compensated(exact: Array, deviations: Array) -> Array:
    """Each weight's rounding error passes to those of the inputs that vary with its own, as in GPTQ."""
    count, size = deviations.shape[1:]
    covariance = (deviations.swapaxes(1, 2) @ deviations).astype(np.float64) / count
    # The fewer the samples, the less their correlations are believed.
    diagonal = np.arange(size)
    covariance[:, diagonal, diagonal] += covariance[:, diagonal, diagonal] * (0.01 + size / count) + 1
    factor = np.linalg.cholesky(covariance)
    shares = (factor / factor[:, diagonal, diagonal][:, None]).swapaxes(1, 2).copy()
    columns = exact.swapaxes(1, 2)
    whole, errors = np.zeros(columns.shape), np.zeros(columns.shape)
    for at in reversed(range(size)):
        owed = (shares[:, at, None, at + 1 :] @ errors[:, at + 1 :])[:, 0]
        whole[:, at] = np.rint(columns[:, at] + owed).clip(-GREATEST, GREATEST)
        errors[:, at] = columns[:, at] - whole[:, at]
    return whole.swapaxes(1, 2)

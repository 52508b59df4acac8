"""A graph's operations on single values, as functions of (channels, n) arrays.

Given float32, a step rounds as its source does in float32. Given float64, it works in float64.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bitvgg_golden.maps import Array

from .grid import FLOAT32_NOISE

# Beyond any value that a network holds, and still finite in float32 after a few more steps.
FAR = 1e30


class ClampedLine(NamedTuple):
    """`value * slope + intercept`, held from `low` to `high`. Each is one number, or (channels, 1)."""

    slope: Array | float = 1.0
    intercept: Array | float = 0.0
    low: Array | float = -math.inf
    high: Array | float = math.inf

    @property
    def is_clamped(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def then(self, after: ClampedLine) -> ClampedLine:
        with np.errstate(invalid="ignore"):
            ends = [end * np.asarray(after.slope) + after.intercept for end in (self.low, self.high)]
        # An open end times zero stays open.
        low = np.nan_to_num(np.minimum(*ends), nan=-np.inf, neginf=-np.inf, posinf=np.inf)
        high = np.nan_to_num(np.maximum(*ends), nan=np.inf, neginf=-np.inf, posinf=np.inf)
        low, high = (np.clip(end, after.low, after.high) for end in (low, high))
        return ClampedLine(
            self.slope * after.slope, self.intercept * after.slope + after.intercept, low, high
        )


@dataclass(frozen=True, eq=False)
class Step:
    """A function from the node of that `label`. If it `is_monotone`, `sign` is negative where it falls.

    It may be known to be a `line`. A quantizer of up to 8 bits lists its `levels`: every value that it can
    give, in order. Its steps are `even` if they are equally long on paper.
    """

    label: str
    apply: Callable[[Array], Array]
    sign: Array | int = 1
    line: ClampedLine | None = None
    levels: Array | None = None
    even: bool = True
    is_monotone: bool = True

    @property
    def is_affine(self) -> bool:
        return self.line is not None and not self.line.is_clamped

    def on_channels(self, part: slice, channels: int) -> Step:
        """The same step for a `part` of its `channels`."""

        def apply(values: Array) -> Array:
            whole = np.zeros((channels, values.shape[1]), values.dtype)
            whole[part] = values
            return self.apply(whole)[part]

        def own(column: Array | float) -> Array:
            return _rows(np.reshape(column, (-1, 1)), channels)[part]

        line = self.line and ClampedLine(*map(own, self.line))
        levels = None if self.levels is None else _rows(self.levels, channels)[part]
        return replace(self, apply=apply, sign=own(self.sign), line=line, levels=levels)


def times(label: str, factor: Array) -> Step:
    return Step(label, lambda values: values * factor, np.sign(factor), ClampedLine(factor))


def plus(label: str, term: Array) -> Step:
    return Step(label, lambda values: values + term, line=ClampedLine(intercept=term))


def over(label: str, divisor: Array) -> Step:
    return Step(
        label, lambda values: values / divisor, np.sign(divisor), ClampedLine(1 / divisor.astype(float))
    )


def clamp(label: str, low: float = -math.inf, high: float = math.inf) -> Step:
    return Step(
        label, lambda values: np.minimum(np.maximum(values, low), high), line=ClampedLine(1, 0, low, high)
    )


def run_steps(steps: Sequence[Step], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step in steps:
            values = step.apply(values)
    return values


def as_line(steps: Sequence[Step], start: ClampedLine) -> ClampedLine | None:
    """What `steps` make of `start`, if each is a line."""
    for step in steps:
        if step.line is None:
            return None
        start = start.then(step.line)
    return start


def falling(steps: Sequence[Step], channels: int) -> Array:
    """The channels in which `steps` turn a greater value into a smaller one."""
    sign = np.ones((channels, 1))
    for step in steps:
        sign = sign * step.sign
    return sign[:, 0] < 0


def quantized_levels(steps: Sequence[Step], channels: int) -> Array | None:
    """Every value that `steps` can give, as (channels, n), if there is a quantizer among them."""
    for index, step in enumerate(steps):
        if step.levels is not None:
            levels = _rows(step.levels, channels)
            # A Relu or a Clip ahead of the quantizer leaves its outer levels unused.
            ends = run_steps(steps[: index + 1], np.tile([-FAR, FAR], (channels, 1)))
            ends = ends.clip(levels.min(axis=1, keepdims=True), levels.max(axis=1, keepdims=True))
            used = np.abs(levels[:, None] - ends[..., None]).argmin(axis=2)
            return run_steps(steps[index + 1 :], levels[:, used.min() : used.max() + 1])
    return None


def noisy_bounds(steps: Sequence[Step], low: Array, high: Array) -> tuple[Array, Array]:
    """Where `steps` can take values from `low` to `high`, with a float32 rounding error at each."""
    for step in steps:
        ends = [run_steps([step], end) for end in _widened(low, high)]
        low, high = np.minimum(*ends), np.maximum(*ends)
    return _widened(low, high)


def _widened(low: Array, high: Array) -> tuple[Array, Array]:
    return low - FLOAT32_NOISE * np.abs(low), high + FLOAT32_NOISE * np.abs(high)


def _rows(values: Array, channels: int) -> Array:
    return np.broadcast_to(values, (channels, values.shape[1]))

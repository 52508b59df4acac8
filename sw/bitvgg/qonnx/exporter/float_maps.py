"""Float32 constants that give the same codes as an integer map, where there are any."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bitvgg_golden import Requantizer
from bitvgg_golden.maps import Array
from bitvgg_golden.requantizer import Reach

from ...lowering.fitting import match_steps
from ...lowering.stairs import CodeMap, find_steps


@dataclass(frozen=True)
class Staircase:
    """A monotone map from integers within `reach` to codes from 0 to `top_code`."""

    codes: CodeMap
    reach: Reach
    top_code: int

    def steps(self) -> tuple[Array, Array]:
        """Each channel's direction, and for each code from 1 the least `direction * value` to reach it."""
        return find_steps(self.codes, self.reach, self.top_code)


def exact_line(staircase: Staircase) -> tuple[Array, Array] | None:
    """A float32 slope and intercept per channel which, rounded and clamped, give exactly these codes."""
    direction, steps = staircase.steps()
    line = np.zeros((2, len(steps)), np.float32)
    missing = np.ones(len(steps), bool)
    for candidate in _candidates(staircase, direction, steps):
        line = np.where(missing, candidate, line).astype(np.float32)
        missing = np.zeros(len(steps), bool)
        # Some processors round the product before they add, and others do not.
        for product_type in (np.float32, np.float64):
            found_direction, found = _executed(line, product_type, staircase).steps()
            missing |= (found_direction != direction) | (found != steps).any(axis=1)
        if not missing.any():
            return line[0], line[1]
    return None


def _executed(line: Array, product_type: type, staircase: Staircase) -> Staircase:
    slope, intercept = line[..., None]

    def codes(values: Array) -> Array:
        real = (values.astype(product_type) * slope + intercept).astype(np.float32)
        return np.rint(real.clip(0, staircase.top_code))

    return Staircase(codes, staircase.reach, staircase.top_code)


def _candidates(staircase: Staircase, direction: Array, steps: Array) -> Iterator[Array]:
    top = staircase.top_code
    # One leap from 0 to the top, in whole numbers.
    yield np.stack([top * direction, top * (1 - steps[:, 0])])
    yield np.stack([np.zeros(len(steps)), staircase.codes(staircase.reach[0][:, None])[:, 0]])
    terms, _ = match_steps([staircase.codes], staircase.reach, top)
    slope, intercept = real_line(terms)
    # With many steps there is little room, so also try the float32 numbers nearby.
    middle = direction * steps[:, top // 2]
    for slope_nudge in (0, 1, -1):
        near = slope.astype(np.float32) + slope_nudge * np.spacing(slope.astype(np.float32))
        start = (intercept + (slope - near) * middle).astype(np.float32)
        for nudge in (0, 1, -1):
            yield np.stack([near, start + nudge * np.spacing(start)])


def real_line(requantizer: Requantizer) -> tuple[Array, Array]:
    """Rounding down becomes rounding to nearest, half a code lower."""
    unit = 2.0**-requantizer.shift
    return requantizer.multiplier * unit, (requantizer.addend + 0.5) * unit - 0.5

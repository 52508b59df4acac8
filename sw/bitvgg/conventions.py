"""How a pixel becomes a network's input, and which of the usual ways fit the range of an input."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bitvgg_golden import Input
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape

CHANNEL_ORDERS = ("rgb", "bgr")
# Values that reach a smaller share of a quantizer's codes are not what it was calibrated on.
SLIVER = 1 / 16
LEAST_PICTURE_SIDE = 4
GREATEST_PICTURE_ASPECT = 16
# A calibrated range passes a convention's by a step or two, since zero must have a code.
RANGE_SLACK = 0.01
CLOSE_OVERLAP = 0.8


@dataclass(frozen=True)
class Convention:
    """The network takes `(pixel * scale - mean) / std`. Means and deviations are in its `channel_order`."""

    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    channel_order: str = "rgb"
    name: str = field(default="", compare=False)

    def values(self, channels: int) -> Array:
        """For each (channel, pixel), rounded to float32 step by step as torchvision does."""
        for name, term in (("mean", self.mean), ("std", self.std)):
            require(
                len(term) in (1, channels),
                f"{name} has {len(term)} values; give one, or one for each of the {channels} channels",
            )
        with np.errstate(all="ignore"):
            mean, std = (np.array(term, np.float32)[:, None] for term in (self.mean, self.std))
            values = ((np.arange(256) * self.scale).astype(np.float32) - mean) / std
        require(
            np.isfinite(values).all() and (values[:, 0] != values[:, -1]).all(),
            "scale, mean and std must be finite, and scale and std must not be zero",
        )
        return np.broadcast_to(values, (channels, 256))

    def in_order(self, order: str) -> Convention:
        """Each colour keeps its mean and deviation."""
        if order == self.channel_order:
            return self
        return replace(self, mean=self.mean[::-1], std=self.std[::-1], channel_order=order)

    @property
    def options(self) -> str:
        """As `bitvgg import` takes them."""
        parts = ["--scale 1/255" if self.scale == 1 / 255 else f"--scale {self.scale:g}"]
        for name, term, default in (("mean", self.mean, 0), ("std", self.std, 1)):
            if set(term) != {default}:
                parts.append(f"--{name}{'=' if term[0] < 0 else ' '}{','.join(f'{x:g}' for x in term)}")
        return " ".join(parts) + " --channel-order bgr" * (self.channel_order == "bgr")

    def __str__(self) -> str:
        return f"{self.name} ({self.options})" if self.name else self.options


UNIT = Convention(name="0 to 1")
RAW_PIXELS = Convention(1, name="0 to 255")
PLAIN_RANGES = (UNIT, Convention(mean=(0.5,), std=(0.5,), name="-1 to 1"), RAW_PIXELS)
_USUAL = (
    *PLAIN_RANGES,
    Convention(1, (128,), name="pixel - 128"),
    Convention(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), name="ImageNet's statistics"),
    Convention(mean=(0.4914, 0.4822, 0.4465), std=(0.247, 0.2435, 0.2616), name="CIFAR's statistics"),
    # The mean of each picture's own deviation, which much training code has copied.
    Convention(mean=(0.4914, 0.4822, 0.4465), std=(0.2023, 0.1994, 0.201), name="CIFAR's other statistics"),
    Convention(mean=(0.1307,), std=(0.3081,), name="MNIST's statistics"),
    Convention(1, (103.939, 116.779, 123.68), channel_order="bgr", name="Caffe's means"),
)


def usual_conventions(channels: int) -> list[Convention]:
    """Each in the channel order that it is known for."""
    return [convention for convention in _USUAL if len(convention.mean) in (1, channels)]


def has_picture_shape(shape: Shape) -> bool:
    short, long = sorted(shape[:2])
    return shape[2] in (1, 3) and short >= LEAST_PICTURE_SIDE and long <= GREATEST_PICTURE_ASPECT * short


@dataclass(frozen=True, eq=False)
class InputRange:
    """The real values at which an input's code rises, as (channels, n) or (1, n)."""

    thresholds: Array

    @staticmethod
    def even(low: float, high: float) -> InputRange:
        """Of 256 levels."""
        return InputRange(low + (high - low) * np.arange(0.5, 255)[None] / 255)

    @staticmethod
    def of(port: Input) -> InputRange:
        return InputRange.even(*port.real_range) if port.real_range else InputRange(port.thresholds)

    @cached_property
    def rows(self) -> list[Array]:
        return [np.unique(row[np.isfinite(row)]) for row in self.thresholds]

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest level. Both are the threshold, where there is only one."""
        ends = [
            (row[0] - half, row[-1] + half)
            for row in self.rows
            if len(row)
            for half in [np.ptp(row) / max(2 * len(row) - 2, 1)]
        ] or [(0, 0)]
        return float(np.min(ends)), float(np.max(ends))

    def is_sliver(self, values: Array) -> bool:
        """Whether some channel of the (channels, n) `values` reaches hardly any of its codes."""
        rows = self.rows
        return any(
            len(row) and len(np.unique(np.searchsorted(row, part, "right"))) < max(2, SLIVER * (len(row) + 1))
            for row, part in zip(rows * (len(values) // len(rows)), values, strict=True)
        )

    def plain_convention(self) -> Convention | None:
        """The plain range that this lies within, and covers most of."""
        (low, high), finite = self.ends, np.concatenate(self.rows)
        for convention in PLAIN_RANGES if len(finite) else ():
            black, white = convention.values(1)[0, [0, -1]]
            span = white - black
            if low == high:
                fits = abs(low - (black + white) / 2) <= span / 4
            else:
                outside = max(black - finite.min(), finite.max() - white)
                fits = outside <= RANGE_SLACK * span and high - low > span / 2
            if fits:
                return convention
        return None

    def overlap(self, values: Array) -> float:
        """The length that this shares with the range of `values`, over the length that they span together."""
        lows, highs = zip(self.ends, (float(values.min()), float(values.max())), strict=True)
        return max(0.0, min(highs) - max(lows)) / (max(highs) - min(lows))

    def close_conventions(self, channels: int) -> list[Convention]:
        """The usual ones that have nearly this range, the closest first."""
        overlaps = {one: self.overlap(one.values(channels)) for one in usual_conventions(channels)}
        close = (one for one, overlap in overlaps.items() if overlap >= CLOSE_OVERLAP)
        return sorted(close, key=overlaps.__getitem__, reverse=True)

    def advice(self, shape: Shape) -> str:
        """How to make a model of pictures from a network with this range and input `shape`."""
        close = self.close_conventions(shape[2] if shape[0] > 1 else 1)
        low, high = self.ends
        if close:
            fitting = f"; that range fits {', or '.join(map(str, close[:2]))}"
        elif low < high:
            span = Convention(float(f"{(high - low) / 255:.4g}"), (0 - self._rounded(low),))
            fitting = f"; no usual convention fits that range, and {span.options} would span it"
        else:
            fitting = ""
        return (
            f"import it with {'--input-shape H,W,C and ' * (shape[0] == 1)}labelled --data, or with the"
            f" --scale, --mean, --std and --channel-order of its training{fitting}"
        )

    def _rounded(self, value: float) -> float:
        """To four digits, and without float32's noise around zero."""
        return float(f"{value:.4g}") if abs(value) > 1e-4 * np.ptp(self.ends) else 0.0

    def __str__(self) -> str:
        low, high = map(self._rounded, self.ends)
        return f"numbers that it splits at {low:g}" if low == high else f"numbers from {low:g} to {high:g}"

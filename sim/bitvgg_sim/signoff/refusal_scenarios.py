"""Directed checks that the compiler takes what is at a limit, and refuses by name what is past it."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bitvgg.compiler import refusals
from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Conv,
    Dense,
    Layer,
    Model,
    Pool,
    Requantizer,
    Upsample,
)
from bitvgg_golden.maps import Shape
from bitvgg_golden.model import identity_table
from bitvgg_target import limits
from bitvgg_target.config import BEAT_BYTES, Config
from bitvgg_target.cores import WIDE_FACTOR_BITS

from .checks import require, require_equal
from .rig import Rig

_Graph = tuple[Shape, list[Layer]]


def _terms(
    channels: int = 1, multiplier: int = 0, addend: int = 0, shift: int = 24, **more: int
) -> Requantizer:
    each = partial(np.full, channels, dtype=np.int64)
    return Requantizer(
        each(multiplier), each(addend), each(shift), **{name: each(n) for name, n in more.items()}
    )


def _conv(size: Shape = (1, 1), channels: int = 1, bits: int = 2, **window: Any) -> Conv:
    return Conv(np.ones((channels, *size, 1), np.int8), _terms(channels), bits, **window)


def _dense(inputs: int, bits: int = 8, weight: int = 1, **terms: int) -> _Graph:
    return (1, 1, inputs), [Dense(np.full((1, inputs), weight, np.int8), _terms(1, **terms), bits)]


def _add(factor: int, bits: int = 8, sources: int = 1, **terms: int) -> _Graph:
    return (1, 1, 1), [Add(np.full((sources, 1), factor), _terms(1, **terms), bits, sources=(0,) * sources)]


def _require_limit(
    config: Config, make: Callable[[int], _Graph], last: int, message: str, step: int = 1
) -> None:
    """`make(last)` is taken, and the next is refused."""

    def refused(size: int) -> list[str]:
        shape, layers = make(size)
        return list(map(str, refusals(Model(shape, identity_table(shape[2]), 8, layers, []), config)))

    require_equal(refused(last), [], f"what is refused at {last}")
    found = refused(last + step)
    require(len(found) == 1 and re.match(message, found[0]), f"expected a refusal like {message!r}: {found}")


def shapes_past_a_limit_are_refused(rig: Rig) -> None:
    limit, pool = partial(_require_limit, rig.config), partial(Pool, np.zeros(1, bool))
    limit(lambda n: ((n, 2, 1), [_conv()]), limits.MAX_SIDE, "input: 641×2 pixels")
    limit(lambda n: ((2, n, 1), [_conv()]), limits.MAX_SIDE, "input: 2×641 pixels")
    limit(lambda n: ((1, n, 1), [_conv()]), limits.MAX_SIGNAL, "input: 1×65537 pixels")
    limit(lambda n: ((n, 1, 1), [Upsample()]), limits.MAX_SIDE // 2, "upsample1: 642×2 pixels")
    limit(lambda n: ((1, 1, 1), [_conv(channels=n)]), limits.MAX_CHANNELS, "conv1: 2049 channels")
    limit(lambda n: ((1, 1, 1), [_conv()] * n), limits.MAX_LAYERS, "model: 256 layers")
    limit(lambda n: ((33, 33, 1), [_conv((1, n))]), limits.MAX_KERNEL, "conv1: a 1×33 kernel")
    limit(lambda n: ((9, 9, 1), [_conv(stride=(n, 1))]), limits.MAX_STRIDE, "conv1: a stride of 33")
    limit(lambda n: ((1, 1, 1), [_conv(padding=(0, 0, n, 0))]), limits.MAX_KERNEL, "conv1: padding of 33")
    limit(lambda n: ((1, 1, 1), [Upsample((1, n))]), limits.MAX_UPSAMPLING, "upsample1: a factor of 1025")
    limit(lambda n: ((1, 300, 1), [pool(size=(1, n))]), limits.MAX_POOL_SIDE, "pool1: a window or stride")
    limit(
        lambda n: ((1, 600, 1), [AveragePool((1, 2), _terms(), 8, stride=n)]),
        limits.MAX_POOL_SIDE,
        "avgpool1: a window or stride",
    )
    rows = rig.config.map_depth // 32 * 3
    limit(lambda n: ((n, 96, 1), [pool(size=(n, 96))]), rows, "pool1: one .* window does not fit")
    limit(lambda n: ((1, n, 1), [_conv(), *_dense(n)[1]]), limits.MAX_DENSE_INPUTS, "fc1: 32769 inputs")


def numbers_past_a_limit_are_refused(rig: Rig) -> None:
    limit = partial(_require_limit, rig.config)
    multipliers, addends, drops = limits.MULTIPLIERS, limits.ADDENDS, limits.DROPS
    limit(lambda n: _dense(1, multiplier=n), multipliers[-1], "fc1: channel 0: the multiplier")
    limit(lambda n: _dense(1, multiplier=n), multipliers[0], "fc1: channel 0: the multiplier", -1)
    limit(lambda n: _dense(1, multiplier=n, shift=0), 2**10 - 1, "fc1: channel 0: the multiplier")
    limit(lambda n: _dense(1, addend=n, shift=48), addends[-1], "fc1: channel 0: the addend")
    limit(lambda n: _dense(1, addend=n, shift=48), addends[0], "fc1: channel 0: the addend", -1)
    limit(lambda n: _dense(1, shift=n), 48, "fc1: channel 0: a shift of 49")
    limit(lambda n: _dense(1, SCORE_BITS, shift=n), 24, "fc1: channel 0: a shift of 25")
    for step in (1, drops.step):
        limit(lambda n: _dense(1, pivot=255, drop=n), drops[-1], "fc1: channel 0: the drop", step)
    half = 2 ** (WIDE_FACTOR_BITS - 1)
    limit(_add, half - 1, "add1: its factors reach")
    limit(_add, -half, "add1: its factors reach", -1)
    limit(partial(_add, bits=SCORE_BITS), 255, "add1: its factors reach")


def sums_past_a_limit_are_refused(rig: Rig) -> None:
    """A wide sum is taken only if the codes have stopped changing where a lane saturates, or if
    they do not depend on its low bits.
    """
    limit, apart = partial(_require_limit, rig.config), "channel 0: its sums .* a span of"
    most = 2**limits.SUM_BITS // (255 * 128)
    limit(lambda n: _dense(n, SCORE_BITS, -128, multiplier=2**24), most, f"fc1: {apart}")
    for sign in (1, -1):
        steep = partial(_add, sign * 2**16, sources=4)
        limit(lambda n, steep=steep: steep(multiplier=3, addend=128 << n, shift=n), 17, f"add1: {apart}")  # type: ignore[misc]
    limit(lambda n: _add(2**16, sources=n, multiplier=1, shift=21), 32, f"add1: {apart}")
    limit(lambda n: _add(2**16, sources=n, multiplier=1, shift=0), 128, "add1: .* the limit is 32 bits")


def maps_past_their_limit_in_ddr_are_refused(rig: Rig) -> None:
    side, word_bytes = 512, rig.config.word_bytes
    # A word of 8-bit channels takes a beat, and the input needs some room too.
    words = limits.MAX_MAP_BYTES // (side**2 * BEAT_BYTES) - 1
    _require_limit(
        rig.config,
        lambda n: ((side, side, 1), [_conv(channels=n, bits=8)]),
        words * word_bytes,
        "conv1: the maps of one image",
    )


SCENARIOS = (
    shapes_past_a_limit_are_refused,
    numbers_past_a_limit_are_refused,
    sums_past_a_limit_are_refused,
    maps_past_their_limit_in_ddr_are_refused,
)

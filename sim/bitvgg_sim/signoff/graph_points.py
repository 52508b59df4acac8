"""The test plan's points that a graph and its images decide: operators, widths, shapes and arithmetic."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Interpolate,
    Layer,
    Multiply,
    Pool,
    Requantizer,
    Reshape,
    Slice,
    Upsample,
)
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import ACTIVATION_BITS, Array, MapType, as_map
from bitvgg_golden.operators import OPERATORS
from bitvgg_golden.weights import weight_bits
from bitvgg_golden.window import Window
from bitvgg_target import limits
from bitvgg_target.cores import WIDE_FACTOR_BITS

from .cases import Case

# Every point with whether it is hit. A generator yields all of its points for any input, hit or not.
Points = Iterator[tuple[str, object]]

_NO_WINDOW = Window.of(1, 1, 0)
_NO_SUMS = np.zeros((1, 1), np.int64)


def graph_points(case: Case) -> Points:
    model = case.model
    codes = [model.input_table[np.arange(model.input_shape[2]), case.vectors.images], *case.vectors.outputs]
    yield from _ports(case)
    yield from _limits(case)
    # A layer with nothing to show, so that a graph that sums nothing names these points too.
    blank = Add(_NO_SUMS + 1, Requantizer(*np.ones((3, 1), np.int64)), 8)
    yield from ((name, False) for name, _ in _arithmetic(blank, _NO_SUMS, [MapType((1,), 8)]))
    for index, layer in enumerate(model.layers):
        inputs, made = [model.maps[source] for source in model.sources(index)], model.maps[index + 1]
        yield from _widths(layer, inputs[0], made, case.config.lanes)
        yield from _window(layer, inputs[0])
        yield from _options(layer, inputs, case.config.lanes)
        yield from _rearranging(layer, inputs, made)
        if isinstance(layer, Summing):
            sums = layer.sums(*(codes[source] for source in model.sources(index)))
            yield from _arithmetic(layer, sums.reshape(-1, made.channels), inputs)


def _ports(case: Case) -> Points:
    model, (height, width, channels) = case.model, case.model.input_shape
    outputs = [output.source for output in model.results]
    read = [source for index in range(len(model.layers)) for source in set(model.sources(index))]
    for bits in ACTIVATION_BITS:
        yield f"input of {bits} bits", model.input_bits == bits
    for operator in OPERATORS:
        yield f"first layer is {operator.kind}", isinstance(model.layers[0], operator)
    yield "input is an image", height > 1 and width > 1
    yield "input is a signal", height == 1 and width > 32
    yield "input is a vector", height == width == 1 and channels > 32
    yield "input is read twice", read.count(0) > 1
    yield "several outputs", len(outputs) > 1
    yield "output is read by a layer", set(outputs) & set(read)
    for made in (model.maps[number] for number in outputs):
        is_scores = made.bits == SCORE_BITS
        yield "output is one logit", is_scores and made.shape == (1,)
        yield "output is a map of scores", is_scores and math.prod(made.shape[:-1]) > 1
        yield "output is a map of codes", not is_scores and len(made.shape) == 3


def _limits(case: Case) -> Points:
    model = case.model
    yield "greatest height", model.input_shape[0] == limits.MAX_SIDE
    yield "greatest width", model.input_shape[1] == limits.MAX_SIDE
    yield "longest signal", model.input_shape[1] == limits.MAX_SIGNAL
    yield "most channels", any(made.channels == limits.MAX_CHANNELS for made in model.maps)
    yield "most layers", len(model.layers) == limits.MAX_LAYERS
    for layer in model.layers:
        yield "most fc inputs", isinstance(layer, Dense) and layer.weights.shape[1] == limits.MAX_DENSE_INPUTS
        for axis, name in enumerate(("tallest", "widest")):
            yield f"{name} pool", isinstance(layer, Pool) and layer.window.size[axis] == limits.MAX_POOL_SIDE


def _widths(layer: Layer, source: MapType, made: MapType, lanes: int) -> Points:
    weights = layer.weights if isinstance(layer, Conv | Dense) else None
    is_depthwise = isinstance(layer, Conv) and 1 < layer.groups == source.channels == made.channels
    kind, width = "depthwise" if is_depthwise else layer.kind, 0 if weights is None else weight_bits(weights)
    for bits in ACTIVATION_BITS:
        for name in (*(operator.kind for operator in OPERATORS), "depthwise"):
            yield f"{name} of {bits} bits", kind == name and source.bits == bits
        for name, result in product(("conv", "fc"), (*ACTIVATION_BITS, SCORE_BITS)):
            yield (
                f"{name} from {bits} to {result} bits",
                (kind, source.bits, made.bits) == (name, bits, result),
            )
        yield f"weights of several bits on {bits} bits", width > 1 and source.bits == bits
        is_padded = isinstance(layer, Conv) and any(layer.window.padding) and layer.pad_code
        yield f"padding of {bits} bits, not zero", is_padded and source.bits == bits
    for bits in range(1, 10):
        yield f"weights of {bits} bits", width == bits
    yield "ternary weights", weights is not None and np.unique(weights).tolist() == [-1, 0, 1]
    yield "unsigned weights", weights is not None and width > 2 and weights.min() >= 0
    for name in ("add", "avgpool", "depthwise", "interpolate"):
        yield f"scores from {name}", kind == name and made.bits == SCORE_BITS
    for name, remainder in (("one under", lanes - 1), ("exactly", 0), ("one over", 1)):
        is_near = made.channels >= lanes - 1 and made.channels % lanes == remainder
        yield f"channels {name} a multiple of the lanes", is_near


def _window(layer: Layer, source: MapType) -> Points:
    window = layer.window if isinstance(layer, Conv | Pool | AveragePool) else _NO_WINDOW
    is_conv, padding = isinstance(layer, Conv), window.padding
    for axis, name in enumerate(("rows", "columns")):
        for size in (1, 2, 3, 4, limits.MAX_KERNEL):
            yield f"kernel of {size} {name}", is_conv and window.size[axis] == size
        for stride in (1, 2, 3, 4, limits.MAX_STRIDE):
            moves = is_conv and window.positions(source.shape)[axis] > 1
            yield f"stride of {stride} {name}", moves and window.stride[axis] == stride
        yield f"uneven padding of {name}", is_conv and padding[axis] != padding[axis + 2]
        yield f"padded map of one of its {name}", is_conv and padding[axis] and source.shape[axis] == 1
        is_pool = isinstance(layer, Pool)
        left_over = (
            is_pool and (source.shape[axis] + sum(padding[axis::2]) - window.size[axis]) % window.stride[axis]
        )
        yield f"pool drops {name}", left_over
        yield f"pool starts in the padded {name}", is_pool and padding[axis]
    yield "window wholly in the padding", is_conv and padding[0] >= window.size[0]
    for kind in ("pool", "avgpool"):
        yield (
            f"{kind} windows overlap",
            layer.kind == kind and window.stride[1] < window.size[1] < source.shape[1],
        )
        yield (
            f"{kind} windows leave gaps",
            layer.kind == kind and window.size[1] < window.stride[1] < source.shape[1],
        )
    for name, counts in (("counts", True), ("leaves out", False)):
        is_padded = isinstance(layer, AveragePool) and any(padding) and (layer.pad_code is not None) == counts
        yield f"average {name} its padding", is_padded
    yield "global average", isinstance(layer, AveragePool) and (3, 3) < window.size == source.shape[:2]


def _options(layer: Layer, inputs: Sequence[MapType], lanes: int) -> Points:
    channels = inputs[0].channels
    yield "pool by minimum", isinstance(layer, Pool) and layer.minimum.any()
    yield "grouped conv", isinstance(layer, Conv) and 1 < layer.groups < channels
    yield (
        "depthwise conv that widens",
        isinstance(layer, Conv) and 1 < layer.groups == channels < len(layer.weights),
    )
    for count in (1, 2, 3):
        yield f"add of {count} maps", isinstance(layer, Add) and len(inputs) == count
    yield (
        "add with the widest factors",
        isinstance(layer, Add) and abs(layer.factors).max() >= 2 ** (WIDE_FACTOR_BITS - 2),
    )
    for operator in (Add, Multiply, Concat):
        is_mixed = isinstance(layer, operator) and len({source.bits for source in inputs}) > 1
        yield f"{operator.kind} of different widths", is_mixed
        yield f"{operator.kind} of vectors", isinstance(layer, operator) and len(inputs[0].shape) == 1
    yield "concat inside a group", isinstance(layer, Concat) and len(inputs) > 1 and channels % lanes
    for factors in ((2, 2), (1, 2), (2, 1)):
        yield (
            f"upsample by {factors[0]}×{factors[1]}",
            isinstance(layer, Upsample) and layer.factors == factors,
        )


def _rearranging(layer: Layer, inputs: Sequence[MapType], made: MapType) -> Points:
    first, last, result = (as_map(own.shape) for own in (inputs[0], inputs[-1], made))
    for axis, name in enumerate(("rows", "columns", "channels")):
        grows, shrinks = result[axis] > first[axis], result[axis] < first[axis]
        is_stepped = isinstance(layer, Slice) and len(made.shape) == 3 and layer.ranges[axis].step > 1
        yield f"product spread over its {name}", isinstance(layer, Multiply) and last[axis] < first[axis]
        yield f"concat along its {name}", isinstance(layer, Concat) and grows
        yield f"slice of some {name}", isinstance(layer, Slice) and shrinks
        yield f"slice of spaced {name}", is_stepped and result[axis] > 1
        yield f"reshape to more {name}", isinstance(layer, Reshape) and grows
        yield f"reshape to fewer {name}", isinstance(layer, Reshape) and shrinks
        if axis < 2:
            yield f"resize to more {name}", isinstance(layer, Interpolate) and grows
            yield f"resize to fewer {name}", isinstance(layer, Interpolate) and shrinks
            for operator in (Upsample, DepthToSpace):
                is_long = isinstance(layer, operator) and result[axis] > 2 * first[axis]
                yield f"{operator.kind} of {name} by more than 2", is_long
    yield "map times a vector", isinstance(layer, Multiply) and len(inputs[1].shape) < len(made.shape)
    yield "vector reshaped to a map", isinstance(layer, Reshape) and len(inputs[0].shape) < len(made.shape)


def _arithmetic(layer: Summing, sums: Array, inputs: Sequence[MapType]) -> Points:
    terms, (low, high), (bottom, top) = layer.requantizer, layer.reach(*inputs), layer.code_range
    multiplier, shift, values, is_scores = (
        terms.multiplier,
        terms.shift,
        terms(sums),
        layer.bits == SCORE_BITS,
    )
    stepping = (not is_scores) & (multiplier != 0) & (shift > 0) & (values > bottom) & (values <= top)
    scaled = sums * multiplier + terms.addend
    fractions, moved = scaled % (1 << shift), stepping & (values != scaled >> shift)
    yield "negative scale", (multiplier < 0).any()
    yield "zero scale", (multiplier == 0).any()
    yield "greatest multiplier", (multiplier == limits.MULTIPLIERS[-1]).any()
    yield "least multiplier", (multiplier == limits.MULTIPLIERS[0]).any()
    yield "value exactly on a step", (stepping & (fractions == 0)).any()
    yield "value one below a step", (stepping & (fractions == (1 << shift) - 1)).any()
    for parity, name in enumerate(("even", "odd")):
        yield f"tie moved to an {name} code", (moved & (terms.tie_parity == parity)).any()
    yield "code lowered by a drop", terms.drop is not None and moved.any()
    yield "sum exactly on its pivot", (stepping & (sums == terms.pivot)).any()
    for engine_shift in limits.SHIFTS:
        yield f"shift of {engine_shift}", (stepping & (shift == engine_shift)).any()
    yield "shift that the compiler scales up", (stepping & ~np.isin(shift, limits.SHIFTS)).any()
    yield "greatest reachable sum", ((sums == high) & (high > 0)).any()
    yield "least reachable sum", ((sums == low) & (low < 0)).any()
    yield "sum above a lane's range", (sums >= 2 ** (limits.SUM_BITS - 1)).any()
    yield "sum below a lane's range", (sums < -(2 ** (limits.SUM_BITS - 1))).any()
    yield "clamped to zero", not is_scores and (values < 0).any()
    yield "clamped from beyond a byte", not is_scores and (values > 255).any()
    yield "clamped to a lowered top code", not is_scores and top < 2**layer.bits - 1 and (values > top).any()
    yield "clamped to a raised bottom code", ((values >= 0) & (values < bottom)).any()
    yield "greatest score", is_scores and (values == 2**31 - 1).any()
    yield "least score", is_scores and (values == -(2**31)).any()

"""Layers with weights, pools and resizes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ....lowering import rules
from ....lowering.operations.padding import same_padding
from ....lowering.operations.pools import average_pooled, greatest_along, max_pooled, mean_along
from ....lowering.operations.resizing import resized
from ....lowering.operations.weighted import convolved, matrix_product, transposed
from ....lowering.rules import Family
from ....lowering.steps import plus, times
from ....lowering.tensors import Tensor
from .call import Call, reads

# Where each of Resize's modes puts the outputs at `index`, for a `scale` and so many inputs.
_COORDINATES: dict[str, Callable[[Array, float, int], Array]] = {
    "asymmetric": lambda index, scale, _: index / scale,
    "align_corners": lambda index, _, side: index * (side - 1) / max(len(index) - 1, 1),
    "half_pixel": lambda index, scale, _: (index + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda index, scale, side: (
        (index + 0.5 - len(index) / 2) / scale + (side - 1) / 2
    ),
    "pytorch_half_pixel": lambda index, scale, _: ((index + 0.5) / scale - 0.5) * (len(index) > 1),
    "tf_half_pixel_for_nn": lambda index, scale, _: (index + 0.5) / scale,
}
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda place: np.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place + 0.5),
}


@reads(Family.CONVOLUTION, "Conv")
def _conv(call: Call) -> Tensor:
    kernels, gaps = _as_floats(call.constant(1)), _each_axis(call, "dilations")
    size = (np.subtract(kernels.shape[2:], 1) * gaps + 1).tolist()
    strides, pads = _each_axis(call, "strides"), _pads(call, size, call.data.places.shape[1:])
    # The array takes these two sizes at full speed, but class scores must be a vector.
    as_dense = call.is_last or (1, *size)[-2:] not in ((1, 1), (3, 3))
    return _biased(
        call, convolved(call.builder, call.data, kernels, strides, pads, gaps, dense_if_covered=as_dense)
    )


@reads(Family.TRANSPOSED_CONVOLUTION, "ConvTranspose")
def _conv_transpose(call: Call) -> Tensor:
    kernels, strides, sizes = _as_floats(call.constant(1)), _each_axis(call, "strides"), call.sizes[1:]
    rules.PLAIN_TRANSPOSED.check(max(_each_axis(call, "dilations")) == 1)
    crops, mode = call.options.get("pads", [0] * len(sizes))[: len(sizes)], call.options.get("auto_pad", "")
    if "output_shape" in call.options or mode.startswith("SAME"):
        full = np.subtract(call.data.places.shape[1:], 1) * strides + kernels.shape[2:]
        spare = (full + call.options.get("output_padding", 0) - sizes).clip(0)
        crops = spare // 2 if mode == "SAME_UPPER" else spare - spare // 2
    groups = call.options.get("group", 1)
    return _biased(call, transposed(call.builder, call.data, kernels, strides, crops, sizes, groups=groups))


@reads(Family.DENSE, "Gemm MatMul")
def _matrix_product(call: Call) -> Tensor:
    data, matrix, options = call.data, _as_floats(call.constant(1)), call.options
    rules.ONE_SAMPLE.check(not options.get("transA"))
    result = matrix_product(call.builder, data, matrix if options.get("transB") else matrix.T)
    if options.get("alpha", 1) != 1:
        result = result.then(times(call.label, np.array(options["alpha"], np.float32)))
    if call.optional(2) is None:
        return result
    return result.then(plus(call.label, result.per_channel(call.constant(2) * options.get("beta", 1.0))))


@reads(Family.POOL, "AveragePool MaxPool")
def _pool(call: Call) -> Tensor:
    rules.DENSE_WINDOW.check(max(_each_axis(call, "dilations")) == 1)
    require(len(call.all_sizes) == 1, "it gives the places of its maxima too, which the engine does not keep")
    size = call.options["kernel_shape"]
    window = size, _each_axis(call, "strides"), _pads(call, size, call.data.places.shape[1:]), call.sizes[1:]
    if call.node.op_type == "MaxPool":
        return max_pooled(call.builder, call.data, *window)
    counts_padding = bool(call.options.get("count_include_pad"))
    return average_pooled(call.builder, call.data, *window, counts_padding=counts_padding)


@reads(Family.POOL, "GlobalAveragePool GlobalMaxPool ReduceMax ReduceMean ReduceSum")
def _reduce(call: Call) -> Tensor:
    data, operator, rank = call.data, call.node.op_type, call.data.places.ndim
    given = np.arange(2, rank + 1) if operator.startswith("Global") else call.optional(1, "axes")
    axes = [call.own_axis(axis) for axis in ([0] if given is None else given.tolist())]
    pooled = (
        greatest_along(call.builder, data, axes)
        if "Max" in operator
        else mean_along(call.builder, data, axes)
    )
    pooled, count = (
        pooled.viewed(pooled.places.reshape(call.sizes)),
        data.places.size // math.prod(call.sizes),
    )
    return (
        pooled.then(times(call.label, np.array(count, np.float32)))
        if "Sum" in operator and count > 1
        else pooled
    )


@reads(Family.RESIZE, "Resize Upsample")
def _resize(call: Call) -> Tensor:
    data, options = call.data, call.options
    # Upsample and the first Resize have one way to place a pixel.
    is_old = call.node.op_type == "Upsample" or len(call.operands) == 2
    place = _COORDINATES.get(
        options.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    )
    nearest = _NEAREST[options.get("nearest_mode", "floor" if is_old else "round_prefer_floor")]
    mode, given = options.get("mode", "nearest"), call.optional(1 if is_old else 2, "scales")
    is_plain = mode in ("nearest", "linear") and not options.get("antialias")
    if not (place and is_plain and call.sizes[0] == len(data.places)):
        raise rules.NEAREST_OR_LINEAR.refusal()
    coordinates = []
    for axis, (side, size) in enumerate(zip(data.places.shape[1:], call.sizes[1:], strict=True), 2):
        axes = [number % (len(call.sizes) + 1) for number in options.get("axes", range(len(call.sizes) + 1))]
        scale = (
            float(given[axes.index(axis)])
            if given is not None and given.size and axis in axes
            else size / side
        )
        scale = size / side if math.isclose(scale, size / side, rel_tol=1e-6) else scale
        line = place(np.arange(size), scale, side)
        coordinates.append(nearest(line.round(9)) if mode == "nearest" else line)
    return resized(call.builder, data, coordinates)


def _as_floats(weights: Array) -> Array:
    return weights if weights.dtype.kind == "f" else weights.astype(np.float32)


def _biased(call: Call, result: Tensor) -> Tensor:
    if call.optional(2) is None:
        return result
    return result.then(plus(call.label, call.per_channel(call.constant(2), 1, result)))


def _each_axis(call: Call, name: str) -> Sequence[int]:
    return call.options.get(name, [1] * (len(call.sizes) - 1))


def _pads(call: Call, size: Sequence[int], sides: Sequence[int]) -> Sequence[int]:
    if not (mode := call.options.get("auto_pad", "")).startswith("SAME"):
        return call.options.get("pads", [0] * 2 * len(sides))
    pads = same_padding(sides, size, _each_axis(call, "strides"))
    return pads if mode == "SAME_UPPER" else [*pads[len(sides) :], *pads[: len(sides)]]

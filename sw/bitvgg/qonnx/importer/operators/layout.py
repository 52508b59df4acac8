"""Operators that move values and compute none. Most only say where the elements go."""

import math

import numpy as np

from ....lowering import rules
from ....lowering.coding import sealed
from ....lowering.operations.joining import joined
from ....lowering.operations.padding import padded
from ....lowering.rules import Family
from ....lowering.steps import Step
from ....lowering.tensors import GraphInput, Tensor, channels_last
from .call import Call, reads


@reads(Family.LAYOUT, "Dropout Flatten Identity Reshape Squeeze Unsqueeze")
def _reshape(call: Call) -> Tensor:
    call.require_evaluation(call.node.op_type == "Dropout" and call.optional(2))
    return call.data.viewed(call.data.places.reshape(call.sizes))


@reads(Family.LAYOUT, "Transpose")
def _transpose(call: Call) -> Tensor:
    places = call.data.places
    order = call.options.get("perm", range(places.ndim, -1, -1))
    rules.ONE_SAMPLE.check(not order[0])
    return call.data.viewed(places[None].transpose(order)[0])


@reads(Family.LAYOUT, "Slice")
def _slice(call: Call) -> Tensor:
    starts, stops = call.constant(1, "starts").tolist(), call.constant(2, "ends").tolist()
    axes, steps = call.optional(3, "axes"), call.optional(4)
    kept = [slice(None)] * (call.data.places.ndim + 1)
    for n, axis in enumerate(range(len(starts)) if axes is None else axes):
        kept[axis] = slice(starts[n], stops[n], 1 if steps is None else int(steps[n]))
    rules.ONE_SAMPLE.check(kept[0].indices(2**30) == (0, 2**30, 1))
    return call.data.viewed(call.data.places[tuple(kept[1:])])


@reads(Family.LAYOUT, "Split")
def _split(call: Call) -> list[Tensor]:
    axis = call.own_axis(call.options.get("axis", 0))
    data = sealed(call.builder, call.data) if call.data.has_quantizer else call.data
    ends = np.cumsum([sizes[axis] for sizes in call.all_sizes])
    return [data.viewed(part) for part in np.split(data.places, ends[:-1], axis)]


@reads(Family.LAYOUT, "Gather")
def _gather(call: Call) -> Tensor:
    indices = call.operands[1]
    if not isinstance(indices, Tensor):
        return call.data.viewed(
            call.data.places.take(call.constant(1), call.own_axis(call.options.get("axis", 0)))
        )
    values = call.constant(0)
    rules.CHANNEL_CONSTANTS.check(values.ndim == 1)
    if not isinstance(indices.origin, GraphInput) or len(indices.steps) < len(indices.actions):
        indices = sealed(call.builder, indices)
    look_up = Step(call.label, lambda at: values.take(at.astype(np.int64), mode="wrap"), is_monotone=False)
    return indices.then(look_up)


@reads(Family.LAYOUT, "Expand Tile")
def _repeat(call: Call) -> Tensor:
    places = call.data.places
    rules.ONE_SAMPLE.check(places.ndim == len(call.sizes))
    return call.data.viewed(np.tile(places, np.floor_divide(call.sizes, places.shape).tolist()))


@reads(Family.LAYOUT, "DepthToSpace")
def _depth_to_space(call: Call) -> Tensor:
    places, block = call.data.places, call.options["blocksize"]
    if call.options.get("mode", "DCR") == "DCR":
        blocks = places.reshape(block, block, -1, *places.shape[1:]).transpose(2, 3, 0, 4, 1)
    else:
        blocks = places.reshape(-1, block, block, *places.shape[1:]).transpose(0, 3, 1, 4, 2)
    return call.data.viewed(blocks.reshape(call.sizes))


@reads(Family.LAYOUT, "SpaceToDepth")
def _space_to_depth(call: Call) -> Tensor:
    block, (_, height, width) = call.options["blocksize"], call.sizes
    blocks = call.data.places.reshape(-1, height, block, width, block).transpose(2, 4, 0, 1, 3)
    return call.data.viewed(blocks.reshape(call.sizes))


@reads(Family.PADDING, "Pad")
def _pad(call: Call) -> Tensor:
    data, chosen, value = call.data, call.optional(3), call.optional(2, "value")
    widths = np.zeros((2, data.places.ndim + 1), int)
    widths[:, slice(None) if chosen is None else chosen] = call.constant(1, "pads").reshape(2, -1)
    rules.ONE_SAMPLE.check(not widths[:, 0].any())
    if (mode := call.options.get("mode", "constant")) != "constant":
        return data.viewed(np.pad(data.places, widths.T[1:], mode))
    return padded(
        call.builder, data, widths.T[1:], 0.0 if value is None else value.item(), _channel_axis(data)
    )


@reads(Family.CONCATENATION, "Concat")
def _concat(call: Call) -> Tensor:
    rules.VARYING_PARTS.check(len(call.tensors) == len(call.operands))
    return joined(
        call.builder, call.tensors, call.own_axis(call.options["axis"]), _channel_axis(call.tensors[0])
    )


def _channel_axis(tensor: Tensor) -> int:
    """Graphs from Keras have their channels last between the layers."""
    places = tensor.places
    is_last = places.shape[0] != tensor.channels and places.size == math.prod(tensor.extent)
    return -1 if is_last and np.array_equal(places, channels_last(places.shape)) else 0

"""Operations on each element alone."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..graph import Graph
from ..layers import Quantizer
from ..lines import Line, Value
from .common import Operand, as_array, rule


@rule("quantized")
def _quantized(graph: Graph, x: Value, quantizer: Quantizer) -> Value:
    step, zero = quantizer.step, quantizer.zero_code
    nodes = [graph.quantized(line, 1 / step, quantizer.offset, quantizer.top_code) for line in x.lines]
    lines = tuple(Line.of(node, node.type.shape, step, -zero * step) for node in nodes)
    return replace(x, lines=(graph.joined(lines),))


@rule("batch_norm")
def _batch_norm(
    graph: Graph,
    x: Value,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    require(not training, "it normalises by each batch's statistics; it must track running ones")
    slope = as_array(1 if weight is None else weight) / np.sqrt(as_array(running_var) + eps)
    intercept = as_array(0 if bias is None else bias) - slope * as_array(running_mean)
    shape = (-1, *[1] * (len(x.tensor_shape) - 1))
    return _scaled(graph, x, slope.reshape(shape), intercept.reshape(shape))


@rule("add radd iadd")
def _add(graph: Graph, x: Operand, other: Operand, *, alpha: float = 1) -> Value:
    if not isinstance(other, Value):
        return _scaled(graph, x, 1, alpha * as_array(other))
    if not isinstance(x, Value):
        return _scaled(graph, other, alpha, as_array(x))
    require(
        x.shape == other.shape and (x.order is other.order or np.array_equal(x.indices, other.indices)),
        f"it adds maps that differ in shape or layout: {x.shape} and {other.shape}, channels last",
    )
    first, second = (
        lines[0] if len(lines) == 1 and lines[0].is_plain else graph.joined(lines)
        for lines in (x.lines, other.lines)
    )
    slopes, intercept = np.vstack([first.slopes, alpha * second.slopes]), alpha * second.intercept
    return replace(
        x, lines=(Line(first.sources + second.sources, slopes, first.intercept + intercept, x.shape),)
    )


@rule("sub isub")
def _sub(graph: Graph, x: Operand, other: Operand, *, alpha: float = 1) -> Value:
    return _add(graph, x, other, alpha=-alpha)


@rule("rsub")
def _rsub(graph: Graph, x: Operand, other: Operand) -> Value:
    return _sub(graph, other, x)


@rule("mul rmul imul neg")
def _mul(graph: Graph, x: Operand, other: Operand = -1) -> Value:
    x, other = (x, other) if isinstance(x, Value) else (other, x)
    return _scaled(graph, x, as_array(other), 0)


@rule("div truediv itruediv idiv")
def _div(graph: Graph, x: Operand, other: Operand) -> Value:
    return _scaled(graph, x, 1 / as_array(other), 0)


def _scaled(graph: Graph, x: Operand, factor: Array | float, addend: Array | float) -> Value:
    assert isinstance(x, Value)
    ends = np.cumsum([line.shape[-1] for line in x.lines])[:-1]
    factors, addends = (np.split(_by_channel(x, np.asarray(part)), ends) for part in (factor, addend))
    lines = (graph.coded(line) if line.is_clamped else line for line in x.lines)
    return replace(x, lines=tuple(map(Line.times, lines, factors, addends)))


def _by_channel(x: Value, constant: Array) -> Array:
    require(np.isfinite(constant).all(), "its numbers are not finite")
    shape = (1, *x.tensor_shape)
    require(np.broadcast_shapes(constant.shape, shape) == shape, "its constant changes the shape of the map")
    spread = x.in_model_order(np.broadcast_to(constant, shape))
    first = spread[(0,) * (spread.ndim - 1)]
    require((spread == first).all(), "it scales or shifts each position on its own; only channels may differ")
    return first.astype(np.float64)


@rule("clamp clip")
def _clamp(graph: Graph, x: Value, min: float | None = None, max: float | None = None) -> Value:
    limits = [
        as_array(limit) for limit in (-math.inf if min is None else min, math.inf if max is None else max)
    ]
    require(all(limit.size == 1 for limit in limits), "its limits must be single numbers")
    return replace(x, lines=tuple(_held(line, *(limit.item() for limit in limits)) for line in x.lines))


def _held(line: Line, low: float, high: float) -> Line:
    if line.node:
        ends = line.intercept + line.slopes * [[0], [line.node.top]]
        if low <= ends.min() and ends.max() <= high:
            return line
    least, most = np.clip(line.bounds, low, high).tolist()
    return replace(line, bounds=(least, most))


@rule("relu")
def _relu(graph: Graph, x: Value, inplace: bool = False) -> Value:
    return _clamp(graph, x, 0)


@rule("relu6")
def _relu6(graph: Graph, x: Value, inplace: bool = False) -> Value:
    return _clamp(graph, x, 0, 6)


@rule("hardtanh")
def _hardtanh(
    graph: Graph, x: Value, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Value:
    return _clamp(graph, x, min_val, max_val)


@rule("dropout dropout1d dropout2d alpha_dropout feature_alpha_dropout")
def _dropout(graph: Graph, x: Value, p: float = 0.5, training: bool = True, inplace: bool = False) -> Value:
    require(not training or p == 0, "it drops nodes in evaluation too; pass training=self.training")
    return x


@rule("contiguous clone detach float double to cpu type_as")
def _unchanged(graph: Graph, x: Operand, *arguments: Any, **options: Any) -> Value:
    assert isinstance(x, Value)
    return x


@rule("softmax log_softmax")
def _ending(graph: Graph, x: Value, *arguments: Any, **options: Any) -> Value:
    return replace(x, ending=graph.place)


@rule("sigmoid")
def _sigmoid(graph: Graph, x: Value) -> Value:
    return replace(x, ending=graph.place, ends_in_sigmoid=True)

"""A graph's outputs as scores or codes of the model."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import NodeProto

from bitvgg_golden import SCORE_BITS, AveragePool, Dense, Output, Requantizer
from bitvgg_golden.maps import Array, MapType
from bitvgg_golden.ports import DTYPES

from .fitting import fit_integer_scores, fit_real_scores
from .grid import Grid
from .network import Made, Meaning, Network, Witness, frozen_by, unchanged, with_fields
from .nodes import Refusal
from .operators.weighted import dense
from .steps import Step
from .tensors import Coded, Joined, Sum, Tensor, channels_first, channels_last


def make_output(
    network: Network,
    node: NodeProto,
    tensor: Tensor,
    port: Output,
    terms: Requantizer | None,
    is_scores: bool,
) -> Output:
    """`port` has the graph's name and type for the output of `node`. `terms` are an export's own.

    If it `is_scores`, a lone logit becomes two classes.
    """
    if tensor.border:
        raise Refusal(
            tensor.border.node,
            "its padding is part of an output",
            "pad only for a convolution or a pool with a window",
        )
    orders = [
        np.array_equal(tensor.places.ravel(), order(tensor.shape).ravel())
        for order in (channels_last, channels_first)
    ]
    if not any(orders):
        advice = "end the graph at the layer before it, and rearrange the output yourself"
        raise Refusal(node, "its output has its channels neither first nor last", advice)
    port = replace(port, shape=tensor.places.shape, channels_first=not orders[0])
    if _needs_dense(tensor):
        tensor = replace(
            dense(network, node, tensor, np.eye(tensor.channels)), name=tensor.name, places=tensor.places
        )

    origin = tensor.origin
    bent = [action.node for action in tensor.actions if not (isinstance(action, Step) and action.affine)]
    if isinstance(origin, Sum) and not bent:
        return _scores(network, tensor, origin, port, terms, is_scores)
    if tensor.levels() is None and isinstance(origin, Joined):
        raise Refusal(
            origin.node, "it joins unquantized outputs", "make each an output of its own, or quantize it"
        )
    if tensor.levels() is None:
        advice = "remove it, or end the graph in a quantizer of at most 8 bits"
        raise Refusal(
            next(iter(bent), node), "after the last layer, the engine only scales and shifts", advice
        )
    coded = network.codes(tensor)
    spacing, zero = coded.grid.spacing, -coded.grid.origin
    if terms or not coded.number or np.ptp(spacing) or np.ptp(zero) or spacing.min() < 0:
        return _scores(
            network, tensor.restarted(coded, tensor), unchanged(node, coded), port, terms, is_scores
        )
    _require_change(coded)
    return replace(port, source=coded.number, scale=spacing.item(0), zero=zero.item(0))


def port_type(dtype: np.dtype[Any]) -> str:
    return dtype.name if dtype.name in DTYPES else "float32"


def _needs_dense(tensor: Tensor) -> bool:
    """A classifier's scores are one flat row, which only a fully connected layer gives."""
    origin = tensor.origin
    can = tensor.has_quantizer or (isinstance(origin, Sum) and isinstance(origin.layer, AveragePool))
    return can and tensor.places.size == tensor.channels and (len(tensor.shape) == 3 or tensor.channels == 1)


def _scores(
    network: Network, tensor: Tensor, total: Sum, port: Output, terms: Requantizer | None, is_scores: bool
) -> Output:
    reach = total.layer.reach(
        *(MapType(total.source_shape or tensor.shape, source.bits) for source in total.sources)
    )
    is_exact = terms is not None
    if terms:
        terms, scale = fit_integer_scores(total, tensor.steps, terms), 1.0
    else:
        terms, scale = fit_real_scores(total, tensor.steps, reach)
    layer = with_fields(total.layer, requantizer=terms, bits=SCORE_BITS)
    if isinstance(layer, Dense) and tensor.channels == 1 and is_scores:
        layer, port = _behind_zero(layer), replace(port, first_channel=1)
    column = np.ones((tensor.channels, 1))
    grid = Grid(scale * column, 0 * column, column)
    meaning = None if is_exact else Meaning(total, tensor.steps, grid)
    if number := network.append(Made(total.node, layer, meaning), total.sources):
        network.witnesses[number] = Witness(replace(tensor, name=port.name), grid)
    blame = frozen_by(total.sources) or (None if terms.multiplier.any() else total.node)
    _require_change(Coded(number, grid, SCORE_BITS, blame))
    return replace(port, source=number or 0, scale=scale)


def _behind_zero(layer: Dense) -> Dense:
    """A lone logit becomes the second of two scores, so that the best score is the class."""

    def padded(term: Array) -> Array:
        return np.pad(term, (1, 0))

    terms = layer.requantizer
    both = Requantizer(padded(terms.multiplier), padded(terms.addend), terms.shift.repeat(2))
    return replace(layer, weights=layer.weights.repeat(2, axis=0), requantizer=both)


def _require_change(coded: Coded) -> None:
    if coded.frozen_by:
        advice = "look for a scale of zero, or a 1-bit QuantReLU, which is always +1: use QuantIdentity there"
        raise Refusal(coded.frozen_by, "its output cannot change, so nor can the network's", advice)

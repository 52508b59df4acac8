"""A source's outputs as scores or codes of the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden import SCORE_BITS, AveragePool, Conv, Dense, Multiply, Output, Requantizer
from bitvgg_golden.maps import Array

from . import rules
from .builder import Builder, unchanged, unit_terms, with_fields
from .coding import codes, sealed
from .fitting import fit_scores
from .grid import Grid
from .operations.arranging import as_pixels, flat, whole
from .operations.products import fully_connected
from .rounding.float32 import fit_integer_scores, fit_real_scores
from .steps import Step, as_line
from .tensors import Coded, Joined, Meaning, Node, Shortcut, Sum, Tensor, channels_first, channels_last

End = tuple[Node, Output]


def output(
    builder: Builder,
    tensor: Tensor,
    port: Output,
    *,
    splits_logit: bool = False,
    integer_terms: Sequence[Array] | None = None,
) -> End:
    """The map that holds `tensor`, and `port` with how to read it.

    If it `splits_logit`, a lone score becomes two classes. The source may apply `integer_terms` itself.
    """
    if builder.calibrator and not _is_weighted_sum(tensor):
        tensor = sealed(builder, tensor)
    rules.PLAIN_SCORES.check(tensor.levels() is not None or (tensor.is_whole and not tensor.border))
    name, tensor = tensor.name, whole(builder, tensor)
    if (
        not any(_orders(tensor))
        and tensor.channels not in tensor.places.shape
        and tensor.levels() is not None
    ):
        tensor = as_pixels(builder, tensor)
    is_last, is_first = _orders(tensor)
    rules.CHANNELS_AT_AN_END.check(is_last or is_first)
    port = replace(port, shape=tensor.places.shape, channels_first=not is_last)
    if not builder.is_exact and _needs_dense(tensor):
        tensor = fully_connected(builder, tensor, np.eye(tensor.channels)).viewed(tensor.places)
    tensor, origin = replace(tensor, name=name), tensor.origin

    # The engine's products are always codes.
    if not (isinstance(origin, Sum) and tensor.is_affine) or isinstance(origin.layer, Multiply):
        if tensor.levels() is None:
            bends = (one.label for one in tensor.actions if not (isinstance(one, Step) and one.is_affine))
            raise rules.PLAIN_SCORES.refusal(
                origin.label if isinstance(origin, Joined | Shortcut) else next(bends, "")
            )
        coded = codes(builder, tensor)
        spacing, zero = coded.grid.spacing, 0.0 - coded.grid.origin
        if coded.node.layer and not (integer_terms or np.ptp(spacing) or np.ptp(zero) or spacing.min() < 0):
            return coded.node, replace(port, scale=spacing.item(0), zero=zero.item(0))
        tensor, origin = tensor.restarted(coded), unchanged(builder.label, coded)
    return _scores(builder, tensor, origin, port, splits_logit, integer_terms)


def as_class_scores(builder: Builder, tensor: Tensor, port: Output, even_odds: int) -> End:
    """An output of codes as one row. A lone logit comes behind its constant code of `even_odds`."""
    if tensor.places.size == 1:
        layer = Dense(np.array([[0], [1]], np.int8), unit_terms(2, np.array([even_odds, 0])), 8)
        node, port = output(builder, tensor, port)
        return builder.add(layer, [node]), replace(port, first_channel=1)
    return output(builder, tensor if tensor.channels == tensor.places.size else flat(builder, tensor), port)


def require_change(node: Node) -> None:
    rules.CHANGING_OUTPUT.check(not node.frozen_by, node.frozen_by)


def _orders(tensor: Tensor) -> list[bool]:
    places = tensor.places.ravel()
    return [np.array_equal(places, order(tensor.shape).ravel()) for order in (channels_last, channels_first)]


def _is_weighted_sum(tensor: Tensor) -> bool:
    """Which the engine gives as scores, whatever its numbers are."""
    has_weights = isinstance(tensor.origin, Sum) and isinstance(tensor.origin.layer, Conv | Dense)
    return has_weights and tensor.is_affine and tensor.is_whole and not tensor.border and any(_orders(tensor))


def _needs_dense(tensor: Tensor) -> bool:
    """A classifier's scores are one flat row, which only a fully connected layer gives."""
    origin = tensor.origin
    can = tensor.has_quantizer or (isinstance(origin, Sum) and isinstance(origin.layer, AveragePool))
    return can and tensor.places.size == tensor.channels and (len(tensor.shape) == 3 or tensor.channels == 1)


def _scores(
    builder: Builder,
    tensor: Tensor,
    total: Sum,
    port: Output,
    splits_logit: bool,
    integer_terms: Sequence[Array] | None,
) -> End:
    with builder.blaming(total.label):
        if integer_terms:
            terms, scale = fit_integer_scores(total, tensor.steps, integer_terms), 1.0
        elif builder.is_exact and (line := as_line(tensor.steps, total.line)):
            terms, scale = fit_scores(np.ravel(line.slope), np.ravel(line.intercept), total.whole_reach)
        else:
            terms, scale = fit_real_scores(total, tensor.steps)
    layer = with_fields(total.layer, requantizer=terms, bits=SCORE_BITS)
    if isinstance(layer, Dense) and tensor.channels == 1 and splits_logit:
        layer, port = _behind_zero(layer), replace(port, first_channel=1)
    grid = Grid.even(tensor.channels, 1, scale)
    meaning = None if integer_terms else Meaning(total, tensor.steps, grid)
    node = builder.add(layer, [source.node for source in total.sources], total.label, meaning)
    builder.witnesses[node] = replace(tensor.restarted(Coded(node, grid)), name=port.name)
    return node, replace(port, scale=scale)


def _behind_zero(layer: Dense) -> Dense:
    """A lone logit becomes the second of two scores, so that the best score is the class."""
    terms = layer.requantizer
    both = Requantizer(np.pad(terms.multiplier, (1, 0)), np.pad(terms.addend, (1, 0)), terms.shift.repeat(2))
    return replace(layer, weights=layer.weights.repeat(2, axis=0), requantizer=both)

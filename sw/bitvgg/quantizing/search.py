"""Trying calibrations, on samples alone, until one loses little."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from bitvgg_golden import Add
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

from ..importing.agreement import Agreement
from ..importing.loss import SMALL_LOSS, unlabelled_loss
from ..importing.samples import HELD_OUT_EVERY, are_held_out
from ..importing.source import ConversionPlan
from ..lowering.calibration.methods import CALIBRATIONS
from ..progress import progress_bar
from .conversion import FloatGraph, QuantizedConversion

# A later calibration is slower or clips more, and few samples judge roughly, so it must lose clearly less.
CLEARLY_LESS = 0.8


def quantize(graph: FloatGraph, plan: ConversionPlan) -> QuantizedConversion:
    """Of the calibrations that it tries, the one whose outputs lie nearest to the float network's."""
    samples = plan.calibration
    assert samples is not None
    require(np.isfinite(samples).all() and samples.any(), "the samples must be finite, and not all zero")
    require(
        len(samples) >= HELD_OUT_EVERY,
        f"a float network needs at least {HELD_OUT_EVERY} samples, as some must judge the scales that the"
        " others set; give a hundred if you can",
    )
    is_held = are_held_out(len(samples))
    setting, held_out = samples[~is_held], samples[is_held]
    tried = []
    for method in progress_bar(CALIBRATIONS, desc="calibrating", delay=1, leave=False):
        conversion = QuantizedConversion.of(graph, plan, method, setting, held_out)
        if not (method.by_channel or any(isinstance(layer, Add) for layer in conversion.model.layers)):
            continue  # It would be no quicker than the next, which loses less.
        agreement = _judged(conversion, held_out, plan.scores)
        tried.append((agreement.variance_lost, method, conversion))
        if agreement.problem or unlabelled_loss(agreement, plan.scores is not None) <= SMALL_LOSS:
            break
    _, best, conversion = reduce(lambda kept, new: new if new[0] < CLEARLY_LESS * kept[0] else kept, tried)
    judges = counted(len(held_out), "other sample")
    table = [f"{' *'[method is best]} {lost:6.2f}%  {method.name}" for lost, method, _ in tried]
    heading = (
        f"Quantized to 8 bits on {counted(len(setting), 'sample')}. On {judges}, this much of the output's"
        " variance is lost:"
    )
    return replace(conversion, notes=[heading, *table])


def _judged(conversion: QuantizedConversion, values: Array, scores: int | None) -> Agreement:
    model, agreement = conversion.model, Agreement("", is_exact=False)
    assert model.source_input
    # A tail may come between the source's outputs and the model's.
    scores = None if model.tail else scores
    for runs in conversion.compare(values, model.source_input.codes(values, model.input_shape), agreement):
        agreement.add(runs, model, scores)
    return agreement

"""Compares every layer of a model with LiteRT's reference kernels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bitvgg_golden import Model, trace
from bitvgg_golden.maps import Array

from ..importing.agreement import Agreement, TailRuns, WholeRuns
from .edges import GraphOutput
from .graph import StoredGraph, StoredTensor
from .reference import reference_values


def compare_layers(
    agreement: Agreement,
    model: Model,
    graph: StoredGraph,
    checks: Mapping[StoredTensor, tuple[int, Array]],
    ends: Sequence[StoredTensor],
    outputs: Sequence[GraphOutput],
    fed: Array,
    codes: Array,
) -> Iterator[WholeRuns]:
    """`checks` has each tensor's map and places, and `ends` are the model's outputs.

    LiteRT is `fed` what the model reads as `codes`.
    """
    decided = [output for output in outputs if output.is_vector and output.ending.decides]
    # The file need not state the shapes in a tail.
    forms = zip(outputs, model.tail.outputs, strict=True) if model.tail else ()
    finals = [replace(output.tensor, shape=form.shape) for output, form in forms]
    logits = (tensor for output in decided for tensor in (output.tensor, output.final))
    tensors = list(dict.fromkeys([*checks, *ends, *logits, *finals]))
    names, done = ("the input", *model.layer_names), 0
    for values in reference_values(graph.content, fed, tensors, graph.is_float):
        theirs = dict(zip(tensors, values, strict=True))
        chunk = codes[done : done + len(values[0])]
        maps = [chunk, *trace(model, chunk)]
        for tensor, (number, places) in checks.items():
            wanted = theirs[tensor].view(np.uint8) ^ np.uint8(-tensor.least)
            wrong = np.count_nonzero(maps[number].reshape(len(chunk), -1)[:, places.ravel()] != wanted)
            place = f"{names[number]}, which is {graph.maker(tensor) or 'its input'}" if wrong else ""
            agreement.count(place, wanted.size, 0, wrong)
        yield WholeRuns(
            [maps[port.source] for port in model.results],
            [theirs[tensor] for tensor in ends],
            [(one.ending, one.tensor.real(theirs[one.tensor]), theirs[one.final]) for one in decided],
            TailRuns([theirs[tensor] for tensor in ends], [theirs[tensor] for tensor in finals]),
        )
        done += len(chunk)

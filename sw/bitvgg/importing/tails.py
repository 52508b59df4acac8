"""A tail as the model keeps it. Running it shows what it gives, and whether it is mere layout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bitvgg_golden import SCORE_BITS, BitvggError, Model, Tail
from bitvgg_golden.maps import Array

from ..tails.process import RuntimeProcess

# Enough to show a layout every code at every place, unless it is very large.
VALUES_TRIED = 2**23
# A value that is quantized and restored may move by a rounding error.
FLOAT_SLACK = 1e-5


class HostWork(NamedTuple):
    """Why a model has a tail, and its `share` of the graph's multiplications."""

    causes: Sequence[str]
    share: float


def completed_tail(model: Model, draft: Tail, graph: bytes, may_be_layout: bool) -> Tail:
    """With the shape and type of each output, and with either their places or the `graph`."""
    ports = {port.name: port for port in model.outputs}
    with closing(RuntimeProcess(draft.runtime, graph)) as process:
        samples = _samples(model, draft.inputs, 256 if may_be_layout else 2)
        made = process.run(samples)
        places = _places(process, samples, made) if may_be_layout else None
    own, outputs = zip_longest(made, places or ()), []
    for output in draft.outputs:
        if port := ports.get(output.name):
            values, picked = port.values(np.zeros((1, *model.shapes[port.source]))), None
        else:
            values, picked = next(own)
        if not values.size or values.dtype.kind not in "biuf":
            raise BitvggError(f"the output {output.name!r} holds no numbers; leave it out with --outputs")
        outputs.append(replace(output, shape=values.shape[1:], dtype=values.dtype.name, places=picked))
    if places:
        return replace(draft, outputs=outputs, runtime="numpy")
    return replace(draft, outputs=outputs, graph=np.frombuffer(graph, np.uint8))


def differences(ours: Array, theirs: Array, is_exact: bool) -> int:
    """How many values differ. Where the source is not exact, floats have their last digits free."""
    if ours.size != theirs.size or ours.dtype != theirs.dtype:
        return theirs.size
    ours, is_float = ours.reshape(theirs.shape), theirs.dtype.kind == "f"
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs)) if is_float else ours == theirs
    if is_float and not is_exact:
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        same |= np.isclose(ours, theirs, 0, FLOAT_SLACK * largest)
    return int(np.count_nonzero(~same))


def _samples(model: Model, names: Sequence[str], most: int) -> list[Array]:
    """A batch for each of those outputs. Each place counts through the codes from one of its own."""
    ports = [next(port for port in model.outputs if port.name == name) for name in names]
    maps, generator = [model.maps[port.source] for port in ports], np.random.default_rng(0)
    size = sum(port.size(made) for port, made in zip(ports, maps, strict=True))
    count = min(most, max(2, VALUES_TRIED // size))

    def batches() -> Iterator[Array]:
        for port, made in zip(ports, maps, strict=True):
            codes = 256 if made.bits == SCORE_BITS else made.top_code + 1
            steps = np.arange(count).reshape(-1, *[1] * len(made.shape))
            yield port.values((generator.integers(codes, size=made.shape) + steps) % codes)

    return list(batches())


def _places(process: RuntimeProcess, samples: Sequence[Array], made: Sequence[Array]) -> list[Array] | None:
    """Where each output's values come from, if they are copies. Each run shows one bit of every place."""
    ends = np.cumsum([batch[0].size for batch in samples])
    own = np.split(np.arange(ends[-1], dtype=np.int32), ends[:-1])
    places = [np.zeros(batch.shape[1:], np.int32) for batch in made]
    for bit in range(int(ends[-1] - 1).bit_length()):
        pairs = zip(samples, own, strict=True)
        mixed = [
            np.where((at >> bit & 1).reshape(batch[:1].shape), batch[1], batch[0]) for batch, at in pairs
        ]
        for found, now, first in zip(places, process.run(mixed), made, strict=True):
            found |= (now[0] != first[0]).astype(np.int32) << bit
    joined = np.hstack([batch.reshape(len(batch), -1) for batch in samples])
    for found, wanted in zip(places, made, strict=True):
        copied = joined.take(found, axis=1, mode="clip").astype(wanted.dtype)
        if found.max(initial=0) >= ends[-1] or differences(copied, wanted, is_exact=False):
            return None
    return places

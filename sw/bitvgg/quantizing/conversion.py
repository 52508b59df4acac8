"""One quantization of a float network, and how it compares with that network."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bitvgg_golden import Input, Model
from bitvgg_golden.maps import Array

from ..conventions import has_picture_shape
from ..importing.agreement import Agreement, Spread, WholeRuns
from ..importing.source import ConversionPlan, InputForm
from ..importing.tails import HostWork
from ..lowering.builder import Builder
from ..lowering.calibration.calibrator import Calibrator
from ..lowering.calibration.methods import Calibration
from ..lowering.calibration.sampled_input import SampledInput
from ..lowering.calibration.twin import FloatTwin, Maps
from ..lowering.inputs import input_places
from ..lowering.tensors import Node, Tensor
from ..progress import progress_bar

# Input values that the runtime is given at once, and that go through the twin, which keeps every map.
_VALUES_AT_ONCE, _TWIN_VALUES = 2**22, 2**16
# How far float32's own errors may take the twin from the runtime, as a share of the largest output.
_TWIN_SLACK = 1e-3


class Lowered(Protocol):
    """A `model` of `nodes`, with any tail. `compare` is a `Conversion`'s, and need count nothing inside."""

    @property
    def model(self) -> Model: ...

    @property
    def nodes(self) -> Sequence[Node]: ...

    @property
    def host_work(self) -> HostWork | None: ...

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]: ...


class FloatGraph(Protocol):
    """What a front end supplies of a float network."""

    @property
    def form(self) -> InputForm: ...

    def lowered(self, builder: Builder, first: Tensor, plan: ConversionPlan) -> Lowered:
        """From the input `first` on, whose codes are the model's input bytes."""


@dataclass(frozen=True, eq=False)
class QuantizedConversion:
    """`held_out` are inputs of the network that set no scale."""

    model: Model
    lowered: Lowered
    twin: FloatTwin
    held_out: Array
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, graph: FloatGraph, plan: ConversionPlan, method: Calibration, samples: Array, held_out: Array
    ) -> QuantizedConversion:
        form, calibrator = graph.form, Calibrator(method)
        port = Input(form.sizes, np.empty((1, 0)), form.channels_first, False, form.dtype)
        levels = np.tile(form.coding.levels, (form.shape[2], 1)) if form.coding else plan.pixel_values
        given = SampledInput(
            calibrator, port.as_maps(samples, form.shape), levels, has_picture_shape(form.shape)
        )
        first = given.tensor(input_places(form.shape, form.sizes, form.channels_first))
        lowered = graph.lowered(calibrator.builder, first, plan)
        assert given.coded
        model = replace(lowered.model, source_input=replace(port, thresholds=given.thresholds))
        return cls(model, lowered, FloatTwin(lowered.nodes, given.coded.grid, calibrator.roundings), held_out)

    @property
    def host_work(self) -> HostWork | None:
        return self.lowered.host_work

    @property
    def real_steps(self) -> list[tuple[float, float]]:
        return [(port.scale, port.zero) for port in self.model.results]

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        """Rounding hides a small fault, so the first inputs also go through the layers without it."""
        step = max(1, _VALUES_AT_ONCE // values[0].size)
        for part in (slice(start, start + step) for start in range(0, len(values), step)):
            for runs in self.lowered.compare(values[part], codes[part], agreement):
                if not agreement.inputs:
                    self._compare_twin(values[: len(runs.ours[0])], runs.theirs, agreement)
                yield runs

    def losses(self) -> list[tuple[str, float]]:
        """For each layer, the points of the outputs' variance that are lost if it alone is rounded."""
        exact = self.twin.run(self._as_maps(self.held_out, least=2))
        wanted, points = self._outputs(exact), {}
        for node in progress_bar(self.twin.rounding_nodes, desc="finding the loss", delay=1, leave=False):
            pairs = zip(self._outputs(self.twin.with_rounding(exact, node)), wanted, strict=True)
            points[node] = max(Spread().with_rows(*pair).points_lost for pair in pairs)
        return sorted(((node.label, lost) for node, lost in points.items()), key=lambda pair: -pair[1])

    def _compare_twin(self, values: Array, theirs: Sequence[Array], agreement: Agreement) -> None:
        outputs = self._outputs(self.twin.run(self._as_maps(values, least=1)))
        for port, ours, wanted in zip(self.model.results, outputs, theirs, strict=True):
            wanted = wanted[: len(ours)].reshape(ours.shape)
            is_near = np.abs(ours - wanted) <= _TWIN_SLACK * np.abs(wanted).max() + port.scale
            place = f"the layers of {port.name!r}, before any rounding"
            agreement.count(place, ours.size, 0, int(np.count_nonzero(~is_near)))

    def _as_maps(self, values: Array, least: int) -> Array:
        shape, port = self.model.input_shape, self.model.source_input
        assert port
        return port.as_maps(values[: max(least, _TWIN_VALUES // math.prod(shape))], shape)

    def _outputs(self, maps: Maps) -> list[Array]:
        values = (port.values(maps[self.twin.nodes[port.source]]) for port in self.model.results)
        return [one.reshape(len(one), -1) for one in values]

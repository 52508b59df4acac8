"""How a model compares with its source runtime: inside, at its outputs, and with the whole graph's answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bitvgg_golden import Model, Output
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

from ..outputs import softmax
from ..tails import final_outputs, run_tail
from .endings import Ending
from .tails import differences


class TailRuns(NamedTuple):
    """The whole graph, on the first few inputs: its tensors at the model's outputs, and its `finals`."""

    given: Sequence[Array]
    finals: Sequence[Array]


class WholeRuns(NamedTuple):
    """For a few inputs, each output: the model's codes, and the runtime's tensor ahead of its endings.

    `answers` has each ending of a vector, with the runtime's real logits and the file's own output for them.
    """

    ours: Sequence[Array]
    theirs: Sequence[Array]
    answers: Sequence[tuple[Ending, Array, Array]]
    tail: TailRuns | None = None


class Spread(NamedTuple):
    """Of one output over so many `rows`: the model's squared `errors`, and the runtime's sums by element."""

    rows: int = 0
    errors: float = 0.0
    sums: Array | float = 0.0
    squares: Array | float = 0.0

    def with_rows(self, ours: Array, theirs: Array) -> Spread:
        theirs = theirs.astype(np.float64)
        errors, squares = float(np.square(ours - theirs).sum()), np.square(theirs).sum(axis=0)
        return Spread(
            self.rows + len(ours),
            self.errors + errors,
            self.sums + theirs.sum(axis=0),
            self.squares + squares,
        )

    @property
    def points_lost(self) -> float:
        """The errors, in percent of the output's variance from input to input. One input counts from zero."""
        variance = float(np.sum(self.squares - (self.rows > 1) * np.square(self.sums) / self.rows))
        return 100 * self.errors / variance if self.errors < variance else 100.0 * (self.errors != 0)


@dataclass
class Agreement:
    """Of `values` compared, `rounded` differ within float32 rounding, and `mismatches` differ beyond it.

    The rest compares whole runs. `identical` counts the inputs whose outputs are equal in every value, and
    `ties` the predictions that differ between two classes to which the model gives one score. In the
    runtime's probabilities, its classes have `leads` over the runners-up, and `leads_lost` over the model's.
    """

    runtime: str
    is_exact: bool
    inputs: int = 0
    values: int = 0
    rounded: int = 0
    mismatches: int = 0
    first_mismatch: str | None = None
    changed_answers: int = 0
    identical: int = 0
    graph_predictions: Array = field(default_factory=lambda: np.empty(0, np.int64))
    model_predictions: Array = field(default_factory=lambda: np.empty(0, np.int64))
    ties: int = 0
    leads: float = 0.0
    leads_lost: float = 0.0
    largest_difference: float = 0.0
    largest_output: float = 0.0
    varies: bool = False
    spreads: dict[Output, Spread] = field(default_factory=dict)
    _first_outputs: Sequence[Array] = ()

    @property
    def same_predictions(self) -> int:
        return int((self.graph_predictions == self.model_predictions).sum())

    @property
    def percent(self) -> float | None:
        """The share of equal outputs for an exact runtime, or else of equal predictions if they varied."""
        if self.changed_answers:
            return None
        if self.is_exact:
            return 100 * self.identical / self.inputs
        has_answers = self.varies and self.graph_predictions.size
        return 100 * self.same_predictions / self.inputs if has_answers else None

    @property
    def variance_lost(self) -> float:
        """In points, of the output that loses most."""
        return max(spread.points_lost for spread in self.spreads.values())

    def accuracies(self, labels: Array | None) -> list[float]:
        """The model's and its runtime's, if the first inputs have `labels`."""
        both = self.model_predictions, self.graph_predictions
        if labels is None or not both[0].size:
            return []
        return [100 * int((predictions[: len(labels)] == labels).sum()) / len(labels) for predictions in both]

    @property
    def problem(self) -> str | None:
        if self.mismatches:
            differ = "differs" if self.mismatches == 1 else "differ"
            return (
                f"{self.mismatches:,} of {counted(self.values, 'value')} {differ} from {self.runtime}"
                f"{'' if self.is_exact else ' beyond rounding'}, first after {self.first_mismatch}"
            )
        if self.changed_answers:
            return (
                f"the whole graph gives another answer than its last layer on {self.changed_answers:,}"
                " inputs, so its ending cannot be dropped; end the graph before it, with --outputs"
            )
        return None

    def count(self, place: str, values: int, rounded: int, mismatches: int) -> None:
        self.values += values
        self.rounded += rounded
        self.mismatches += mismatches
        self.first_mismatch = self.first_mismatch or (place if mismatches else None)

    def add(self, runs: WholeRuns, model: Model, scores: int | None) -> None:
        """Predictions are those of output number `scores`, if it is a vector of several."""
        count, ports = len(runs.ours[0]), model.results
        self.inputs += count
        self._first_outputs = self._first_outputs or [theirs[0].copy() for theirs in runs.theirs]
        same = np.ones(count, bool)
        for port, ours, theirs, first in zip(ports, runs.ours, runs.theirs, self._first_outputs, strict=True):
            wanted = theirs.reshape(count, -1).astype(np.float64)
            values = port.values(ours).reshape(count, -1)
            differences = np.abs(values - wanted)
            self.spreads[port] = self.spreads.get(port, Spread()).with_rows(values, wanted)
            same &= ~differences.any(axis=1)
            self.largest_difference = max(self.largest_difference, float(differences.max()))
            self.largest_output = max(self.largest_output, float(np.abs(wanted).max()))
            self.varies |= bool((theirs != first).any())
        self.identical += int(same.sum())
        self.changed_answers += sum(ending.changed_answers(*pair) for ending, *pair in runs.answers)
        if scores is not None:
            self._add_predictions(runs.ours[scores], runs.theirs[scores], ports[scores])
        if runs.tail:
            self._add_tail(model, runs.ours, runs.tail)

    def _add_tail(self, model: Model, codes: Sequence[Array], runs: TailRuns) -> None:
        """As each layer is, it is given the runtime's own tensors, which an exact model's equal."""
        if not model.tail:
            return
        made = ours = final_outputs(model, [part[: len(runs.given[0])] for part in codes])
        if not self.is_exact:
            pairs = zip(model.results, runs.given, strict=True)
            made = run_tail(model.tail, {port.name: given.astype(port.dtype) for port, given in pairs})
        for output, mine, whole, theirs in zip(model.tail.outputs, made, ours, runs.finals, strict=True):
            if output.name not in (port.name for port in model.results):
                wrong = differences(mine, theirs, self.is_exact)
                self.count(f"the tail, at {output.name!r}", theirs.size, 0, wrong)
            if whole.size == theirs.size:
                pair = np.nan_to_num(np.array([whole.ravel(), theirs.ravel()], np.float32)).astype(np.float64)
                self.largest_difference = max(self.largest_difference, float(np.ptp(pair, axis=0).max()))
                self.largest_output = max(self.largest_output, float(np.abs(pair[1]).max()))

    def _add_predictions(self, ours: Array, theirs: Array, port: Output) -> None:
        count = len(ours)
        if ours[0].size == ours.shape[-1] > 1:
            ours, theirs = ours.reshape(count, -1), theirs.reshape(count, -1)
            # The constant ahead of a lone logit, in the runtime's terms.
            zero = (ours[:, : port.first_channel] - np.float64(port.zero)) * port.scale
            logits = np.hstack([zero, theirs])
            by_graph, by_model = logits.argmax(axis=1), ours.argmax(axis=1)
            self._add_leads(logits, by_model)
            self.graph_predictions = np.append(self.graph_predictions, by_graph)
            self.model_predictions = np.append(self.model_predictions, by_model)
            is_best = ours[np.arange(count), by_graph] == ours.max(axis=1)
            self.ties += int(np.count_nonzero(is_best & (by_graph != by_model)))

    def _add_leads(self, logits: Array, by_model: Array) -> None:
        chances = softmax(logits)
        second, first = np.sort(chances, axis=1)[:, -2:].T
        self.leads += float((first - second).sum())
        self.leads_lost += float((first - chances[np.arange(len(chances)), by_model]).sum())

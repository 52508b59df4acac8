"""What quantizing a float network has lost, and whether that may be."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from bitvgg_golden import Model
from bitvgg_golden.maps import Array
from bitvgg_target.config import named_config

from ..compiler.estimate import estimate
from .agreement import Agreement

# In points. Past the first, better calibrations are tried and the layers are named.
SMALL_LOSS, DEFAULT_MAX_LOSS = 1.0, 5.0
ENGINE = "full"
FLOAT_ACCURACY = "float_accuracy"
# A layer is named if it is among so many, and has at least this share of what all lose.
LAYERS_NAMED, LEAST_SHARE = 5, 0.05


@runtime_checkable
class Quantized(Protocol):
    """The conversion of a float network."""

    def losses(self) -> Sequence[tuple[str, float]]:
        """Each layer's label, and what it alone loses, with the worst first."""


@dataclass(frozen=True)
class QuantizingLoss:
    """So many `points` are lost, of that `measure`. The `layers` have their shares of it, in percent."""

    points: float
    measure: str
    allowed: float
    layers: Sequence[tuple[str, float]]
    cycles: int

    @classmethod
    def of(
        cls,
        model: Model,
        source: Quantized,
        agreement: Agreement,
        labels: Array | None,
        allowed: float | None,
    ) -> QuantizingLoss:
        allowed = DEFAULT_MAX_LOSS if allowed is None else allowed
        if accuracies := agreement.accuracies(labels):
            points, measure = round(accuracies[1] - accuracies[0], 9), "accuracy"
        else:
            points = unlabelled_loss(agreement, bool(model.class_names))
            measure = "the output's variance" if points == agreement.variance_lost else "expected accuracy"
        losses = source.losses() if points > min(SMALL_LOSS, allowed) else []
        total = sum(lost for _, lost in losses) or 1
        layers = [(label, 100 * lost / total) for label, lost in losses if lost >= LEAST_SHARE * total]
        return cls(
            points, measure, allowed, layers[:LAYERS_NAMED], estimate(model, named_config(ENGINE)).cycles
        )

    @property
    def problem(self) -> str | None:
        if self.points <= self.allowed:
            return None
        return (
            f"8 bits lose {self.points:.2f} points of {self.measure}, and the limit is {self.allowed:g}; give"
            " more typical samples, train the network with quantizers, or raise --max-loss"
        )

    def data(self) -> dict[str, Any]:
        layers = [{"layer": label, "share": share} for label, share in self.layers]
        return {"loss": self.points, "losing_layers": layers, "predicted_cycles": self.cycles}

    def lines(self) -> Iterator[str]:
        if self.layers:
            named = "; ".join(f"{label}, {share:.0f}%" for label, share in self.layers)
            yield f"{self.points:.2f} points of {self.measure} are lost, most of them in: {named}"
        elif self.points > SMALL_LOSS:
            yield f"{self.points:.2f} points of {self.measure} are lost, a little in each layer"
        yield f"Predicted on {ENGINE}: {self.cycles:,} cycles an input"


def unlabelled_loss(agreement: Agreement, has_classes: bool) -> float:
    """The variance lost, or else the accuracy that the float network's probabilities expect to be lost.

    A changed prediction costs nothing where that network is torn, and one where it is as sure as usual.
    """
    expected = 100 * agreement.leads_lost / agreement.leads if has_classes and agreement.leads else 0
    return max(min(expected, 100), agreement.variance_lost)

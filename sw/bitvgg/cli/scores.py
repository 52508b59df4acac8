"""Detection scores as `detect` and `train` print them."""

from collections.abc import Mapping
from typing import Any

from .printing import table

_RATES = ("precision", "recall", "box_precision", "box_recall", "mean_average_precision")


def score_line(score: Mapping[str, Any], things: str = "boxes") -> str:
    known = [f"{name.replace('_', ' ')} {score[name]:.1f}%" for name in _RATES if score[name] is not None]
    return f"{score['labelled']:,} {things}: {', '.join(known)}"


def class_table(score: Mapping[str, Any]) -> str:
    rates = ("precision", "recall", "average_precision")
    rows = [
        [name, one["labelled"], one["detected"], *(_percent(one[rate]) for rate in rates)]
        for name, one in score["classes"].items()
    ]
    return table(["class", "labelled", "detected", *(rate.replace("_", " ") for rate in rates)], rows)


def _percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate:5.1f}%"

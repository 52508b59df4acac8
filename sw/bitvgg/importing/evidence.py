"""Whether one way to feed or to read a network is clearly better than another, or than chance."""

import math

import numpy as np

from bitvgg_golden.maps import Array

# In standard deviations. Chance has a high bar, since the best of many tries is held against it.
ABOVE_EQUAL, CLEARLY, ABOVE_CHANCE, PERFECT_ABOVE_CHANCE = 1.5, 2.5, 3.0, 2.0
# The least share of the way from chance to no error. With many inputs, even a useless lead is certain.
LEAST_LEAD = 0.1


def beats(right: Array, rival: Array, deviations: float = ABOVE_EQUAL) -> bool:
    """McNemar's test, on which of the same inputs each got right."""
    won, lost = np.count_nonzero(right & ~rival), np.count_nonzero(rival & ~right)
    return bool(won - lost > deviations * math.sqrt(won + lost))


def chance(predictions: Array, labels: Array) -> float:
    """The share that the same predictions would get right if they were shuffled."""
    return float((np.bincount(predictions, minlength=labels.max() + 1)[labels] / len(predictions)).mean())


def beats_chance(predictions: Array, labels: Array) -> bool:
    share, expected = float((predictions == labels).mean()), chance(predictions, labels)
    deviation = math.sqrt(expected * (1 - expected) / len(labels))
    bar = PERFECT_ABOVE_CHANCE if share == 1 else ABOVE_CHANCE
    return share - expected >= max(bar * deviation, LEAST_LEAD * (1 - expected)) > 0

"""What `predict` gives, as a list of outputs or as a classifier's scores."""

import numpy as np

from bitvgg_golden import Model
from bitvgg_golden.maps import Array


def listed(outputs: Array | list[Array]) -> list[Array]:
    """`predict` gives a list only for a model with several outputs."""
    return outputs if isinstance(outputs, list) else [outputs]


def class_scores(outputs: Array | list[Array]) -> Array:
    """Of a classifier's `predict`: int32, one row an image."""
    scores = listed(outputs)[0]
    return scores.reshape(len(scores), scores.shape[-1]).astype(np.int32)


def has_independent_labels(model: Model) -> bool:
    """Whether any number of its classes may hold at once, as after a sigmoid for each."""
    return model.results[0].even_odds is not None


def found_classes(model: Model, scores: Array) -> list[str]:
    """Of one row of `class_scores`: the best class, or the independent labels that hold, the best first."""
    even_odds, ranked = model.results[0].even_odds, np.argsort(-scores.astype(np.int64), kind="stable")
    found = ranked[:1] if even_odds is None else ranked[scores[ranked] > even_odds]
    return [model.class_names[number] for number in found]


def class_probabilities(model: Model, scores: Array) -> Array:
    """Of `class_scores`. They sum to one, unless the labels are independent."""
    even_odds = model.results[0].even_odds
    logits = (scores.astype(np.float64) - (even_odds or 0)) * model.score_scale
    return softmax(logits) if even_odds is None else sigmoid(logits)


def sigmoid(logits: Array) -> Array:
    return (1 + np.tanh(logits / 2)) / 2


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

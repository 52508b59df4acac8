"""What `predict` gives, as a list of outputs or as a classifier's scores."""

import numpy as np

from bitvgg_golden.maps import Array


def listed(outputs: Array | list[Array]) -> list[Array]:
    """`predict` gives a list only for a model with several outputs."""
    return outputs if isinstance(outputs, list) else [outputs]


def class_scores(outputs: Array | list[Array]) -> Array:
    """Of a classifier's `predict`: int32, one row an image."""
    scores = listed(outputs)[0]
    return scores.reshape(len(scores), scores.shape[-1]).astype(np.int32)


def sigmoid(logits: Array) -> Array:
    return (1 + np.tanh(logits / 2)) / 2


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

"""The paper's experiments, each a sweep of trials that ends in a table and a plot."""

from . import alpha, bits, depth, device, initialization, normalization, regularizers, size
from .sweep import Experiment

# Each module's docstring says what it measures.
EXPERIMENTS: dict[str, Experiment] = {
    "regularizers": regularizers,
    "alpha": alpha,
    "device": device,
    "depth": depth,
    "size": size,
    "initialization": initialization,
    "normalization": normalization,
    "bits": bits,
}

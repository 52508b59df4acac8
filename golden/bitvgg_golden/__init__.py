"""The integer network, its reference arithmetic, and the model and vector files."""

from .errors import BitvggError
from .model import SCORE_BITS, Conv, Dense, Layer, Model, Pool, Requantizer
from .model_file import load_model, model_hash, save_model
from .reference import predict, trace
from .vectors import Vectors, load_vectors, make_vectors, save_vectors

__all__ = [
    "SCORE_BITS",
    "BitvggError",
    "Conv",
    "Dense",
    "Layer",
    "Model",
    "Pool",
    "Requantizer",
    "Vectors",
    "load_model",
    "load_vectors",
    "make_vectors",
    "model_hash",
    "predict",
    "save_model",
    "save_vectors",
    "trace",
]

"""The integer network, its reference arithmetic, and the model and vector files."""

from .errors import BitvggError
from .layer import Layer
from .maps import SCORE_BITS
from .model import Model
from .model_file import load_model, model_hash, save_model
from .operators import (
    Add,
    AveragePool,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Interpolate,
    Multiply,
    Pool,
    Reshape,
    Slice,
    Table,
    Upsample,
)
from .ports import Input, Output
from .reference import predict, trace
from .requantizer import Requantizer
from .tail import FinalOutput, Tail
from .vectors import Vectors, load_vectors, make_vectors, save_vectors

__all__ = [
    "SCORE_BITS",
    "Add",
    "AveragePool",
    "BitvggError",
    "Concat",
    "Conv",
    "Dense",
    "DepthToSpace",
    "FinalOutput",
    "Input",
    "Interpolate",
    "Layer",
    "Model",
    "Multiply",
    "Output",
    "Pool",
    "Requantizer",
    "Reshape",
    "Slice",
    "Table",
    "Tail",
    "Upsample",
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

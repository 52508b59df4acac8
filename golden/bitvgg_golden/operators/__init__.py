"""The operators: the specification that every back end must match bit for bit."""

from ..layer import Layer
from .arranging import Concat, DepthToSpace, Reshape, Slice, Upsample
from .elementwise import Add, Multiply, Table
from .interpolate import Interpolate
from .pools import AveragePool, Pool
from .weighted import Conv, Dense

__all__ = [
    "OPERATORS",
    "Add",
    "AveragePool",
    "Concat",
    "Conv",
    "Dense",
    "DepthToSpace",
    "Interpolate",
    "Multiply",
    "Pool",
    "Reshape",
    "Slice",
    "Table",
    "Upsample",
]

OPERATORS: tuple[type[Layer], ...] = (
    Conv,
    Dense,
    Pool,
    AveragePool,
    Add,
    Multiply,
    Table,
    Interpolate,
    Concat,
    Slice,
    Upsample,
    DepthToSpace,
    Reshape,
)

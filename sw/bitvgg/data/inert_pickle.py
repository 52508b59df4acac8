"""Reads pickles of plain values and uint8 arrays. No name in the file reaches real code."""

from __future__ import annotations

import io
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Recorded:
    """Stands in for a NumPy array or type, and only keeps what the pickle hands it."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return type(name, (_Recorded,), {})
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes in protocol 2.
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def load_dictionary(data: bytes) -> dict[str, Any]:
    """The pickled dictionary, with text keys. Pass its arrays to `as_array`."""
    contents = _Unpickler(io.BytesIO(data), encoding="bytes").load()
    return {as_text(key): value for key, value in contents.items()}


def as_text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def as_array(recorded: Any) -> NDArray[np.uint8]:
    _, shape, dtype, fortran, data = recorded.state
    if as_text(dtype.arguments[0]) != "u1":
        raise ValueError("its pixels are not bytes")
    return np.frombuffer(data, np.uint8).reshape(shape, order="F" if fortran else "C")

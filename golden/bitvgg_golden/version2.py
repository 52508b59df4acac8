"""Version 2 of the model file: each object is its `kind` and those of its fields that are not defaults.

So an operator that gains a field with a default changes no file and no hash.
"""

import math
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from .maps import Array
from .model import Model
from .operators import OPERATORS
from .ports import Input, Output
from .requantizer import Requantizer
from .tail import FinalOutput, Tail
from .weights import weight_bits

_CLASSES: dict[str, Any] = {
    **{operator.kind: operator for operator in OPERATORS},
    "model": Model,
    "requantizer": Requantizer,
    "input": Input,
    "output": Output,
    "tail": Tail,
    "final": FinalOutput,
}
_KINDS = {cls: kind for kind, cls in _CLASSES.items()}


def encode(model: Model) -> tuple[dict[str, Any], list[Array]]:
    arrays: list[Array] = []

    def stored(value: Any, field_name: str = "") -> Any:
        if type(value) in _KINDS:
            given = {field.name: (getattr(value, field.name), field.default) for field in fields(value)}
            changed = {
                name: stored(item, name)
                for name, (item, default) in given.items()
                if isinstance(item, np.ndarray) or _plain(item) != default
            }
            return {"kind": _KINDS[type(value)], **changed}
        if isinstance(value, np.ndarray):
            entry, array = _pack(value, field_name)
            arrays.append(array)
            return {**entry, "array": len(arrays) - 1}
        if isinstance(value, dict):
            return {"kind": "dictionary", "items": value}
        return [stored(item) for item in value] if isinstance(value, tuple | list) else _plain(value)

    return {"model": stored(model)}, arrays


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def decode(header: dict[str, Any], arrays: Iterator[Array]) -> Model:
    listed = list(arrays)

    def restored(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(restored, value)) if isinstance(value, list) else value
        if "array" in value:
            return _unpack(value, listed[value["array"]])
        if value["kind"] == "dictionary":
            return value["items"]
        return _CLASSES[value["kind"]](
            **{name: restored(item) for name, item in value.items() if name != "kind"}
        )

    return restored({**header["model"], "kind": "model"})


def _pack(array: Array, field_name: str) -> tuple[dict[str, Any], Array]:
    """Flags, and weights of ±1, take a bit each, and weights that no byte holds take two."""
    if array.dtype == bool or (array.dtype == np.int8 and (np.abs(array) == 1).all()):
        entry = {"kind": "flags" if array.dtype == bool else "signs", "shape": array.shape}
        return entry, np.packbits(array.ravel() > 0, bitorder="little")
    if field_name == "places":
        return {"kind": "values"}, array.astype(np.int32)
    if field_name == "weights" and weight_bits(array) > 8 and array.dtype != np.uint8:
        return {"kind": "values"}, array.astype(np.int16)
    wide = np.float64 if array.dtype.kind == "f" else np.int64
    return {"kind": "values"}, array if array.dtype in (np.int8, np.uint8) else array.astype(wide)


def _unpack(entry: dict[str, Any], array: Array) -> Array:
    if entry["kind"] == "values":
        return array
    bits = np.unpackbits(array, bitorder="little")[: math.prod(entry["shape"])].reshape(entry["shape"])
    return bits.astype(bool) if entry["kind"] == "flags" else 2 * bits.astype(np.int8) - 1

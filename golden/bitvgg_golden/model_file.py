"""The `.bvgg` model file. A model that version 1 can hold is always written as version 1."""

from pathlib import Path

from . import container, version1, version2
from .model import Model


def save_model(model: Model, path: str | Path) -> None:
    container.write(path, _encode(model))


def save_imported_model(model: Model, path: str | Path) -> None:
    """The mark is the file's, not the model's, so nothing that is made from this model inherits it."""
    container.write(path, _encode(model, imported=True))


def is_imported_file(path: str | Path) -> bool:
    with container.read(path, container.MODEL) as (_, header, _):
        return "imported" in header


def model_hash(model: Model) -> str:
    """The SHA-256 that ends the file of `save_model`, in hex."""
    return _encode(model)[-1].hex()


def load_model(path: str | Path) -> Model:
    with container.read(path, container.MODEL) as (version, header, arrays):
        return version1.decode(header, arrays) if version == 1 else version2.decode(header, arrays)


def _encode(model: Model, **marks: bool) -> list[memoryview]:
    version, encode = (1, version1.encode) if version1.holds(model) else (2, version2.encode)
    header, arrays = encode(model)
    return container.encode(container.MODEL, version, {**header, **marks}, arrays)

"""Tensors that lie in other files. Only those in the graph's own folder are read."""

import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from onnx import TensorProto

from bitvgg_golden.errors import BitvggError, require
from bitvgg_golden.files import protect_side_file

from ..nodes import MAX_FILE_BYTES


def embed_external_data(tensors: Iterable[TensorProto], graph_file: Path) -> None:
    """The limit on a file's size holds for the graph and all of these together."""
    room = MAX_FILE_BYTES - graph_file.stat().st_size
    for tensor in tensors:
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = content = _content(tensor, graph_file.parent, room)
            room -= len(content)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _content(tensor: TensorProto, folder: Path, room: int) -> bytes:
    fields = {entry.key: str(entry.value) for entry in tensor.external_data}
    location = fields.get("location", "")
    where, written = f"tensor {tensor.name!r} lies in {location!r}", PureWindowsPath(location)
    try:
        path = Path(os.path.realpath(folder / location))
        require(
            not written.anchor and ".." not in written.parts and path.is_relative_to(folder.resolve()),
            f"{where}, which leads out of the graph's folder and is never read; put it beside the graph",
        )
        require(path.is_file(), f"{where}, which is not beside the graph; copy it there")
        size, offset = path.stat().st_size, int(fields.get("offset", 0))
        length = int(fields.get("length", size - offset))
        require(0 <= offset <= offset + length <= size, f"{where}, which is truncated; copy it again")
        require(length <= room, "the graph and its external data pass the limit of 1 GiB")
        protect_side_file(path)
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except (OSError, ValueError) as error:
        raise BitvggError(f"{where}, which cannot be read: {error}") from error

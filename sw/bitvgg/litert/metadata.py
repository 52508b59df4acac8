"""What a `.tflite` file's metadata says about its input and outputs.

The metadata is a flatbuffer of its own, and the files that it names are a zip archive at the end of the
model. Its few fields are read by their numbers in metadata_schema.fbs, for which LiteRT has no reader.
"""

from __future__ import annotations

import io
import zipfile
from dataclasses import dataclass

from flatbuffers import encode, number_types, packer
from flatbuffers.table import Table

from bitvgg_golden.errors import require

NAME = b"TFLITE_METADATA"
MAX_LABEL_BYTES = 2**24

_SUBGRAPHS = 3  # of ModelMetadata
_INPUTS, _OUTPUTS = 2, 3  # of SubGraphMetadata
_CONTENT, _PROCESS_UNITS, _FILES = 3, 4, 6  # of TensorMetadata
_FILE_NAME, _FILE_TYPE = 0, 2  # of AssociatedFile
_UNION_TYPE, _UNION_VALUE = 0, 1  # of Content and ProcessUnit
_MEAN, _STD = 0, 1  # of NormalizationOptions
_IMAGE, _AUDIO, _NORMALIZATION, _AXIS_LABELS, _VALUE_LABELS = 2, 4, 1, 2, 3


@dataclass(frozen=True)
class Statements:
    """The graph takes `(pixel - mean) / std`, if they are given. `labels` are by the graph's own outputs.

    `value_labels` name the classes whose numbers an output holds, as a detector's does.
    """

    is_image: bool = False
    is_audio: bool = False
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    labels: tuple[tuple[str, ...] | None, ...] = ()
    value_labels: tuple[str, ...] = ()


def read_statements(metadata: bytes, file: bytes) -> Statements:
    root = Table(metadata, encode.Get(packer.uoffset, metadata, 0))
    subgraphs = _tables(root, _SUBGRAPHS)
    if not subgraphs:
        return Statements()
    outputs = _tables(subgraphs[0], _OUTPUTS)
    labels = tuple(_labels(output, file, _AXIS_LABELS) for output in outputs)
    value_labels = next(filter(None, (_labels(output, file, _VALUE_LABELS) for output in outputs)), ())
    for source in _tables(subgraphs[0], _INPUTS)[:1]:
        content = _table(source, _CONTENT)
        kind = _byte(content, _UNION_TYPE) if content else 0
        units = (
            unit for unit in _tables(source, _PROCESS_UNITS) if _byte(unit, _UNION_TYPE) == _NORMALIZATION
        )
        options = next((_table(unit, _UNION_VALUE) for unit in units), None)
        mean, std = (_floats(options, field) if options else () for field in (_MEAN, _STD))
        return Statements(kind == _IMAGE, kind == _AUDIO, mean, std, labels, value_labels)
    return Statements(labels=labels, value_labels=value_labels)


def _labels(output: Table, file: bytes, file_type: int) -> tuple[str, ...] | None:
    """The first list is in the default language. Tools that rewrite a model leave its archive behind."""
    lists = [one for one in _tables(output, _FILES) if _byte(one, _FILE_TYPE) == file_type]
    if not (lists and zipfile.is_zipfile(io.BytesIO(file))):
        return None
    name = lists[0].String(lists[0].Pos + _offset(lists[0], _FILE_NAME)).decode()
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        if name not in archive.namelist():
            return None
        require(archive.getinfo(name).file_size <= MAX_LABEL_BYTES, f"the labels in {name} pass 16 MiB")
        text = archive.read(name).decode("utf-8-sig", errors="replace")
    return tuple(line.strip() for line in text.rstrip().splitlines())


def _offset(table: Table, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _byte(table: Table, field: int) -> int:
    return int(table.GetSlot(4 + 2 * field, 0, number_types.Uint8Flags))


def _table(table: Table, field: int) -> Table | None:
    offset = _offset(table, field)
    return Table(table.Bytes, table.Indirect(table.Pos + offset)) if offset else None


def _tables(table: Table, field: int) -> list[Table]:
    if not (offset := _offset(table, field)):
        return []
    start = table.Vector(offset)
    return [Table(table.Bytes, table.Indirect(start + 4 * index)) for index in range(table.VectorLen(offset))]


def _floats(table: Table, field: int) -> tuple[float, ...]:
    offset = _offset(table, field)
    return tuple(table.GetVectorAsNumpy(number_types.Float32Flags, offset).tolist()) if offset else ()

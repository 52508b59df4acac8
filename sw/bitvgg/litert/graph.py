"""A `.tflite` file as plain data."""

from __future__ import annotations

import math
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array, Shape

from ..importing.classes import numeric_order
from . import metadata

MAX_FILE_BYTES = 2**29
MAX_OPERATORS = 4096
# Of all the tensors together, since the check keeps every one.
MAX_VALUES = 2**29


def names_of(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


_TYPES, _OPERATORS = names_of(schema.TensorType), names_of(schema.BuiltinOperator)
_READABLE = ("int8", "uint8", "int32", "int64", "float16", "float32")
_QUANTIZED_DIMENSION_SLOT = 16
DAMAGE = (
    *(struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
)


@dataclass(frozen=True, eq=False)
class StoredTensor:
    """`data` is a constant's. The scales are float32 numbers held as float64."""

    number: int
    name: str
    shape: Shape
    dtype: str
    scales: Array
    zero_points: Array
    is_constant: bool
    data: Array | None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    @property
    def least(self) -> int:
        """The value whose code is 0."""
        return 0 if "float" in self.dtype else int(np.iinfo(self.dtype).min)

    @property
    def zero_code(self) -> int:
        return int(self.zero_points[0]) - self.least if len(self.zero_points) else 0

    def real(self, values: Array) -> Array:
        return (values.astype(np.float64) - self.zero_points[0]) * self.scale if len(self.scales) else values


@dataclass(frozen=True, eq=False)
class Operator:
    """`inputs` leaves out an optional one that is absent. `options` is the schema's table, if it has one."""

    number: int
    kind: str
    inputs: tuple[StoredTensor, ...]
    outputs: tuple[StoredTensor, ...]
    options: Any

    @property
    def output(self) -> StoredTensor:
        return self.outputs[0]

    def __str__(self) -> str:
        return f"{self.kind} (operator {self.number})"


@dataclass(frozen=True, eq=False)
class StoredGraph:
    """`outputs` are in their author's order, and some have `labels`. An open size of the input is None.

    If it `has_open_sizes`, if only the batch's, the file states 1 for each size that follows from them.
    """

    content: bytes
    operators: tuple[Operator, ...]
    inputs: tuple[StoredTensor, ...]
    outputs: dict[str, StoredTensor]
    input_sizes: tuple[int | None, ...]
    statements: metadata.Statements
    labels: dict[str, tuple[str, ...]]
    has_open_sizes: bool

    @property
    def is_float(self) -> bool:
        """Whether it computes in floats from its input on, with weights that are floats too."""
        made = {tensor.dtype for operator in self.operators for tensor in operator.outputs}
        stored = {one.dtype for operator in self.operators for one in operator.inputs if one.is_constant}
        return (
            "float32" in made
            and not (made | stored) & {"int4", "int8", "uint8", "int16"}
            and not any(len(one.scales) for one in self.inputs)
        )

    def readers(self, tensor: StoredTensor) -> list[Operator]:
        return [operator for operator in self.operators if tensor in operator.inputs]

    def maker(self, tensor: StoredTensor) -> Operator | None:
        return next((operator for operator in self.operators if tensor in operator.outputs), None)


def load_graph(path: str | Path) -> StoredGraph:
    if not Path(path).is_file():
        raise BitvggError(f"cannot read {path}: it is not a file")
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise BitvggError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    content = Path(path).read_bytes()
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise BitvggError(f"{path} is not a .tflite file")
    try:
        return parse_graph(_with_valid_axes(content))
    except DAMAGE:
        raise BitvggError(f"{path} is truncated or damaged; copy or convert it again") from None


def with_input_sizes(content: bytes, sizes: Shape) -> bytes:
    """The file with those sizes after its input's batch. LiteRT then infers those of the other tensors."""
    copy = bytearray(content)
    main = schema.Model.GetRootAs(copy).Subgraphs(0)
    main.Tensors(main.Inputs(0)).ShapeAsNumpy()[1:] = sizes
    return bytes(copy)


def _with_valid_axes(content: bytes) -> bytes:
    """Old converters give a bias its weights' quantized axis, which today's LiteRT rejects."""
    copy = bytearray(content)
    main = schema.Model.GetRootAs(copy).Subgraphs(0)
    for tensor in map(main.Tensors, range(main.TensorsLength())):
        numbers = tensor.Quantization()
        if numbers and tensor.ShapeLength() == 1 and numbers.QuantizedDimension():
            table = numbers._tab
            struct.pack_into("<i", copy, table.Pos + table.Offset(_QUANTIZED_DIMENSION_SLOT), 0)
    return bytes(copy)


def parse_graph(content: bytes, shapes: Mapping[int, Shape] | None = None) -> StoredGraph:
    """`shapes` replace those that the file states, by the tensors' numbers."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    main = model.subgraphs[0]
    for number, stored in enumerate(main.tensors):
        stored.shape = (shapes or {}).get(number, stored.shape)
    tensors = {
        number: _tensor(number, stored, model.buffers[stored.buffer], content)
        for number, stored in enumerate(main.tensors)
    }
    if len(main.operators) > MAX_OPERATORS or sum(tensor.size for tensor in tensors.values()) > MAX_VALUES:
        raise BitvggError(
            f"the graph passes the limit of {MAX_OPERATORS:,} operators or {MAX_VALUES:,} values"
        )

    def chosen(numbers: Array | None) -> tuple[StoredTensor, ...]:
        return () if numbers is None else tuple(tensors[number] for number in numbers if number != -1)

    kinds = [_kind(model.operatorCodes[stored.opcodeIndex]) for stored in main.operators]
    for kind, stored in zip(kinds, main.operators, strict=True):
        # A float16 file widens each constant as it runs.
        if (
            kind == "DEQUANTIZE"
            and (half := tensors[stored.inputs[0]]).dtype == "float16"
            and half.is_constant
        ):
            wide = tensors[stored.outputs[0]]
            tensors[wide.number] = replace(wide, is_constant=True, data=np.asarray(half.data, np.float32))
    operators = tuple(
        Operator(
            number,
            kinds[number],
            chosen(stored.inputs),
            chosen(stored.outputs),
            stored.builtinOptions,
        )
        for number, stored in enumerate(main.operators)
        if not (kinds[number] == "DEQUANTIZE" and tensors[stored.outputs[0]].is_constant)
    )
    inputs, statements = chosen(main.inputs), _statements(model, content)
    names = _signature_names(model)
    places = {number: place for place, number in enumerate(names)}
    outputs: dict[str, StoredTensor] = {}
    labels = {}
    for index, tensor in sorted(
        enumerate(chosen(main.outputs)), key=lambda pair: places.get(pair[1].number, 0)
    ):
        name = names.get(tensor.number, tensor.name)
        name = name if name and name not in outputs else f"{name or 'output'}_{len(outputs)}"
        outputs[name] = tensor
        if index < len(statements.labels) and (stated := statements.labels[index]):
            labels[name] = stated
    sizes = _open_sizes(inputs[0], main.tensors[inputs[0].number].shapeSignature) if inputs else ()
    is_open = any(one.shapeSignature is not None and -1 in one.shapeSignature for one in main.tensors)
    return StoredGraph(content, operators, inputs, outputs, sizes, statements, labels, is_open)


def _signature_names(model: Any) -> dict[int, str]:
    """The names that the author gave the outputs, in the author's order, by the tensors' numbers."""
    signatures = [signature for signature in model.signatureDefs or () if not signature.subgraphIndex]
    ports = [(port.tensorIndex, port.name.decode()) for port in signatures[0].outputs] if signatures else []
    # The converter numbers a list of outputs, and then sorts them as text.
    if all(name.startswith("output_") for _, name in ports):
        ports.sort(key=lambda port: numeric_order(port[1]))
    return dict(ports)


def _open_sizes(source: StoredTensor, signature: Array | None) -> tuple[int | None, ...]:
    """The converter writes 1 for a size that is open, and -1 in the signature."""
    stated = source.shape if signature is None or len(signature) != len(source.shape) else signature
    return tuple(None if (a, b) == (1, -1) else a for a, b in zip(source.shape, stated, strict=True))[1:]


def _statements(model: Any, content: bytes) -> metadata.Statements:
    for entry in model.metadata or ():
        raw = buffer_bytes(model.buffers[entry.buffer], content) if entry.name == metadata.NAME else None
        if raw is not None:
            return metadata.read_statements(bytes(raw), content)
    return metadata.Statements()


def buffer_bytes(buffer: Any, content: bytes) -> Any:
    """Large files keep their buffers after the flatbuffer."""
    return (
        memoryview(content)[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    )


def _kind(code: Any) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    kind = _OPERATORS.get(number, f"operator code {number}")
    return f"the custom operator {code.customCode.decode()!r}" if kind == "CUSTOM" else kind


def _tensor(number: int, stored: Any, buffer: Any, content: bytes) -> StoredTensor:
    shape = () if stored.shape is None else tuple(map(int, stored.shape))
    if min(shape, default=0) < 0:
        raise ValueError
    dtype = _TYPES.get(stored.type, f"type {stored.type}").lower()
    dtype = f"sparse {dtype}" if stored.sparsity else dtype
    raw = buffer_bytes(buffer, content)
    is_constant = buffer.offset > 1 or (raw is not None and len(raw) > 0)
    data = np.frombuffer(raw, dtype).reshape(shape) if is_constant and dtype in _READABLE else None
    scales, zero_points = (getattr(stored.quantization, name, None) for name in ("scale", "zeroPoint"))
    with np.errstate(invalid="ignore"):
        scales = np.array(() if scales is None else scales, np.float64)
    zero_points = np.array(() if zero_points is None else zero_points, np.int64)
    name = (stored.name or b"").decode(errors="replace")
    return StoredTensor(number, name, shape, dtype, scales, zero_points, is_constant, data)

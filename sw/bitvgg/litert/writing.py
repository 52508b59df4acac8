"""Some of a graph's operators as a `.tflite` file of their own."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .graph import Operator, StoredTensor


def graph_file(
    operators: Sequence[Operator], inputs: Sequence[StoredTensor], outputs: Sequence[StoredTensor]
) -> bytes:
    """Its tensors are numbered from 0: the inputs, the outputs, and then the rest."""
    used = (tensor for operator in operators for tensor in (*operator.inputs, *operator.outputs))
    numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys([*inputs, *outputs, *used]))}
    kinds = list(dict.fromkeys(operator.kind for operator in operators))
    main, model = schema.SubGraphT(), schema.ModelT()
    main.tensors = [_tensor(tensor, number + 1) for tensor, number in numbers.items()]
    main.inputs, main.outputs = ([numbers[tensor] for tensor in ends] for ends in (inputs, outputs))
    main.operators = [_operator(operator, kinds.index(operator.kind), numbers) for operator in operators]
    model.version, model.subgraphs, model.operatorCodes = 3, [main], list(map(_code, kinds))
    model.buffers = [schema.BufferT(), *map(_buffer, numbers)]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _tensor(tensor: StoredTensor, buffer: int) -> schema.TensorT:
    stored = schema.TensorT()
    stored.name, stored.shape, stored.buffer = tensor.name, list(tensor.shape), buffer
    stored.type = getattr(schema.TensorType, tensor.dtype.upper())
    if len(tensor.scales):
        numbers = stored.quantization = schema.QuantizationParametersT()
        numbers.scale, numbers.zeroPoint = tensor.scales.tolist(), tensor.zero_points.tolist()
    return stored


def _buffer(tensor: StoredTensor) -> schema.BufferT:
    buffer = schema.BufferT()
    buffer.data = None if tensor.data is None else np.frombuffer(tensor.data.tobytes(), np.uint8)
    return buffer


def _operator(operator: Operator, code: int, numbers: dict[StoredTensor, int]) -> schema.OperatorT:
    stored = schema.OperatorT()
    stored.opcodeIndex = code
    stored.inputs, stored.outputs = (
        [numbers[one] for one in ends] for ends in (operator.inputs, operator.outputs)
    )
    if operator.options:
        stored.builtinOptions = operator.options
        stored.builtinOptionsType = getattr(schema.BuiltinOptions, type(operator.options).__name__[:-1])
    return stored


def _code(kind: str) -> schema.OperatorCodeT:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, kind)
    code.deprecatedBuiltinCode = min(
        code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
    )
    return code

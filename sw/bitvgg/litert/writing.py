"""Some of a graph's operators as a `.tflite` file of their own."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .graph import Operator, StoredGraph, StoredTensor, buffer_bytes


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
    return _packed(model)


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


def _packed(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def part_file(graph: StoredGraph, inputs: Sequence[StoredTensor], outputs: Sequence[StoredTensor]) -> bytes:
    """The file's own operators from `inputs` to `outputs`, with every tensor under its old number."""
    old, model = schema.ModelT.InitFromPackedBuf(graph.content, 0), schema.ModelT()
    main, constants = old.subgraphs[0], {}
    main.inputs, main.outputs = ([tensor.number for tensor in ends] for ends in (inputs, outputs))
    # The shape of a tensor that comes earlier is no reason to compute that tensor.
    later = set(inputs)
    for operator in graph.operators:
        if not later.isdisjoint(operator.inputs):
            later.update(operator.outputs)
        elif operator.kind == "SHAPE":
            sizes = np.array(operator.inputs[0].shape, operator.output.dtype)
            constants[operator.output.number] = sizes.view(np.uint8)
    given, used, operators = {*main.inputs, *constants}, set(main.outputs), []
    for stored in reversed(main.operators):
        if used.difference(given).intersection(stored.outputs):
            used.update(
                stored.inputs, stored.outputs, () if stored.intermediates is None else stored.intermediates
            )
            operators.append(stored)
    main.operators = operators[::-1]

    codes = list(dict.fromkeys(stored.opcodeIndex for stored in main.operators))
    for stored in main.operators:
        stored.opcodeIndex = codes.index(stored.opcodeIndex)
    model.version, model.subgraphs, model.buffers = old.version, [main], [schema.BufferT()]
    model.operatorCodes = [old.operatorCodes[code] for code in codes]
    main.tensors = [one if number in used else schema.TensorT() for number, one in enumerate(main.tensors)]
    for number in sorted(used - {-1}):
        stored, buffer = main.tensors[number], schema.BufferT()
        data = constants.get(number, buffer_bytes(old.buffers[stored.buffer], graph.content))
        buffer.data = None if data is None else np.frombuffer(data, np.uint8)
        stored.buffer = len(model.buffers)
        model.buffers.append(buffer)
    for tensor in inputs:
        main.tensors[tensor.number].shape = list(tensor.shape)
    return _packed(model)

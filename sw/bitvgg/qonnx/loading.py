"""Reading an ONNX file that nobody has vouched for.

ONNX lets a tensor name another file, and qonnx imports a node's domain as a Python module. Both are refused
here, before qonnx sees the graph.
"""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, helper

from bitvgg_golden import BitvggError

from .nodes import QONNX_DOMAIN, refusal

MAX_FILE_BYTES = 2**30
MAX_NODES = 4096

QONNX_DOMAINS = {QONNX_DOMAIN, "onnx.brevitas", "finn.custom_op.general", "finn"}
QONNX_OPERATORS = {"BipolarQuant", "IntQuant", "MultiThreshold", "Quant"}
ONNX_DOMAINS = {"", "ai.onnx"}
# Some of these are accepted on constants only, where the clean-up folds them away.
ONNX_OPERATORS = {
    *("Conv", "Gemm", "MatMul", "MaxPool", "Pad", "Softmax", "LogSoftmax"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "BatchNormalization", "Relu", "Clip"),
    *("Cast", "Flatten", "Gather", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"),
    *("Abs", "Concat", "Constant", "ConstantOfShape", "Pow", "Reciprocal", "Shape", "Sign", "Slice", "Sqrt"),
}
_PLAIN_ATTRIBUTES = {
    *(AttributeProto.FLOAT, AttributeProto.INT, AttributeProto.STRING),
    *(AttributeProto.FLOATS, AttributeProto.INTS, AttributeProto.TENSOR),
}


def load_graph(path: str | Path) -> ModelProto:
    """A well-formed graph of known operators, with one input, one output and a name on every node."""
    source = _parse(Path(path))
    graph = source.graph
    if len(graph.node) > MAX_NODES:
        raise BitvggError(f"the graph has {len(graph.node)} nodes; the limit is {MAX_NODES}")
    for index, node in enumerate(graph.node):
        if not node.name:
            node.name = f"{node.op_type}_{index}"
        _check_node(node)
    for tensor in graph.initializer:
        _check_embedded(tensor)
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise BitvggError(
            f"the graph needs one input and one output, and has {len(inputs)} and {len(graph.output)}"
        )
    graph.output[0].type.tensor_type.shape.SetInParent()

    # A new model, so that functions, sparse tensors and training graphs are left behind.
    versions = [opset.version for opset in source.opset_import if opset.domain in ONNX_DOMAINS]
    model = helper.make_model(
        helper.make_graph(graph.node, "graph", inputs, graph.output, graph.initializer),
        opset_imports=[
            helper.make_opsetid("", max(versions, default=0)),
            helper.make_opsetid(QONNX_DOMAIN, 1),
        ],
    )
    model.metadata_props.extend(source.metadata_props)
    try:
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, ValueError) as error:
        raise BitvggError(f"the graph is not valid ONNX: {error}") from error
    return model


def _parse(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BitvggError(f"{path} passes the limit of 1 GiB for an ONNX file")
        if not path.is_file():
            raise BitvggError(f"{path} is not a file")
        model = ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise BitvggError(f"{path} is not an ONNX file, or is truncated") from error
    if not model.graph.node:
        raise BitvggError(f"{path} holds no ONNX graph")
    return model


def _check_node(node: NodeProto) -> None:
    if node.domain in QONNX_DOMAINS and node.op_type in QONNX_OPERATORS:
        node.domain = QONNX_DOMAIN
    elif node.domain in ONNX_DOMAINS and node.op_type in ONNX_OPERATORS:
        node.domain = ""
    elif node.domain in QONNX_DOMAINS | ONNX_DOMAINS:
        raise refusal(node, "the engine has no such operation")
    else:
        raise refusal(node, f"its domain {node.domain!r} is neither ONNX nor QONNX")
    if len(node.output) != 1:
        raise refusal(node, f"it has {len(node.output)} outputs; export the network in evaluation mode")
    for attribute in node.attribute:
        if attribute.type not in _PLAIN_ATTRIBUTES:
            raise refusal(node, f"its attribute {attribute.name!r} is not a number, a text or a tensor")
        _check_embedded(attribute.t)


def _check_embedded(tensor: TensorProto) -> None:
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise BitvggError(
            f"tensor {tensor.name!r} lies in another file, which is never read;"
            " if you trust the graph, embed it with onnx.save(onnx.load(OLD), NEW)"
        )

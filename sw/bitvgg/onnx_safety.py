"""What an ONNX graph may hold before qonnx sees it, be it a file to import or a model's tail.

ONNX lets a tensor name another file, and qonnx imports a node's domain as a Python module.
"""

import onnx
from onnx import AttributeProto, NodeProto, TensorProto

MAX_TENSOR_VALUES = 2**29
QONNX_DOMAIN = "qonnx.custom_op.general"
QONNX_OPERATORS = {"BipolarQuant", "IntQuant", "MultiThreshold", "Quant", "Trunc"}
_PLAIN_ATTRIBUTES = {
    *(AttributeProto.FLOAT, AttributeProto.INT, AttributeProto.STRING),
    *(AttributeProto.FLOATS, AttributeProto.INTS, AttributeProto.STRINGS, AttributeProto.TENSOR),
}


def is_known(node: NodeProto) -> bool:
    """Whether it is one of ONNX's or QONNX's operators, in today's domain."""
    if node.domain == QONNX_DOMAIN:
        return node.op_type in QONNX_OPERATORS
    return not node.domain and onnx.defs.has(str(node.op_type))


def has_plain_attributes(node: NodeProto) -> bool:
    return all(attribute.type in _PLAIN_ATTRIBUTES for attribute in node.attribute)


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL or bool(tensor.external_data)

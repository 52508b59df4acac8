"""What import and export share of ONNX: its domains, its size, and how a node is read."""

from typing import Any

from onnx import NodeProto, helper

MAX_FILE_BYTES = 2**30
QONNX_DOMAIN = "qonnx.custom_op.general"
QONNX_OPERATORS = {"BipolarQuant", "IntQuant", "MultiThreshold", "Quant", "Trunc"}


def describe(node: NodeProto) -> str:
    return f"node {node.name!r} ({node.op_type})"


def attributes(node: NodeProto) -> dict[str, Any]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in values.items()
    }

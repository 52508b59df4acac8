"""What import and export share of ONNX: its domains, its size, and how a node is read."""

from typing import Any

from onnx import ModelProto, NodeProto, helper

MAX_FILE_BYTES = 2**30
ONNX_DOMAINS = {"", "ai.onnx"}


def onnx_opset(model: ModelProto) -> int:
    return max((opset.version for opset in model.opset_import if opset.domain in ONNX_DOMAINS), default=0)


def describe(node: NodeProto) -> str:
    return f"node {node.name!r} ({node.op_type})"


def attributes(node: NodeProto) -> dict[str, Any]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in values.items()
    }

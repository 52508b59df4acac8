"""Reading an ONNX node, and naming it in a refusal."""

from typing import Any

from onnx import NodeProto, helper

from bitvgg_golden import BitvggError

QONNX_DOMAIN = "qonnx.custom_op.general"
# Integer scores: multiply, add, and divide rounding down. ONNX's own Div rounds towards zero.
INTEGER_TAIL = ("Cast", "Mul", "Add", "Mod", "Sub", "Div", "Cast")


def describe(node: NodeProto) -> str:
    return f"node {node.name!r} ({node.op_type})"


def refusal(node: NodeProto, reason: str) -> BitvggError:
    return BitvggError(f"{describe(node)}: {reason}")


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}

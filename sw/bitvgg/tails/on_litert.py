"""A tail on LiteRT's reference kernels."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

# The one custom operator that is let through. LiteRT has it built in.
DETECTION_OPERATOR = "TFLite_Detection_PostProcess"


class LitertTail:
    def __init__(self, graph: bytes) -> None:
        require(schema.Model.ModelBufferHasIdentifier(graph, 0), "it is not a .tflite file")
        model = schema.Model.GetRootAs(graph)
        require(model.SubgraphsLength() == 1, "it holds loops or conditions")
        for code in map(model.OperatorCodes, range(model.OperatorCodesLength())):
            if schema.BuiltinOperator.CUSTOM in (code.BuiltinCode(), code.DeprecatedBuiltinCode()):
                name = (code.CustomCode() or b"").decode(errors="replace")
                require(name == DETECTION_OPERATOR, f"it holds the custom operator {name!r}")
        self._interpreter = Interpreter(
            model_content=graph,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        self._interpreter.allocate_tensors()
        self._inputs = self._interpreter.get_input_details()
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]
        self._detections = _detection_outputs(self._interpreter)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """For one input, with no batch axis."""
        interpreter = self._interpreter
        for port, values in zip(self._inputs, inputs, strict=True):
            interpreter.set_tensor(port["index"], np.reshape(values, port["shape"]))
        for number in self._detections:
            interpreter.tensor(number)().fill(0)
        interpreter.invoke()
        outputs = map(interpreter.get_tensor, self._outputs)
        return [values[0] if values.shape[:1] == (1,) else values for values in outputs]


def _detection_outputs(interpreter: Interpreter) -> list[int]:
    """The tensors to clear before a run: past its last box, the operator leaves whatever they held."""
    operators = interpreter._get_ops_details()
    return [int(n) for one in operators if one["op_name"] == DETECTION_OPERATOR for n in one["outputs"]]

"""Small QONNX graphs written node by node, and qonnx's verdict on them with none of our code between."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.util.cleanup import cleanup_model

from bitvgg.batches import on_codes
from bitvgg.importing import ImportOptions, convert
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden import predict, trace

QONNX = "qonnx.custom_op.general"
DATA = object()


class Graph:
    """Each method appends to the chain. The last output is the first operand, or stands where `DATA` is."""

    def __init__(self, *shape, batch=1, seed=0, kind=TensorProto.FLOAT):
        self.input = helper.make_tensor_value_info("x", kind, (batch, *shape))
        self.tensor, self.nodes, self.constants = "x", [], []
        self.earlier_outputs = []
        self.random = np.random.default_rng(seed)

    def op(self, operator, *operands, **options):
        placed = operands if any(operand is DATA for operand in operands) else (DATA, *operands)
        self.tensor = self.side(operator, *placed, **options)
        return self

    def side(self, operator, *operands, name=None, **options):
        """A node off the chain. Returns its output's name."""
        output = f"t{len(self.nodes)}"
        options.setdefault("domain", QONNX if operator.endswith(("Quant", "Threshold", "Trunc")) else "")
        self.nodes.append(helper.make_node(operator, map(self._name, operands), [output], name, **options))
        return output

    def at(self, tensor):
        """Go on from an earlier tensor."""
        self.tensor = tensor
        return self

    def output(self):
        """The last tensor is an output too."""
        self.earlier_outputs.append(self.tensor)
        return self

    def quant(self, scale, bits, signed=1, narrow=0, zero_point=0.0, **options):
        return self.op("Quant", scale, zero_point, float(bits), signed=signed, narrow=narrow, **options)

    def bipolar(self, scale=1.0):
        return self.op("BipolarQuant", scale)

    def weights(self, *shape, scale=1.0):
        return self.side("BipolarQuant", self.random.normal(size=shape), scale)

    def wide(self, *shape, bits=4, scale=0.125, narrow=0):
        """Weights that use every level of `bits` bits."""
        values = self.random.uniform(-1, 1, shape) * scale * 2 ** (bits - 1)
        return self.side("Quant", values, scale, 0.0, float(bits), signed=1, narrow=narrow)

    def conv(self, inputs, outputs, kernel=3, pad=0, **options):
        options.setdefault("pads", [pad] * 4)
        return self.op("Conv", self.weights(outputs, inputs, kernel, kernel), **options)

    def dense(self, inputs, outputs, **options):
        return self.op("Flatten").op("MatMul", self.weights(inputs, outputs), **options)

    def pool(self, **options):
        return self.op("MaxPool", **{"kernel_shape": [2, 2], "strides": [2, 2], **options})

    def norm(self, gain, spread=3.0):
        """Batch normalisation for sums of about the size `spread`."""
        bias, mean = self.random.normal(size=(2, len(gain))) * [[0.3], [0.3 * spread]]
        return self.op("BatchNormalization", np.array(gain, float), bias, mean, np.full(len(gain), spread**2))

    def proto(self, opset=13):
        names = [*self.earlier_outputs, self.tensor]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(self.nodes, "test", [self.input], outputs, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid(QONNX, 1)]
        )

    def save(self, folder, opset=13):
        path = folder / "graph.onnx"
        onnx.save(self.proto(opset), path)
        return path

    def _name(self, operand):
        if operand is DATA:
            return self.tensor
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        name = f"c{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype("f") if array.dtype == float else array, name)
        )
        return name


def random_images(shape, count=24, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, *shape), dtype=np.uint8)


def as_input(images):
    return images.transpose(0, 3, 1, 2).astype(np.float32) / np.float32(255)


def assert_same_logits(model, images, logits):
    """Scores are whole steps of the score scale, and the graph's logits are rounded to float32."""
    assert len(np.unique(logits, axis=0)) > 3
    allowed = model.score_scale / 2 + 2.0**-17 * np.abs(logits).max()
    np.testing.assert_allclose(predict(model, images) * model.score_scale, logits, rtol=0, atol=allowed)


def run_qonnx(path, inputs):
    """The graph's first output by qonnx's own clean-up and executor, all inputs in one batch."""
    return qonnx_outputs(path, inputs)[0]


def qonnx_outputs(path, inputs):
    """A graph with several outputs must have been written for this batch."""
    model = cleanup_model(ModelWrapper(str(path)))
    if model.get_tensor_shape("global_in")[0] != len(inputs):
        model = cleanup_model(model, override_inpsize=len(inputs))
    results = execute_onnx(model, {"global_in": inputs.reshape(model.get_tensor_shape("global_in"))})
    return [results[output.name] for output in model.graph.output]


def untouched_outputs(path, batch):
    """For one batch of the file's own size, with no clean-up that might want a batch axis."""
    file = onnx.load(path)
    names = [output.name for output in file.graph.output]
    del file.graph.output[:]
    tensors = execute_onnx(ModelWrapper(file).transform(InferShapes(), cleanup=False), {"x": batch}, True)
    return [tensors[name] for name in names]


def model_outputs(model, values):
    """What the model makes of the graph's own input, in the form of the graph's outputs."""
    maps = trace(on_codes(model), model.source_input.codes(values, model.input_shape))
    return [output.values(maps[output.source - 1]) for output in model.outputs]


def differing_inputs(model, values, wanted):
    """How many inputs have an output that differs from `wanted` by more than scores are rounded."""
    differs = np.zeros(len(values), bool)
    for port, ours, theirs in zip(model.outputs, model_outputs(model, values), wanted, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert len(np.unique(theirs, axis=0)) > 3
        allowed = port.scale / 2 + 2.0**-17 * np.abs(theirs.astype(float)).max()
        differs |= (np.abs(ours.astype(float) - theirs) > allowed).reshape(len(values), -1).any(axis=1)
    return differs.sum()


def assert_as_onnxruntime(path, samples):
    """On the file as it is, but for inputs on which the check has found a tie. Returns the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    graph = onnx.load(path).graph
    is_unsigned = any(t.data_type == TensorProto.UINT8 for t in graph.initializer)
    if is_unsigned and any(node.op_type == "QLinearConv" for node in graph.node):
        # Without VNNI, onnxruntime's quick product of uint8 and int8 saturates.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    rows = [session.run(None, {session.get_inputs()[0].name: sample[None]})[0] for sample in samples]
    wanted = np.concatenate(rows) if rows[0].shape[:1] == (1,) else np.stack(rows)
    conversion = convert(OnnxNetwork(path), ImportOptions())
    agreement = conversion.check(samples)
    assert agreement.problem is None
    assert differing_inputs(conversion.model, samples, [wanted]) <= min(agreement.rounded, len(samples) / 2)
    return conversion.model

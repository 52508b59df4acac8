"""Arithmetic, and functions of one value."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from bitvgg_golden.maps import Array

from ....lowering import rules
from ....lowering.operations.arithmetic import combined, curved, multiplied, summed
from ....lowering.operations.arranging import whole
from ....lowering.operations.extremes import extreme
from ....lowering.refusals import Refusal
from ....lowering.rules import Family
from ....lowering.steps import Step, clamp, over, plus, run_steps, times
from ....lowering.tensors import Sum, Tensor
from ...cleaning import qonnx_errors
from .call import Call, reads

_RISING = "Atan Celu Elu Erf LeakyRelu Selu Sigmoid Softplus Softsign Tanh"
_IR_VERSION = 8


@reads(Family.ARITHMETIC, "Add Sub Sum")
def _add(call: Call) -> Tensor:
    signs = [1, -1] if call.node.op_type == "Sub" else [1] * len(call.operands)
    own = [sign for item, sign in zip(call.operands, signs, strict=True) if isinstance(item, Tensor)]
    if len(own) > 1:
        total = summed(call.builder, call.tensors, own)
    else:
        total = call.tensors[0] if own == [1] else _negated(call, call.tensors[0])
    for index, sign in enumerate(signs):
        if not isinstance(call.operands[index], Tensor):
            total = total.then(plus(call.label, sign * total.per_channel(call.constant(index))))
    return total


@reads(Family.ARITHMETIC, "Mul")
def _multiply(call: Call) -> Tensor:
    if len(call.tensors) > 1:
        return combined(call.builder, call.tensors, np.multiply) or multiplied(call.builder, call.tensors)
    return call.tensors[0].then(times(call.label, _other(call)))


@reads(Family.ARITHMETIC, "Div")
def _divide(call: Call) -> Tensor:
    if call.dtype.kind != "f":
        raise Refusal("", "it divides integers", "cast them to float32 first", is_limit=True)
    if isinstance(call.operands[1], Tensor):
        return _of_one_value(call, np.divide, rules.CONSTANT_DIVISOR)
    return call.data.then(over(call.label, call.divisor(1)))


@reads(Family.ARITHMETIC, "Neg")
def _negate(call: Call) -> Tensor:
    return _negated(call, call.data)


@reads(Family.ARITHMETIC, "BatchNormalization")
def _batch_norm(call: Call) -> Tensor:
    gain, bias, mean, variance = (call.per_channel(call.constant(index), axis=1) for index in range(1, 5))
    call.require_evaluation(call.options.get("training_mode") or len(call.all_sizes) > 1)
    spread = variance + np.float32(call.options.get("epsilon", 1e-5))
    rules.FINITE.check((spread > 0).all())
    # ONNX Runtime's order of operations.
    factor = np.reciprocal(np.sqrt(spread)) * gain
    return call.data.then(times(call.label, factor), plus(call.label, bias - mean * factor))


@reads(Family.FUNCTION, "Relu")
def _relu(call: Call) -> Tensor:
    return call.data.then(clamp(call.label, 0))


@reads(Family.FUNCTION, "Clip")
def _clip(call: Call) -> Tensor:
    low, high = call.optional(1, "min"), call.optional(2, "max")
    ends = -np.inf if low is None else low.item(), np.inf if high is None else high.item()
    return call.data.then(clamp(call.label, *ends))


@reads(Family.FUNCTION, "Max Min")
def _extreme(call: Call) -> Tensor:
    pick = np.maximum if call.node.op_type == "Max" else np.minimum
    if len(call.tensors) == len(call.operands) == 2:
        sign = 1 if call.node.op_type == "Max" else -1
        return combined(call.builder, call.tensors, pick) or extreme(call.builder, call.tensors, sign)
    if len(call.tensors) > 1 or len(call.operands) != 2:
        return _of_one_value(call, lambda *values: reduce(pick, values), rules.ONE_ARGUMENT)
    bound = _other(call)
    return call.tensors[0].then(Step(call.label, lambda values: pick(values, bound)))


@reads(Family.FUNCTION, "Pow")
def _power(call: Call) -> Tensor:
    return _of_one_value(call, lambda base, power: base ** power.astype(base.dtype), rules.ONE_ARGUMENT)


@reads(Family.FUNCTION, "Round")
def _round(call: Call) -> Tensor:
    """An export rounds an average pool's sums, which are whole on paper. There it changes nothing."""
    data = call.data
    if isinstance(data.origin, Sum) and all(step.is_affine for step in data.steps):
        values = run_steps(data.steps, data.origin.values(np.array([0.0, 1.0])))
        if np.abs(values - np.rint(values)).max() < 2.0**-30:
            return data
    return data.then(Step(call.label, np.rint))


@reads(Family.FUNCTION, "HardSigmoid")
def _hard_sigmoid(call: Call) -> Tensor:
    slope, middle = call.options.get("alpha", 0.2), call.options.get("beta", 0.5)
    return call.data.then(Step(call.label, lambda x: (x * slope + middle).clip(0, 1), np.sign(slope)))


@reads(Family.FUNCTION, "PRelu")
def _parametric_relu(call: Call) -> Tensor:
    data = whole(call.builder, call.data)
    slope = data.per_channel(call.constant(1))
    return curved(call.builder, data, lambda x: np.where(x < 0, x * slope, x), rises=slope.min() >= 0)


@reads(Family.FUNCTION, f"{_RISING} Abs Cos Exp Gelu HardSwish Log Mish Reciprocal Sign Sin Sqrt")
def _curve(call: Call) -> Tensor:
    """ONNX Runtime itself evaluates these, since its approximations decide the rounding."""
    node = helper.make_node(call.node.op_type, ["x"], ["y"])
    node.attribute.extend(call.node.attribute)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    graph, opset = helper.make_graph([node], "curve", [x], [y]), helper.make_opsetid("", call.opset)
    model, settings = (
        helper.make_model(graph, opset_imports=[opset], ir_version=_IR_VERSION),
        onnxruntime.SessionOptions(),
    )
    settings.intra_op_num_threads = 1
    with qonnx_errors():
        session = onnxruntime.InferenceSession(model.SerializeToString(), settings)

    def apply(values: Array) -> Array:
        return session.run(None, {"x": values.astype(np.float32)})[0].astype(values.dtype)

    rises = call.node.op_type in _RISING.split() and min(call.options.values(), default=0) >= 0
    return curved(call.builder, call.data, apply, rises=rises)


@reads(Family.LAYOUT, "Cast")
def _cast(call: Call) -> Tensor:
    if call.dtype in (np.float32, np.float64):
        return call.data
    if call.dtype in (np.int32, np.int64):
        return call.data.then(Step(call.label, np.trunc, even=False))
    levels = call.data.levels()
    if levels is None or not np.array_equal(levels.astype(call.dtype), levels):
        raise Refusal(
            "", f"its cast to {call.dtype} changes values", "keep the network in float32", is_limit=True
        )
    return call.data


def _negated(call: Call, tensor: Tensor) -> Tensor:
    return tensor.then(times(call.label, np.array(-1, np.float32)))


def _other(call: Call) -> Array:
    """The constant of two operands."""
    return call.per_channel(call.constant(1 if isinstance(call.operands[0], Tensor) else 0))


def _of_one_value(call: Call, function: Callable[..., Array], otherwise: rules.Rule) -> Tensor:
    """`function` of the operands, where those that vary all come from the same codes."""
    tensors = call.tensors if call.tensors[1:] else [whole(call.builder, call.tensors[0])]
    constants = {
        index: tensors[0].per_channel(call.constant(index))
        for index, operand in enumerate(call.operands)
        if not isinstance(operand, Tensor)
    }

    def apply(*values: Array) -> Array:
        given = iter(values)
        return function(*(constants[n] if n in constants else next(given) for n in range(len(call.operands))))

    if len(tensors) == 1:
        return curved(call.builder, tensors[0], apply, rises=False)
    if not (table := combined(call.builder, call.tensors, apply)):
        raise otherwise.refusal()
    return table

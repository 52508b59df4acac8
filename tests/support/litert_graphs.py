"""Small seeded `.tflite` graphs, written as LiteRT's converter writes them."""

import math

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class Graph:
    """Each method adds an operator to the tensors that it is given, and returns its output's number."""

    def __init__(self, shape, dtype="int8", scale=0.02, zero=-3, seed=0, batch=1):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.operators, self.kinds, self.buffers = [], [], [], [schema.BufferT()]
        self.input = self.tensor((batch, *shape), dtype, scale, zero)
        self.inputs = [self.input]

    def tensor(self, shape, dtype="int8", scale=None, zero=0, data=None, axis=0):
        tensor = schema.TensorT()
        tensor.shape, tensor.name = [int(side) for side in shape], f"t{len(self.tensors)}"
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if scale is not None and "float" not in dtype:
            numbers = tensor.quantization = schema.QuantizationParametersT()
            numbers.scale = np.ravel(scale).astype(np.float32).tolist()
            numbers.zeroPoint, numbers.quantizedDimension = [int(zero)] * len(numbers.scale), axis
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            self.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, values, dtype="int32", scale=None, zero=0, axis=0):
        return self.tensor(np.shape(values), dtype, scale, zero, values, axis)

    def shape(self, x):
        return self.tensors[x].shape

    def scale(self, x):
        return getattr(self.tensors[x].quantization, "scale", [1.0])[0]

    def zero(self, x):
        return getattr(self.tensors[x].quantization, "zeroPoint", [0])[0]

    def dtype(self, x):
        return next(
            n for n, value in vars(schema.TensorType).items() if value == self.tensors[x].type
        ).lower()

    def like(self, x, shape=None, scale=None, zero=None):
        scale, zero = scale or self.scale(x), self.zero(x) if zero is None else zero
        return self.tensor(shape or self.shape(x), self.dtype(x), scale, zero)

    def rescaled(self, x, shape=None, scale=None, zero=None):
        scale = scale or self.scale(x) * self.rng.uniform(0.8, 1.6)
        return self.like(
            x,
            shape,
            scale,
            self.rng.integers(-60, 60) + 128 * (self.dtype(x) == "uint8") if zero is None else zero,
        )

    def operator(self, kind, inputs, output, table=None, **options):
        if kind not in self.kinds:
            self.kinds.append(kind)
        operator = schema.OperatorT()
        operator.opcodeIndex, operator.inputs, operator.outputs = (
            self.kinds.index(kind),
            inputs,
            np.ravel(output).tolist(),
        )
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            if activation := options.pop("activation", None):
                options["fusedActivationFunction"] = getattr(schema.ActivationFunctionType, activation)
            vars(operator.builtinOptions).update(options)
        self.operators.append(operator)
        return output

    def _weighted(
        self, x, shape, axis, sides, per_channel=True, bias=True, weights=None, weight_scale=None, **to
    ):
        """The inputs and output of a layer with weights, scaled so that few results saturate."""
        count, output = shape[axis], self.rescaled(x, (*sides, shape[axis]), **to)
        spread = math.sqrt(math.prod(shape) / count) * 70
        scales = self.rng.uniform(0.5, 1.5, count if per_channel else 1) / spread
        scales = scales if weight_scale is None else np.asarray(weight_scale)
        weights = self.rng.integers(-127, 128, shape) if weights is None else weights
        inputs = [x, self.constant(weights, "int8", scales, axis=axis), -1]
        if self.dtype(x) == "uint8":
            # Older files have one scale, and a zero point anywhere.
            scales, zero = scales[:1], self.rng.integers(110, 146)
            inputs[1] = self.constant(np.add(weights, 128), "uint8", scales, zero)
        if bias is not False:
            bias = self.rng.normal(0, 20 * spread, count).astype(int) if bias is True else bias
            inputs[2] = self.constant(bias, "int32", scales * self.scale(x))
        return inputs, output

    def _window(self, x, span, stride, padding):
        pairs = zip(self.shape(x)[1:3], span, stride, strict=True)
        sides = [-(-(side - (size - 1) * (padding == "VALID")) // step) for side, size, step in pairs]
        options = {"padding": getattr(schema.Padding, padding), "strideH": stride[0], "strideW": stride[1]}
        return (1, *sides), options

    def conv(
        self, x, channels=4, size=(3, 3), stride=(1, 1), padding="SAME", dilation=(1, 1), groups=1, **more
    ):
        """With no `groups`, it is depthwise."""
        span = [(side - 1) * gap + 1 for side, gap in zip(size, dilation, strict=True)]
        sides, options = self._window(x, span, stride, padding)
        options.update(dilationHFactor=dilation[0], dilationWFactor=dilation[1])
        options["activation"], given = more.pop("activation", None), self.shape(x)[3]
        if more.get("bias") is False:
            # LiteRT's convolutions insist on one.
            more["bias"] = np.zeros(channels)
        if groups:
            parts = self._weighted(x, (channels, *size, given // groups), 0, sides, **more)
            return self.operator("CONV_2D", *parts, "Conv2D", **options)
        parts = self._weighted(x, (1, *size, channels), 3, sides, **more)
        options["depthMultiplier"] = channels // given
        return self.operator("DEPTHWISE_CONV_2D", *parts, "DepthwiseConv2D", **options)

    def depthwise(self, x, multiplier=1, **options):
        return self.conv(x, self.shape(x)[3] * multiplier, groups=None, **options)

    def dense(self, x, channels=5, activation=None, each_pixel=False, **more):
        shape = self.shape(x)
        inputs, sides = (shape[-1], shape[:-1]) if each_pixel else (math.prod(shape[1:]), (1,))
        parts = self._weighted(x, (channels, inputs), 0, sides, **more)
        options = {"activation": activation, "keepNumDims": each_pixel}
        return self.operator("FULLY_CONNECTED", *parts, "FullyConnected", **options)

    def pool(self, x, kind="MAX", size=(2, 2), stride=None, padding="VALID", activation=None):
        sides, options = self._window(x, size, stride or size, padding)
        options.update(filterHeight=size[0], filterWidth=size[1], activation=activation)
        output = self.like(x, (*sides, self.shape(x)[3]))
        return self.operator(f"{kind}_POOL_2D", [x], output, "Pool2D", **options)

    def mean(self, x, axes=(1, 2), keep=False, **to):
        shape = np.zeros(self.shape(x)).sum(axis=axes, keepdims=keep).shape
        output = self.rescaled(x, shape, **to)
        return self.operator("MEAN", [x, self.constant(axes)], output, "Reducer", keepDims=keep)

    def combine(self, kind, x, y, activation=None, **to):
        shape = np.broadcast_shapes(self.shape(x), self.shape(y))
        output = self.rescaled(x, shape, **to)
        return self.operator(kind, [x, y], output, kind.title(), activation=activation)

    def concat(self, parts, axis=-1):
        shape = np.concatenate([np.zeros(self.shape(part)) for part in parts], axis).shape
        return self.operator("CONCATENATION", parts, self.like(parts[0], shape), "Concatenation", axis=axis)

    def pad(self, x, widths, value=None):
        widths = [(0, 0), *widths]
        inputs, output = (
            [x, self.constant(widths)],
            self.like(x, np.pad(np.zeros(self.shape(x)), widths).shape),
        )
        if value is None:
            return self.operator("PAD", inputs, output)
        return self.operator(
            "PADV2", [*inputs, self.constant(value, "int8", self.scale(x), self.zero(x))], output
        )

    def reshape(self, x, *shape):
        return self.operator("RESHAPE", [x, self.constant((1, *shape))], self.like(x, (1, *shape)))

    def flatten_any_batch(self, x):
        """As Keras writes it when the batch's size is not fixed."""
        size = math.prod(self.shape(x))
        sizes = self.tensor([len(self.shape(x))], "int32")
        self.operator("SHAPE", [x], sizes, "Shape", outType=schema.TensorType.INT32)
        ends, count = [self.constant([end]) for end in (0, 1, 1)], self.tensor([], "int32")
        self.operator("STRIDED_SLICE", [sizes, *ends], count, "StridedSlice", shrinkAxisMask=1)
        shape = self.operator(
            "PACK", [count, self.constant(size)], self.tensor([2], "int32"), "Pack", valuesCount=2
        )
        return self.operator("RESHAPE", [x, shape], self.like(x, (1, size)))

    def expand(self, x, axis):
        shape = np.expand_dims(np.zeros(self.shape(x)), axis).shape
        return self.operator("EXPAND_DIMS", [x, self.constant(axis)], self.like(x, shape))

    def squeeze(self, x, axis):
        shape = np.zeros(self.shape(x)).squeeze(axis).shape
        return self.operator("SQUEEZE", [x], self.like(x, shape), "Squeeze", squeezeDims=[axis])

    def upsample(self, x, factor=2, **options):
        _, height, width, channels = self.shape(x)
        size = (height * factor, width * factor)
        inputs, output = [x, self.constant(size)], self.like(x, (1, *size, channels))
        return self.operator("RESIZE_NEAREST_NEIGHBOR", inputs, output, "ResizeNearestNeighbor", **options)

    def resize(self, x, size, kind="BILINEAR", **options):
        inputs, output = [x, self.constant(size)], self.like(x, (1, *size, self.shape(x)[3]))
        return self.operator(
            f"RESIZE_{kind}", inputs, output, f"Resize_{kind}".title().replace("_", ""), **options
        )

    def dilated(self, x, block, widths, layer):
        """As Keras writes it with an open batch: the file states 1 for the number of maps."""
        sides = np.sum(widths, axis=1) + self.shape(x)[1:-1]
        spare = np.column_stack([0 * sides, -sides % block])
        dealt = self.like(x, (1, *-(-sides // block), self.shape(x)[-1]))
        self.tensors[dealt].shapeSignature = [-1, *self.shape(dealt)[1:]]
        self.operator("SPACE_TO_BATCH_ND", [x, self.constant(block), self.constant(widths + spare)], dealt)
        made = layer(dealt)
        sides = np.multiply(self.shape(made)[1:-1], block) - spare[:, 1]
        inputs = [made, self.constant(block), self.constant(spare)]
        return self.operator("BATCH_TO_SPACE_ND", inputs, self.like(made, (1, *sides, self.shape(made)[-1])))

    def transposed_conv(self, x, size, stride, padding):
        spare = np.subtract(size, stride) * (padding == "VALID")
        sides = (1, *(np.multiply(self.shape(x)[1:3], stride) + spare))
        (_, weights, bias), output = self._weighted(x, (4, *size, self.shape(x)[3]), 0, sides)
        inputs = [self.constant(self.shape(output)), weights, x, bias]
        return self.operator(
            "TRANSPOSE_CONV", inputs, output, "TransposeConv", **self._window(x, size, stride, padding)[1]
        )

    def moved(self, kind, x, like, *constants, table=None, **options):
        """An operator that does to `x` what the function `like` does to an array."""
        made = like(np.zeros(self.shape(x)))
        outputs = (
            [self.like(x, part.shape) for part in made]
            if isinstance(made, list)
            else self.like(x, made.shape)
        )
        inputs = [x, *map(self.constant, constants)]
        return self.operator(kind, inputs[:: -1 if kind == "SPLIT" else 1], outputs, table, **options)

    def transpose(self, x, *order):
        return self.moved("TRANSPOSE", x, lambda array: array.transpose(0, *order), (0, *order))

    def sliced(self, x, *parts):
        """With a slice or an index for each axis after the batch."""
        parts = [slice(None), *parts]
        ranges = [part if isinstance(part, slice) else slice(part, part + 1) for part in parts]
        fields = np.array([(part.start or 0, part.stop or 0, part.step or 1) for part in ranges]).T
        flags = [
            (one.start is None, one.stop is None, one is not part)
            for one, part in zip(ranges, parts, strict=True)
        ]
        masks = dict(
            zip(("beginMask", "endMask", "shrinkAxisMask"), (1 << np.arange(len(parts))) @ flags, strict=True)
        )
        return self.moved(
            "STRIDED_SLICE", x, lambda array: array[tuple(parts)], *fields, table="StridedSlice", **masks
        )

    def unary(self, kind, x, **to):
        return self.operator(kind, [x], self.rescaled(x, **to))

    def quantize(self, x, dtype="int8", scale=0.02, zero=-3):
        kind = "DEQUANTIZE" if dtype == "float32" else "QUANTIZE"
        return self.operator(kind, [x], self.tensor(self.shape(x), dtype, scale, zero))

    def softmax(self, x):
        return self.operator("SOFTMAX", [x], self.like(x, scale=1 / 256, zero=-128), "Softmax", beta=1.0)

    def logistic(self, x):
        return self.unary("LOGISTIC", x, scale=1 / 256, zero=-128)

    def argmax(self, x):
        inputs, output = [x, self.constant(1)], self.tensor([1], "int64")
        return self.operator("ARG_MAX", inputs, output, "ArgMax", outputType=schema.TensorType.INT64)

    def save(self, path, *outputs):
        """The output is by default the last operator's."""
        main, model = schema.SubGraphT(), schema.ModelT()
        main.tensors, main.operators, main.inputs = self.tensors, self.operators, self.inputs
        main.outputs = list(outputs or self.operators[-1].outputs)
        model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [main], self.buffers, []
        for kind in self.kinds:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
            code.deprecatedBuiltinCode, code.customCode = min(code.builtinCode, 127), kind
            code.version = 2 if kind == "BROADCAST_TO" else 1
            model.operatorCodes.append(code)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path


def litert_values(path, batch, *tensors):
    """Those tensors, or else the outputs, by the reference kernels. It shares nothing with the importer."""
    interpreter = Interpreter(
        str(path),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    tensors = tensors or [output["index"] for output in interpreter.get_output_details()]
    results = []
    for values in batch:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values[None])
        interpreter.invoke()
        results.append([interpreter.get_tensor(number) for number in tensors])
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]

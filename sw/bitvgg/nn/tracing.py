"""Runs a module once, and follows what each operation does to its input."""

from __future__ import annotations

import inspect
import itertools
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Shape

from .. import importing, quantizing
from ..lowering import rules
from ..lowering.inputs import RealInput
from ..lowering.refusals import Refusal
from ..lowering.tensors import Tensor
from .rules import SAMPLES, Traced, TracedCall, rule

# What may be asked of a traced tensor, because the answer does not depend on its values.
_QUESTIONS = (
    "get",
    "size",
    "dim",
    "numel",
    "len",
    "stride",
    "is_contiguous",
    "is_floating_point",
    "repr",
    "format",
)
# Other names under which PyTorch, or one of our layers, calls a rule.
_ALIASES = {
    **{f"{prefix}{name}": name for name in ("add", "mul") for prefix in "ri"},
    **dict.fromkeys(("idiv", "itruediv", "truediv"), "div"),
    "isub": "sub",
    "quantized": "Quantizer",
    "weighted": "QuantConv2d",
}
_FLOAT_LAYERS = ("conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d", "linear")
_LIBRARY_FOLDERS = tuple(
    os.path.dirname(file) + os.sep
    for file in (torch.__file__, __file__, importing.__file__, quantizing.__file__)
)


def trace_module(module: nn.Module, given: RealInput, source: Tensor) -> dict[str, Traced]:
    """The module's outputs by name, for the input `source`. Its layers go to the builder of `given`."""
    tracer, module = _Tracer(given), getattr(module, "_orig_mod", module)  # From inside torch.compile.
    with evaluating(module), tracer.naming(module), torch.inference_mode(False), torch.no_grad():
        x = zeros_like_weights(module, (SAMPLES, *source.places.shape))
        tracer.bind(x, Traced(source, source))
        with tracer:
            returned = module(x)
    outputs = {name: tracer.traced(item) for name, item in named_outputs(returned).items()}
    for name, value in outputs.items():
        require(isinstance(value, Traced), f"the module's {name} is not a tensor computed from its input")
    require(outputs, "the module returns nothing")
    return outputs


def zeros_like_weights(module: nn.Module, shape: Shape) -> torch.Tensor:
    tensors = itertools.chain(module.parameters(), module.buffers())
    return next((one for one in tensors if one.is_floating_point()), torch.zeros(())).new_zeros(shape)


def named_outputs(returned: Any) -> dict[str, Any]:
    if isinstance(returned, tuple) and hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        return {str(name): value for name, value in returned.items()}
    if isinstance(returned, tuple | list):
        return {f"output{number}": value for number, value in enumerate(returned, 1)}
    return {"output": returned}


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for part, training in modes.items():
            part.training = training


class _Tracer(TorchFunctionMode):
    def __init__(self, given: RealInput) -> None:
        super().__init__()
        self.given, self.builder = given, given.builder
        self.running: list[str] = []
        # By id. Each entry holds on to its tensor, so that the id stays taken, and to its count of changes.
        self.known: dict[int, tuple[torch.Tensor, int, Traced]] = {}

    def bind(self, tensor: torch.Tensor, value: Traced) -> None:
        self.known[id(tensor)] = tensor, tensor._version, value

    def traced(self, item: Any) -> Any:
        """What is known of `item`, if it comes from the input."""
        if id(item) not in self.known:
            return item
        tensor, version, value = self.known[id(item)]
        require(tensor._version == version, "its input was changed in place through another view of it")
        return value

    def operands(self, item: Any) -> Any:
        """`item` with each traced tensor in it replaced by the lowering's."""
        if isinstance(item, dict):
            return {name: self.operands(part) for name, part in item.items()}
        if type(item) in (tuple, list):
            return type(item)(map(self.operands, item))
        if isinstance(value := self.traced(item), Traced):
            rules.LAST_SOFTMAX.check(value.tensor)
            return value.tensor
        return item

    @contextmanager
    def naming(self, module: nn.Module) -> Iterator[None]:
        """Keeps track of which part is running, since a `Sequential` has no line for each."""

        def leave(*arguments: Any) -> None:
            self.running.pop()

        with ExitStack() as hooks:
            for path, part in module.named_modules():
                require(not isinstance(part, torch.jit.ScriptModule), "pass the module, not its TorchScript")
                name = f"{path} ({type(part).__name__})" if path else type(part).__name__
                hooks.enter_context(part.register_forward_pre_hook(lambda *_, n=name: self.running.append(n)))
                hooks.enter_context(part.register_forward_hook(leave))
            yield

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        is_traced = any(id(item) in self.known for item in _leaves((args, kwargs)))
        name = func.__name__.strip("_")
        borrows_type = name in ("to", "type_as") and id(args[0]) not in self.known
        if not is_traced or borrows_type:
            return func(*args, **kwargs)
        if name in _QUESTIONS and not isinstance(answer := func(*args, **kwargs), torch.Tensor):
            return answer
        with self.builder.reading(self._place()):
            require(
                self.builder.calibrator or name not in _FLOAT_LAYERS,
                "its float weights have no integer form; quantize the whole module with from_float, or use"
                " QuantConv2d or QuantLinear",
            )
            name = _ALIASES.get(name, name)
            require(name in rule.functions, f"the engine has no operation `{name}`")
            values, options = self.operands((args, kwargs))
            result = _run(func, args, kwargs)
            self._apply(name, TracedCall(self.builder, func, result, self.given), values, options)
        # The module cannot run on without this tensor.
        for refusal in self.builder.refusals:
            places = dict.fromkeys([self.builder.label, refusal.label])
            raise Refusal(", reading ".join(places), refusal.problem, refusal.advice)
        return result

    def _apply(self, name: str, call: TracedCall, values: Any, options: dict[str, Any]) -> None:
        try:
            inspect.signature(rule.functions[name]).bind(call, *values, **options)
        except TypeError as error:
            raise BitvggError(f"the engine has no such form of `{name}`: it {error}") from None
        made = rule.functions[name](call, *values, **options)
        results = call.result if isinstance(call.result, tuple) else [call.result]
        parts = [made] if isinstance(made, Tensor | Traced) else made
        require(len(parts) == len(results), "it gives more than the values, such as their places")
        for result, part in zip(results, parts, strict=True):
            value = part if isinstance(part, Traced) else Traced(part, part)
            require(result.is_floating_point(), "its result is not a tensor of floats")
            rules.ONE_SAMPLE.check(result.shape == (SAMPLES, *value.logits.places.shape))
            self.bind(result, value)

    def _place(self) -> str:
        frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
        file, line = next((frame for frame in frames if not frame[0].startswith(_LIBRARY_FOLDERS)), ("", 0))
        return f"{os.path.basename(file)}:{line}" + "".join(f" in {name}" for name in self.running[-1:])


def _run(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return func(*args, **kwargs)
    except (RuntimeError, ValueError, IndexError) as error:
        reason = str(error).partition("\n")[0]
        raise BitvggError(
            f"PyTorch cannot run it on {SAMPLES} inputs of the given (height, width, channels): {reason}"
        ) from None


def _leaves(item: Any) -> Iterator[Any]:
    if isinstance(item, dict | tuple | list):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _leaves(part)
    else:
        yield item

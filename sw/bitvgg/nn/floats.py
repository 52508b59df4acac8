"""A float PyTorch module as a network to import."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from bitvgg_golden import BitvggError, Model, Output, predict
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table

from ..batches import on_codes
from ..importing import ImportOptions, import_network
from ..importing.agreement import Agreement, WholeRuns
from ..importing.endings import Ending
from ..importing.head_statements import HeadStatements
from ..importing.loss import FLOAT_ACCURACY
from ..importing.source import ConversionPlan, InputForm, OutputForm
from ..lowering.builder import Builder
from ..lowering.inputs import RealInput
from ..lowering.outputs import output
from ..lowering.tensors import Node, Tensor
from ..outputs import listed
from ..quantizing import QuantizedConversion, quantize
from .conversion import MAX_INPUT_VALUES
from .layers import Quantizer
from .tracing import evaluating, named_outputs, trace_module, zeros_like_weights

_VALUES_PER_BATCH = 2**20


def from_float(
    module: nn.Module,
    samples: Array | torch.Tensor,
    *,
    scale: float | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channel_order: str | None = None,
    class_names: Sequence[str] | None = None,
    data: str | Path | None = None,
    max_loss: float | None = None,
    report: Callable[[str], object] = print,
) -> Model:
    """The 8-bit model of a float `module`, which is left as it is. The keywords are those of `ImportOptions`.

    Args:
        samples: Typical inputs from training: a batch as the module takes it, or uint8 pictures as
            (n, height, width, channels).
        report: It is given the lines that `bitvgg import` would print.

    Raises:
        BitvggError: If the engine cannot run the module, or the model loses more than `max_loss` points.
    """
    require(isinstance(module, nn.Module), f"expected a torch.nn.Module, not {type(module).__name__}")
    require(
        not any(isinstance(part, Quantizer) for part in module.modules()),
        "the module has quantizers of its own; to_model converts it exactly",
    )
    if isinstance(samples, torch.Tensor):
        samples = (samples.float() if samples.is_floating_point() else samples).detach().cpu().numpy()
    require(isinstance(samples, np.ndarray), "the samples must be one array or tensor")
    options = ImportOptions(
        scale, mean, std, channel_order, None, class_names, samples, data, max_loss=max_loss
    )
    found = import_network(FloatModule(module, samples), options)
    report("\n".join(found.lines()))
    return found.checked_model()


class FloatModule:
    """A `SourceNetwork` and a `FloatGraph`, whose input has the form of the `samples`."""

    runtime = "PyTorch"
    is_exact = False
    accuracy_key = FLOAT_ACCURACY
    is_float = True

    def __init__(self, module: nn.Module, samples: Array) -> None:
        sizes = samples.shape[1:]
        require(
            1 <= len(sizes) <= 3 and math.prod(sizes) <= MAX_INPUT_VALUES,
            f"the samples have shape {samples.shape}; give a batch of vectors, signals or maps",
        )
        are_pixels = samples.dtype == np.uint8 and len(sizes) == 3
        require(
            not are_pixels or sizes[2] in (1, 3),
            f"uint8 samples are pictures, as (n, height, width, 1 or 3 channels), not {samples.shape}",
        )
        self.module, self.stated_sizes = module, (sizes[2], *sizes[:2]) if are_pixels else sizes

    def forms(
        self, sizes: Shape, shape: Shape | None, is_picture: bool
    ) -> tuple[InputForm, list[OutputForm]]:
        shape = (1, 1, *sizes[1:], sizes[0])[-3:]
        self.form = InputForm(sizes, "float32", shape, len(sizes) > 1, has_quantizer=False)
        outputs = []
        for name, (logits, endings) in self._run(np.zeros((2, *sizes), np.float32)).items():
            size = logits[0].size
            outputs.append(OutputForm(name, size, size == max(logits.shape[1:], default=1), endings))
        return self.form, outputs

    def run(self, values: Array, output: int) -> Array:
        return self._logits(values)[output].reshape(len(values), -1)

    def convert(self, plan: ConversionPlan) -> QuantizedConversion:
        return quantize(self, plan)

    def head_statements(self) -> HeadStatements:
        return HeadStatements()

    def lowered(self, builder: Builder, first: Tensor, plan: ConversionPlan) -> LoweredModule:
        ends, traced = [], trace_module(self.module, RealInput(builder, self.form.shape), first)
        for number, (name, one) in enumerate(traced.items()):
            with builder.reading(f"the module's {name}, after {builder.label}"):
                ends.append(output(builder, one.logits, Output(0, name), splits_logit=number == plan.scores))
        builder.refuse_if_any()
        nodes = builder.needed(node for node, _ in ends)
        return LoweredModule(
            builder.model(nodes, identity_table(self.form.shape[2]), ends), nodes, self._logits
        )

    def _logits(self, values: Array) -> list[Array]:
        step = max(1, _VALUES_PER_BATCH // values[0].size)
        parts = [self._run(values[at : at + step]).values() for at in range(0, len(values), step)]
        return [np.concatenate([logits for logits, _ in one]) for one in zip(*parts, strict=True)]

    def _run(self, values: Array) -> dict[str, tuple[Array, list[Ending]]]:
        """Each output ahead of a final softmax or sigmoid, and that ending."""
        given = torch.tensor(values).to(zeros_like_weights(self.module, ()))
        try:
            with evaluating(self.module), torch.no_grad(), _EndingWatch() as watch:
                returned = named_outputs(self.module(given))
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise BitvggError(
                f"PyTorch cannot run the module on a batch of {values.shape}: {reason}"
            ) from None
        outputs = {}
        for name, final in returned.items():
            require(isinstance(final, torch.Tensor), f"the module's {name} is not a tensor")
            _, logits, endings = watch.endings.get(id(final), (final, final, []))
            outputs[name] = logits.float().cpu().numpy(), endings
        require(outputs, "the module returns nothing")
        return outputs


@dataclass(frozen=True)
class LoweredModule:
    model: Model
    nodes: Sequence[Node]
    logits: Callable[[Array], list[Array]]
    host_work = None

    def compare(self, values: Array, codes: Array, agreement: Agreement) -> Iterator[WholeRuns]:
        yield WholeRuns(listed(predict(on_codes(self.model), codes)), self.logits(values), [])


class _EndingWatch(TorchFunctionMode):
    """By id, each result of a softmax or a sigmoid that nothing has changed since, with its logits."""

    def __init__(self) -> None:
        super().__init__()
        self.endings: dict[int, tuple[torch.Tensor, torch.Tensor, list[Ending]]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = func.__name__.strip("_"), kwargs or {}
        is_ending = name in ("sigmoid", "softmax", "log_softmax")
        logits = (args[0] if args else kwargs["input"]).clone() if is_ending else None
        result = func(*args, **kwargs)
        self.endings.pop(id(result), None)
        if logits is not None:
            ending = Ending((), compete=name != "sigmoid", stands_alone=name == "sigmoid")
            self.endings[id(result)] = result, logits, [ending]
        return result

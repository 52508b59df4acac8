"""Reading a graph operator by operator. A refused one gets a stand-in, so the rest is judged too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_target.limits import MAX_DENSE_INPUTS

from ..lowering import rules
from ..lowering.builder import Builder
from ..lowering.refusals import Refusal
from ..lowering.tensors import Tensor, channels_last
from .edges import POST_PROCESSING, image_shape
from .graph import Operator, StoredTensor
from .operators import OperatorCall, reads
from .operators.elementwise import CURVES
from .operators.floats import reads_floats
from .screening import FULL_INTEGER, operator_problem
from .tables import tabulate


def read_operators(
    builder: Builder,
    operators: Sequence[Operator],
    known: dict[StoredTensor, Tensor],
    leading: Sequence[Operator],
) -> None:
    """Adds each one's outputs to `known`. The `leading` ones work on floats, up to the input's quantizer."""

    @cache
    def tables() -> dict[Operator, Array]:
        return tabulate(
            [one for one in operators if one.kind in CURVES.split() and not operator_problem(one)]
        )

    for operator in operators:
        call, made = OperatorCall(builder, operator, known, lambda one: tables()[one]), []
        with builder.reading(str(operator)):
            made = _read(call, operator in leading)
        for stored, tensor in zip(
            operator.outputs, made or [stand_in(builder, one) for one in operator.outputs], strict=True
        ):
            known[stored] = tensor


def stand_in(builder: Builder, stored: StoredTensor) -> Tensor:
    shape = image_shape(stored)
    return Tensor(builder.stand_in(shape), shape, channels_last(stored.shape))


def _read(call: OperatorCall, is_leading: bool) -> list[Tensor]:
    operator = call.operator
    readers = {**reads.functions, **(reads_floats.functions if call.is_float else {})}
    if operator.kind not in (*readers, "DEQUANTIZE") and not is_leading:
        raise rules.LAST_SOFTMAX.refusal() if operator.kind in POST_PROCESSING else rules.unknown_operation()
    if problem := None if is_leading or call.is_float else operator_problem(operator):
        problem, _, advice = problem.partition("; ")
        raise Refusal("", problem, advice, is_limit=advice == FULL_INTEGER)
    try:
        made = (
            call.tensor()
            if is_leading and operator.kind in ("CAST", "QUANTIZE")
            else _narrow(call, readers[operator.kind])
        )
        parts = list(zip([made] if isinstance(made, Tensor) else made, operator.outputs, strict=True))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise Refusal("", "its inputs or options are missing or do not fit", "the file is damaged") from error
    for tensor, stored in parts:
        size = tensor.places.size
        require(
            size == stored.size, f"it makes {size} values, but the file says {stored.size}; it is damaged"
        )
    return [tensor.viewed(tensor.places.reshape(stored.shape)) for tensor, stored in parts]


def _narrow(
    call: OperatorCall, read: Callable[[OperatorCall], Tensor | Sequence[Tensor]]
) -> Tensor | Sequence[Tensor]:
    """Refuses a very wide layer quickly, since fitting takes time and memory for each channel."""
    kind, width = call.operator.kind, image_shape(call.output)[2]
    is_layout = reads.families.get(kind) is rules.Family.LAYOUT
    if width > MAX_DENSE_INPUTS and not is_layout:
        raise Refusal("", f"it has {width:,} channels, far more than the engine takes", is_limit=True)
    return read(call)

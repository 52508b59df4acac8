"""Applying a model's tail."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from bitvgg_golden import Model, Tail
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

from ..outputs import listed
from .process import RuntimeProcess

# A tail keeps its process for as long as it lives, so that each frame of a video does not start one.
_PROCESSES: WeakKeyDictionary[Tail, RuntimeProcess] = WeakKeyDictionary()
_LOCK = Lock()


def final_names(model: Model) -> list[str]:
    return [output.name for output in (model.tail.outputs if model.tail else model.results)]


def final_outputs(model: Model, predicted: Array | list[Array]) -> list[Array]:
    """Of `predict`'s outputs, the source network's, in the order of `final_names`."""
    pairs = zip(model.results, listed(predicted), strict=True)
    values = {output.name: output.values(codes) for output, codes in pairs}
    return run_tail(model.tail, values) if model.tail else list(values.values())


def run_tail(tail: Tail, values: Mapping[str, Array]) -> list[Array]:
    """`values` has a batch for each of the model's outputs, in the source network's form."""
    inputs, own = [values[name] for name in tail.inputs], [o for o in tail.outputs if o.name not in values]
    if not (count := len(inputs[0])):
        made = [np.empty((0, *output.shape), output.dtype) for output in own]
    elif tail.graph is None:
        joined = np.hstack([part.reshape(count, -1) for part in inputs])
        made = [joined[:, output.places].astype(output.dtype) for output in own]
    else:
        with _LOCK:
            if tail not in _PROCESSES:
                _PROCESSES[tail] = RuntimeProcess(tail.runtime, tail.graph.tobytes())
            made = _PROCESSES[tail].run(inputs)
        require(
            [(part.shape[1:], part.dtype.name) for part in made] == [(tuple(o.shape), o.dtype) for o in own],
            "the model's tail gave outputs of other sizes than at its import; cut ahead of it with"
            " `import --outputs`",
        )
    parts = iter(made)
    return [values[output.name] if output.name in values else next(parts) for output in tail.outputs]


def tail_operators(model: Model) -> list[str]:
    return list(model.tail.operators) if model.tail else []


def tail_lines(operators: Sequence[str]) -> list[str]:
    """What a command that covers only the engine's part says of the rest, if there is any."""
    tail = f"tail of {counted(len(operators), 'operator')}"
    return [f"This covers the engine's part. `run` adds the model's {tail}, on the host."] * bool(operators)


def tail_note(model: Model) -> str:
    """The same, to follow other text."""
    return "".join(f"\n{line}" for line in tail_lines(tail_operators(model)))

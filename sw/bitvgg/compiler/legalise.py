"""The first pass: every layer becomes a task that the engine can run, or a refusal that says why not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.errors import require
from bitvgg_golden.maps import MapType, as_map
from bitvgg_target import limits
from bitvgg_target.config import CONFIGS, Config
from bitvgg_target.layout import Layout
from bitvgg_target.registers import aligned

from .lay_out import bank_size, input_layout
from .lower import input_view, lower_layer
from .numbers import lane_numbers
from .tasks import INPUT, Task, map_layout
from .tile import weight_bytes


@dataclass(frozen=True)
class Refusal:
    """Why the engine cannot run `model.layers[layer]`, or with None the model's input or the whole of it."""

    layer: int | None
    name: str
    problem: str

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}"


class RefusedError(BitvggError):
    def __init__(self, refused: list[Refusal]) -> None:
        super().__init__(refused)
        self.refusals = refused

    def __str__(self) -> str:
        return ". ".join(map(str, self.refusals))


def refusals(model: Model, config: Config = CONFIGS["full"]) -> list[Refusal]:
    return [outcome for outcome in _outcomes(model, config) if isinstance(outcome, Refusal)]


def check_model(model: Model, config: Config = CONFIGS["full"]) -> None:
    legalise(model, config)


def legalise(model: Model, config: Config) -> list[Task]:
    """Raises `RefusedError` with every refusal."""
    outcomes = list(_outcomes(model, config))
    if refused := [outcome for outcome in outcomes if isinstance(outcome, Refusal)]:
        raise RefusedError(refused)
    return [outcome for outcome in outcomes if isinstance(outcome, Task)]


def _outcomes(model: Model, config: Config) -> Iterator[Task | Refusal]:
    if len(model.layers) > limits.MAX_LAYERS:
        yield Refusal(None, "model", f"{len(model.layers)} layers; the limit is {limits.MAX_LAYERS}")
        return
    view = input_view(model)
    most_channels = limits.MAX_DENSE_INPUTS if view[:2] == (1, 1) else limits.MAX_CHANNELS
    for problem in _map_problems(model.maps[0], [], most_channels):
        yield Refusal(None, "input", problem)

    layouts = {n: map_layout(made.shape, made.bits, config.lanes) for n, made in enumerate(model.maps)}
    layouts[INPUT] = input_layout(view, config)
    map_bytes = _Budget("maps of one image", limits.MAX_MAP_BYTES, config, aligned(math.prod(view)))
    constants = _Budget("weights", limits.MAX_CONSTANT_BYTES, config)
    for index, name in enumerate(model.layer_names):
        sources = [model.maps[source] for source in model.sources(index)]
        problems = list(_map_problems(model.maps[index + 1], sources, limits.MAX_CHANNELS))
        try:
            task = lower_layer(model, index, view)
            _check_task(task, layouts[task.sources[0]], config)
            if not problems and all(map(_fits, sources)):
                map_bytes.spend(aligned(layouts[task.result].size))
                constants.spend(weight_bytes(task, layouts, config))
        except BitvggError as error:
            problems.append(str(error))
        yield Refusal(index, name, "; and ".join(problems)) if problems else task


@dataclass
class _Budget:
    """Only the layer that passes the limit is refused, not all that follow it."""

    what: str
    limit: int
    config: Config
    used: int = 0

    def spend(self, size: int) -> None:
        before, self.used = self.used, self.used + size
        require(
            not before <= self.limit < self.used,
            f"the {self.what} take about {self.used / 2**20:.0f} MiB by here on the {self.config.name}"
            f" engine; the limit is {self.limit >> 20} MiB",
        )


def _fits(made: MapType) -> bool:
    height, width, _ = as_map(made.shape)
    return max(height, width) <= limits.MAX_SIDE or (height == 1 and width <= limits.MAX_SIGNAL)


def _map_problems(made: MapType, sources: Sequence[MapType], most_channels: int) -> Iterator[str]:
    """A map that is too large because its source is gets no refusal of its own."""
    if not _fits(made) and all(map(_fits, sources)):
        yield (
            f"{'×'.join(map(str, made.shape[:2]))} pixels; the limit is {limits.MAX_SIDE}×{limits.MAX_SIDE},"
            f" or one row of {limits.MAX_SIGNAL:,}"
        )
    if made.channels > most_channels:
        yield f"{made.channels} channels; the limit is {most_channels}"


def _check_task(task: Task, source: Layout, config: Config) -> None:
    share = 1 if task.shares is None else int(task.shares.max())
    for operand in task.operands:
        least, greatest = (extreme * share for extreme in operand.extremes)
        bits = limits.FACTOR_BITS if task.is_channelwise else 8
        require(
            least >= -(2 ** (bits - 1)) and greatest < 2 ** (bits - 1),
            f"its factors reach from {least} to {greatest}; the limit is {bits} signed bits",
        )
    if task.pooling:
        rows, columns = task.pooling.window.size
        words = min(source.bits // 2, task.layout(config.lanes).words * source.bits // max(task.bits, 2))
        require(
            bank_size(rows, columns, words) <= config.map_depth,
            f"one {rows}×{columns} window does not fit in the {config.name} engine; pool in two steps",
        )
    lane_numbers(task)

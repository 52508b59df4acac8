"""The first pass: every layer becomes a task that the engine can run, or a refusal that says why not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import MapType, as_map
from bitvgg_golden.weights import GREATEST_WEIGHT
from bitvgg_target import limits as sizes
from bitvgg_target.config import CONFIGS, Config
from bitvgg_target.cores import WIDE_FACTOR_BITS
from bitvgg_target.layout import Layout
from bitvgg_target.registers import aligned

from . import limits
from .lay_out import bank_size, input_layout
from .lower import input_view, lower_layer
from .numbers import lane_numbers
from .split import weight_bytes
from .tasks import INPUT, Task, map_layout


@dataclass(frozen=True)
class BrokenLimit:
    """Why the engine cannot run `model.layers[layer]`, or with None the model's input or the whole of it."""

    layer: int | None
    name: str
    problem: str

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}"


class RefusedError(BitvggError):
    def __init__(self, refused: list[BrokenLimit]) -> None:
        super().__init__(refused)
        self.refusals = refused

    def __str__(self) -> str:
        return ". ".join(map(str, self.refusals))


def refusals(model: Model, config: Config = CONFIGS["full"]) -> list[BrokenLimit]:
    return [outcome for outcome in _outcomes(model, config) if isinstance(outcome, BrokenLimit)]


def check_model(model: Model, config: Config = CONFIGS["full"]) -> None:
    legalise(model, config)


def legalise(model: Model, config: Config) -> list[Task]:
    """Raises `RefusedError` with every refusal."""
    outcomes = list(_outcomes(model, config))
    if refused := [outcome for outcome in outcomes if isinstance(outcome, BrokenLimit)]:
        raise RefusedError(refused)
    return [task for made in outcomes if isinstance(made, Task) for task in (*made.preparations, made)]


def _outcomes(model: Model, config: Config) -> Iterator[Task | BrokenLimit]:
    if len(model.layers) > sizes.MAX_LAYERS:
        yield BrokenLimit(None, "model", limits.LAYERS.problem(f"{len(model.layers)} layers"))
        return
    view = input_view(model)
    for problem in _map_problems(model.maps[0], [], is_dense_input=view[:2] == (1, 1)):
        yield BrokenLimit(None, "input", problem)

    layouts = {n: map_layout(made.shape, made.bits, config.lanes) for n, made in enumerate(model.maps)}
    layouts[INPUT] = input_layout(view, config)
    map_bytes = _Budget(
        "maps of one image", sizes.MAX_MAP_BYTES, limits.MAP_BYTES, config, aligned(math.prod(view))
    )
    constants = _Budget("weights", sizes.MAX_CONSTANT_BYTES, limits.WEIGHT_BYTES, config)
    for index, name in enumerate(model.layer_names):
        sources = [model.maps[source] for source in model.sources(index)]
        problems = list(_map_problems(model.maps[index + 1], sources))
        try:
            task = lower_layer(model, index, view)
            layouts |= {own.result: own.layout(config.lanes) for own in (*task.preparations, task)}
            _check_task(task, layouts[task.sources[0]], config)
            if not problems and all(map(_fits, sources)):
                map_bytes.spend(aligned(layouts[task.result].size))
                constants.spend(weight_bytes(task, layouts, config))
        except BitvggError as error:
            problems.append(str(error))
        yield BrokenLimit(index, name, "; and ".join(problems)) if problems else task


@dataclass
class _Budget:
    """Only the layer that passes the limit is refused, not all that follow it."""

    what: str
    most: int
    limit: limits.Limit
    config: Config
    used: int = 0

    def spend(self, size: int) -> None:
        before, self.used = self.used, self.used + size
        self.limit.require(
            not before <= self.most < self.used,
            f"the {self.what} take about {self.used / 2**20:.0f} MiB by here"
            f" on the {self.config.name} engine",
        )


def _fits(made: MapType) -> bool:
    height, width, _ = as_map(made.shape)
    return max(height, width) <= sizes.MAX_SIDE or (height == 1 and width <= sizes.MAX_SIGNAL)


def _map_problems(made: MapType, sources: Sequence[MapType], is_dense_input: bool = False) -> Iterator[str]:
    """A map that is too large because its source is gets no refusal of its own."""
    if not _fits(made) and all(map(_fits, sources)):
        yield limits.PIXELS.problem(f"{'×'.join(map(str, made.shape[:2]))} pixels")
    if made.channels > (sizes.MAX_DENSE_INPUTS if is_dense_input else sizes.MAX_CHANNELS):
        yield (limits.DENSE_INPUTS if is_dense_input else limits.CHANNELS).problem(
            f"{made.channels} channels"
        )


def _check_task(task: Task, source: Layout, config: Config) -> None:
    share = 1 if task.shares is None else int(task.shares.max())
    for operand in task.operands:
        least, greatest = (extreme * share for extreme in operand.extremes)
        found = f"its factors reach from {least} to {greatest}"
        if task.is_channelwise:
            limits.FACTORS.require(max(greatest, -1 - least).bit_length() < WIDE_FACTOR_BITS, found)
        else:
            limits.SCORE_FACTORS.require(max(greatest, -least) <= GREATEST_WEIGHT, found)
    if task.pooling:
        rows, columns = task.pooling.window.size
        words = min(source.bits // 2, task.layout(config.lanes).words * source.bits // max(task.bits, 2))
        limits.POOL_WINDOW.require(
            bank_size(rows, columns, words) <= config.map_depth,
            f"one {rows}×{columns} window does not fit in the {config.name} engine",
        )
    lane_numbers(task)

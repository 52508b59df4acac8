"""What a model costs on the engine, layer by layer, predicted without simulating."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bitvgg_golden import Model
from bitvgg_golden.maps import Shape
from bitvgg_golden.weights import weight_bits
from bitvgg_target.config import Config
from bitvgg_target.memory_timing import ZYNQ_DDR, MemoryTiming

from .link import setup_listing
from .plan import Plan
from .quickest import listing_to_replay, quickest_plan
from .tasks import Task
from .timing import predict_timing


@dataclass(frozen=True)
class LayerCost:
    """`causes` splits the cycles by what they go to. A pool inside a convolution has none.

    `lane_use` is the share of the array's multiplications, over the layer's cycles, that the layer needs.
    """

    name: str
    kind: str
    shape: Shape
    bits: int
    weights: int
    weight_bits: int
    macs: int
    cycles: int = 0
    causes: Mapping[str, int] = field(default_factory=dict)
    lane_use: float = 0.0
    resident: bool = True

    @property
    def limit(self) -> str:
        return max(self.causes, key=self.causes.__getitem__, default="fused")


@dataclass(frozen=True)
class Estimate:
    """`cycles` is for one image with the resident weights loaded; loading them takes `load_cycles`.

    `peak_cycles` is what the layers' products would take if every lane were busy in every cycle.
    """

    layers: Sequence[LayerCost]
    cycles: int
    load_cycles: int
    peak_cycles: float
    tiles: int
    resident_tiles: int


def estimate(model: Model, config: Config, memory: MemoryTiming = ZYNQ_DDR) -> Estimate:
    return estimate_plan(quickest_plan(model, config), memory)


def estimate_plan(plan: Plan, memory: MemoryTiming = ZYNQ_DDR) -> Estimate:
    model, config, weights = plan.model, plan.config, plan.weights
    listed = listing_to_replay(plan)
    timing = predict_timing(listed.instructions, config, listed.stands_for, memory)
    tasks: dict[int, Task] = {task.layer: task for task in plan.tasks}
    layers, peak_cycles = [], 0.0
    for index, (name, layer) in enumerate(zip(model.layer_names, model.layers, strict=True)):
        made, task = model.maps[index + 1], tasks.get(index)
        width = weight_bits(task.operands[0].weights) if task and layer.weight_count else 0
        macs = layer.weight_count * math.prod(made.shape[:-1])
        # The array multiplies a tile of weight bits by 2-bit digits in each cycle.
        peak = macs * width * model.bits[model.sources(index)[0]] / (2 * config.tile_bits)
        causes = {
            cause: round(cycles) for cause, cycles in timing.causes.get(index, {}).items() if round(cycles)
        }
        cycles, resident = sum(causes.values()), not task or weights.is_resident(task)
        layers.append(
            LayerCost(
                name,
                layer.kind,
                *made,
                layer.weight_count,
                width,
                macs,
                cycles,
                causes,
                min(peak / max(cycles, 1), 1),
                resident,
            )
        )
        peak_cycles += peak
    load_cycles = predict_timing(setup_listing(plan).instructions, config, memory=memory).cycles
    tiles = [sum(term.tiles for term in terms) for terms in (weights.offsets, weights.addresses)]
    return Estimate(layers, timing.cycles, load_cycles, peak_cycles, *tiles)

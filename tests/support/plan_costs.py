"""What the compiler's programs for many small models cost. `make record-costs` runs this, to record it."""

import csv
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from bitvgg.compiler.link import untraced_listing
from bitvgg.compiler.plan import plan_model
from bitvgg.compiler.quickest import quickest_plan
from bitvgg.compiler.timing import predict_timing
from bitvgg_golden import Add, Pool, Table
from bitvgg_sim.stimulus.random_graphs import random_graph
from bitvgg_target.config import CONFIGS
from support.networks import blank, blank_conv, blank_dense, model_of

RECORDS = Path(__file__).with_suffix(".csv")
COSTS = ("cycles", "instructions", "constants", "scratch")


def _engine(rng, map_depths, weight_depths):
    config = CONFIGS[rng.choice(["tiny", "compact", "full"])]
    return replace(config, map_depth=rng.randint(*map_depths), weight_depth=rng.randint(*weight_depths))


def _layer(rng):
    """One convolution of any form, where the cutting of sums and the choice of steps decide."""
    config, size = _engine(rng, (32, 96), (16, 64)), (rng.choice([1, 3, 5, 8]), rng.choice([1, 3, 4, 7]))
    inputs, outputs = (rng.choice([1, 2, 3, rng.randint(1, 4 * config.lanes)]) for _ in range(2))
    shape = (*(side + rng.choice([0, 3, 6, 9]) for side in size), inputs)
    layer = _conv(rng, inputs, outputs, size, stride=rng.choice([1, 1, 2, (1, 4)]))
    return plan_model(model_of(shape, layer), config)


def _conv(rng, inputs, outputs, size, **more):
    groups = inputs if inputs > 3 and rng.random() < 0.25 else 1
    bits, weight_bits = rng.choice([2, 4, 8, 8]), rng.choice([1, 2, 4, 8, 8])
    outputs = groups if groups > 1 else outputs
    return blank_conv(inputs // groups, outputs, size, bits, weight_bits, groups=groups, **more)


def _graph(rng):
    """Every operator."""
    config = _engine(rng, (32, 64), (16, 48))
    return plan_model(random_graph(np.random.default_rng(rng.getrandbits(32)), config.lanes)[0], config)


def _network(rng):
    """As users have them, with too little RAM for the maps, the weights or both."""
    config, layers = _engine(rng, (40, 200), (24, 160)), []
    shape = sides = (rng.randint(8, 20), rng.randint(8, 20), rng.choice([1, 3]))
    for _ in range(rng.randint(2, 3)):
        side, channels = rng.choice([1, 3, 3]), config.lanes * rng.randint(1, 6) // 2
        layers.append(_conv(rng, sides[2], channels, (side, side), padding=side // 2))
        channels, then = len(layers[-1].weights), rng.choice(["pool", "table", "residual", None])
        sides = (*sides[:2], channels)
        if then == "pool":
            layers.append(Pool(np.zeros(channels, bool)))
            sides = (sides[0] // 2, sides[1] // 2, channels)
        elif then == "table":
            layers.append(Table(np.full((1, 2 ** layers[-1].bits), len(layers), np.uint8)))
        elif then == "residual":
            layers.append(_conv(rng, channels, channels, (3, 3), padding=1))
            sources = (len(layers) - 1, len(layers))
            layers.append(Add(np.ones((2, channels), np.int64), blank(channels), 8, sources=sources))
    if math.prod(sides) < 4000:
        layers.append(blank_dense(math.prod(sides), rng.randint(2, 40), 8, rng.choice([1, 8])))
    return quickest_plan(model_of(shape, *layers), config)


FAMILIES = {"layer": (_layer, 120), "graph": (_graph, 40), "network": (_network, 24)}
NAMES = [f"{family} {seed}" for family, (_, count) in FAMILIES.items() for seed in range(count)]


def costs_of(name):
    plan = FAMILIES[name.split()[0]][0](random.Random(name))
    listed = untraced_listing(plan)
    cycles = predict_timing(listed.instructions, plan.config).cycles
    constants = plan.weights.stored_bytes + plan.maps.tables.size + plan.lookups.tables.size
    return dict(zip(COSTS, (cycles, len(listed.instructions), constants, listed.scratch_bytes), strict=True))


def recorded_costs():
    with RECORDS.open(newline="") as file:
        return {row["model"]: {cost: int(row[cost]) for cost in COSTS} for row in csv.DictReader(file)}


def record():
    before, now = recorded_costs(), {name: costs_of(name) for name in NAMES}
    for cost in COSTS:
        ratios = {name: (now[name][cost] + 1) / (before[name][cost] + 1) for name in NAMES if name in before}
        if worst := max(ratios, key=ratios.get, default=None):
            mean = math.prod(ratios.values()) ** (1 / len(ratios))
            print(f"{cost}: {mean - 1:+.1%} on average, and at worst {ratios[worst] - 1:+.1%}, for {worst}")
    with RECORDS.open("w", newline="") as file:
        rows = [(name, *costs.values()) for name, costs in now.items()]
        csv.writer(file, lineterminator="\n").writerows([("model", *COSTS), *rows])


if __name__ == "__main__":
    record()

"""Plans a model with several shares of weight RAM for streaming, and keeps the quickest plan."""

import math

from bitvgg_golden import Model
from bitvgg_target.config import Config
from bitvgg_target.executable import Executable

from .link import Listing, link, untraced_listing
from .plan import Plan, plan_model
from .timing import predict_timing

# A program of more COMPUTEs is estimated from a sample of its patches.
_MOST_REPLAYED = 8000
# A smaller ring keeps more weights on chip. With this many times too many, only loading them earlier helps.
_FAR_TOO_MANY = 3


def compile_model(model: Model, config: Config) -> Executable:
    return link(quickest_plan(model, config))


def quickest_plan(model: Model, config: Config) -> Plan:
    plans = [plan_model(model, config)]
    if not plans[0].weights.ring:
        return plans[0]
    tiles = sum(term.tiles for term in plans[0].weights.offsets)
    shares = (1,) if tiles > _FAR_TOO_MANY * config.weight_depth else (1 / 8, 1 / 16, 1)
    plans += [plan_model(model, config, ring_share=share) for share in shares]
    return min(plans, key=_cycles)


def listing_to_replay(plan: Plan) -> Listing:
    computes = sum(
        math.prod(len(segment.cuts(axis)[0]) for axis in (0, 1)) * len(plan.weights.terms(task))
        for segment in plan.segments
        for task in segment.tasks
    )
    return untraced_listing(plan, sampled=computes > _MOST_REPLAYED)


def _cycles(plan: Plan) -> int:
    listed = listing_to_replay(plan)
    return predict_timing(listed.instructions, plan.config, listed.stands_for).cycles

"""Gives maps their places in DDR, has the programs written, and gathers them as an `Executable`."""

from collections.abc import Sequence
from typing import NamedTuple

from bitvgg_golden import SCORE_BITS
from bitvgg_target.config import Config
from bitvgg_target.executable import Executable, Program, Result
from bitvgg_target.isa import Instruction, Region, encode
from bitvgg_target.registers import aligned

from .actions import Work
from .allocate import Need, allocate, lifetimes
from .buffers import DdrMap
from .constants import encode_constants
from .emit import emit, emit_setup
from .hazards import mark_hazards
from .plan import Plan
from .prefetch import prefetch
from .timing import predict_timing


class Listing(NamedTuple):
    """A program before it is bytes. If it is only a sample, each COMPUTE `stands_for` so many."""

    instructions: list[Instruction]
    results: Sequence[Result] = ()
    output_bytes: int = 0
    scratch_bytes: int = 0
    stands_for: Sequence[float] = ()


def link(plan: Plan) -> Executable:
    model = plan.model
    listings = setup_listing(plan), untraced_listing(plan), listing(plan, range(1, len(model.maps)))
    programs = [_program(listed, plan.config) for listed in listings]
    return Executable(plan.config, model.input_shape, model.layer_names, encode_constants(plan), *programs)


def _program(listed: Listing, config: Config) -> Program:
    code, cycles = encode(listed.instructions), predict_timing(listed.instructions, config).cycles
    return Program(code, cycles, listed.results, listed.output_bytes, listed.scratch_bytes)


def setup_listing(plan: Plan) -> Listing:
    return Listing(mark_hazards(emit_setup(plan)))


def untraced_listing(plan: Plan, sampled: bool = False) -> Listing:
    return listing(plan, [output.source for output in plan.model.results], sampled)


def listing(plan: Plan, wanted: Sequence[int], sampled: bool = False) -> Listing:
    """Writes the `wanted` maps to the output region. Others that leave the chip go to scratch."""
    layouts, types = plan.maps.layouts, plan.model.maps
    in_ddr, output_bytes = {}, 0
    for number in dict.fromkeys(wanted):
        in_ddr[number] = DdrMap(layouts[number], Region.OUTPUT, output_bytes)
        output_bytes += aligned(layouts[number].size)
    results = [
        Result(in_ddr[n].offset, layouts[n], types[n].shape, types[n].bits == SCORE_BITS) for n in wanted
    ]

    spilled = {
        number: Need(aligned(layouts[number].size), *lifetime)
        for number, lifetime in lifetimes(plan.segments).items()
        if number not in in_ddr and number not in plan.addresses
    }
    offsets = allocate(spilled) or {}
    in_ddr |= {number: DdrMap(layouts[number], Region.SCRATCH, offset) for number, offset in offsets.items()}
    scratch_bytes = max((offset + spilled[number].size for number, offset in offsets.items()), default=0)
    actions = prefetch(emit(plan, in_ddr, sampled), plan.config)
    stands_for = [action.stands_for for action in actions if isinstance(action, Work)]
    return Listing(mark_hazards(actions), results, output_bytes, scratch_bytes, stands_for)

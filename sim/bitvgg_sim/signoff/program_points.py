"""The test plan's points that the compiler's plan, its program and the bus decide."""

from itertools import product

from bitvgg.compiler.schedule import MAX_CHAINED_TASKS
from bitvgg.compiler.segments import Segment
from bitvgg.compiler.tasks import Task
from bitvgg.compiler.terms import Part
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.isa import (
    RESULT_CREDITS,
    SUM_SLOTS,
    Arithmetic,
    Compute,
    Form,
    Instruction,
    LoadMap,
    LoadTable,
    LoadWeights,
    Store,
    Walk,
    decode,
)

from .cases import Case
from .footprint import footprint
from .graph_points import Points
from .interruptions import Interruption


def program_points(case: Case) -> Points:
    yield from _whole_case(case)
    for task, parts in case.plan.weights.parts.items():
        for part in parts:
            yield from _part(task, part)
    for segment in case.plan.segments:
        yield from _segment(segment, case.planned_for == case.config)
    # Each kind is there at least once, with nothing set, so that every point is named.
    for instruction in [Walk(), Compute(), LoadMap(), Store(), *decode(case.executable.untraced.code)]:
        yield from _instruction(instruction)


def _whole_case(case: Case) -> Points:
    plan, program, real = case.plan, case.executable.untraced, case.planned_for == case.config
    used, resident = footprint(program), [plan.weights.is_resident(task) for task in plan.tasks]
    for interruption in Interruption:
        yield f"{interruption.value} in mid-run", case.interruption == interruption
    yield "bus never stalls", case.stall_percent == 0
    yield "bus mostly stalls", case.stall_percent > 50
    yield "input copied through its tables", len(plan.maps.layouts) > len(case.model.maps)
    yield "input read as one vector", plan.maps.layouts[0].channels != case.model.input_shape[2]
    yield "some weights resident, some streamed", any(resident) and not all(resident)
    yield "no weights resident", not any(resident)
    spilled = [
        plan.maps.layouts[segment.tasks[-1].result].size
        for segment in plan.segments
        if not segment.result_on_chip
        and segment.tasks[-1].result not in {output.source for output in case.model.results}
    ]
    yield "scratch reused", 0 < program.scratch_bytes < sum(spilled)
    yield "maps fill the real banks", real and used.map_depth == case.config.map_depth
    yield (
        "weights fill the real RAM",
        real and all(resident) and used.weight_depth == case.config.weight_depth,
    )
    yield "weights just exceed the real RAM", case.family == "weight RAM edge" and not all(resident)


def _part(task: Task, part: Part) -> Points:
    own = [term.extent for term in part.terms if term.operand is part.terms[0].operand]
    for axis, name in enumerate(("rows", "columns", "words")):
        yield f"sum cut along its {name}", len({extent[axis] for extent in own}) > 1
    yield "channelwise sum cut", task.is_channelwise and len(own) > 1
    yield "cut sums in several blocks", len(own) > 1 and part.region.pixels > SUM_SLOTS
    yield "several groups at once", len(part.groups) > 1
    for bits in (2, 4, 8):
        yield f"pool of {bits} bits fused", task.unpooled is not None and task.bits == bits
    yield "pool fused into a channelwise layer", task.unpooled is not None and task.is_channelwise
    yield "pool fused into a strided layer", task.unpooled is not None and max(task.window.stride) > 1


def _segment(segment: Segment, real: bool) -> Points:
    shape, tasks = segment.tasks[-1].shape, segment.tasks
    cut = [segment.patch[axis] < shape[axis] for axis in (0, 1)]
    yield "patches in both directions", all(cut)
    yield "last patch is smaller", any(shape[axis] % segment.patch[axis] for axis in (0, 1))
    for copies, by_term in product((1, 2), (False, True)):
        is_used = segment.by_term == by_term and any(buffer.copies == copies for buffer in segment.buffers)
        yield f"{'terms' if by_term else 'patches'} through {copies} buffers", any(cut) and is_used
    yield "patches gather on chip", any(cut) and segment.result_on_chip
    yield "patches of a pool on its own", any(cut) and any(t.pooling and t.unpooled is None for t in tasks)
    yield "patches of a fused pool", any(cut) and any(task.unpooled is not None for task in tasks)
    yield "patches of several sources", any(cut) and any(len(task.sources) > 1 for task in tasks)
    for count in range(2, MAX_CHAINED_TASKS + 1):
        yield f"chain of {count} tasks", any(cut) and len(tasks) == count
    yield "chain at the real depth", real and any(cut) and len(tasks) > 1


def _instruction(now: Instruction) -> Points:
    yield "input tables swapped in mid-run", isinstance(now, LoadTable)
    for unit in ("walker", "writer", "stores"):
        yield f"load waits for the {unit}", isinstance(now, LoadMap) and getattr(now, f"wait_{unit}")
    for repeats_log2 in range(3):
        is_repeated = isinstance(now, LoadWeights) and now.repeats_log2 == repeats_log2
        yield f"streamed weights stand {2**repeats_log2} times in a tile", is_repeated
    if isinstance(now, LoadMap):
        yield "load starts inside a beat", now.transfer.offset % BEAT_BYTES
        yield "load of planes of runs", now.transfer.last_plane
        yield "load of several groups", now.block.last_group
    elif isinstance(now, Walk):
        for form, arithmetic in product(Form, (Arithmetic.SIGNS, Arithmetic.UNSIGNED, Arithmetic.SIGNED)):
            is_used = now.bottom_taps and (now.form, now.arithmetic) == (form, arithmetic)
            yield f"{form.name.lower()} steps with {arithmetic.name.lower()} weights", is_used
        yield "channelwise steps with one tile", now.one_tile
    elif isinstance(now, Compute):
        yield "computation waits for its load", now.wait_loader
        yield "computation follows its load", now.rows_needed
        yield "computation starts before its source is written", 0 < now.unwritten < RESULT_CREDITS
        yield "sum resumed and left again", now.resume and now.unfinished
        yield "every slot holds a sum", now.unfinished and now.results == SUM_SLOTS
        yield "patch starts on a repeated row", now.second_row
        yield "patch starts on a repeated column", now.second_column
    elif isinstance(now, Store):
        yield "store waits for a load", now.wait_loader
        yield "store to the banks and to DDR", now.to_map and now.to_ddr
        yield "store of planes of runs", now.transfer.last_plane

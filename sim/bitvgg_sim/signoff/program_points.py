"""The test plan's points that the compiler's plan, its program and the bus decide."""

from itertools import product

from bitvgg.compiler.numbers import lane_numbers
from bitvgg.compiler.schedule import MAX_CHAINED_TASKS
from bitvgg.compiler.segments import Segment
from bitvgg.compiler.tasks import Task, readers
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
    Residual,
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
    for instruction in [
        Walk(),
        Compute(),
        LoadMap(),
        Store(),
        Residual(),
        *decode(case.executable.untraced.code),
    ]:
        yield from _instruction(instruction)


def _whole_case(case: Case) -> Points:
    plan, program, real = case.plan, case.executable.untraced, case.planned_for == case.config
    used, resident = footprint(program, case.config), [plan.weights.is_resident(task) for task in plan.tasks]
    for interruption in Interruption:
        yield f"{interruption.value} in mid-run", case.interruption == interruption
    yield "bus never stalls", case.stall_percent == 0
    yield "bus mostly stalls", case.stall_percent > 50
    yield "input copied through its tables", len(case.model.maps) in plan.maps.layouts
    helpers = {
        case.model.layers[task.layer].kind for task in plan.tasks if task.result > len(case.model.maps)
    }
    yield "kernel stacked into words", "conv" in helpers
    yield "one channel copied for a product", "mul" in helpers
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
    is_fused = task.lookup is not None and task.lookup.before is not None
    for is_shared, name in ((True, "one table"), (False, "a table for each channel")):
        is_used = task.lookup is not None and task.lookup.is_shared == is_shared
        yield f"{name} fused", is_used and is_fused
        yield f"{name} on its own, for a later group", is_used and not is_fused and part.groups.stop > 1
    yield "table fused after a pool", is_fused and task.unpooled is not None
    yield "table fused into cut sums", is_fused and len(part.terms) > 1
    for name, is_used in (
        ("cut sums", len(part.terms) > 1),
        ("several groups", len(part.groups) > 1),
        ("a channelwise layer", task.is_channelwise),
        ("a layer with a table", is_fused),
    ):
        yield f"residual added to {name}", task.shortcut and is_used
    yield "coarse sums", lane_numbers(task).coarse.any()
    for bits in (2, 4, 8):
        yield f"pool of {bits} bits fused", task.unpooled is not None and task.bits == bits
    yield "pool fused into a channelwise layer", task.unpooled is not None and task.is_channelwise
    yield "pool fused into a strided layer", task.unpooled is not None and max(task.window.stride) > 1


def _segment(segment: Segment, real: bool) -> Points:
    shape, tasks = segment.tasks[-1].shape, segment.tasks
    cut = [segment.patch[axis] < shape[axis] for axis in (0, 1)]
    buffered, read_by = {buffer.source for buffer in segment.buffers}, readers(tasks)
    yield "patches in both directions", all(cut)
    yield "last patch is smaller", any(shape[axis] % segment.patch[axis] for axis in (0, 1))
    for copies, by_term in product((1, 2), (False, True)):
        is_used = segment.by_term == by_term and any(buffer.copies == copies for buffer in segment.buffers)
        yield f"{'terms' if by_term else 'patches'} through {copies} buffers", any(cut) and is_used
    yield "patches gather on chip", any(cut) and segment.result_on_chip
    yield "patches of a pool on its own", any(cut) and any(t.pooling and t.unpooled is None for t in tasks)
    yield "patches of a fused pool", any(cut) and any(task.unpooled is not None for task in tasks)
    yield "patches of several sources", any(cut) and any(len(task.sources) > 1 for task in tasks)
    for by_term in (False, True):
        is_used = segment.by_term == by_term and any(task.gathered for task in tasks)
        yield f"{'terms' if by_term else 'patches'} that gather", any(cut) and is_used
    for by_term in (False, True):
        is_used = segment.by_term == by_term and any(
            task.shortcut and task.shortcut.source in buffered for task in tasks
        )
        yield f"{'terms' if by_term else 'patches'} with a buffer for a residual", any(cut) and is_used
    yield "two tasks read one buffer", any(cut) and any(len(read_by[source]) > 1 for source in buffered)
    yield "patches passed on group by group", any(cut) and any(buffer.sliced for buffer in segment.buffers)
    yield "patches through a table", any(cut) and any(task.lookup for task in tasks)
    for count in range(2, MAX_CHAINED_TASKS + 1):
        yield f"chain of {count} tasks", any(cut) and len(tasks) == count
    yield "chain at the real depth", real and any(cut) and len(tasks) > 1


def _instruction(now: Instruction) -> Points:
    yield "input tables swapped in mid-run", isinstance(now, LoadTable) and not now.for_results
    yield "result table waits for the writer", isinstance(now, LoadTable) and now.wait_writer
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
        yield from _walk(now)
    elif isinstance(now, Residual):
        yield from _residual(now)
    elif isinstance(now, Compute):
        yield "computation waits for its load", now.wait_loader
        yield "computation follows its load", now.rows_needed
        yield "computation starts before its source is written", 0 < now.unwritten < RESULT_CREDITS
        yield "sum resumed and left again", now.resume and now.unfinished
        yield "every slot holds a sum", now.unfinished and now.results == SUM_SLOTS
        yield "patch starts on a repeated row", now.row_repeat
        yield "patch starts on a repeated column", now.column_repeat
    elif isinstance(now, Store):
        yield "store waits for a load", now.wait_loader
        yield "store to the banks and to DDR", now.to_map and now.to_ddr
        yield "store of planes of runs", now.transfer.last_plane
        yield "store through a table for each word", now.table_by_word
        yield "store through a table but the first", now.through_table and now.table
        for name, hop, hops in (
            ("rows", now.row_hop, now.block.last_row),
            ("columns", now.column_hop, now.block.last_column),
        ):
            for turn, jumps in ((2, False), (0, True), (1, True)):
                is_used = now.to_map and hops and (hop.turn, bool(hop.jump)) == (turn, jumps)
                yield f"store to {name} {turn + 3 * jumps} apart", is_used


def _residual(now: Residual) -> Points:
    addition = now.addition
    for read, made in product((1, 2, 3), repeat=2):
        is_used = (addition.residual_bits_log2, addition.finish.bits_log2) == (read, made)
        yield f"residual of {2**read} bits, for sums of {2**made}", is_used
    words = (addition.last_quarter >> 3 - addition.residual_bits_log2) + 1
    yield "residual of fewer words", addition.channels and now.block.last_word + 1 < words
    yield "residual with no channel in a group", addition.residual_bits_log2 and not addition.channels


def _walk(walk: Walk) -> Points:
    by_planes = walk.arithmetic == Arithmetic.PLANES and walk.first_place == 1
    weights = {
        "signs": walk.first_place == 2,
        "unsigned planes": by_planes and not walk.neither_factor,
        "offset planes": by_planes and walk.neither_factor,
        "bytes by digit": walk.arithmetic == Arithmetic.DIGITS,
        "two folds": walk.folds_log2 == 1,
        "four folds": walk.folds_log2 == 2,
    }
    for form, (name, is_used) in product(Form, weights.items()):
        if form != Form.TRIPLE or name not in ("signs", "four folds"):
            yield f"{form.name.lower()} steps with {name}", is_used and walk.form == form
    for bits_log2 in (1, 2, 3):
        is_used = walk.input_bits_log2 == bits_log2
        yield f"folds on {2**bits_log2} bits", is_used and walk.folds_log2
        yield f"triple steps on {2**bits_log2} bits", is_used and by_planes and walk.form == Form.TRIPLE
    yield "triple tail", walk.triple_tail
    yield "nine planes", walk.last_plane == 8
    yield "channelwise steps with one tile", walk.one_tile
    yield "channelwise steps tap by tap", walk.is_channelwise and walk.form == Form.PIXEL
    yield "results that all read one pixel", walk.bottom_taps and not (walk.row_hop and walk.column_hop)

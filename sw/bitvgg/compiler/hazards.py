"""Makes the program: sets the waits that keep the loader, the walker and the writer apart."""

from collections.abc import Sequence
from dataclasses import replace

from bitvgg_target.isa import RESULT_CREDITS, End, Instruction, Region, Walk

from .actions import Action, Load, Work, meet
from .buffers import Access
from .geometry import between


def mark_hazards(actions: Sequence[Action]) -> list[Instruction]:
    """A unit runs one instruction at a time, so only its latest can conflict with another unit's next."""
    program: list[Instruction] = []
    loading: Load | None = None
    walking: Work | None = None
    writing: Work | None = None
    walk: Walk | None = None
    unacknowledged: set[Access] = set()
    for action in actions:
        if isinstance(action, Load):
            wait_stores = meet(action.reads, list(unacknowledged))
            wait_writer = wait_stores or bool(writing and meet(action.writes, writing.writes))
            wait_walker = bool(walking and meet(action.writes, walking.reads))
            program.append(
                replace(
                    action.instruction,
                    wait_walker=wait_walker,
                    wait_writer=wait_writer,
                    wait_stores=wait_stores,
                )
            )
            loading = action
            if wait_stores:
                unacknowledged.clear()
            continue

        if action.walk != walk:
            program.append(walk := action.walk)
        if action.residual:
            program.append(action.residual)
        compute = replace(action.compute, unwritten=_unwritten(action, writing))
        if loading and meet(action.reads, loading.writes):
            if loading.fills == action.source and not meet(action.added_reads, loading.writes):
                compute.rows_needed = max(action.first_rows_end - action.source.rect.rows.start, 1)
                compute.more_rows = action.more_rows
            else:
                compute.wait_loader, loading = True, None
        program.append(compute)
        walking = action

        if action.store:
            wait_loader = bool(loading and meet(action.writes, [*loading.reads, *loading.writes]))
            program.append(replace(action.store, wait_loader=wait_loader))
            writing = action
            unacknowledged.update(access for access in action.writes if isinstance(access.space, Region))
    return [*program, End()]


def _unwritten(work: Work, writing: Work | None) -> int:
    """How many of the last results of `writing` the first row of `work` does not read."""
    if not writing or not meet(work.reads, writing.writes):
        return RESULT_CREDITS
    if writing.target != work.source or meet(work.added_reads, writing.writes):
        return 0
    rows, columns = writing.rect
    return min(len(between(rows, work.first_rows_end, rows.stop)) * len(columns), RESULT_CREDITS)

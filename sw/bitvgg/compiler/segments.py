"""Decides where each map lives, and how maps that exceed the chip are cut into patches.

A segment is a run of stages between two whole maps. When its source is in DDR, it goes patch by patch, and
the maps between its stages exist only as patches on chip.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from .layout import Box, ceil_div
from .passes import Pass, streams_input
from .stages import Stage
from .timing import COMPUTE_OVERHEAD, CYCLES_PER_BEAT, LOAD_OVERHEAD

# Each further stage widens the halo that neighbouring patches both compute.
MAX_FUSED_STAGES = 4


@dataclass(frozen=True)
class Segment:
    """`patch` is the (rows, columns) of the last stage's result that are made at once.

    With two `source_buffers`, the next patch loads while this one computes.
    """

    stages: Sequence[Stage]
    result_on_chip: bool
    patch: tuple[int, int]
    source_buffers: int = 1

    def patches(self) -> list[Box]:
        result, (rows, columns) = self.stages[-1].result, self.patch
        return [
            Box(top, left, min(rows, result.height - top), min(columns, result.width - left))
            for top in range(0, result.height, rows)
            for left in range(0, result.width, columns)
        ]

    def extents(self) -> list[tuple[int, int]]:
        """The most (rows, columns) that one patch needs of each stage's source, then the patch itself."""
        extents = [self.patch]
        for stage in reversed(self.stages):
            rows, columns = extents[0]
            if stage.pool:
                rows, columns = 2 * rows + stage.unpooled.height % 2, 2 * columns + stage.unpooled.width % 2
            halo = stage.kernel - 1
            extents.insert(
                0, (min(rows + halo, stage.source.height), min(columns + halo, stage.source.width))
            )
        return extents

    def buffer_sizes(self) -> list[int]:
        """Bank addresses for a patch of each stage's source."""
        return [
            stage.source.bank_size(*extent)
            for stage, extent in zip(self.stages, self.extents(), strict=False)
        ]

    def size(self) -> int:
        sizes = self.buffer_sizes()
        return sum(sizes) + (self.source_buffers - 1) * sizes[0]


def plan_segments(stages: Sequence[Stage], passes: Mapping[Stage, Sequence[Pass]]) -> list[Segment]:
    depth = stages[0].source.config.map_depth

    def whole_size(index: int) -> float:
        """Bank addresses for the whole source of a stage; infinite when it cannot be on chip."""
        if index == len(stages) or (stages[index].is_dense and streams_input(stages[index])):
            return math.inf
        source = stages[index].source
        return source.flat_size if stages[index].is_dense else source.bank_size(source.height, source.width)

    def choices(index: int, source_on_chip: bool) -> Iterator[Segment]:
        stage = stages[index]
        whole = (stage.result.height, stage.result.width)
        source_size = min(whole_size(index), depth // 2) if stage.is_dense else whole_size(index)
        both_fit = source_size + whole_size(index + 1) <= depth
        if source_on_chip or stage.is_dense or both_fit:
            yield Segment([stage], both_fit, whole)
            return
        for end in range(index + 1, min(index + MAX_FUSED_STAGES, len(stages) - 1) + 1):
            chain = stages[index:end]
            if len(chain) > 1 and any(link.is_dense or not passes[link][0].resident for link in chain):
                break
            yield from _patchings(chain, False, depth)
            # Patches would reach a fully connected layer's flat input out of order.
            if not stages[end].is_dense and whole_size(end) < depth:
                yield from _patchings(chain, True, depth - int(whole_size(end)))

    @cache
    def best(index: int, source_on_chip: bool) -> tuple[float, tuple[Segment, ...]]:
        if index == len(stages):
            return 0, ()
        options = []
        for segment in choices(index, source_on_chip):
            cost, rest = best(index + len(segment.stages), segment.result_on_chip)
            reloads = len(passes[segment.stages[0]])
            options.append((cost + _estimate(segment, source_on_chip, reloads), (segment, *rest)))
        return min(options, key=lambda option: option[0])

    # From the end, so that the recursion stays shallow however deep the network is.
    for index in range(len(stages) - 32, 0, -32):
        best(index, False)
    return list(best(0, False)[1])


def _patchings(chain: Sequence[Stage], result_on_chip: bool, room: int) -> Iterator[Segment]:
    """For each width that divides the map evenly, the tallest patch that fits in `room`."""
    result = chain[-1].result
    for buffers in (1, 2):
        for columns in sorted({ceil_div(result.width, parts) for parts in range(1, result.width + 1)}):
            low, high = 0, result.height
            while low < high:
                rows = (low + high + 1) // 2
                fits = Segment(chain, result_on_chip, (rows, columns), buffers).size() <= room
                low, high = (rows, high) if fits else (low, rows - 1)
            if low:
                even_rows = ceil_div(result.height, ceil_div(result.height, low))
                yield Segment(chain, result_on_chip, (even_rows, columns), buffers)


def _estimate(segment: Segment, source_on_chip: bool, reloads: int) -> float:
    """Rough cycles, only to rank the choices. timing.py predicts the finished program."""
    source, result = segment.stages[0].source, segment.stages[-1].result
    down, across = ceil_div(result.height, segment.patch[0]), ceil_div(result.width, segment.patch[1])
    patches, extents = down * across, segment.extents()

    def pixels(extent: tuple[int, int], height: int, width: int) -> float:
        """Summed over the patches: the map itself, and the halo at each seam."""
        halo_rows = max(extent[0] - segment.patch[0] * height / result.height, 0)
        halo_columns = max(extent[1] - segment.patch[1] * width / result.width, 0)
        return (height + (down - 1) * halo_rows) * (width + (across - 1) * halo_columns)

    computing = 0.0
    for stage, extent in zip(segment.stages, extents[1:], strict=True):
        per_result: float = max(stage.steps(0) * (4 if stage.pool else 1), stage.result.group_words)
        if stage is segment.stages[-1] and not segment.result_on_chip:
            per_result = max(per_result, result.group_words * CYCLES_PER_BEAT)
        made = pixels(extent, stage.result.height, stage.result.width)
        computing += made * stage.result.groups * per_result + patches * COMPUTE_OVERHEAD
    if source_on_chip:
        return computing
    words = pixels(extents[0], source.height, source.width) * source.pixel_words
    loading = words * (1 if source.paired else CYCLES_PER_BEAT) + patches * LOAD_OVERHEAD
    loading *= reloads if patches > 1 else 1
    overlapped = segment.source_buffers == 2 or source.groups == 1
    if segment.source_buffers == 1 and len(segment.stages) > 1:
        overlapped = False
    return max(loading, computing) + min(loading, computing) * (1 / 16 if overlapped else 1)

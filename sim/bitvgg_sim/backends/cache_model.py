"""A buffer behind the ARM's write-back cache, at its least forgiving."""

import numpy as np

from bitvgg.runtime.bus import Buffer
from bitvgg.runtime.errors import HardwareError
from bitvgg_golden.maps import Array

LINE_BYTES = 32
_WHOLE = slice(None)


class CachedBuffer:
    """The engine sees `ddr`, and the CPU `cpu`. Nothing passes between them unless the driver asks.

    The two start with different poison and every line dirty, as if the kernel had just cleared the memory.
    """

    def __init__(self, ddr: Buffer, cpu: Array | None = None) -> None:
        self.ddr = ddr
        self.cpu: Array = np.invert(ddr.data, out=cpu)
        self._as_last_synced = ddr.data.copy()

    def dirty_lines(self, span: slice = _WHOLE) -> Array:
        written = self.cpu[span] != self._as_last_synced[span]
        return np.logical_or.reduceat(written, np.arange(0, len(written), LINE_BYTES))

    def check_flushed(self, role: str, span: slice = _WHOLE) -> None:
        if dirty := np.count_nonzero(self.dirty_lines(span)):
            raise HardwareError(
                f"cache fault: the engine was started with {dirty:,} cache lines of the {role} buffer"
                " not flushed"
            )

    def flush(self, span: slice = _WHOLE) -> None:
        """`span` starts where a line does."""
        cpu = self.cpu[span]
        np.copyto(self.ddr.data[span], cpu, where=self.dirty_lines(span).repeat(LINE_BYTES)[: len(cpu)])
        self._as_last_synced[span] = cpu

    def invalidate(self, span: slice = _WHOLE) -> None:
        # The cache may evict a dirty line at any time. Now is the worst: the engine has just written there.
        self.flush(span)
        self.cpu[span] = self._as_last_synced[span] = self.ddr.data[span]


class CoherentBuffer(CachedBuffer):
    """The CPU sees what the engine sees, so no line is ever dirty."""

    def __init__(self, ddr: Buffer) -> None:
        self.ddr = ddr
        self.cpu = self._as_last_synced = ddr.data

"""cocotb benches on any module of the RTL. docs/benches.md shows how to write one."""

from ..backends.cocotb_clock import reset, start_clock
from .common import bench_config
from .launch import run_bench

__all__ = ["bench_config", "reset", "run_bench", "start_clock"]

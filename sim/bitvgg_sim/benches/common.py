"""What benches share. All of it runs inside the simulator."""

import json
import os
from collections.abc import Iterable

from bitvgg_golden import BitvggError
from bitvgg_target.config import Config

CONFIG_VARIABLE = "BITVGG_SIM_CONFIG"


def bench_config() -> Config:
    """The configuration that `run_bench` built."""
    if CONFIG_VARIABLE not in os.environ:
        raise BitvggError("no bench is running: call bench_config() inside a cocotb test")
    return Config(**json.loads(os.environ[CONFIG_VARIABLE]))


def join_bits(values: Iterable[int], width: int) -> int:
    """Item 0 lowest."""
    return sum(int(value) % 2**width << index * width for index, value in enumerate(values))


def split_bits(packed: int, width: int, count: int) -> list[int]:
    return [packed >> index * width & 2**width - 1 for index in range(count)]

"""Runs random cases side by side, and says how to replay each one that fails."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from bitvgg_flow.design import Design
from bitvgg_golden import save_model, save_vectors
from bitvgg_target.config import Config

from ..backends import verilator_bus
from ..backends.process_bus import ProcessBus
from .cases import Case, replay_command
from .checks import GateResult
from .workers import worker_pool


def starter(
    command: Sequence[str | Path], settings: Mapping[str, str] | None = None
) -> "partial[ProcessBus]":
    return partial(ProcessBus, command, {**os.environ, **(settings or {})})


def failure_of(simulator: Path, config: Config, seed: int) -> str | None:
    try:
        Case.from_seed(seed, config).run(starter([simulator]))
    except Exception as error:  # a crash in the compiler is a finding like any other
        return (
            f"case {seed}: {type(error).__name__}: {error}\n  Replay it with: {replay_command(seed, config)}"
        )
    return None


def regress(config: Config, seeds: Sequence[int], jobs: int) -> GateResult:
    run = partial(failure_of, verilator_bus.build(Design(config)), config)
    with worker_pool(jobs) as pool:
        outcomes = tqdm(
            pool.imap(run, seeds), f"random on {config.name}", len(seeds), unit="case", disable=None
        )
        failures = []
        for failure in filter(None, outcomes):
            outcomes.write(failure.partition("\n")[0], sys.stderr)
            failures.append(failure)
    passed = len(seeds) - len(failures)
    return GateResult([f"{passed:,} of {len(seeds):,} random graphs match on {config.name}"], failures)


def replay(config: Config, seed: int, folder: Path) -> GateResult:
    """The files leave out the case's stalls, interruption and reduced RAM."""
    case, model, vectors = Case.from_seed(seed, config), folder / f"{seed}.bvgg", folder / f"{seed}.bvec"
    save_model(case.model, model)
    save_vectors(case.vectors, vectors)
    alone = f"The graph alone: bitvgg validate {model} {vectors} --backend verilator --config {config.name}"
    failure = failure_of(verilator_bus.build(Design(config)), config, seed)
    return GateResult([str(case), alone], [failure] if failure else [])

"""Latency and throughput on the engine, beside the golden model on this processor."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bitvgg_golden import BitvggError, Model, predict
from bitvgg_golden.maps import Array

from ..backends import Backend
from ..backends.accelerator import Accelerator
from ..compiler.estimate import estimate
from ..outputs import listed
from ..progress import progress_bar

# The fastest of a few repeats is the one least disturbed by other work.
REPEATS = 3
LARGEST_QONNX_BATCH = 64


@dataclass(frozen=True)
class Benchmark:
    """`mismatches` counts the scores that differ from the golden model's in any repeat.

    With every lane always busy, one image would take `peak_cycles`: `peak_share` of its latency.
    """

    config: str
    clock_mhz: float
    images: int
    latency_cycles: int
    predicted_cycles: int
    cold_cycles: int
    peak_cycles: float
    peak_share: float
    images_per_second: float
    wall_latency_seconds: float
    wall_images_per_second: float
    wall_cycles_per_second: float
    golden_images_per_second: float
    mismatches: int


@dataclass(frozen=True)
class QonnxBenchmark:
    qonnx_batch: int
    qonnx_images_per_second: float
    golden_speedup_over_qonnx: float


def benchmark(backend: Backend, count: int) -> Benchmark:
    if not isinstance(backend, Accelerator):
        raise BitvggError("bench needs a hardware back end; it always times the golden model beside it")
    model, images = backend.model, _noise(backend.model, count)
    latency, cost = backend.profile(images[0]).cycles, estimate(model, backend.config, backend.bus.memory)
    call_seconds, _ = _timed("one image", backend.predict, images[:1])
    seconds, repeats = _timed("a batch", backend.predict, images)
    golden_seconds, (expected, *_) = _timed("golden model", partial(predict, model), images)
    return Benchmark(
        config=backend.config.name,
        clock_mhz=backend.clock_mhz,
        images=count,
        latency_cycles=latency,
        predicted_cycles=cost.cycles,
        cold_cycles=latency + backend.load_cycles,
        peak_cycles=cost.peak_cycles,
        peak_share=cost.peak_cycles / latency,
        images_per_second=count * backend.clock_mhz * 1e6 / backend.cycles,
        wall_latency_seconds=call_seconds,
        wall_images_per_second=count / seconds,
        wall_cycles_per_second=backend.cycles / seconds,
        golden_images_per_second=count / golden_seconds,
        mismatches=sum(
            int((np.stack(found) != wanted).any(axis=0).sum())
            for wanted, *found in zip(listed(expected), *map(listed, repeats), strict=True)
        ),
    )


def against_qonnx(model: Model) -> QonnxBenchmark:
    """Both sides get exactly one of the executor's batches, since it pads any other number of images."""
    from ..qonnx.executor import Executor
    from ..qonnx.exporter.graph import build_graph

    executor = Executor(build_graph(model), batch=LARGEST_QONNX_BATCH)
    images = _noise(model, executor.batch)
    theirs, _ = _timed("qonnx", executor.predict, images)
    ours, _ = _timed("golden model", partial(predict, model), images)
    return QonnxBenchmark(len(images), len(images) / theirs, theirs / ours)


def _noise(model: Model, count: int) -> Array:
    """The engine's cycles do not depend on the pixels."""
    return np.random.default_rng(0).integers(0, 256, (count, *model.input_shape), dtype=np.uint8)


def _timed(name: str, function: Callable[[Array], Array], images: Array) -> tuple[float, list[Array]]:
    """The fastest repeat's seconds, and every repeat's result."""
    seconds, results = [], []
    for _ in progress_bar(range(REPEATS), name, unit="repeat", delay=1, leave=False):
        started = time.perf_counter()
        results.append(function(images))
        seconds.append(time.perf_counter() - started)
    return min(seconds), results

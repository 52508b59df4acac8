"""The whole top against the golden model, run by the real driver."""

from collections.abc import Callable
from typing import Any

import cocotb
import numpy as np
from cocotb.task import bridge, resume

from bitvgg.backends.accelerator import Accelerator
from bitvgg.compiler import compile_model
from bitvgg.validation.comparison import validate
from bitvgg_golden import make_vectors, predict
from bitvgg_golden.maps import Array
from bitvgg_target.registers import Interrupt, Register

from ..backends.axi_bench import AxiBench
from ..backends.protocol import DDR_BYTES, Operation
from ..backends.simulated_bus import SimulatedBus
from ..stimulus.architectures import every_operator


class _BenchBus(SimulatedBus):
    def __init__(self, dut: Any) -> None:
        super().__init__(np.zeros(DDR_BYTES, np.uint8))
        self.bench = AxiBench(dut, self.ddr, cocotb.RANDOM_SEED)

    def request(self, operation: Operation, first: int = 0, second: int = 0) -> int:
        return resume(self.bench.serve)(operation, first, second)

    def close(self) -> None:
        pass


async def _drive(
    dut: Any, scenario: Callable[[_BenchBus, Accelerator, Array], None], address_high: int = 0
) -> None:
    """The driver blocks, so it runs in a thread that takes turns with the simulator."""

    def with_model_loaded() -> None:
        bus.move_ddr(address_high)
        with Accelerator(bus) as accelerator:
            graph = every_operator(np.random.default_rng(cocotb.RANDOM_SEED), accelerator.config)
            accelerator.load(graph.model())
            scenario(bus, accelerator, graph.images[:2])

    bus = _BenchBus(dut)
    await bus.bench.start()
    await bridge(with_model_loaded)()


@cocotb.test()
@cocotb.parametrize(stall_percent=[0, 30, 70])
async def every_layer_matches(dut: Any, stall_percent: int) -> None:
    def scenario(bus: _BenchBus, accelerator: Accelerator, images: Array) -> None:
        bus.set_stalls(stall_percent)
        report = validate(accelerator, make_vectors(accelerator.model, images))
        assert report.mismatches == 0, report.first_mismatch

    await _drive(dut, scenario)


@cocotb.test()
async def a_run_in_high_ddr_interrupts(dut: Any) -> None:
    def scenario(bus: _BenchBus, accelerator: Accelerator, images: Array) -> None:
        bus.write(Register.INTERRUPT_ENABLE.offset, 0)
        np.testing.assert_equal(accelerator.predict(images), predict(accelerator.model, images))
        assert not bus.irq()
        bus.write(Register.INTERRUPT_ENABLE.offset, Interrupt.DONE)
        bus.wait(2)
        assert bus.irq()

    await _drive(dut, scenario, address_high=0x8)


@cocotb.test()
async def cycles_are_as_predicted(dut: Any) -> None:
    def scenario(bus: _BenchBus, accelerator: Accelerator, images: Array) -> None:
        predicted = compile_model(accelerator.model, accelerator.config).untraced.cycles
        measured = accelerator.profile(images[0]).cycles
        assert abs(measured - predicted) <= 0.03 * measured, (measured, predicted)

    await _drive(dut, scenario)

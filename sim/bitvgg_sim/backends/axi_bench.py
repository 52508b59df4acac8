"""The top, with cocotbext-axi's AXI4-Lite master and AXI4 slave on its two buses."""

import itertools
import logging
import random
from collections import deque
from collections.abc import Iterator
from typing import Any

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, Timer, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiSlave

from bitvgg_golden.maps import Array
from bitvgg_target.config import BEAT_BYTES
from bitvgg_target.registers import WINDOW_BYTES

from .cocotb_clock import PERIOD_NS, RESET_CYCLES, start_clock
from .protocol import BEATS_BETWEEN_RESTS, DDR_BASE, DDR_LATENCY, Fault, Operation

_REGISTER_TIMEOUT_CYCLES = 10_000
# The slave model's own queues take this long to pass a request on and an answer back.
_MODEL_LATENCY = 2


def _now() -> int:
    return int(get_sim_time("ns")) // PERIOD_NS


class _Channel:
    """Paces one data channel as the C++ harness does: a beat a cycle, and a rest after every few."""

    def __init__(self, clock: Any) -> None:
        self._edge, self._last_beat, self._streak = RisingEdge(clock), -1, 0

    async def beat(self) -> None:
        while _now() <= self._last_beat + (self._streak == BEATS_BETWEEN_RESTS):
            await self._edge
        self._streak = self._streak + 1 if _now() == self._last_beat + 1 else 1
        self._last_beat = _now()


class _Ddr:
    """The slave's target. An exception here becomes an error response."""

    def __init__(self, memory: Array, clock: Any) -> None:
        self.faults, self.window = Fault.NONE, 0
        self.writable: dict[int, int] = {}
        self._memory, self._reads, self._writes = memory.data, _Channel(clock), _Channel(clock)

    async def read(self, address: int, length: int) -> bytes:
        await self._reads.beat()
        return bytes(self._memory[self._span(address, length, Fault.REFUSE_READS)])

    async def write(self, address: int, data: bytes) -> None:
        await self._writes.beat()
        self._memory[self._span(address, len(data), Fault.REFUSE_WRITES)] = data

    def check_writable(self, address: int, length: int) -> None:
        inside = (0 <= address - start <= size - length for start, size in self.writable.items())
        assert any(inside), f"bus rule broken: stray write to {address:#010x}"

    def _span(self, address: int, length: int, refusal: Fault) -> slice:
        offset = address - self.window - DDR_BASE
        if self.faults & refusal or not 0 <= offset <= len(self._memory) - length:
            raise LookupError(hex(address))
        return slice(offset, offset + length)


class AxiBench:
    def __init__(self, dut: Any, memory: Array, seed: int) -> None:
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        self._dut, self._random, self._stall_percent = dut, random.Random(seed), 0
        self._ddr = _Ddr(memory, dut.aclk)
        self._arrivals: deque[int] = deque()
        self._resets = 0

    async def start(self) -> None:
        dut = self._dut
        start_clock(dut.aclk)
        # The models attach once reset has cleared the random initial state off the buses.
        dut.aresetn.value = 0
        await ClockCycles(dut.aclk, RESET_CYCLES)
        attach = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self._master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), **attach)
        self._slave = AxiSlave(AxiBus.from_prefix(dut, "m_axi"), target=self._ddr, **attach)
        self._add_latency()
        self._check_write_addresses()
        await self.serve(Operation.RESET, 0, 0)

    async def serve(self, operation: Operation, first: int, second: int) -> int:
        if operation in (Operation.READ, Operation.WRITE, Operation.WRITE_LOW_BYTE):
            reading = operation == Operation.READ
            data = second.to_bytes(4, "little")[: 1 if operation == Operation.WRITE_LOW_BYTE else 4]
            access = self._master.read(first, 4) if reading else self._master.write(first, data)
            answer = await with_timeout(access, _REGISTER_TIMEOUT_CYCLES * PERIOD_NS, "ns")
            return int.from_bytes(answer.data, "little") if reading else 0
        if operation == Operation.READ_IRQ:
            return int(self._dut.irq.value)
        if operation == Operation.WAIT:
            await self._wait(first)
        elif operation == Operation.RESET:
            self._dut.aresetn.value = 0
            self._resets += 1
            await ClockCycles(self._dut.aclk, RESET_CYCLES)
            self._arrivals.clear()
            self._dut.aresetn.value = 1
            await RisingEdge(self._dut.aclk)
        elif operation == Operation.SET_STALLS:
            self._stall_percent = first
            self._set_pauses()
        elif operation == Operation.SET_FAULTS:
            self._ddr.faults = Fault(first)
            self._set_pauses()
        elif operation == Operation.SET_WRITABLE:
            self._ddr.writable[self._ddr.window + first] = second
        elif operation == Operation.SET_WINDOW:
            self._ddr.window = first * WINDOW_BYTES
        else:
            raise NotImplementedError(f"cocotb does not serve {operation.name}")
        return 0

    def _check_write_addresses(self) -> None:
        addresses = self._slave.write_if.aw_channel
        next_address = addresses.recv

        async def checked_address() -> Any:
            burst = await next_address()
            self._ddr.check_writable(int(burst.awaddr), (int(burst.awlen) + 1) * BEAT_BYTES)
            return burst

        addresses.recv = checked_address

    async def _wait(self, cycles: int) -> None:
        if cycles > 0:
            await Timer(cycles * PERIOD_NS - PERIOD_NS // 2, "ns")
            await RisingEdge(self._dut.aclk)

    def _add_latency(self) -> None:
        """The slave model answers at once and takes two requests; DDR is slow, and takes many."""
        requests, answers = self._slave.read_if.ar_channel, self._slave.write_if.b_channel
        new_request, next_request, send_answer = requests._transaction_obj, requests.recv, answers.send
        for channel in (requests, answers, self._slave.write_if.aw_channel):
            channel.queue_occupancy_limit = -1

        def stamped_request() -> Any:
            self._arrivals.append(_now())
            return new_request()

        async def delayed_request() -> Any:
            request = await next_request()
            await self._wait(self._arrivals.popleft() + DDR_LATENCY - _MODEL_LATENCY - _now())
            return request

        async def answer_later(answer: Any, resets: int) -> None:
            await self._wait(DDR_LATENCY - _MODEL_LATENCY)
            if resets == self._resets:
                await send_answer(answer)

        async def delayed_answer(answer: Any) -> None:
            cocotb.start_soon(answer_later(answer, self._resets))

        requests._transaction_obj, requests.recv, answers.send = (
            stamped_request,
            delayed_request,
            delayed_answer,
        )

    def _set_pauses(self) -> None:
        stuck = {
            self._slave.read_if.r_channel: self._ddr.faults & Fault.STALL_READS,
            self._slave.write_if.w_channel: self._ddr.faults & Fault.STALL_WRITE_DATA,
            self._slave.write_if.b_channel: self._ddr.faults & Fault.STALL_WRITES,
        }
        for port in (self._master, self._slave):
            reads, writes = port.read_if, port.write_if
            for channel in (
                reads.ar_channel,
                reads.r_channel,
                writes.aw_channel,
                writes.w_channel,
                writes.b_channel,
            ):
                channel.set_pause_generator(
                    self._pauses() if self._stall_percent and not stuck.get(channel) else None
                )
                channel.pause = bool(stuck.get(channel))

    def _pauses(self) -> Iterator[bool]:
        return (self._random.randrange(100) < self._stall_percent for _ in itertools.count())

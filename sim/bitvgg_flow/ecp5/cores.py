"""The little that the system adds to LiteX's cores, in Migen."""

import zlib
from collections.abc import Sequence
from functools import reduce
from operator import or_, xor
from typing import Any

from litedram.init import cmds, get_sdram_phy_init_sequence
from litex.gen import LiteXModule
from litex.soc.cores.uart import Stream2Wishbone
from litex.soc.interconnect import stream, wishbone
from migen import Case, Cat, If, Signal

from bitvgg_target.serial_link import (
    LINK_IDENTITY,
    LINK_VERSION,
    PAUSE_BITS,
    QUEUE_BYTES,
    WRITE_BIT,
    LinkRegister,
)

# The datasheets ask for 100 to 200 µs of quiet once the clock is steady.
_POWER_UP_SECONDS = 250e-6
# Longer than a precharge, a refresh or a write of the mode register takes at any clock.
_COMMAND_CYCLES = 32


class SdramStart(LiteXModule):
    """Gives the SDRAM LiteDRAM's power-up commands, which is otherwise the work of a processor's BIOS."""

    def __init__(self, sdram: Any, clock_hz: float) -> None:
        settings, phase = sdram.controller.settings, sdram.dfii.ext_dfi.p0
        sequence, _ = get_sdram_phy_init_sequence(settings.phy, settings.timing)
        commands = [step for step in sequence if step[3] != cmds["CKE"]]
        first = int(_POWER_UP_SECONDS * clock_hz)
        last = first + len(commands) * _COMMAND_CYCLES
        cycle = Signal(max=last + 1)
        self.done = Signal()
        self.sync += If(cycle == last, self.done.eq(1)).Else(cycle.eq(cycle + 1))
        issue = {
            first + number * _COMMAND_CYCLES: [
                phase.address.eq(address),
                phase.bank.eq(bank),
                *(
                    getattr(phase, f"{pin}_n").eq(f"DFII_COMMAND_{pin.upper()}" not in pins.split("|"))
                    for pin in ("cs", "ras", "cas", "we")
                ),
            ]
            for number, (_, address, bank, pins, _) in enumerate(commands)
        }
        self.comb += [sdram.dfii.ext_dfi_sel.eq(~self.done), phase.cke.eq(1), Case(cycle, issue)]


class AccessChecksum(LiteXModule):
    """`value` is zlib's CRC-32 of every access on `bus`, two cycles after the last."""

    def __init__(self, bus: Any) -> None:
        self.value = Signal(32)
        address, data, pending = Signal(32), Signal(32), Signal()
        self.sync += [
            pending.eq(bus.cyc & bus.stb & bus.ack),
            address.eq(bus.adr),
            address[WRITE_BIT].eq(bus.we),
            If(bus.we, data.eq(bus.dat_w)).Else(data.eq(bus.dat_r)),
        ]
        # A CRC is affine, and its value so far acts as the message's first word does.
        message = Signal(64)
        self.comb += message.eq(Cat(address ^ self.value, data))
        constant = zlib.crc32(bytes(8))
        effects = [zlib.crc32((1 << bit).to_bytes(8, "little")) ^ constant for bit in range(64)]
        parities = [
            reduce(xor, (message[bit] for bit, effect in enumerate(effects) if effect >> place & 1))
            for place in range(32)
        ]
        self.sync += If(pending, self.value.eq(Cat(*parities) ^ constant))


class Fence(LiteXModule):
    """Passes on to `master` only the accesses within `regions`, and answers the others at once.

    After a lost byte the bridge takes data for commands, which must not reach the SDRAM's settings.
    """

    def __init__(self, bus: Any, regions: Sequence[Any]) -> None:
        self.master = master = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        inside = Signal()
        self.comb += [
            inside.eq(reduce(or_, (region.decoder(bus)(bus.adr) for region in regions))),
            bus.connect(master, omit={"cyc", "stb", "ack"}),
            master.cyc.eq(bus.cyc & inside),
            master.stb.eq(bus.stb & inside),
            bus.ack.eq(master.ack | bus.stb & ~inside),
        ]


class HostLink(LiteXModule):
    """LiteX's bridge from bytes to the bus, behind a queue, with the registers of `serial_link`.

    It is `hungry` when nothing can happen on the link until the host sends another byte.
    """

    def __init__(self, clock_hz: float, memory_bytes: int, memory_ready: Any, interrupt: Any) -> None:
        self.queue = queue = stream.SyncFIFO([("data", 8)], QUEUE_BYTES, buffered=True)
        self.bridge = bridge = Stream2Wishbone(clk_freq=clock_hz)
        self.checksum = AccessChecksum(bridge.wishbone)
        self.sink, self.source = queue.sink, bridge.source
        self.registers = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.hungry = Signal()

        pause, listening = Signal(PAUSE_BITS), Signal()
        self.comb += [
            listening.eq(memory_ready & (pause == 0)),
            queue.source.connect(bridge.sink, omit={"valid", "ready"}),
            bridge.sink.valid.eq(queue.source.valid & listening),
            queue.source.ready.eq(bridge.sink.ready & listening),
            self.hungry.eq(queue.source.ready & (queue.level == 0)),
        ]
        values = {
            LinkRegister.IDENTITY: LINK_IDENTITY,
            LinkRegister.VERSION: LINK_VERSION,
            LinkRegister.MEMORY_BYTES: memory_bytes,
            LinkRegister.CHECKSUM: self.checksum.value,
        }
        register, asked = bus.adr[:3], bus.cyc & bus.stb & ~bus.ack
        self.sync += [
            bus.ack.eq(asked),
            bus.dat_r.eq(0),
            Case(register, {int(key): bus.dat_r.eq(value) for key, value in values.items()}),
            If(interrupt, pause.eq(0)).Elif(pause != 0, pause.eq(pause - 1)),
            If(asked & bus.we & (register == int(LinkRegister.PAUSE)), pause.eq(bus.dat_w)),
        ]

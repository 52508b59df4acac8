"""LiteDRAM's model of the chip works without its power-up commands, so they are checked on their own."""

from types import SimpleNamespace

from litedram.phy.dfi import Interface
from migen import Signal, run_simulation

from bitvgg_flow.ecp5.cores import SdramStart

# By RAS#, CAS# and WE#, as in every SDR datasheet.
COMMANDS = {(0, 1, 0): "precharge", (0, 0, 1): "refresh", (0, 0, 0): "mode"}
CLOCK_HZ = 1_000_000


def test_the_chip_gets_the_power_up_that_its_datasheet_asks_for():
    pins, selected = Interface(13, 2, 1, 16), Signal()
    settings = SimpleNamespace(phy=SimpleNamespace(memtype="SDR", cl=2, nphases=1), timing=None)
    sdram = SimpleNamespace(
        controller=SimpleNamespace(settings=settings),
        dfii=SimpleNamespace(ext_dfi=pins, ext_dfi_sel=selected),
    )
    start, phase, seen = SdramStart(sdram, CLOCK_HZ), pins.p0, []

    def watch():
        for cycle in range(1000):
            assert (yield phase.cke) and (yield selected) != (yield start.done)
            if not (yield phase.cs_n):
                command = COMMANDS[(yield phase.ras_n), (yield phase.cas_n), (yield phase.we_n)]
                assert (yield selected)
                seen.append((cycle, command, (yield phase.address)))
            yield
        assert (yield start.done)

    run_simulation(start, watch())
    cycles, commands, addresses = zip(*seen, strict=True)
    assert cycles[0] / CLOCK_HZ >= 200e-6
    assert (commands[0], addresses[0]) == ("precharge", 1 << 10)  # of all banks
    assert commands[-3:] == ("refresh", "refresh", "mode")
    assert addresses[-1] == 0x20  # a CAS latency of 2, and bursts of 1

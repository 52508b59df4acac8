"""Each checker must fire. The faults share one build, through the schema that mutation uses."""

import pytest

from bitvgg.runtime.errors import HardwareError
from bitvgg_sim.backends import cocotb_bus, verilator_bus
from bitvgg_sim.backends.protocol import DDR_BASE
from bitvgg_sim.signoff.mutants import Mutant
from bitvgg_sim.signoff.mutation import build_schema
from bitvgg_sim.signoff.regression import starter
from bitvgg_sim.signoff.rig import Rig
from bitvgg_sim.stimulus.architectures import LayerShape

READ_ADDRESS = "{fetch_valid ? fetch_address : load_address, 3'd0}"
# The rule that must fire: (module, expression, what replaces it).
FAULTS = {
    "read_address.handshake.valid_waits": (
        "axi_reader",
        "accept || (m_axi_arvalid && !m_axi_arready)",
        "accept",
    ),
    "write_address.handshake.valid_waits": (
        "axi_writer",
        "accept || (m_axi_awvalid && !m_axi_awready)",
        "accept",
    ),
    "read_address.handshake.payload_is_steady": (
        "axi_reader",
        "!halt && !m_axi_arvalid && room",
        "!halt && room",
    ),
    "at_most_16_beats": ("axi_reader", "{4'd0, load_last_beat}", "8'd16"),
    "aligned_to_a_beat": ("axi_reader", READ_ADDRESS, f"{READ_ADDRESS} | 4"),
    "within_4_kib": ("axi_reader", READ_ADDRESS, f"{READ_ADDRESS} | 32'hff8"),
    "wlast_ends_the_burst": ("axi_writer", "m_axi_wvalid && beats_sent == last_beat", "m_axi_wvalid"),
    "whole_beats": ("axi_master", "8'hff", "8'h7f"),
    "always_okay": ("control", "{2{OKAY}}", "4'd2"),
    "register_read.handshake.valid_waits": (
        "axi_lite",
        "reading || (s_axi_rvalid && !s_axi_rready)",
        "reading",
    ),
    "register_write.answer_is_prompt": ("axi_lite", "write || (s_axi_bvalid && !s_axi_bready)", "1'b0"),
    "stray write": ("axi_writer", "{request_address, 3'd0}", "{request_address, 3'd0} + 128"),
}


@pytest.fixture(scope="module")
def schema(tiny):
    mutants = []
    for module, old, new in FAULTS.values():
        file = f"bitvgg_{module}.v"
        start = (tiny.folder / file).read_text(encoding="utf-8").index(old)
        mutants.append(Mutant(file, (start, start + len(old)), new, "", ""))
    return build_schema(tiny, mutants)


def run_under_stalls(command):
    with Rig(starter(command)(1)) as rig:
        rig.bus.set_stalls(40)
        rig.prepare()
        rig.require_match()


def test_the_schema_is_the_original_until_a_mutant_is_chosen(schema):
    run_under_stalls([schema])


@pytest.mark.parametrize("rule", FAULTS)
def test_a_broken_rule_stops_the_simulation_and_is_named(rule, schema):
    with pytest.raises(HardwareError, match=f"bus rule broken: .*{rule}"):
        run_under_stalls([schema, f"+mutant={list(FAULTS).index(rule) + 1}"])


@pytest.mark.parametrize("simulator", [verilator_bus, cocotb_bus])
def test_a_write_to_a_buffer_that_is_no_longer_the_engines_is_stray(simulator, tiny):
    with Rig(simulator.start(tiny)) as rig:
        rig.prepare((1, 1, 2), [LayerShape("fc", 1)])
        rig.require_traced_match()
        for offset in list(rig.bus.allocations):
            rig.bus.set_writable(DDR_BASE + offset, 0)
        with pytest.raises(HardwareError, match="stray write to 0x1"):
            rig.require_traced_match()


def test_the_cocotb_build_holds_the_rules(tiny):
    assert b"bus rule broken" in cocotb_bus.build(tiny).read_bytes()

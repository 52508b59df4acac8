"""The formal gate: each proof holds on the design, and fails on a planted fault."""

import re

import pytest

from bitvgg_hls.build import DSLX_FOLDER
from bitvgg_sim.signoff import formal
from support.planted import edited_copy, faulty_design

PROOFS = {proof.name: proof for proof in formal.RTL_PROOFS}
LEFT_TO_MAKE_FORMAL = ("aligner", "locate", "requantize")
# For each proof: (module, what it has, what replaces that). XLS numbers its wires, so those take a pattern.
FAULTS = {
    "fifo": ("fifo", "push || count != 1", "count != 1"),
    "loop": ("loop", "last_turn == 0", "last_turn <= 1"),
    "axis": ("axis", "thirds[3] || (thirds[2] && carry)", "thirds[3]"),
    "pacer": ("pacer", "first_row && row_done ?", "1'b0 ?"),
    "aligner": ("aligner", "straddles || !leaves", "!leaves"),
    "map_cursor": ("map_cursor", "row_turn[2] ? next", "row_turn[1] ? next"),
    "map_ram": ("map_ram", "!(load_banks[b] && own_load_first)", "1'b1"),
    "weight_ram": ("weight_ram", "(QUARTER & last_quarter) ==", "QUARTER =="),
    "locate": ("window", "words[(COLUMN+6)*W+:W]", "words[COLUMN*W+:W]"),
    "accumulate": ("accumulate", "resume ? resumed : bias", "resume ? bias : resumed"),
    "requantize": ("requantize", re.compile(r"< (p\d_finish_bottom)"), r"> \1"),
    "pool_core": ("pool_core", "(empty && !counts)", "(empty && !codes_coming)"),
    "residual_reader": (
        "residual_reader",
        "active && may_read && !words_owed[COUNT_BITS-1]",
        "active && may_read",
    ),
    "adder": ("adder", "(ends_residual && !ends_pixel)", "ends_residual"),
    "add": ("add", re.compile(r"< (p\d_how_finish_bottom)"), r"> \1"),
    "axi_lite": ("axi_lite", " && !write && !s_axi_bvalid", " && !write"),
    "bursts": ("bursts", "burst_end[6:3] - position[6:3]", "burst_end[6:3]"),
    "axi_reader": ("axi_reader", "(halt || for_fetcher", "(for_fetcher"),
    "axi_writer": ("axi_writer", "unclaimed > {", "unclaimed >= {"),
}


@pytest.mark.parametrize("name", [name for name in PROOFS if name not in LEFT_TO_MAKE_FORMAL])
def test_a_proof_holds(name, tiny, tmp_path):
    assert formal.prove_rtl(PROOFS[name], tiny, tmp_path).failures == []


@pytest.mark.parametrize("name", PROOFS)
def test_a_proof_fails_on_a_fault(name, tiny, tmp_path):
    design = faulty_design(tiny, tmp_path, *FAULTS[name])
    assert "not proved" in formal.prove_rtl(PROOFS[name], design, tmp_path / "proof").failures[0]


def test_a_proof_fails_on_a_design_that_does_nothing(tiny, tmp_path):
    design = faulty_design(tiny, tmp_path, "axi_reader", "wire free = !halt", "wire free = 1'b0")
    (failure,) = formal.prove_rtl(PROOFS["axi_reader"], design, tmp_path / "proof").failures
    assert "a cover is not reached" in failure


def test_the_arrays_proof_holds_and_each_step_fails_on_its_fault(tiny, tmp_path, monkeypatch):
    # `make formal` proves every lane.
    monkeypatch.setitem(formal.LANE_STRIDES, "tiny", 4)
    assert formal.prove_count(tiny.config, tmp_path / "right").failures == []
    inverted = edited_copy(DSLX_FOLDER, tmp_path / "one", "count.x", "spread(!a0)", "spread(a0)")
    wrong = edited_copy(inverted, tmp_path / "both", "count.x", "high[0][0], NONE", "NONE, NONE")
    failures = "\n".join(formal.prove_count(tiny.config, tmp_path / "wrong", wrong).failures)
    assert "planes, tiny: not proved" in failures
    assert "total, tiny: not proved" in failures

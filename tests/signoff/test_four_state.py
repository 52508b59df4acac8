"""The four-state gate: it passes on the design, and fails on a planted fault."""

from bitvgg_sim.signoff import four_state
from support.planted import faulty_design


def test_no_unknown_value_reaches_an_output(tiny):
    assert four_state.check_rtl(tiny, seeds=()).failures == []


def test_an_output_without_a_reset_is_found(tiny, tmp_path):
    design = faulty_design(tiny, tmp_path, "axi_writer", "m_axi_awlen <= 0;", "")
    (failure,) = four_state.check_rtl(design, seeds=()).failures
    assert "no_unknown_output" in failure

"""The gates themselves: each passes on the design, and fails on a planted fault."""

import multiprocessing
import shutil
from pathlib import Path

import pytest

from bitvgg.compiler import layout, segments
from bitvgg_hls.build import DSLX_FOLDER
from bitvgg_sim.design import Design
from bitvgg_sim.verification import coverage, formal, four_state, mutation, python_mutants, verilog_mutants
from bitvgg_sim.verification.coverage import Point
from bitvgg_sim.verification.mutants import Mutant, sample

PROOFS = {proof.name: proof for proof in formal.RTL_PROOFS}


def edited_copy(source, target, file, old, new):
    shutil.copytree(source, target)
    text = (target / file).read_text(encoding="utf-8")
    assert old in text
    (target / file).write_text(text.replace(old, new), encoding="utf-8")
    return target


@pytest.fixture
def faulty(tiny, tmp_path):
    def plant(module, old, new):
        return Design(tiny.config, edited_copy(tiny.folder, tmp_path / "rtl", f"bitvgg_{module}.v", old, new))

    return plant


@pytest.mark.parametrize("name", PROOFS)
def test_a_proof_holds(name, tiny, tmp_path):
    assert formal.prove_rtl(PROOFS[name], tiny, tmp_path).failures == []


@pytest.mark.parametrize(
    ("name", "old", "new", "failure"),
    [
        ("fifo", "push || count != 1", "count != 1", "not proved"),
        ("map_ram", "!(load_banks[b] && load_first)", "1'b1", "not proved"),
        ("weight_ram", "top_bytes >> 8", "top_bytes >> 7", "not proved"),
        ("axi_lite", " && !write && !s_axi_bvalid", " && !write", "not proved"),
        ("bursts", "beats_left[3:0] <= room", "1'b1", "not proved"),
        ("axi_reader", "(halt || for_fetcher", "(for_fetcher", "not proved"),
        ("axi_writer", "unclaimed > {", "unclaimed >= {", "not proved"),
        ("axi_reader", "wire free = !halt", "wire free = 1'b0", "a cover is not reached"),
    ],
)
def test_a_proof_fails_on_a_fault(name, old, new, failure, faulty, tmp_path):
    failures = formal.prove_rtl(PROOFS[name], faulty(name, old, new), tmp_path / "proof").failures
    assert failure in failures[0]


def test_the_popcount_proof_holds_and_each_step_fails_on_its_fault(tiny, tmp_path, monkeypatch):
    assert formal.prove_popcount(tiny.config, tmp_path / "right").failures == []
    # A few lanes are enough to show a fault.
    monkeypatch.setitem(formal.LANE_STRIDES, "tiny", 8)
    inverted = edited_copy(DSLX_FOLDER, tmp_path / "one", "popcount.x", "spread(!a0)", "spread(a0)")
    wrong = edited_copy(inverted, tmp_path / "both", "popcount.x", "high[0][0], NONE", "NONE, NONE")
    failures = "\n".join(formal.prove_popcount(tiny.config, tmp_path / "wrong", wrong).failures)
    assert "planes, tiny: not proved" in failures
    assert "total, tiny: not proved" in failures


def test_no_unknown_value_reaches_an_output(tiny):
    assert four_state.check_rtl(tiny, seeds=()).failures == []


def test_an_output_without_a_reset_is_found(faulty):
    (failure,) = four_state.check_rtl(faulty("axi_writer", "m_axi_awlen <= 0;", ""), seeds=()).failures
    assert "no_unknown_output" in failure


def test_coverage_fails_on_each_of_its_gates(tiny, monkeypatch):
    def failures(line=True, toggles=9, point=True):
        points = [Point("line", "bitvgg_top.v", 3, "block", line)]
        for file in ("bitvgg_top.v", "bitvgg_dot.v"):
            points += [Point("toggle", file, 1, "bit", bit < toggles) for bit in range(10)]
        return coverage.judge(tiny, points, {"a point": point}).failures

    monkeypatch.setattr(coverage, "WAIVED_LINES", {})
    assert failures() == []
    assert failures(point=False) == ["functional point missed: a point"]
    assert failures(line=False) == ["line missed: bitvgg_top.v: `default_nettype none"]
    assert len(failures(toggles=8)) == 2
    monkeypatch.setattr(coverage, "WAIVED_LINES", {("bitvgg_top.v", "`default_nettype none"): "a reason"})
    assert failures(line=False) == []
    assert "waiver not needed" in failures()[0]


def test_mutation_fails_on_each_of_its_gates(monkeypatch):
    mutants = [Mutant("a.v", (0, 1), "", "x", str(number)) for number in range(20)]

    def failures(survivors, equivalent):
        monkeypatch.setattr(
            mutation, "EQUIVALENT_MUTANTS", {m.name: "a reason" for m in mutants[:equivalent]}
        )
        caught_by = {mutant: None if n < survivors else "a test" for n, mutant in enumerate(mutants)}
        return [failure.partition(":")[0] for failure in mutation.judge({}, caught_by).failures]

    assert failures(0, 0) == failures(1, 1) == []
    assert failures(1, 0) == ["survived"]
    assert failures(2, 2) == ["under 95% of the mutants were caught"]
    assert failures(0, 1) == ["listed as equivalent, but caught"]


def test_verilog_mutants_leave_widths_alone_and_outlive_moved_lines(tmp_path):
    source = """
        module m #(parameter P = 1) (input wire [P-1:0] a);  // x <= y + 1;
          localparam Q = P + 1;
          wire [3:0] b = {(Q - 1) {a[P-1]}} + 4'hc;
          sub #(.WIDTH(2)) s (.x(!a));
          always @(posedge a) if (a <= b) c[1] <= {2{a}};
        endmodule
    """
    found = []
    for text in (source, f"// moved\n\n{source}"):
        (tmp_path / "m.v").write_text(text)
        found.append(sample(verilog_mutants.mutants_of(tmp_path / "m.v"), 99, seed=0))
    assert sorted(mutant.replacement for mutant in found[0]) == [
        "a",
        "a < b",
        "{(Q - 1) {a[P-1]}} + 4'hd",
        "{(Q - 1) {a[P-1]}} - 4'hc",
    ]
    assert [mutant.name for mutant in found[0]] == [mutant.name for mutant in found[1]]


def mutated_ceil_div():
    path = Path(layout.__file__)
    python_mutants.apply(next(m for m in python_mutants.mutants_of(path) if m.context == "ceil_div"), path)
    return segments.ceil_div(7, 2)


def test_a_compiler_mutant_reaches_the_modules_that_imported_its_function():
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(mutated_ceil_div()))
    child.start()
    sender.close()
    assert receiver.recv() == 7 * 2
    child.join()
    assert segments.ceil_div(7, 2) == 4

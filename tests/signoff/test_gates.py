"""The gates themselves: each passes on the design, and fails on a planted fault."""

import multiprocessing
from collections import Counter
from pathlib import Path

from bitvgg.compiler import segments
from bitvgg_sim.signoff import coverage, mutation, python_mutants, verilog_mutants
from bitvgg_sim.signoff.coverage import Point
from bitvgg_sim.signoff.mutants import Mutant, sample
from bitvgg_target import layout


def test_coverage_fails_on_each_of_its_gates(tiny, monkeypatch):
    def failures(line=True, toggles=9, point=True):
        points = [Point("line", "bitvgg_top.v", 3, "block", line)]
        for file in ("bitvgg_top.v", "bitvgg_count.v"):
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
          wire d = a ^ b, e = c;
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
        "a ~^ b",
        "{(Q - 1) {a[P-1]}} + 4'hd",
        "{(Q - 1) {a[P-1]}} - 4'hc",
    ]
    assert [mutant.name for mutant in found[0]] == [mutant.name for mutant in found[1]]


def test_a_sample_takes_from_every_file():
    sizes = {"large.v": 50, "small.v": 1, "other.v": 2}
    mutants = [Mutant(file, (0, 1), "", "x", str(n)) for file, size in sizes.items() for n in range(size)]
    assert Counter(mutant.file for mutant in sample(mutants, 7, 0)) == {
        "large.v": 4,
        "small.v": 1,
        "other.v": 2,
    }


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

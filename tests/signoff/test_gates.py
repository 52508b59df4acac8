"""The gates themselves: each passes on the design, and fails on a planted fault."""

import multiprocessing
import re
from collections import Counter
from pathlib import Path

from bitvgg.compiler import limits, segments
from bitvgg_sim.signoff import coverage, mutation, python_mutants, verilog_mutants
from bitvgg_sim.signoff.compiler_tests import CompilerTests
from bitvgg_sim.signoff.coverage import Point
from bitvgg_sim.signoff.mutants import Mutant, numbered, sample
from bitvgg_sim.signoff.workers import worker_pool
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


def test_every_excuse_is_of_a_mutant_that_exists(tiny):
    described = "\n".join(
        str(one) for group in mutation.all_mutants(tiny).values() for one in numbered(group)
    )
    assert [pattern for pattern in mutation.EQUIVALENT_MUTANTS if not re.search(pattern, described)] == []


def test_a_generated_mutant_outlives_the_numbers_of_its_wires(tmp_path):
    names = set()
    for serial in (17, 2041):
        (tmp_path / "m.v").write_text(f"module m; assign p0_add_{serial}_comb = or_{serial} + a; endmodule")
        names |= {mutant.name for mutant in verilog_mutants.mutants_of(tmp_path / "m.v")}
    assert len(names) == 1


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


def mutated_results():
    for path, function in ((Path(layout.__file__), "ceil_div"), (Path(limits.__file__), "_signed")):
        python_mutants.apply(next(m for m in python_mutants.mutants_of(path) if m.context == function), path)
    return segments.ceil_div(7, 2), limits.MULTIPLIER.words


def test_a_compiler_mutant_reaches_its_importers_and_the_constants_that_it_made():
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(mutated_results()))
    child.start()
    sender.close()
    assert receiver.recv() == (7 * 2, "from -2^36 to 2^36 - 1")
    child.join()
    assert segments.ceil_div(7, 2) == 4


def test_the_compilers_tests_run_in_the_order_that_is_chosen(tmp_path):
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "test_three.py").write_text("def test_a(): 1 / 0\ndef test_b(): pass\ndef test_c(): 1 / 0\n")

    def first_failure(*chosen):
        names = [f"test_three.py::test_{name}" for name in chosen] or None
        with worker_pool(1) as pool:
            return pool.apply(CompilerTests(tmp_path, int, names).first_failure)

    assert first_failure() == "test_three.py::test_a"
    assert first_failure("b", "c", "a") == "test_three.py::test_c"
    assert first_failure("b") is None

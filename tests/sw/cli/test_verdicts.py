"""A verdict says what was checked, and no report outlives a run that did not pass."""

import json
import signal
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from bitvgg.backends.opening import GoldenBackend
from bitvgg_golden import BitvggError, Output, load_vectors, model_hash, predict, save_model
from support.networks import small_model

REPORTS = "--report r.html --junit r.xml"


def page():
    return Path("r.html").read_text(encoding="utf-8")


def suite():
    return ElementTree.parse("r.xml").find("testsuite")


@pytest.fixture
def opened(monkeypatch):
    """The back end and the configuration that each command asks for. None is started."""
    asked = []

    def refuse(name, model, *, config, **_):
        asked.append((name, config))
        raise BitvggError("not started")

    monkeypatch.setattr("bitvgg.cli.backend_options.open_backend", refuse)
    return asked


@pytest.mark.parametrize(
    ("options", "backend", "warned"),
    [
        ("", "golden", []),
        ("--config full", "verilator", []),
        ("--max-cycles 9", "verilator", []),
        ("--soak 1", "verilator", []),
        ("--no-waveform", "verilator", []),
        ("--bitstream x.bit --config full", "pynq-sim", ["pynq-sim"]),
        (
            "--backend golden --config full --soak 1 --bitstream x",
            "golden",
            ["--config", "--bitstream", "--soak"],
        ),
        ("--backend cocotb --config full --bitstream x.bit", "cocotb", ["--bitstream"]),
        ("--backend pynq --config full --bitstream x.bit --max-cycles 9", "pynq", ["--config"]),
    ],
)
def test_a_hardware_option_selects_a_simulator_or_draws_a_warning(bitvgg, opened, options, backend, warned):
    err = bitvgg(f"validate a.bvgg a.bvec {options}")[2]
    assert opened == [(backend, "full")]
    assert [line.split()[2] for line in err.splitlines() if "warning:" in line] == warned


@pytest.mark.parametrize(
    "command", ["classify a.bvgg p.png", "bench a.bvgg", "detect plates p.png", "serve plates --port 0"]
)
def test_that_holds_on_other_commands(bitvgg, opened, command):
    Image.new("RGB", (64, 64)).save("p.png")
    assert "warning" not in bitvgg(f"{command} --config tiny")[2]
    assert (
        "--config is not used by --backend golden" in bitvgg(f"{command} --config tiny --backend golden")[2]
    )
    assert opened == [("verilator", "tiny"), ("golden", "tiny")]


def test_a_run_on_golden_says_everywhere_that_no_hardware_was_checked(bitvgg):
    status, out, _ = bitvgg(f"validate a.bvgg a.bvec {REPORTS}")
    data = json.loads(bitvgg("validate a.bvgg a.bvec --json")[1])
    assert (status, data["passed"], data["hardware_checked"]) == (0, True, False)
    assert all("no hardware was checked" in text for text in (out, data["verdict"], page()))
    assert 'class="verdict passed"' not in page()
    assert suite().get("tests") == suite().get("skipped") == "7"
    assert "no hardware was checked" in suite().find(".//skipped").get("message")


def test_each_report_names_its_run(bitvgg):
    data = json.loads(bitvgg(f"validate a.bvgg a.bvec --config tiny --json {REPORTS}")[1])
    named = {entry.get("name"): entry.get("value") for entry in suite().iter("property")}
    assert all(data[name] == value and f"<dd>{value}</dd>" in page() for name, value in named.items())
    assert abs(datetime.now(timezone.utc) - datetime.fromisoformat(named["date"])).total_seconds() < 3600
    assert named["model_hash"] == model_hash(small_model(0))
    assert (named["vectors"], named["backend"], named["engine"][:5]) == ("a.bvec", "verilator", "tiny,")
    assert (data["passed"], data["hardware_checked"], suite().get("skipped")) == (True, True, "0")


def test_the_cycle_gate_passes_at_its_limit_and_fails_one_below(bitvgg):
    line = f"validate a.bvgg a.bvec --config tiny {REPORTS}"
    cycles = json.loads(bitvgg(f"{line} --json")[1])["latency_cycles"]
    assert bitvgg(f"{line} --max-cycles {cycles}")[0] == 0
    assert len(suite().find("testcase[@name='cycles']")) == 0
    status, out, _ = bitvgg(f"{line} --max-cycles {cycles - 1}")
    missed = f"one image takes {cycles:,} cycles, over the limit of {cycles - 1:,}"
    assert status == 1
    assert all(f"FAIL: {missed}" in text and "PASS" not in text for text in (out, page()))
    assert [failure.get("message") for failure in suite().iter("failure")] == [missed]
    data = json.loads(bitvgg(f"{line} --max-cycles {cycles - 1} --json")[1])
    assert (data["passed"], data["within_max_cycles"], data["mismatches"]) == (False, False, 0)


def test_a_cycle_gate_on_golden_fails(bitvgg):
    status, out, err = bitvgg(f"validate a.bvgg a.bvec --backend golden --max-cycles 999999999 {REPORTS}")
    assert (status, suite().get("failures")) == (1, "1")
    assert "cycles was not checked" in out and "--max-cycles is not used" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere a.bvec", "neither a file nor"),
        ("a.bvgg nowhere", "cannot read nowhere"),
        ("b.bvgg a.bvec", "another model"),
        ("a.bvgg a.bvec --config tiny", "not started"),
    ],
)
def test_a_run_that_cannot_start_says_why_in_its_reports(bitvgg, request, arguments, cause):
    assert bitvgg(f"validate a.bvgg a.bvec {REPORTS}")[0] == 0
    request.getfixturevalue("opened")
    assert bitvgg(f"validate {arguments} {REPORTS}")[0] == 2
    assert cause in suite().find(".//error").get("message")
    assert cause in page() and "PASS" not in page()


@pytest.mark.parametrize("arguments", ["a.bvgg", "a.bvgg a.bvec --config tinny", "a.bvgg a.bvec --wrong"])
def test_bad_usage_removes_earlier_reports_and_no_other_file(bitvgg, arguments):
    assert bitvgg(f"validate a.bvgg a.bvec {REPORTS}")[0] == 0
    Path("mine.html").write_text("<p>mine")
    assert bitvgg(f"validate {arguments} {REPORTS}")[0] == 2
    assert bitvgg(f"validate {arguments} --report mine.html --junit a.bvec")[0] == 2
    assert {path.name for path in Path().iterdir()} == {"a.bvgg", "b.bvgg", "a.bvec", "mine.html"}


def test_one_bad_report_path_does_not_keep_the_other_report(bitvgg):
    assert bitvgg("validate a.bvgg a.bvec --junit r.xml")[0] == 0
    assert bitvgg("validate a.bvgg a.bvec --report . --junit r.xml")[0] == 2
    assert not Path("r.xml").exists()


def test_the_reports_fail_while_the_run_lasts_and_after_it_is_stopped(bitvgg, monkeypatch):
    during = []

    def stop(backend, images):
        during.append((suite().get("errors"), "PASS" in page()))
        signal.raise_signal(signal.SIGTERM)

    assert bitvgg(f"validate a.bvgg a.bvec {REPORTS}")[0] == 0
    monkeypatch.setattr(GoldenBackend, "trace", stop)
    assert bitvgg(f"validate a.bvgg a.bvec {REPORTS}")[0] == 143
    assert during == [("1", False)]
    assert suite().find(".//error").get("message") == "stopped by SIGTERM"
    assert "FAIL: stopped by SIGTERM" in page()


def test_qonnx_and_golden_are_timed_on_the_same_work(monkeypatch):
    from bitvgg.measurement import benchmark
    from bitvgg.qonnx import executor

    theirs, ours, execute = [], [], executor.Executor._tensors

    def counted(self, feed):
        theirs.append(len(feed))
        return execute(self, feed)

    monkeypatch.setattr(executor.Executor, "_tensors", counted)
    monkeypatch.setattr(executor, "VALUES_PER_BATCH", 2**17)
    monkeypatch.setattr(benchmark, "predict", lambda model, images: ours.append(len(images)))
    result = benchmark.against_qonnx(small_model())
    assert benchmark.LARGEST_QONNX_BATCH % result.qonnx_batch, "this batch would never have been padded"
    assert theirs == ours == [result.qonnx_batch] * benchmark.REPEATS


def test_each_of_several_outputs_is_compared_with_its_own_layer(bitvgg, monkeypatch):
    model = replace(small_model(), class_names=(), outputs=[Output(6, "last"), Output(1, "first")])
    save_model(model, "two.bvgg")
    assert bitvgg("vectors two.bvgg -n 2 -o two.bvec")[0] == bitvgg("validate two.bvgg two.bvec")[0] == 0
    last, first = predict(model, load_vectors("two.bvec").images)
    first[1, 2, 3, 4] ^= 1
    monkeypatch.setattr(
        GoldenBackend, "predict", lambda _, images: [last[: len(images)], first[: len(images)]]
    )
    assert bitvgg(f"validate two.bvgg two.bvec {REPORTS}")[0] == 1
    assert [case.get("name") for case in suite().findall("testcase[failure]")] == ["untraced conv1"]

"""What `bitvgg validate` leaves behind when it finds a mismatch."""

import base64
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from bitvgg.backends.opening import GoldenBackend
from bitvgg.cli.main import main
from bitvgg.runtime.errors import HardwareError
from bitvgg.validation.comparison import Mismatch
from bitvgg_flow.design import rtl_folder
from bitvgg_golden import load_model, load_vectors, make_vectors, save_model, save_vectors, trace
from bitvgg_sim.backends.waveform import record_layer
from bitvgg_sim.stimulus.architectures import LayerShape, every_operator, random_model
from bitvgg_sim.stimulus.graph_builder import random_images
from bitvgg_target.cores import StepControl

SHAPES = [LayerShape("conv", 5), LayerShape("conv", 9), LayerShape("pool"), LayerShape("fc", 3)]


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch):
    """good.bvec is right. In bad.bvec, three values of conv2 and one of pool1 are changed."""
    monkeypatch.chdir(tmp_path)
    model = random_model((6, 8, 3), SHAPES)
    save_model(model, "m.bvgg")
    good, bad = (make_vectors(model, random_images((6, 8, 3), 7, np.random.default_rng(0))) for _ in range(2))
    for layer, *index in ((1, 5, 2, 7, 4), (1, 6, 2, 7, 8), (1, 6, 0, 0, 8), (2, 1, 0, 0, 0)):
        bad.outputs[layer][tuple(index)] ^= 1
    save_vectors(good, "good.bvec")
    save_vectors(bad, "bad.bvec")
    return good


@pytest.fixture
def validate(capsys):
    def run(line):
        status = main(["validate", "m.bvgg", *line.split()])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out + err

    return run


def pictures(page):
    sources = re.findall(r'src="data:image/png;base64,(.*?)"', Path(page).read_text(encoding="utf-8"))
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(source)))) for source in sources]


def values(waveform, signal):
    code = re.escape(re.search(rf"\$var \w+ +\d+ (\S+) {signal} ", waveform)[1])
    changes = re.findall(rf"^(?:b([01]+) |([01])){code}$", waveform, re.M)
    return [int(vector or bit, 2) for vector, bit in changes]


def test_a_mismatch_is_located_counted_and_cut_down_to_one_image(validate, vectors):
    status, data = validate("bad.bvec --json")
    actual = int(vectors.outputs[1][5, 2, 7, 4])
    place = {"image": 5, "layer": "conv2", "position": [2, 7], "channel": 4, "traced": True}
    assert (status, data["first_mismatch"]) == (1, {**place, "expected": actual ^ 1, "actual": actual})
    assert [layer["mismatches"] for layer in data["layers"]] == [0, 3, 1, 0]
    assert np.array_equal(load_vectors(data["diagnosis"]["vectors"]).images, vectors.images[5:6])
    status, again = validate("bad.mismatch.bvec --json")
    assert (status, again["first_mismatch"]) == (1, {**data["first_mismatch"], "image": 0})


def test_a_pass_leaves_no_diagnosis(validate):
    status, data = validate("good.bvec --json")
    assert (status, data["diagnosis"], list(Path().glob("*mismatch*"))) == (0, None, [])


def test_a_fault_that_needs_the_image_before_keeps_it(validate, vectors, monkeypatch):
    def wrong_after_the_first_image(backend, images):
        outputs = trace(backend.model, images)
        outputs[0][1:] ^= 1
        return outputs

    monkeypatch.setattr(GoldenBackend, "trace", wrong_after_the_first_image)
    assert "2 images, ending with that one; it fails again" in validate("good.bvec --diagnosis out")[1]
    assert np.array_equal(load_vectors("out/good.mismatch.bvec").images, vectors.images[:2])


def test_a_fault_that_does_not_recur_is_called_intermittent(validate, monkeypatch):
    flips = iter([1])
    monkeypatch.setattr(
        GoldenBackend, "predict", lambda backend, images: trace(backend.model, images)[-1] ^ next(flips, 0)
    )
    status, text = validate("good.bvec")
    assert status == 1 and "fc1 of the untraced run" in text and "intermittent" in text


def test_a_diagnosis_that_cannot_be_saved_does_not_hide_the_mismatch(validate):
    status, text = validate("bad.bvec --diagnosis m.bvgg/out")
    assert status == 1 and "image 5, layer conv2" in text and "incomplete: cannot write" in text


def test_a_mismatch_is_reported_before_its_waveform_is_built(validate, monkeypatch, capsys):
    seen = []

    def interrupted(*_):
        seen.extend(
            [capsys.readouterr().out, Path("r.html").read_text("utf-8"), Path("r.xml").read_text("utf-8")]
        )
        raise KeyboardInterrupt

    monkeypatch.setattr("bitvgg_sim.backends.waveform.record_layer", interrupted)
    line = "bad.bvec --config tiny --report r.html --junit r.xml"
    status, text = validate(line)
    assert status == 1 and "incomplete: interrupted" in text
    assert len(seen) == 3 and all("image 5, layer conv2" in report for report in seen)
    assert "FAIL: 4 values differ" in Path("r.html").read_text("utf-8")
    status, data = validate(f"{line} --json")
    assert (status, data["mismatches"], data["diagnosis"]["problem"]) == (1, 4, "interrupted")


@pytest.mark.parametrize(("error", "expected"), [(KeyboardInterrupt, 130), (HardwareError("time-out"), 1)])
def test_a_run_that_breaks_off_keeps_the_mismatch_that_it_had_found(validate, monkeypatch, error, expected):
    model = load_model("m.bvgg")
    calls = Mock(side_effect=[trace(model, load_vectors("bad.bvec").images[:4]), error])
    monkeypatch.setattr(GoldenBackend, "trace", calls)
    status, text = validate("bad.bvec --report r.html --junit r.xml")
    assert status == expected
    for report in (text, Path("r.html").read_text("utf-8")):
        assert "FAIL: 1 value differs" in report and "layer pool1" in report and "broke off" in report
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert [suite.get(name) for name in ("failures", "errors", "skipped")] == ["1", "1", "4"]


def test_one_of_anything_is_singular(validate):
    validate("bad.bvec")
    one = load_vectors("bad.mismatch.bvec")
    assert len(one.images) == 1
    text = validate("bad.mismatch.bvec --report r.html --junit r.xml")[1]
    text += Path("r.html").read_text("utf-8") + Path("r.xml").read_text("utf-8")
    assert all(
        part in text
        for part in ("1 value differs on", "; 1 image,", ": 1 differs", "1 of 432 values differs")
    )


def test_every_report_says_when_the_rtl_was_another(validate, monkeypatch):
    line = "good.bvec --config tiny --report r.html --junit r.xml"
    assert "BITVGG_RTL" not in validate(line)[1] + Path("r.html").read_text("utf-8")
    assert validate(f"{line} --json")[1]["rtl"] is None
    copy = str(shutil.copytree(rtl_folder(), Path("mine").absolute()))
    monkeypatch.setenv("BITVGG_RTL", "mine")
    for report in (validate(line)[1], Path("r.html").read_text("utf-8"), Path("r.xml").read_text("utf-8")):
        assert f"{copy}, from BITVGG_RTL" in report
    assert validate(f"{line} --json")[1]["rtl"] == copy
    assert "BITVGG_RTL" not in validate("good.bvec")[1]


def test_the_waveform_holds_the_failing_layer_from_its_first_step(validate):
    status, data = validate("bad.bvec --backend verilator --config tiny --json")
    waveform = Path(data["diagnosis"]["waveform"]).read_text()
    assert status == 1 and set(values(waveform, "oldest_layer")) == {0, 1}
    # It starts while conv1's last results are on their way, with the step that reads conv2's parameters.
    assert StepControl.unpack(values(waveform, "step")[1]).is_parameters
    # Traced, conv2 is computed once for itself and once for its pool, in two groups of channels.
    assert len(values(waveform, "position")) >= 2 * 2 * 6 * 8


def test_every_operator_has_a_waveform_with_the_signals_that_the_manual_names(tiny):
    graph = every_operator(np.random.default_rng(0), tiny.config)
    model = graph.model()
    fused = {"pool1": -1, "conv4": 1, "add2": -1, "table1": -1}
    for number, name in enumerate(model.layer_names):
        mismatch = Mismatch(0, name, (0, 0), 0, 0, 1, traced=True)
        record_layer(model, tiny.config, graph.images[:1], mismatch, Path("layer.vcd"))
        waveform = Path("layer.vcd").read_text()
        assert values(waveform, "oldest_layer")[-1] == number + fused.get(name, 0), name
        assert 1 in values(waveform, "result_valid"), name
    assert all(values(waveform, signal) for signal in ("step", "taps", "running", "codes", "result"))


def test_the_page_shows_where_the_differences_lie(validate):
    validate("bad.bvec --report page.html")
    positions, channels, *_ = found = pictures("page.html")
    assert len(found) == 4
    assert np.argwhere((positions != positions[1, 1]).any(axis=-1)).tolist() == [[0, 0], [2, 7]]
    assert positions[2, 7].sum() < positions[0, 0].sum()
    assert np.flatnonzero((channels[0] != channels[0, 0]).any(axis=-1)).tolist() == [4, 8]
    page = Path("page.html").read_text(encoding="utf-8")
    assert "image 5, layer conv2, y 2, x 7, channel 4" in page
    assert not re.search(r"""<script|<link|url\(|(src|href)=(?!"data:)""", page)


def test_one_difference_among_many_channels_stays_visible(validate):
    model = random_model((1, 1, 1), [LayerShape("fc", 1000)])
    wide = make_vectors(model, np.zeros((1, 1, 1, 1), np.uint8))
    wide.outputs[0][0, 777] ^= 1
    save_model(model, "m.bvgg")
    save_vectors(wide, "wide.bvec")
    validate("wide.bvec --report page.html")
    strip = pictures("page.html")[0][0]
    assert len(strip) <= 224 and (strip != strip[0]).any(axis=-1).sum() == 1


def test_the_page_of_a_pass_has_each_layers_cycles(validate):
    status, data = validate("good.bvec --backend verilator --config tiny --report page.html --json")
    page = Path("page.html").read_text(encoding="utf-8")
    assert status == 0 and "PASS" in page and "(simulated)" in page and not pictures("page.html")
    cells = [f"{layer['cycles']:,}" if layer["cycles"] else "fused" for layer in data["layers"]]
    assert re.findall(r'<td>([^<]*)</td><td><div class="bar"', page) == cells


def test_junit_has_a_case_for_each_layer(validate):
    validate("bad.bvec --junit ci/results.xml")
    suite = ElementTree.parse("ci/results.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("5", "2", "0")
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == ["conv2", "pool1"]
    assert "image 5, layer conv2" in suite.find(".//failure").text


def test_a_hang_replaces_the_files_of_an_earlier_pass(validate, monkeypatch):
    def hang(backend, images):
        raise HardwareError("time-out in conv2")

    assert validate("good.bvec --junit r.xml --report r.html")[0] == 0
    monkeypatch.setattr(GoldenBackend, "trace", hang)
    assert validate("good.bvec --junit r.xml --report r.html")[0] == 1
    assert ElementTree.parse("r.xml").find(".//error").get("message") == "time-out in conv2"
    assert "FAIL: time-out in conv2" in Path("r.html").read_text(encoding="utf-8")


def test_a_files_name_stays_text():
    name = '<b onload="x">&\x01.bvgg'
    Path("m.bvgg").rename(name)
    assert main(["validate", name, "good.bvec", "--report", "r.html", "--junit", "r.xml"]) == 0
    assert "<b " not in Path("r.html").read_text(encoding="utf-8")
    assert ElementTree.parse("r.xml").find("testsuite").get("name").startswith('<b onload="x">&')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report m.bvgg", "this command reads it"),
        ("--junit ./good.bvec", "this command reads it"),
        ("--report r --junit r", "would overwrite the file of --report"),
        ("--report .", "cannot write"),
        ("--junit m.bvgg/r.xml", "cannot write"),
    ],
)
def test_a_bad_output_is_refused_before_the_run(options, message, validate):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = validate(f"good.bvec --soak 3600 {options}")
    assert status == 2 and message in text
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_reports_need_only_the_base_install():
    script = """
import sys
for name in ("bitvgg_flow", "filelock", "matplotlib", "cv2", "torch", "scipy", "cocotb", "skimage"):
    sys.modules[name] = None
from bitvgg.cli.main import main
sys.exit(main("validate m.bvgg bad.bvec --report r.html --junit r.xml".split()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 1
    assert len(pictures("r.html")) == 4 and ElementTree.parse("r.xml").find(".//failure") is not None

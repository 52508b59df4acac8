"""A fault in the RTL fails the run, at the first layer that it touches."""

import json
import shutil

import pytest

from bitvgg import make_vectors, save_model, save_vectors
from bitvgg.cli.main import main
from bitvgg_flow.design import rtl_folder
from bitvgg_sim.stimulus.architectures import random_model
from support.networks import POOL, conv, fc, noise_for

# Each fault needs something that only one layer below has, so one build serves both.
FAULTS = [
    # The pool core takes the maximum where it should take the minimum.
    ("bitvgg_pool_core.v", "(codes[l*`CODE_BITS+:`CODE_BITS])", "({1'b0, codes[l*`CODE_BITS+:8]})"),
    # The walker never steps through a kernel that ends in a lone tap, as a 1×1 convolution does.
    ("bitvgg_walker.v", "&& ready;", "&& ready && (walk[`WALK_BOTTOM_TAPS] & walk[`WALK_RIGHT_TAPS]) != 1;"),
]


@pytest.fixture
def run_on_faulty_rtl(tmp_path, monkeypatch, capsys):
    shutil.copytree(rtl_folder(), tmp_path / "rtl")
    for name, right, wrong in FAULTS:
        source = tmp_path / "rtl" / name
        assert right in source.read_text()
        source.write_text(source.read_text().replace(right, wrong))
    monkeypatch.setenv("BITVGG_RTL", str(tmp_path / "rtl"))

    def run(layers):
        model = random_model((6, 6, 3), layers)
        save_model(model, tmp_path / "model")
        save_vectors(make_vectors(model, noise_for(model)), tmp_path / "vectors")
        monkeypatch.chdir(tmp_path)
        status = main(
            [
                "validate",
                "model",
                "vectors",
                "--backend",
                "cocotb",
                "--config",
                "tiny",
                "--json",
                "--no-waveform",
            ]
        )
        return status, capsys.readouterr()

    return run


def test_a_wrong_result_is_traced_to_its_layer(run_on_faulty_rtl):
    status, output = run_on_faulty_rtl([conv(8), conv(16), POOL, conv(8), fc(4)])
    report = json.loads(output.out)
    assert status == 1
    assert report["first_mismatch"]["layer"] == "pool1"
    assert [layer["mismatches"] > 0 for layer in report["layers"]] == [False, False, True, True, True]


def test_a_hang_ends_in_a_time_out_that_names_its_layer(run_on_faulty_rtl):
    status, output = run_on_faulty_rtl([conv(8), conv(8, kernel=1, padding=0), conv(8), fc(4)])
    assert status == 1
    assert output.err.splitlines()[-1].startswith("bitvgg: time-out in conv2:")

"""`bitvgg validate` on pynq-sim: the same vectors as on the other simulators, and the faults of a board."""

import json

import pytest

from bitvgg import make_vectors, save_model, save_vectors
from bitvgg.cli.main import main
from bitvgg.runtime.pynq_bus import ContiguousBuffer
from bitvgg_sim.backends.protocol import Fault
from bitvgg_sim.backends.pynq_device import SimulatedDevice
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from support.pynq_board import images_for, small_model


@pytest.fixture
def validate(tmp_path, capsys):
    model, files = small_model(), [str(tmp_path / "model.bvgg"), str(tmp_path / "vectors.bvec")]
    save_model(model, files[0])
    save_vectors(make_vectors(model, images_for(model, 2)), files[1])

    def run(backend, *options):
        status = main(["validate", *files, "--backend", backend, "--config", "tiny", "--json", *options])
        return status, *capsys.readouterr()

    return run


def test_one_vector_file_passes_on_every_simulator_with_the_same_report(validate):
    reports = []
    for backend in ("cocotb", "verilator", "pynq-sim", "c-sim"):
        status, output, _ = validate(backend)
        assert status == 0
        reports.append(json.loads(output))
    cocotb, verilator, pynq_sim, c_sim = reports
    assert cocotb.keys() == verilator.keys() == pynq_sim.keys() == c_sim.keys()
    assert [report["mismatches"] for report in reports] == [0, 0, 0, 0]
    assert pynq_sim["layers"] == c_sim["layers"] == verilator["layers"]
    assert pynq_sim["latency_cycles"] == c_sim["latency_cycles"] == verilator["latency_cycles"] > 0
    assert pynq_sim["simulated"]


@pytest.mark.parametrize(
    ("operation", "cause"), [("flush", "not flushed"), ("invalidate", "not invalidated")]
)
def test_a_cache_fault_is_named(validate, monkeypatch, operation, cause):
    monkeypatch.setattr(ContiguousBuffer, operation, lambda self: None)
    status, _, errors = validate("pynq-sim")
    assert status == 1
    assert "bitvgg: cache fault" in errors and cause in errors


def test_a_stalled_bus_is_named(validate, monkeypatch):
    download = SimulatedDevice.download

    def then_stall(device, *arguments):
        download(device, *arguments)
        device.simulator.set_faults(Fault.STALL_WRITES)

    monkeypatch.setattr(SimulatedDevice, "download", then_stall)
    status, _, errors = validate("pynq-sim")
    assert status == 1
    assert "the bus has stalled on the writes" in errors


def test_a_wrong_bitstream_is_named(validate, tmp_path):
    description = write_stand_in(tmp_path / "base.bit").with_suffix(".hwh")
    description.write_text(description.read_text().replace("module_ref:bitvgg_top", "ip:axi_gpio"))
    status, _, errors = validate("pynq-sim", "--bitstream", str(tmp_path / "base.bit"))
    assert status == 2
    assert "bitvgg: wrong bitstream" in errors

import shutil
import sys
from dataclasses import replace

import pytest

from bitvgg.compiler import compile_model
from bitvgg_flow.design import Design, rtl_folder
from bitvgg_flow.lint import lint
from bitvgg_hls import build
from bitvgg_sim.stimulus.architectures import LayerShape, random_model
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import INSTRUCTION_BYTES, INSTRUCTIONS, Compute, decode, encode
from bitvgg_target.limits import MAX_CHANNELS


def test_a_field_is_never_truncated():
    assert Compute.unpack(Compute(layer=255, resume=1).pack()).layer == 255
    for value in (256, -1):
        with pytest.raises(OverflowError, match=r"Compute\.layer"):
            Compute(layer=value).pack()


@pytest.mark.parametrize("kind", INSTRUCTIONS, ids=lambda kind: kind.__name__)
def test_an_instruction_fits_its_bytes_and_keeps_every_bit(kind):
    assert kind.width() <= 8 * INSTRUCTION_BYTES
    full = replace(kind.unpack(2 ** kind.width() - 1), opcode=kind().opcode)
    assert decode(encode([full, kind()])) == [full, kind()]


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_each_configuration_holds_the_widest_layer(config):
    shapes = [
        LayerShape("conv", MAX_CHANNELS, bits=8, kernel=1, padding=0),
        LayerShape("conv", 1),
        LayerShape("fc", 1),
    ]
    assert compile_model(random_model((2, 2, 1), shapes), config).untraced.code


def test_fewer_stages_than_the_dslx_marks_are_refused():
    source = "import pipeline; pub fn twice(x: u8) -> u8 {"
    source += " pipeline::port(pipeline::register(pipeline::register(pipeline::port(x)) + u8:1)) }"
    assert build.compile_function(source, "twice", 2, [str(build.DSLX_FOLDER)])
    with pytest.raises(Exception, match=r"(?i)schedul"):
        build.compile_function(source, "twice", 1, [str(build.DSLX_FOLDER)])


def test_an_edit_to_the_generated_verilog_fails_the_check(tmp_path, monkeypatch, capsys):
    shutil.copytree(rtl_folder() / "generated" / "tiny", tmp_path / "tiny")
    with (tmp_path / "tiny" / "bitvgg_pool.v").open("a") as file:
        file.write("// edited\n")
    monkeypatch.setattr(build, "CONFIGS", {"tiny": CONFIGS["tiny"]})
    monkeypatch.setattr(sys, "argv", ["build", str(tmp_path), "--check"])
    assert build.main() == 1
    assert [line.split()[0] for line in capsys.readouterr().err.splitlines()] == [
        str(tmp_path / "tiny" / "bitvgg_pool.v")
    ]


def test_the_lint_fails_on_a_width_mismatch(tmp_path, capfd):
    shutil.copytree(rtl_folder(), tmp_path / "rtl")
    fifo = tmp_path / "rtl" / "bitvgg_fifo.v"
    fifo.write_text(fifo.read_text().replace("tail <= tail + 1'b1", "tail <= count"))
    assert not lint(Design(CONFIGS["tiny"], tmp_path / "rtl"))
    assert "WIDTHTRUNC" in capfd.readouterr().err

"""No command writes over a file that it reads, or over a model that it did not make."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from bitvgg import load_model, save_model
from bitvgg_sim.backends.stand_in_overlay import write_stand_in
from support import litert_graphs
from support.onnx_graphs import Graph
from support.scenes import colour_model, scene


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refusal(bitvgg):
    def run(line):
        before = everything()
        status, _, err = bitvgg(line)
        assert status == 2 and everything() == before, err
        return err

    return run


@pytest.fixture(autouse=True)
def files(bitvgg):
    model = load_model("a.bvgg")
    model = replace(model, class_names=[name.replace(" ", "") for name in model.class_names])
    save_model(model, "a.bvgg")
    assert bitvgg("vectors a.bvgg -n 1 -o a.bvec")[0] == 0
    images = np.zeros((2, *model.input_shape), np.uint8)
    np.save("x.npy", images)
    np.savez("set.npz", x=images, y=[0, 1])
    for name in model.class_names:
        Path("set/test", name).mkdir(parents=True)
        Image.fromarray(images[0]).save(f"set/test/{name}/1.png")
    shutil.copytree("set/test", "set/train")
    Path("size.toml").write_text("lanes = 8\nmap_depth = 2048\nweight_depth = 1024\n")
    write_stand_in(Path("o.bit"))
    Path("theirs.onnx").write_bytes(b"\x08\x07\x12\x07pytorch")
    Path("no-suffix").write_bytes(b"\x1c\0\0\0TFL3")
    Path("weights.PT").write_bytes(b"PK")


@pytest.fixture
def picture():
    return min(Path("set/test").glob("*/1.png"))


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("vectors a.bvgg --data set.npz -o", "set.npz"),
        ("vectors a.bvgg --inputs x.npy -o", "x.npy"),
        ("eval a.bvgg --data set.npz --save-scores", "set.npz"),
        ("run a.bvgg x.npy --config size.toml -o", "size.toml"),
        ("info a.bvgg --config size.toml --plot", "size.toml"),
        ("export a.bvgg -o", "a.bvgg"),
        ("import theirs.onnx --inputs x.npy -o", "x.npy"),
        ("validate a.bvgg a.bvec --junit", "a.bvec"),
        ("validate a.bvgg a.bvec --bitstream o.bit --report", "o.hwh"),
    ],
)
def test_an_input_is_known_by_any_name(refusal, line, read):
    Path("soft").symlink_to(read)
    os.link(read, "hard")
    Path("here").symlink_to(".")
    for name in (
        read,
        "soft",
        "hard",
        f"here/{read}",
        f"set/../{read}",
        f"missing/../{read}",
        Path(read).absolute(),
    ):
        assert "this command reads it" in refusal(f"{line} {name}")


@pytest.mark.parametrize("line", ["vectors a.bvgg --data set -o", "eval a.bvgg --data set --confusion"])
def test_the_files_of_a_folder_are_inputs_even_behind_its_links(refusal, picture, line):
    assert "it is in set, which this command reads" in refusal(f"{line} {picture}")
    picture.parent.rename("elsewhere")
    picture.parent.symlink_to(Path("elsewhere").absolute())
    Path("elsewhere/round").symlink_to(Path("set").absolute())
    assert "it is in set" in refusal(f"{line} elsewhere/1.png")


def test_detect_spares_photographs_that_its_output_would_land_on(refusal):
    save_model(colour_model(), "colours.bvgg")
    Path("photos/photos").mkdir(parents=True)
    for name in ("photos/a.png", "photos/photos/a.png"):
        Image.fromarray(scene()).save(name)
    assert "it is in photos" in refusal("detect colours.bvgg photos -o .")
    Path("out").mkdir()
    Path("out/a.png").symlink_to("../photos/a.png")
    assert "it is in photos" in refusal("detect colours.bvgg photos -o out")


@pytest.mark.parametrize("model", ["b.bvgg", "theirs.onnx", "no-suffix", "weights.PT"])
@pytest.mark.parametrize(
    "line",
    [
        "vectors a.bvgg -o",
        "run a.bvgg x.npy -o",
        "eval a.bvgg --data set --save-scores",
        "validate a.bvgg a.bvec --report",
        "export a.bvgg -o",
        "import net.onnx -o",
    ],
)
def test_a_model_of_another_origin_stays(refusal, line, model):
    assert f"a model that `bitvgg {line.split()[0]}` did not make" in refusal(f"{line} {model}")


def test_import_spares_a_model_of_maps_from_pytorch(refusal):
    import torch

    from bitvgg import nn

    module = torch.nn.Sequential(nn.QuantConv2d(3, 4, 3), torch.nn.BatchNorm2d(4), nn.Quantizer(2))
    save_model(nn.to_model(module, (6, 6, 3)), "mine.bvgg")
    assert "did not make" in refusal("import net.onnx -o mine.bvgg")


def test_import_spares_what_was_made_from_an_imported_model(bitvgg, refusal, tmp_path):
    graph = Graph(3, 6, 6).quant(1 / 255, 8).conv(3, 4, pad=1).bipolar().dense(144, 2).save(tmp_path)
    line = f"import {graph} --scale 1/255 -o m.bvgg"
    assert bitvgg(line)[0] == 0 and bitvgg("vectors m.bvgg -n 1 -o m.bvec")[0] == 0
    model = load_model("m.bvgg")
    save_model(model, "unmarked.bvgg")
    assert bitvgg("validate unmarked.bvgg m.bvec --backend golden")[0] == 0
    save_model(replace(model, class_names=["mine", "too"]), "m.bvgg")
    assert "did not make" in refusal(line)


def test_export_spares_an_export_that_was_edited(bitvgg, refusal):
    assert bitvgg("export a.bvgg -o a.onnx")[0] == 0
    graph = onnx.load("a.onnx")
    graph.graph.node[0].name = "mine"
    onnx.save(graph, "a.onnx")
    assert "did not make" in refusal("export a.bvgg -o a.onnx")


def test_a_model_behind_a_link_in_an_output_folder_stays(refusal):
    Path("ip").mkdir()
    Path("ip/bitvgg.core").symlink_to("../b.bvgg")
    assert "did not make" in refusal("rtl -o ip")


def test_two_outputs_need_two_names(refusal):
    assert "would overwrite the file of" in refusal(
        "eval a.bvgg --data set --confusion c.png --save-scores c.png"
    )


@pytest.mark.parametrize(
    "line",
    [
        "vectors a.bvgg --data set -o set/sim.bvec",
        "vectors a.bvgg -o vectors",
        "eval a.bvgg --data set --save-scores set/scores.npy",
        "validate a.bvgg a.bvec --report r.html --junit r.xml",
        "compile a.bvgg --config size.toml -o c",
        "rtl --config tiny -o tiny",
    ],
)
def test_a_command_replaces_its_own_results(bitvgg, line):
    assert [bitvgg(line)[0] for _ in range(2)] == [0, 0]


def test_import_and_export_replace_their_own_models(bitvgg, tmp_path):
    seen = set()
    for classes in (2, 3):
        graph = (
            Graph(3, 6, 6).quant(1 / 255, 8).conv(3, 4, pad=1).bipolar().dense(144, classes).save(tmp_path)
        )
        assert bitvgg(f"import {graph} --scale 1/255 -o m.bvgg")[0] == 0
        assert bitvgg("export m.bvgg -o m.onnx")[0] == 0
        seen |= {Path(name).read_bytes() for name in ("m.bvgg", "m.onnx")}
    assert len(seen) == 4
    graph = litert_graphs.Graph((6, 5, 3), scale=1 / 255, zero=-128)
    graph.dense(graph.conv(0, 4), 2)
    graph.save(Path("net.tflite"))
    assert [bitvgg("import net.tflite -o m.bvgg")[0] for _ in range(2)] == [0, 0]

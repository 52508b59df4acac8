import json
from dataclasses import replace
from urllib.request import urlopen

import numpy as np
import pytest

from bitvgg import BitvggError, load_model
from bitvgg.cli.main import main
from bitvgg.data.labels.voc import write_voc
from bitvgg.heads import ImportedHead
from bitvgg.litert import import_model
from bitvgg.pictures.boxes import Box, Labelled
from bitvgg.vision.detection.heat_maps import decode_heat_map
from support import detector_graphs as graphs
from support.litert_graphs import Graph, litert_values
from support.onnx_graphs import as_input, run_qonnx
from support.scenes import run_json, run_refused, save, save_video
from support.serving import serving

PHOTO = graphs.picture()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "photos/photo.png", PHOTO)


def objects(capsys, *options, model="m.bvgg"):
    return run_json(capsys, "detect", model, "photos", *options)["frames"][0]["objects"]


def litert_objects(path, labels, threshold=0.5, pixels=None):
    pixels = graphs.stretched(PHOTO) if pixels is None else pixels
    (codes,) = litert_values(path, (pixels[None] ^ 128).view(np.int8))
    return graphs.heat_map_objects(PHOTO, (codes[0] + 128.0) / 256, labels, threshold)


def assert_same(found, wanted):
    assert len(found) > 2 and sorted(found, key=str) == sorted(wanted, key=str)
    assert [one["confidence"] for one in found] == sorted((one["confidence"] for one in found), reverse=True)


def test_fomo_needs_no_option_and_gives_the_boxes_of_litert(capsys, tmp_path):
    path = graphs.litert_heat_map(tmp_path / "g.tflite")
    assert run_json(capsys, "import", path, "-o", "m.bvgg")["head"] == "fomo"
    for threshold in (0.5, 0.75):
        assert_same(objects(capsys, "--threshold", threshold), litert_objects(path, "12", threshold))
    assert main(["info", "m.bvgg"]) == 0 and "The head is FOMO's" in capsys.readouterr().out
    video = run_json(capsys, "detect", "m.bvgg", save_video(tmp_path / "v.avi", [PHOTO] * 2), "-o", "o.avi")
    assert [bool(frame["objects"]) for frame in video["frames"]] == [True, True]

    wanted = objects(capsys)
    with serving("m.bvgg") as server:
        reply = urlopen(f"{server.url.rstrip('/')}/detect", (tmp_path / "photos/photo.png").read_bytes())
        assert json.load(reply)["objects"] == wanted
    assert run_json(capsys, "import", path, "-o", "m.bvgg", "--head", "none")["head"] is None


def test_onnx_keeps_the_rounding_after_its_softmax(capsys, tmp_path):
    path = graphs.onnx_heat_map(tmp_path)
    run_json(capsys, "import", path, "-o", "m.bvgg", "--classes", "background,nut,bolt")
    chances = run_qonnx(path, as_input(graphs.stretched(PHOTO)[None]))[0].transpose(1, 2, 0)
    assert_same(objects(capsys), graphs.heat_map_objects(PHOTO, chances, ["nut", "bolt"]))
    run_json(capsys, "export", "m.bvgg", "-o", "m.onnx")
    run_json(capsys, "import", "m.onnx", "-o", "again.bvgg")
    assert objects(capsys, model="again.bvgg") == objects(capsys)
    across = graphs.onnx_heat_map(tmp_path, axis=3)
    assert "does not compare the channels" in run_refused(
        capsys, "import", across, "-o", "x", "--head", "fomo"
    )


@pytest.mark.parametrize(
    ("form", "classes", "labels"),
    [
        ({"hidden": 24}, "a,b", "ab"),
        ({"ending": "logistic"}, "a,b,c", "abc"),
        ({"hidden": 8, "channels": 1}, "x,a,b", "ab"),
    ],
)
def test_a_map_that_may_be_something_else_needs_the_users_word(capsys, tmp_path, form, classes, labels):
    path = graphs.litert_heat_map(tmp_path / "g.tflite", **form)
    assert run_json(capsys, "import", path, "-o", "m.bvgg")["head"] is None
    assert "import it again with --head fomo" in run_refused(capsys, "detect", "m.bvgg", "photos")
    run_json(capsys, "import", path, "-o", "m.bvgg", "--head", "FOMO", "--classes", classes)
    pixels = graphs.stretched(PHOTO)
    if "channels" in form:
        pixels = graphs.cv2.cvtColor(pixels, graphs.cv2.COLOR_RGB2GRAY)[..., None]
    assert_same(objects(capsys), litert_objects(path, labels, pixels=pixels))


@pytest.mark.parametrize("coding", [{"scale": 1 / 255, "zero": -128}, {"scale": 1, "zero": 0}])
def test_raw_grids_are_refused_for_their_anchors(capsys, tmp_path, coding):
    graph = Graph((32, 64, 3), **coding)
    path = graph.save(tmp_path / "g.tflite", *(graphs.litert_cells(graph, stride, 18) for stride in (32, 16)))
    run_json(capsys, "import", path, "-o", "m.bvgg")
    refusal = run_refused(capsys, "detect", "m.bvgg", "photos")
    assert "anchors that the file does not hold" in refusal and "--head" not in refusal
    for head in ("fomo", "yolov5", "ssd"):
        with pytest.raises(BitvggError, match=f"--head {head} does not fit"):
            import_model(path, head=head)


def test_scoring_goes_by_centres_and_changes_no_box(capsys, tmp_path):
    run_json(capsys, "import", graphs.litert_heat_map(tmp_path / "g.tflite"), "-o", "m.bvgg")
    found = objects(capsys)
    left, top, right, bottom = found[0]["box"]
    x, y = (left + right) // 2, (top + bottom) // 2
    write_voc(
        tmp_path / "photos/photo.xml",
        PHOTO,
        [Labelled(found[0]["label"], Box(x - 2, y - 2, x + 2, y + 2))],
    )
    result = run_json(capsys, "detect", "m.bvgg", "photos", "--score")
    assert result["frames"][0]["objects"] == found and result["score"]["recall"] == 100


def test_doubtful_cells_rank_after_the_sure_ones_and_join_none():
    heat = np.array([[0.9, 0.3, 0.6, 0, 0.2, 0.05]])[..., None]
    found = [(one.corners[0] * 6, one.corners[2] * 6, one.passes) for one in decode_heat_map(heat, 0.5, 0.01)]
    assert found == [(0, 1, True), (2, 3, True), (4, 5, False)]


def test_a_head_that_does_not_fit_is_refused(capsys, tmp_path):
    path = graphs.litert_heat_map(tmp_path / "g.tflite")
    assert "1 class name for the 2 classes" in run_refused(
        capsys, "import", path, "-o", "m", "--classes", "a"
    )
    run_json(capsys, "import", path, "-o", "m.bvgg")
    model = load_model("m.bvgg")
    for change in (
        {"kind": "yolov8"},
        {"classes": ["a"]},
        {"threshold": "1"},
        {"roundings": [[0]]},
        {"x": 1},
    ):
        with pytest.raises(BitvggError, match="does not fit its outputs"):
            ImportedHead.of(
                replace(model, preprocessing={"detector": model.preprocessing["detector"] | change})
            )

import json
import zipfile

import numpy as np
import onnx
import pytest

from bitvgg import BitvggError
from bitvgg.heads import ImportedHead
from bitvgg.litert import import_model
from support import detector_graphs as graphs
from support.colour_networks import add_metadata
from support.litert_graphs import litert_values
from support.onnx_graphs import as_input, run_qonnx
from support.scenes import run_json, run_refused, save

PHOTOS = {"tall": graphs.picture(79, 141, seed=1), "wide": graphs.picture()}
SIDES = [graphs.WIDTH, graphs.HEIGHT] * 2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, photo in PHOTOS.items():
        save(tmp_path / f"photos/{name}.png", photo)


def assert_detects(capsys, wanted_in, *options):
    frames = run_json(capsys, "detect", "m.bvgg", "photos", *options)["frames"]
    for frame, photo in zip(frames, PHOTOS.values(), strict=True):
        assert len(frame["objects"]) > 2 and frame["objects"] == list(wanted_in(photo))


def litert_outputs(path, pixels):
    return litert_values(path, (pixels[None] ^ 128).view(np.int8))


def litert_yolo_objects(path, family, labels="012", in_pixels=False, anchors_last=False):
    def run(pixels):
        table = litert_outputs(path, pixels)[0][0]
        table = table.T if anchors_last else table
        return np.hstack([table[:, :4] * (1 if in_pixels else SIDES), table[:, 4:]])

    return lambda photo: graphs.yolo_objects(photo, run, family, labels)


@pytest.mark.parametrize(
    ("family", "in_pixels", "anchors_last"),
    [("yolov5", False, False), ("yolov5", True, True), ("yolov8", False, True), ("yolov8", True, False)],
)
def test_yolo_is_read_in_either_unit_and_order(capsys, tmp_path, family, in_pixels, anchors_last):
    path = graphs.litert_yolo(tmp_path / "g.tflite", family, in_pixels, anchors_last)
    assert run_json(capsys, "import", path, "-o", "m.bvgg")["head"] == family
    assert_detects(capsys, litert_yolo_objects(path, family, "012", in_pixels, anchors_last))


@pytest.mark.parametrize("family", ["yolov5", "yolov8"])
def test_onnx_yolo_takes_ultralytics_names(capsys, tmp_path, family):
    path = graphs.onnx_yolo(tmp_path, family)
    named = onnx.load(path)
    onnx.helper.set_model_props(named, {"names": "{0: 'a', 1: 'b', 2: 'c'}", "task": "detect"})
    onnx.save(named, "named.onnx")
    assert run_json(capsys, "import", "named.onnx", "-o", "m.bvgg")["head"] == family

    def run(pixels):
        table = run_qonnx(path, as_input(pixels[None]))[0]
        return table.T if family == "yolov8" else table

    assert_detects(capsys, lambda photo: graphs.yolo_objects(photo, run, family, "abc"))


def test_boxes_off_the_usual_grids_need_the_users_word(capsys, tmp_path):
    terms = graphs.yolo_terms("yolov8", 3, in_pixels=False)[:, ::-1]
    path = graphs.litert_yolo(tmp_path / "g.tflite", "yolov8", terms=terms)
    assert run_json(capsys, "import", path, "-o", "m.bvgg")["head"] is None
    assert "import it again with --head yolov8" in run_refused(capsys, "detect", "m.bvgg", "photos")
    run_json(capsys, "import", path, "-o", "m.bvgg", "--head", "yolov8", "--classes", "x,y,z")
    assert_detects(capsys, litert_yolo_objects(path, "yolov8", "xyz"))


def test_corners_and_key_points_are_not_taken_for_yolov8(tmp_path):
    corners = graphs.yolo_terms("corners", 3, in_pixels=False)
    pose = graphs.yolo_terms("yolov8", 4, in_pixels=False)
    pose[0, :, 4] = 0.001
    for terms in (corners, pose):
        assert not import_model(
            graphs.litert_yolo(tmp_path / "g.tflite", "yolov8", terms=terms)
        ).preprocessing


def test_the_archive_of_ultralytics_gives_names_and_task(tmp_path):
    def stating(task):
        path = graphs.litert_yolo(tmp_path / "g.tflite", "yolov8")
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("metadata.json", json.dumps({"task": task, "names": dict(enumerate("abc"))}))
        return path

    assert ImportedHead.of(import_model(stating("detect"))).classes == ("a", "b", "c")
    with pytest.raises(BitvggError, match="in the order a,b,c"):
        import_model(stating("detect"), class_names="cba")
    with pytest.raises(BitvggError, match="its task is 'obb'"):
        import_model(stating("obb"), head="yolov8")


@pytest.mark.parametrize(
    ("form", "labels", "names"),
    [
        ({}, b"???\r\na\r\nb\r\nc\r\n", None),
        ({"use_regular_nms": True, "has_background": False, "order": (2, 0, 3, 1)}, b"a\nb\nc", None),
        ({"max_classes_per_detection": 2}, None, "a,b,c"),
    ],
)
def test_ssd_gives_the_boxes_of_literts_kernel(capsys, tmp_path, form, labels, names):
    path = graphs.litert_ssd(tmp_path / "g.tflite", **form)
    if labels:
        add_metadata(path, [0], [255], labels, file_type=3)
    options = ["--classes", names] if names else []
    assert run_json(capsys, "import", path, "-o", "m.bvgg", *options)["head"] == "ssd"

    def wanted_in(photo):
        outputs = litert_outputs(path, graphs.stretched(photo))
        (boxes,), (numbers,), (scores,), (count,) = (
            outputs[at] for at in np.argsort(form.get("order", range(4)))
        )
        rows = range(int(count) * form.get("max_classes_per_detection", 1))
        for row in sorted((row for row in rows if scores[row] >= 0.5), key=lambda row: -scores[row]):
            corners = boxes[row, [1, 0, 3, 2]] * np.tile(photo.shape[1::-1], 2)
            yield graphs.in_photo(photo, "abc"[int(numbers[row])], corners, scores[row])

    assert_detects(capsys, wanted_in)

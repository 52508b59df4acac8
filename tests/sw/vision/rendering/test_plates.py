from collections import Counter

import numpy as np
import pytest

from bitvgg import load_model, open_backend
from bitvgg.pictures.preprocess import prepare
from bitvgg.vision.detection.by_regions import RegionDetector
from bitvgg.vision.detection.detector import Stopwatch
from bitvgg.vision.rendering.plates import LAYOUTS, NO_PLATE, draw_plate, render_scene
from bitvgg.vision.rendering.scenery import surface
from support.scenes import run_json

# The shipped model's scenes came from seed 0.
UNSEEN_SEED = 1


def unseen_scene(label, index):
    return render_scene(label, np.random.default_rng([UNSEEN_SEED, index]))


@pytest.mark.parametrize("label", LAYOUTS)
def test_a_plate_has_its_wells_inside_its_box(label):
    rng = np.random.default_rng(0)
    plate = draw_plate(surface(rng), LAYOUTS[label], rng)
    assert f"{len(plate.rims)}-well" == label
    assert (plate.rims >= plate.box[:2]).all() and (plate.rims <= plate.box[2:]).all()


def test_rendered_scenes_become_a_data_set(tmp_path, capsys):
    options = ("--render-plates", 12, "--size", 16, "--copies", 1)
    report = run_json(capsys, "dataset", tmp_path / "scenes", "-o", tmp_path / "set", *options)
    assert sorted(report["label_names"]) == sorted([*LAYOUTS, NO_PLATE]) and not report["skipped"]


def test_the_shipped_model_has_the_papers_shape_and_names_unseen_plates():
    model = load_model("plates")
    assert model.input_shape[:2] == (224, 224)
    assert Counter(layer.kind for layer in model.layers) == {"conv": 13, "pool": 5, "fc": 3}
    labels = [*LAYOUTS, NO_PLATE] * 10
    scenes = [unseen_scene(label, index) for index, label in enumerate(labels)]
    crops = [objects[0].box.crop(picture) if objects else picture for picture, objects in scenes]
    scores = open_backend("golden", model).predict(prepare(crops, model.input_shape, model.preprocessing))
    right = sum(model.class_names[row.argmax()] == label for row, label in zip(scores, labels, strict=True))
    # A model that is 96% right reaches this on 99 samples in 100.
    assert right >= 0.9 * len(labels)


def test_the_shipped_model_finds_a_plate_and_nothing_on_a_bare_bench():
    detector = RegionDetector(open_backend("golden", load_model("plates")), regions=6)
    picture, (plate,) = unseen_scene("24-well", 2)
    (found,) = detector.detect(picture, Stopwatch())
    assert found.label == plate.label and found.box.iou(plate.box) > 0.5
    assert detector.detect(unseen_scene(NO_PLATE, 5)[0], Stopwatch()) == []

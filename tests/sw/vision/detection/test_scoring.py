import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bitvgg.data.labels import Photo, find_photos
from bitvgg.pictures.boxes import Box, Detection, Labelled
from bitvgg.vision.detection.scoring import Tally
from support.labelled import Shot, coco, write
from support.scenes import LEFT, RIGHT

NAMES = ("a", "b", "never found", "never labelled")


def counts(tally):
    score = tally.score(0.5)
    return [score[key] for key in ("labelled", "detected", "located", "correct")]


def test_a_detection_in_a_crowd_counts_for_nothing():
    tally = Tally()
    photo = Photo(Path("a.png"), boxes=(Labelled("a", LEFT),), crowds=(Labelled("a", Box(0, 0, 160, 120)),))
    tally.add_photo([Detection("a", LEFT, 1), Detection("a", RIGHT, 1)], photo, None)
    assert counts(tally) == [1, 1, 1, 1]


def test_a_crowd_in_a_coco_file_excuses_only_its_own_class(tmp_path):
    """The false alarm is in a photograph that holds nothing but a crowd of another class."""
    document = coco({"0.png": Shot(0), "1.png": Shot(1)}, iscrowd=0, area=3600)
    document["annotations"][1] |= {"iscrowd": 1, "bbox": [0, 0, 160, 120]}
    for number, annotation in enumerate(document["annotations"]):
        annotation["id"] = number + 1
        Shot(number).photo(tmp_path / f"{number}.png")
    found = [
        [Detection("red", Shot(0).object.box, 0.8)],
        [Detection("red", LEFT, 0.9), Detection("blue", LEFT, 1)],
    ]
    truth = COCO(str(write(tmp_path / "result.json", json.dumps({**document, "info": {}}))))
    results = [
        {"image_id": image, "category_id": {"red": 3, "blue": 7}[label], "score": confidence}
        | {"bbox": [*box[:2], box.right - box.left, box.bottom - box.top]}
        for image, some in enumerate(found)
        for label, box, confidence in some
    ]
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    tally = Tally()
    for some, photo in zip(found, find_photos(tmp_path).photos, strict=True):
        tally.add_photo(some, photo, None)
    assert tally.mean_average_precision() == judge.stats[1] == 0.5
    assert tally.score(0.5)["classes"]["blue"]["detected"] == 0


def test_a_models_class_matches_a_label_whatever_its_blanks():
    tally = Tally(["hex\xa0nut"])
    tally.add([Detection("hex\xa0nut", LEFT, 1)], [Labelled("Hex nut", LEFT)])
    assert counts(tally) == [1, 1, 1, 1]


def test_a_box_is_matched_once_and_only_from_half_overlap():
    tally = Tally()
    found = [("a", LEFT), ("a", LEFT), ("a", RIGHT), ("b", RIGHT._replace(right=119))]
    tally.add([Detection(*pair, 1) for pair in found], [Labelled("a", LEFT), Labelled("b", RIGHT)])
    assert counts(tally) == [2, 4, 2, 1]


def test_the_best_threshold_lies_midway_between_the_true_and_the_false():
    tally = Tally()
    tally.add([Detection("a", LEFT, 0.405), Detection("a", RIGHT, 0.195)], [Labelled("a", LEFT)])
    assert tally.best_threshold() == 0.3


def test_one_lucky_box_does_not_pull_the_threshold_to_the_edge():
    tally = Tally()
    for _ in range(50):
        tally.add([Detection("a", LEFT, 0.805), Detection("a", RIGHT, 0.195)], [Labelled("a", LEFT)])
    tally.add([Detection("a", RIGHT, 0.785)], [])
    assert tally.best_threshold() == 0.5


def random_photo(rng):
    """Crowded boxes; near misses, repeats and wrong names; and confidences that often tie."""

    def anywhere():
        corner = rng.integers(0, 60, 2)
        return Box(*corner.tolist(), *(corner + rng.integers(20, 50, 2)).tolist())

    truth = [Labelled(str(rng.choice(NAMES[:3])), anywhere()) for _ in range(rng.integers(9))]
    found = [
        Detection(
            label if label in NAMES[:2] and rng.random() < 0.8 else str(rng.choice(["a", "b", NAMES[3]])),
            Box(*(box + rng.integers(-8, 9, 4)).tolist()),
            round(rng.random(), 2),
        )
        for label, box in [*truth, Labelled("a", anywhere())]
        for _ in range(rng.integers(3))
    ]
    return found, truth, [Labelled(str(rng.choice(NAMES)), anywhere()) for _ in range(rng.integers(3))]


def by_pycocotools(photos):
    def entry(image, label, box, **more):
        bbox = [box.left, box.top, box.right - box.left, box.bottom - box.top]
        return {"image_id": image, "category_id": NAMES.index(label), "bbox": bbox, "area": box.area, **more}

    labelled, detected = [], []
    for image, (found, truth, crowds) in enumerate(photos):
        labelled += [entry(image, *one, iscrowd=0) for one in truth]
        labelled += [entry(image, *one, iscrowd=1) for one in crowds]
        detected += [entry(image, label, box, score=confidence) for label, box, confidence in found]
    known = COCO()
    known.dataset = {
        "images": [{"id": image} for image in range(len(photos))],
        "categories": [{"id": number} for number in range(len(NAMES))],
        "annotations": [{**one, "id": number} for number, one in enumerate(labelled, 1)],
    }
    known.createIndex()
    judge = COCOeval(known, known.loadRes(detected), "bbox")
    judge.params.iouThrs, judge.params.areaRng = np.array([0.5]), [[0, 1e10]]
    judge.evaluate()
    judge.accumulate()
    return judge


@pytest.mark.parametrize("seed", range(5))
def test_each_class_is_scored_as_by_pycocotools(seed):
    rng, tally = np.random.default_rng(seed), Tally()
    photos = [random_photo(rng) for _ in range(40)]
    for photo in photos:
        tally.add(*photo)
    score, judge = tally.score(0.3), by_pycocotools(photos)
    precisions = judge.eval["precision"][0, :, :, 0, -1].mean(axis=0)
    assert tally.mean_average_precision() == pytest.approx(precisions[:3].mean(), abs=1e-12)
    assert 0.1 < precisions[0] < 0.9 and list(precisions[2:]) == [0, -1]
    for number, name in enumerate(NAMES):
        images = [one for one in judge.evalImgs if one and one["category_id"] == number]
        counted = [(np.array(one["dtScores"]) >= 0.3) & ~one["dtIgnore"][0] for one in images]
        correct = sum((one["dtMatches"][0][at] > 0).sum() for one, at in zip(images, counted, strict=True))
        ours = score["classes"][name]
        assert (ours["detected"], ours["correct"]) == (sum(map(np.sum, counted)), correct)
        assert ours["labelled"] == sum((one["gtIgnore"] == 0).sum() for one in images)
        assert ours["average_precision"] == (None if number == 3 else round(100 * precisions[number], 2))

"""Each tool's export, laid out as its documentation or its source has it."""

import json

import pytest

from bitvgg import BitvggError, save_model
from bitvgg.data import load_split
from bitvgg.data.labels import find_photos
from support.labelled import Shot, write, write_coco
from support.scenes import colour_model, run_json

SPLITS = ("train", "validation", "test")
SHOTS = {
    split: [Shot(4 * place + index, split, f"frame_{index}") for index in range(4 if place == 0 else 2)]
    for place, split in enumerate(SPLITS)
}
ALL = [shot for shots in SHOTS.values() for shot in shots]
UNSPLIT = [Shot(shot.number, None, f"{shot.number}f3a-photo.v2") for shot in ALL]
NAME_LIST = "red\nblue\n"
LAYOUTS = []


def layout(write_folder):
    """`write_folder` yields each photograph's path, and what it should be read as."""
    LAYOUTS.append(write_folder)
    return write_folder


def named(*names):
    return zip(names, SHOTS.values(), strict=False)


def lines(entries):
    return "".join(f"{entry}\r\n" for entry in entries)


@layout
def voc_devkit(root):
    root /= "VOCdevkit/VOC2007"
    for name, shots in named("train", "val", "test"):
        write(root / f"ImageSets/Main/{name}.txt", lines(f"{shot.number:06}" for shot in shots))
        write(root / f"ImageSets/Main/train_{name}.txt", lines(f"{shot.number:06} -1" for shot in ALL))
        write(root / f"ImageSets/Segmentation/{name}.txt", "000000\n")
    write(root / "ImageSets/Main/trainval.txt", lines(f"{shot.number:06}" for shot in ALL[:6]))
    for shot in ALL:
        shot.voc(root / f"Annotations/{shot.number:06}.xml")
        shot.photo(root / f"SegmentationClass/{shot.number:06}.png")
        shot.photo(root / f"SegmentationObject/{shot.number:06}.png")
        yield shot.photo(root / f"JPEGImages/{shot.number:06}.jpg"), shot


@layout
def coco_2017(root):
    for name, shots in named("train2017", "val2017"):
        write_coco(root / f"annotations/instances_{name}.json", {f"{shot.stem}.jpg": shot for shot in shots})
        write_coco(root / f"annotations/person_keypoints_{name}.json", {"frame_0.jpg": Shot(11)})
        write(root / f"annotations/captions_{name}.json", '{"images": [], "annotations": []}')
        yield from ((shot.photo(root / name / f"{shot.stem}.jpg"), shot) for shot in shots)


@layout
def cvat_voc(root):
    write(root / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nred:1,2,3::\n")
    for name, shots in named("Train", "Validation", "Test"):
        write(root / f"ImageSets/Main/{name}.txt", lines(f"{shot.number}/my photo 1" for shot in shots))
        for shot in shots:
            shot.voc(root / f"Annotations/{shot.number}/my photo 1.xml")
            yield shot.photo(root / f"JPEGImages/{shot.number}/my photo 1.PNG"), shot


@layout
def cvat_voc_without_subsets(root):
    write(root / "ImageSets/Main/default.txt", lines(shot.stem for shot in UNSPLIT))
    for shot in UNSPLIT:
        shot.voc(root / f"Annotations/{shot.stem}.xml")
        yield shot.photo(root / f"JPEGImages/{shot.stem}.jpg"), shot


@layout
def cvat_coco(root):
    for name, shots in named("Train", "Validation", "default"):
        members = {f"{shot.stem}.jpg": shot for shot in shots}
        write_coco(root / f"annotations/instances_{name}.json", members, iscrowd=1, attributes={})
        for file, shot in members.items():
            yield (
                shot.photo(root / "images" / name / file),
                shot._replace(split=None) if name == "default" else shot,
            )


@layout
def cvat_yolo(root):
    write(root / "obj.names", NAME_LIST)
    write(root / "obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt # optional\n")
    for name, shots in named("train", "valid"):
        write(root / f"{name}.txt", lines(f"data/obj_{name}_data/{shot.stem}.PNG" for shot in shots))
        for shot in shots:
            shot.yolo(root / f"obj_{name}_data/{shot.stem}.txt")
            yield shot.photo(root / f"obj_{name}_data/{shot.stem}.PNG"), shot


@layout
def cvat_ultralytics(root):
    write(
        root / "data.yaml", "path: .\nTrain: Train.txt\nValidation: Validation.txt\nnames:\n 0: red\n 1: blue"
    )
    for name, shots in named("Train", "Validation"):
        write(root / f"{name}.txt", lines(f"data/images/{name}/{shot.stem}.jpg" for shot in shots))
        for shot in shots:
            shot.yolo(root / f"labels/{name}/{shot.stem}.txt")
            yield shot.photo(root / f"images/{name}/{shot.stem}.jpg"), shot


@layout
def roboflow_yolo(root):
    paths = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write(root / "data.yaml", paths + "nc: 2\nnames: ['red', 'blue']\nroboflow:\n  version: 1")
    write(root / "README.roboflow.txt", "Exported")
    # It names a test folder even where there is none.
    for name, shots in named("train", "valid"):
        for shot in shots:
            shot.yolo(root / name / f"labels/{shot.stem}_jpg.rf.0a1b.txt")
            yield shot.photo(root / name / f"images/{shot.stem}_jpg.rf.0a1b.jpg"), shot


@layout
def roboflow_darknet(root):
    for name, shots in named("train", "valid", "test"):
        write(root / name / "_darknet.labels", NAME_LIST)
        for shot in shots:
            shot.yolo(root / name / f"{shot.stem}.txt")
            yield shot.photo(root / name / f"{shot.stem}.jpg"), shot


@layout
def roboflow_coco(root):
    for name, shots in named("train", "valid", "test"):
        write_coco(root / name / "_annotations.coco.json", {f"{shot.stem}.jpg": shot for shot in shots})
        yield from ((shot.photo(root / name / f"{shot.stem}.jpg"), shot) for shot in shots)


@layout
def roboflow_voc(root):
    for name, shots in named("train", "valid", "test"):
        for shot in shots:
            shot.voc(root / name / f"{shot.stem}.xml")
            yield shot.photo(root / name / f"{shot.stem}.jpg"), shot


@layout
def label_studio_coco(root):
    folders = ("images/", "images\\", "../../label-studio/media/upload/1/")
    write_coco(root / "result.json", {f"{folders[shot.number % 3]}{shot.stem}.jpg": shot for shot in UNSPLIT})
    yield from ((shot.photo(root / f"images/{shot.stem}.jpg"), shot) for shot in UNSPLIT)


@layout
def label_studio_yolo(root):
    # Labels with a `category` come first in both files, whatever their numbers.
    write(root / "classes.txt", "blue\nred\n")
    categories = [{"id": 1, "name": "blue"}, {"id": 0, "name": "red"}]
    write(root / "notes.json", json.dumps({"categories": categories, "info": {}}))
    for shot in UNSPLIT:
        shot.yolo(root / f"labels/{shot.stem}.txt")
        yield shot.photo(root / f"images/{shot.stem}.jpg"), shot


@layout
def label_studio_voc(root):
    for shot in UNSPLIT:
        shot.voc(root / f"Annotations/{shot.stem}.xml")
        yield shot.photo(root / f"images/{shot.stem}.jpg"), shot


@layout
def labelimg_yolo_with_a_list_in_each_folder(root):
    for name, shots in named("train", "val"):
        write(root / name / "classes.txt", NAME_LIST if name == "train" else "blue\nred\n")
        for shot in shots:
            shot.yolo(file := root / name / f"{shot.stem}.txt")
            if name == "val":
                write(file, f"{1 - shot.number % 2}{file.read_text()[1:]}")
            yield shot.photo(root / name / f"{shot.stem}.jpg"), shot


@layout
def labelimg_with_a_save_folder(root):
    for day, shots in named("monday", "tuesday", "friday"):
        for shot in shots:
            shot.voc(root / "marked" / day / f"{shot.stem}.XML")
            yield shot.photo(root / "shots" / day / f"{shot.stem}.jpg"), shot._replace(split=None)


@layout
def ultralytics_with_folders_of_any_name(root):
    paths = "path: C:\\datasets\\mine\ntrain: [images/day1]\nval: images/day2\ntest: images/day3 # optional\n"
    write(root / "mine.yaml", paths + "names:\n  1: blue\n  0: red")
    for day, shots in named("day1", "day2", "day3"):
        write(root / f"labels/{day}.cache", b"\x93NUMPY")
        for shot in shots:
            shot.yolo(root / "labels" / day / f"{shot.stem}.txt")
            yield shot.photo(root / "images" / day / f"{shot.stem}.jpg"), shot


@layout
def ultralytics_autosplit(root):
    write(root / "classes.txt", NAME_LIST)
    for name, shots in named("train", "val", "test"):
        write(root / f"autosplit_{name}.txt", lines(f"./images/{shot.number}.jpg" for shot in shots))
        for shot in shots:
            shot.yolo(root / f"labels/{shot.number}.txt")
            yield shot.photo(root / f"images/{shot.number}.jpg"), shot


@pytest.mark.parametrize("write_folder", LAYOUTS)
def test_every_photograph_gets_its_own_box_and_split(tmp_path, write_folder):
    expected = {path: (shot.split, (shot.object,)) for path, shot in write_folder(tmp_path)}
    album = find_photos(tmp_path)
    assert {photo.path: (photo.split, photo.boxes) for photo in album.photos} == expected
    assert album.class_names == ("blue", "red")
    assert [message for message in album.skipped if "holds masks" not in message] == []


@pytest.mark.parametrize("write_folder", [voc_devkit, coco_2017, cvat_yolo, roboflow_voc])
def test_each_command_agrees_on_a_folder(tmp_path, capsys, write_folder):
    photos = tmp_path / "photos"
    validation = {path for path, shot in write_folder(photos) if shot.split == "validation"}
    report = run_json(capsys, "dataset", photos, "-o", tmp_path / "set", "--size", 8, "--copies", 1)
    assert report["splits"]["validation"]["photos"] == 2 and "val" in report["split_origins"]["validation"]
    assert report["classes"]["red"] == {
        "train": report["splits"]["train"]["photos"] // 2,
        "validation": 1,
        "test": 1,
    }

    save_model(colour_model(("red", "blue", "background")), model := tmp_path / "model.bvgg")
    found = run_json(capsys, "detect", model, photos, "--score", "--split", "val")
    assert {frame["file"] for frame in found["frames"]} == set(map(str, validation))
    assert (found["score"]["labelled"], found["score"]["correct"]) == (2, 2)

    with pytest.raises(BitvggError, match=r"boxes, not folders by class; run `bitvgg dataset"):
        load_split(photos, "train")

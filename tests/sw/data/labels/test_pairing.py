"""A label never attaches to another photograph of its name."""

import pytest

from bitvgg.data.labels import find_photos
from support.labelled import Shot, write, write_coco


def labelled(root):
    album = find_photos(root)
    return {photo.path.relative_to(root).as_posix(): photo.boxes for photo in album.photos if photo.boxes}


@pytest.mark.parametrize("suffix", [".xml", ".txt"])
@pytest.mark.parametrize(
    ("owner", "label_folder", "stranger"),
    [
        ("images/val", "labels/val", "images/train"),
        ("valid/images", "valid/labels", "train/images"),
        ("val_images", "val_labels", "train_images"),
        ("images/day1", "labels/day1", "images/day2"),
        ("images/day1", "labels/day1", "images"),
        ("shots/day1", "marked/day1", "shots/day2"),
        ("day1", "day1", "day2"),
        ("day1", "day1/labels", "day2"),
        ("images", "labels", "masks"),
        ("images", "labels", "runs/detect/predict"),
        ("2007/JPEGImages", "2007/Annotations", "2012/JPEGImages"),
    ],
)
def test_a_namesake_stays_unlabelled_even_once_the_owner_is_gone(
    tmp_path, suffix, owner, label_folder, stranger
):
    write(tmp_path / "classes.txt", "red\nblue")
    for shot in (Shot(0, stem="a"), Shot(1, stem="b")):
        shot.photo(tmp_path / owner / f"{shot.stem}.png")
        (shot.voc if suffix == ".xml" else shot.yolo)(tmp_path / label_folder / f"{shot.stem}{suffix}")
    Shot(2).photo(tmp_path / stranger / "a.png")
    assert labelled(tmp_path) == {f"{owner}/a.png": (Shot(0).object,), f"{owner}/b.png": (Shot(1).object,)}
    (tmp_path / owner / "a.png").unlink()
    assert list(labelled(tmp_path)) == [f"{owner}/b.png"]


@pytest.mark.parametrize(
    ("file", "prefix", "owner", "stranger"),
    [
        ("annotations/instances_val2017.json", "", "val2017", "train2017"),
        ("annotations/instances_day1.json", "", "images/day1", "images/day2"),
        ("day1/result.json", "", "day1", "day2"),
        ("valid/_annotations.coco.json", "", "valid", "train"),
        ("all.json", "day1/", "day1", "day2"),
        ("all.json", "/home/me/val/", "val", "train"),
        ("all.json", "images/", "images", "masks"),
    ],
)
def test_the_same_holds_in_coco(tmp_path, file, prefix, owner, stranger):
    write_coco(tmp_path / file, {f"{prefix}a.png": Shot(0), f"{prefix}b.png": Shot(1)})
    for number, path in enumerate((f"{owner}/a.png", f"{owner}/b.png", f"{stranger}/a.png")):
        Shot(number).photo(tmp_path / path)
    assert labelled(tmp_path) == {f"{owner}/a.png": (Shot(0).object,), f"{owner}/b.png": (Shot(1).object,)}
    (tmp_path / owner / "a.png").unlink()
    assert list(labelled(tmp_path)) == [f"{owner}/b.png"]


@pytest.mark.parametrize(
    ("images", "files", "doubt"),
    [
        (["a.jpg", "a.png"], ["a.xml"], "could as well belong to"),
        (["images/train/a.jpg", "images/val/a.jpg"], ["Annotations/a.xml"], "could as well belong to"),
        (["images/a.jpg"], ["labels/ann1/a.xml", "labels/ann2/a.xml"], "could be its labels"),
    ],
)
def test_a_doubt_is_listed_and_not_guessed_at(tmp_path, images, files, doubt):
    Shot(1).photo(tmp_path / "sure/b.jpg")
    Shot(1).voc(tmp_path / "sure/b.xml")
    for image in images:
        Shot(0).photo(tmp_path / image)
    for file in files:
        Shot(0).voc(tmp_path / file)
    assert list(labelled(tmp_path)) == ["sure/b.jpg"]
    assert sum(doubt in message for message in find_photos(tmp_path).skipped) == len(images)


def test_the_name_in_a_voc_file_tells_a_photograph_from_its_mask(tmp_path):
    Shot(0).photo(tmp_path / "a.jpg")
    Shot(0).photo(tmp_path / "a.png")
    Shot(0).voc(file := tmp_path / "a.xml")
    write(file, file.read_text().replace("<size>", "<filename>C:\\x\\A.JPG</filename><size>"))
    assert list(labelled(tmp_path)) == ["a.jpg"]


def test_one_folder_of_labels_may_serve_several_of_photographs(tmp_path):
    Shot(9).photo(tmp_path / "preview.png")
    for shot in (Shot(0, "train", "a"), Shot(1, "test", "b")):
        shot.photo(tmp_path / shot.split / f"{shot.stem}.png")
        shot.voc(tmp_path / f"Annotations/{shot.stem}.xml")
    assert labelled(tmp_path) == {"train/a.png": (Shot(0).object,), "test/b.png": (Shot(1).object,)}

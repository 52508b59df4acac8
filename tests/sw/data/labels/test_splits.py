import pytest

from bitvgg import BitvggError
from bitvgg.data.labels import Shares, find_photos, load_photos
from bitvgg.data.labels.split_names import split_named
from support.labelled import Shot, write, write_coco


def flat(root, count=6, **lists):
    write(root / "classes.txt", "red\nblue")
    for shot in map(Shot, range(count)):
        shot.photo(root / f"images/{shot.number}.png")
        shot.yolo(root / f"labels/{shot.number}.txt")
    for name, numbers in lists.items():
        write(root / f"{name}.txt", "".join(f"/home/me/set/images/{number}.png\n" for number in numbers))
    return root


def members(album):
    splits = {photo.split for photo in album.photos}
    return {split: "".join(sorted(photo.path.stem for photo in album.of_split(split))) for split in splits}


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", "Train TRAINING train2017 obj_train_data train_images trainset seg_train trainval"),
        ("validation", "val Valid validation val2014 obj_Validation_data val-set"),
        ("test", "test Testing test-dev2017 test_set 2007_test evaluation"),
        (None, "test_tube train-station invalid contest valve images train_test 12"),
    ],
)
def test_names_of_splits(split, names):
    assert {split_named(name) for name in names.split()} == {split}


def test_lists_decide_and_what_they_leave_out_is_not_trained_on(tmp_path):
    album = load_photos(flat(tmp_path, train="012", val="3", test="49"), Shares())
    assert members(album) == {"train": "012", "validation": "3", "test": "4"}
    assert album.split_origins == {"train": "train.txt", "validation": "val.txt", "test": "test.txt"}
    assert "5.png is in no split's list" in album.skipped[0] and "1 missing" in album.notes[0]


def test_a_photograph_in_two_lists_is_held_out(tmp_path):
    album = find_photos(flat(tmp_path, train="012345", test="45"))
    assert members(album) == {"train": "0123", "test": "45"} and "also listed for test" in album.notes[0]


def test_trainval_is_trained_on_but_for_its_validation_part(tmp_path):
    album = find_photos(flat(tmp_path, trainval="0123", val="3", test="45"))
    assert members(album) == {"train": "012", "validation": "3", "test": "45"} and not album.notes


def test_a_list_of_test_photographs_alone_leaves_the_rest_to_train_on(tmp_path):
    album = load_photos(flat(tmp_path, test="45"), Shares(validation=0))
    assert members(album) == {"train": "0123", "test": "45"}


def test_validation_on_the_training_folder_is_no_split(tmp_path):
    write(flat(tmp_path) / "data.yaml", "train: images\nval: images\nnames: [red, blue]")
    album = load_photos(tmp_path, Shares(test=0))
    assert [len(album.of_split(split)) for split in ("train", "validation")] == [4, 2]
    assert "only repeats the train split" in album.notes[0] and "drawn" in album.split_origins["validation"]


def test_darknet_settings_outrank_the_name_of_a_list(tmp_path):
    write(flat(tmp_path, train="0123", test="45") / "obj.data", "train=data/train.txt\nvalid = data/test.txt")
    assert members(find_photos(tmp_path)) == {"train": "0123", "validation": "45"}


def test_a_split_that_cannot_be_found_is_not_drawn_afresh(tmp_path):
    write(flat(tmp_path, train="0123") / "data.yaml", "train: train.txt\nval: held.txt\nnames: [red, blue]")
    with pytest.raises(BitvggError, match=r"`val` in data\.yaml leads to no photograph"):
        find_photos(tmp_path)


def test_the_splits_in_yaml_hold_for_a_set_that_still_has_its_voc_files(tmp_path):
    write(
        flat(tmp_path, 3, first="01", second="2") / "data.yaml",
        "train: first.txt\nval: second.txt\nnames: [red, blue]",
    )
    for shot in map(Shot, range(3)):
        shot.voc(tmp_path / f"Annotations/{shot.number}.xml")
    album = find_photos(tmp_path)
    assert members(album) == {"train": "01", "validation": "2"} and album.layouts == ["Pascal VOC"]
    assert len(album.skipped) == 1 and album.skipped[0].startswith("3 files such as")


def test_coco_files_may_divide_one_folder(tmp_path):
    for name, numbers in (("cells_train", (0, 1)), ("cells_val", (2,)), ("all", (0, 1, 2))):
        write_coco(tmp_path / f"{name}.json", {f"{number}.png": Shot(number) for number in numbers})
    for number in range(3):
        Shot(number).photo(tmp_path / f"train2017/{number}.png")
    assert members(find_photos(tmp_path)) == {"train": "01", "validation": "2"}


def test_a_missing_label_file_is_an_empty_scene_only_for_ultralytics(tmp_path):
    (flat(tmp_path) / "labels/5.txt").unlink()
    assert "5.png has no annotation" in find_photos(tmp_path).skipped[0]
    Shot(7).photo(tmp_path / "unseen/7.png")
    write(tmp_path / "data.yaml", "train: images\ntest: unseen\nnames: [red, blue]")
    album = find_photos(tmp_path)
    assert members(album) == {"train": "012345"} and album.photos[5].boxes == ()
    assert "without an object" in album.notes[0] and "7.png has no annotation" in album.skipped[0]


def test_augmented_copies_of_one_photograph_stay_together(tmp_path):
    for number in range(18):
        Shot(number).photo(tmp_path / f"train/{number % 2}/{number % 6}_jpg.rf.{number}.png")
    album = load_photos(tmp_path, Shares())
    assert len({(photo.path.name[0], photo.split) for photo in album.photos}) == 6
    assert [len(album.of_split(split)) for split in ("train", "validation", "test")] == [6, 6, 6]

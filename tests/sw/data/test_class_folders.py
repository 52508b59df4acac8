import numpy as np
import pytest
from PIL import Image

from bitvgg import BitvggError, load_model
from bitvgg.data import load_for_model, load_split
from bitvgg.pictures.images import read_image
from bitvgg.pictures.preprocess import prepare
from support.data_sets import patterns, write_class_folders
from support.labelled import Shot, write

PICTURES = patterns(20, 16, classes=2)


def test_without_split_folders_the_last_fifth_of_each_class_is_the_test_split(tmp_path):
    write_class_folders(tmp_path, PICTURES, ["car", "train"])
    train, test = load_split(tmp_path, "train"), load_split(tmp_path, "test")
    assert train.class_names == test.class_names == ("car", "train")
    assert train.labels.tolist() == [0] * 8 + [1] * 8
    np.testing.assert_array_equal(test.images, PICTURES.images[[16, 18, 17, 19]])


def test_split_folders_share_class_numbers_even_if_one_lacks_a_class(tmp_path):
    write_class_folders(tmp_path / "Train", PICTURES, ["cat", "dog"])
    write_class_folders(tmp_path / "val", PICTURES.select(slice(4)), ["cat", "dog"])
    write_class_folders(tmp_path / "TEST", PICTURES.select(PICTURES.labels == 1), ["cat", "dog"])
    train = load_split(tmp_path, "train")
    assert (len(train), train.validation.labels.tolist()) == (20, [0, 0, 1, 1])
    assert load_split(tmp_path, "test").labels.tolist() == [1] * 10


def test_stray_files_are_ignored_and_a_damaged_picture_is_named(tmp_path):
    write_class_folders(tmp_path, PICTURES, ["cat", "dog"])
    for stray in ("cat/._000.png", "cat/Thumbs.db", "dog/notes.txt", "README"):
        (tmp_path / stray).write_text("not a picture")
    assert len(load_split(tmp_path, "train")) == 16
    (tmp_path / "dog" / "001.png").write_text("not a picture")
    with pytest.raises(BitvggError, match=r"001\.png"):
        load_split(tmp_path, "train")


def test_pictures_of_mixed_sizes_are_resized(tmp_path):
    write_class_folders(tmp_path, PICTURES, ["cat", "dog"])
    Image.new("L", (30, 50)).save(tmp_path / "dog" / "002.JPG", "JPEG")
    assert load_split(tmp_path, "train").images.shape[1:] == (64, 64, 3)
    assert load_split(tmp_path, "train", (8, 12)).images.shape[1:] == (8, 12, 3)


def test_one_class_is_not_enough_to_train_on(tmp_path):
    write_class_folders(tmp_path, PICTURES, ["cat", "cat"])
    with pytest.raises(BitvggError, match="only one class"):
        load_split(tmp_path, "train")


def test_a_model_gets_its_own_class_numbers_and_the_pixels_that_classify_would(tmp_path):
    model = load_model("cifar10")
    write_class_folders(tmp_path / "test", patterns(4, 50, classes=2), ["Cat", "ship"])
    split = load_for_model(model, tmp_path, limit=3)
    assert [model.class_names[label] for label in split.labels] == ["cat", "cat", "ship"]
    alone = prepare([read_image(tmp_path / "test/Cat/000.png")], model.input_shape, model.preprocessing)
    np.testing.assert_array_equal(split.images[:1], alone)


def test_classes_that_a_model_lacks_are_named_even_if_their_number_fits(tmp_path):
    model = load_model("cifar10")
    write_class_folders(tmp_path / "digits/test", patterns(10), list("0123456789"))
    with pytest.raises(BitvggError, match="'0', which the model lacks: it has airplane, automobile"):
        load_for_model(model, tmp_path / "digits")
    write_class_folders(tmp_path / "pets", PICTURES, ["cat", "puppy"])
    with pytest.raises(BitvggError, match="'puppy', which the model lacks"):
        load_for_model(model, tmp_path / "pets")


def write_pictures(root, *folders):
    """Five pictures in each folder, whose grey level is the folder's place."""
    for level, folder in enumerate(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(5):
            Image.new("L", (4, 4), level).save(root / folder / f"{number}.png")
    return root


def levels(split):
    return sorted(
        {
            (split.class_names[label], int(image.max()))
            for image, label in zip(split.images, split.labels, strict=True)
        }
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}2017/{name}",
        "{name}/{split}",
        "export/{split}/{name}",
        "seg_{split}/seg_{split}/{name}",
        "{split}/images/{name}/day1",
    ],
)
def test_a_folder_named_for_a_split_is_one_wherever_it_lies(tmp_path, pattern):
    folders = [pattern.format(split=split, name=name) for split in ("train", "val", "test") for name in "ab"]
    train = load_split(write_pictures(tmp_path, *folders), "train")
    assert (levels(train), len(train)) == ([("a", 0), ("b", 1)], 10)
    assert levels(train.validation) == [("a", 2), ("b", 3)]
    assert levels(load_split(tmp_path, "test")) == [("a", 4), ("b", 5)]


@pytest.mark.parametrize("stranger", ["test", "Val2017"])
def test_what_is_no_class_is_left_out_aloud(tmp_path, caplog, stranger):
    write_pictures(tmp_path, "a", "b", stranger, "a/@eaDir")
    assert levels(load_split(tmp_path, "train")) == [("a", 0), ("b", 1)]
    assert "left out 5 pictures" in caplog.text and stranger in caplog.text


def test_splits_without_classes_are_not_two_classes(tmp_path):
    with pytest.raises(BitvggError, match="a folder named for a split is none"):
        load_split(write_pictures(tmp_path, "train", "test"), "train")


@pytest.mark.parametrize("names", [("car", "train"), ("invalid", "valid"), ("test tube", "train station")])
def test_classes_that_only_sound_like_splits(tmp_path, names):
    write_pictures(tmp_path, *(f"train/{name}" for name in names), f"test/{names[1]}")
    assert load_split(tmp_path, "train").class_names == names
    assert levels(load_split(tmp_path, "test")) == [(names[1], 2)]


def test_lists_divide_folders_by_class_too(tmp_path):
    write_pictures(tmp_path, "a", "b")
    (tmp_path / "test.txt").write_text("a/0.png 0\nb/0 1\nb/1.png 1\n")
    assert (
        load_split(tmp_path, "test").labels.tolist() == [0, 1, 1] and len(load_split(tmp_path, "train")) == 7
    )


def test_letter_case_and_links_do_not_make_or_lose_a_class(tmp_path):
    write_pictures(tmp_path, "set/train/cat", "set/test/Cat", "elsewhere")
    (tmp_path / "set/train/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/train/cat/loop").symlink_to(tmp_path / "set")
    train = load_split(tmp_path / "set", "train")
    assert [name.lower() for name in train.class_names] == ["cat", "dog"] and len(train) == 10


def test_folders_by_class_may_carry_boxes_and_captions(tmp_path):
    for shot in map(Shot, range(4)):
        shot.voc(shot.photo(tmp_path / shot.object.label / f"{shot.number}.png").with_suffix(".xml"))
    write(Shot(4).photo(tmp_path / "red/4.png").with_suffix(".txt"), "2 red blocks")
    assert load_split(tmp_path, "train").labels.tolist() == [0, 1, 1]

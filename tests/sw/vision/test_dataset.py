import shutil
import subprocess
import sys

import numpy as np
import pytest

from bitvgg import BitvggError, load_model
from bitvgg.cli.main import main
from bitvgg.data import load_split
from bitvgg.data.labels.voc import write_voc
from bitvgg.pictures.boxes import Labelled
from bitvgg.pictures.images import read_image
from bitvgg.pictures.preprocess import prepare
from bitvgg.vision.photo_sets.augment import ViewChanges, views
from support.scenes import BLUE, GREEN, LEFT, RED, RIGHT, run_json, run_refused, save, scene

OBJECTS = [Labelled("red", LEFT), Labelled("blue", RIGHT)]
SPLITS = ("train", "validation", "test")


def class_folders(folder, count=8, names=("red", "藍")):
    for name, colour in zip(names, (RED, BLUE), strict=True):
        for seed in range(count):
            save(folder / name / f"{seed}.PNG", scene((colour, LEFT), seed=seed))
    return folder


def boxed_photos(folder, seeds):
    for seed in seeds:
        picture = scene((RED, LEFT), (BLUE, RIGHT), (GREEN, RIGHT._replace(top=85, bottom=112)), seed=seed)
        write_voc(save(folder / f"{seed}.png", picture).with_suffix(".xml"), picture, OBJECTS)
    return folder


def build(capsys, photos, *options):
    output = photos.parent / "set"
    report = run_json(capsys, "dataset", photos, "-o", output, "--size", 16, "--copies", 3, *options)
    with np.load(output / "photo-set.npz") as archive:
        return report, dict(archive)


def test_no_photo_is_in_two_splits_and_only_training_is_augmented(tmp_path, capsys):
    report, stored = build(capsys, class_folders(tmp_path / "photos"))
    assert [tuple(report["splits"][split].values()) for split in SPLITS] == [(12, 36), (2, 2), (2, 2)]
    assert len({source for split in SPLITS for source in stored[f"{split}_sources"]}) == 16
    assert len(np.unique(stored["train_data"], axis=0)) == 36
    for source, label in zip(stored["train_sources"], stored["train_labels"], strict=True):
        assert source.startswith(stored["label_names"][label])
    assert read_image(report["sheet"]).std() > 10


def test_held_out_images_are_what_a_board_would_prepare(tmp_path, capsys):
    options = ("--size", "24x16", "--median", 3, "--edges", "Amplified", "--channel-order", "BGR")
    _, stored = build(capsys, class_folders(tmp_path / "photos"), *options)
    test = load_split(tmp_path / "set", "test")
    assert test.preprocessing == {"median": 3, "edges": "amplified", "channel_order": "bgr"}
    photos = [read_image(tmp_path / "photos" / source) for source in stored["test_sources"]]
    assert np.array_equal(test.images, prepare(photos, (16, 24, 3), test.preprocessing))
    assert np.array_equal(stored["test_data"][0, : 16 * 24], test.images[0, ..., 0].ravel())
    assert len(load_split(tmp_path / "set", "train").validation) == 2


def test_the_seed_decides_everything(tmp_path, capsys):
    photos = class_folders(tmp_path / "photos")
    first, again, other = (build(capsys, photos, "--seed", seed)[1]["train_data"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_unusable_and_repeated_files_are_listed(tmp_path, capsys):
    photos = boxed_photos(tmp_path / "photos/Train", range(4)).parent
    boxed_photos(photos / "TEST", [3, 4])
    (photos / "Train/0.png").write_bytes(b"\x89PNG")
    (photos / "Train/notes.doc").touch()
    (photos / "Train/._1.png").touch()
    report, stored = build(capsys, photos, "--validation", 0)
    assert set(stored["train_sources"]) == {"Train/1.png", "Train/2.png"}
    assert set(stored["test_sources"]) == {"TEST/3.png", "TEST/4.png"}
    for message, part in zip(report["skipped"], ("notes.doc", "0.png", "3.png repeats"), strict=True):
        assert part in message


def test_boxes_give_crops_and_a_background_class(tmp_path, capsys):
    build(capsys, boxed_photos(tmp_path / "photos", range(8)), "--copies", 9)
    train, test = (load_split(tmp_path / "set", split) for split in ("train", "test"))
    assert train.class_names == ("background", "blue", "red")
    assert train.preprocessing == {"background": "background"}
    assert test.labels.tolist() == [2, 1] and np.allclose(test.images.mean((1, 2)), [RED, BLUE], atol=2)
    strongest = train.images.mean((1, 2)).argmax(1)
    assert (strongest[train.labels == 2] == 0).all() and (strongest[train.labels == 1] == 2).all()
    assert (strongest[train.labels == 0] == 1).any()


def test_find_boxes_crops_to_the_object(tmp_path, capsys):
    build(capsys, class_folders(tmp_path / "photos"), "--find-boxes")
    assert np.allclose(load_split(tmp_path / "set", "test").images.mean((1, 2)), [RED, BLUE], atol=15)


def test_a_class_may_be_called_train(tmp_path, capsys):
    report, _ = build(capsys, class_folders(tmp_path / "photos", names=("train", "car")))
    assert report["label_names"] == ["car", "train"]


def test_the_text_says_where_each_split_came_from_and_counts_each_class(tmp_path, capsys):
    boxed_photos(tmp_path / "photos/train", range(5))
    boxed_photos(tmp_path / "photos/valid", [5, 6])
    options = ["-o", str(tmp_path / "set"), "--copies", "1", "--validation", "0.3"]
    assert main(["dataset", str(tmp_path / "photos"), *options]) == 0
    printed = capsys.readouterr()
    rows = [" ".join(line.split()) for line in printed.out.splitlines()]
    assert {"Labels: Pascal VOC", "validation 2 4 the folder valid", "red 4 2 1"} <= set(rows)
    assert "test 1 2 15% of the training photographs, drawn with seed 0" in rows
    assert "--validation has no effect" in printed.err


def test_a_bad_output_folder_is_refused_before_any_work(tmp_path, capsys):
    (tmp_path / "file").touch()
    (tmp_path / "set/contact-sheet.png").mkdir(parents=True)
    for output, cause in (
        ("file", "not a folder"),
        ("file/set", "not a folder"),
        ("set", "not a regular file"),
    ):
        options = ("-o", tmp_path / output, "--render-plates", 6)
        assert cause in run_refused(capsys, "dataset", tmp_path / "photos", *options)
    assert not (tmp_path / "photos").exists()


@pytest.mark.parametrize(("size", "file"), [(64, "photo-set.npz"), (8, "contact-sheet.png")])
def test_a_failed_write_is_one_line_and_keeps_the_earlier_set(tmp_path, capsys, size, file):
    photos = class_folders(tmp_path / "photos", 3, ("red", "blue"))
    build(capsys, photos)
    before = {path: path.read_bytes() for path in (tmp_path / "set").iterdir()}
    limited = (
        "import resource, sys; from bitvgg.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)); sys.exit(main())"
    )
    options = ["-o", tmp_path / "set", "--size", str(size), "--copies", "12"]
    done = subprocess.run(
        [sys.executable, "-Bc", limited, "dataset", photos, *options], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (
        2,
        f"bitvgg: cannot write {tmp_path / 'set' / file}: File too large\n",
    )
    assert {path: path.read_bytes() for path in (tmp_path / "set").iterdir()} == before


def test_refusals_write_nothing(tmp_path, capsys):
    photos, output = class_folders(tmp_path / "photos", 3), tmp_path / "set"
    for options, cause in [
        (("--size", 257), "from 8 to 256"),
        (("--size", 256, "--copies", 10**6), "8 GiB"),
        (("--render-plates", 6), "not empty"),
        (("--font", "absent.ttf"), "font"),
        (("-o", photos / "set"), "inside"),
    ]:
        assert cause in run_refused(capsys, "dataset", photos, "-o", output, *options)
    shutil.rmtree(photos / "red")
    assert "only the class" in run_refused(capsys, "dataset", photos, "-o", output)
    assert not output.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"test_labels": [0, 9]}, "no name"),
        ({"shape": [None]}, "pickle"),
        ({"shape": [16, 48, -1]}, "no picture has the shape"),
        ({"preprocessing": '{"median": 4}'}, "median"),
    ],
)
def test_damaged_sets_are_refused(tmp_path, capsys, change, cause):
    _, stored = build(capsys, class_folders(tmp_path / "photos", 3))
    np.savez(tmp_path / "set/photo-set.npz", **{**stored, **change})
    with pytest.raises(BitvggError, match=cause):
        load_split(tmp_path / "set", "test")


def test_a_changed_bit_or_a_cut_is_refused_or_harmless(tmp_path, capsys):
    build(capsys, class_folders(tmp_path / "photos", 3), "--size", 8, "--copies", 1)
    path, whole = tmp_path / "set/photo-set.npz", load_split(tmp_path / "set", "train")
    contents, refusals = path.read_bytes(), 0
    for place in range(0, len(contents), 11):
        flipped = contents[:place] + bytes([contents[place] ^ 1 << place % 8]) + contents[place + 1 :]
        for damaged in (flipped, contents[:place]):
            path.write_bytes(damaged)
            try:
                found = load_split(tmp_path / "set", "train")
                assert (found.digest(), found.class_names) == (whole.digest(), whole.class_names)
            except BitvggError as error:
                refusals += str(path) in str(error)
    assert refusals > 1.4 * len(contents) / 11


@pytest.mark.parametrize("flip", [False, True])
def test_views_flip_only_when_allowed(flip):
    picture = scene((BLUE, LEFT), (RED, LEFT._replace(right=45)))
    made = np.array(list(views(picture, LEFT, 20, 16, ViewChanges(flip), np.random.default_rng(0))))
    red_on_the_right = made[:, 12, 17, 0] > made[:, 12, 6, 0]
    assert red_on_the_right.any() == flip and not red_on_the_right.all()


def test_from_photographs_to_detections(tmp_path, capsys):
    pytest.importorskip("torch")
    build(capsys, boxed_photos(tmp_path / "photos", range(10)), "--copies", 30, "--median", 3)
    recipe = tmp_path / "net.toml"
    recipe.write_text(
        "[network]\ngroups = [[16], [16]]\ndense = [32]\n[training]\nbatch_size = 20\nepochs = 4"
    )
    run_json(capsys, "train", "--data", tmp_path / "set", "--net", recipe, "-o", tmp_path / "run")
    model = tmp_path / "run/model.bvgg"
    assert load_model(model).preprocessing == {"median": 3, "background": "background"}
    score = run_json(capsys, "detect", model, boxed_photos(tmp_path / "new", [99]), "--score")["score"]
    assert (score["precision"], score["recall"]) == (100, 100)

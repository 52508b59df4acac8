import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from bitvgg import open_backend
from bitvgg.data.labels.voc import write_voc
from bitvgg.pictures.boxes import Box, Detection, Labelled
from bitvgg.pictures.images import read_image
from bitvgg.pictures.video import Video
from bitvgg.vision.detection.by_regions import RegionDetector
from bitvgg.vision.detection.detector import Stopwatch
from bitvgg.vision.detection.overlay import Painter
from support.scenes import (
    BLUE,
    BLUE_LABEL,
    GREEN,
    LEFT,
    RED,
    RIGHT,
    colour_model,
    run_json,
    run_refused,
    save,
    save_video,
    scene,
)

BOTH = scene((RED, LEFT), (BLUE, RIGHT))


def detect(picture, threshold=0.5, **model_options):
    detector = RegionDetector(open_backend("golden", colour_model(**model_options)), threshold)
    return detector.detect(picture, Stopwatch())


def labels(result):
    return [sorted(found["label"] for found in frame["objects"]) for frame in result["frames"]]


@pytest.mark.parametrize("zoom", [1, 9])
def test_each_object_gets_one_box(zoom):
    blue, red = sorted(detect(BOTH.repeat(zoom, 0).repeat(zoom, 1)))
    assert (blue.label, red.label) == (BLUE_LABEL, "red")
    assert red.box.iou(Box(*np.multiply(LEFT, zoom))) > 0.8
    assert blue.box.iou(Box(*np.multiply(RIGHT, zoom))) > 0.8


@pytest.mark.parametrize("background", [True, False])
def test_an_empty_scene_gives_no_box(background):
    shaded = (scene() * np.linspace(0.6, 1.4, 160)[:, None]).astype(np.uint8)
    for picture in (scene(), shaded, np.full((1, 1, 3), RED, np.uint8), np.zeros((3, 900, 3), np.uint8)):
        assert detect(picture, background=background) == []


def test_the_background_class_and_the_threshold_reject_regions():
    assert detect(scene((GREEN, LEFT))) == []
    assert [found.label for found in detect(scene((GREEN, LEFT)), background=False)] == ["background"]
    assert detect(BOTH, threshold=0.999) == []


def test_an_image_is_annotated_with_the_label_at_the_lower_left(tmp_path, capsys, model_file):
    picture = scene((RED, LEFT))
    result = run_json(
        capsys, "detect", model_file, save(tmp_path / "a.PNG", picture), "-o", tmp_path / "b.png"
    )
    assert list(result["milliseconds"]) == ["read", "regions", "preprocess", "network", "draw", "write"]
    box = Box(*result["frames"][0]["objects"][0]["box"])
    changed = (read_image(tmp_path / "b.png") != picture).any(2)
    assert box.crop(changed)[[0, -1]].all() and not box.crop(changed)[5:-5, 5:-5].any()
    box.crop(changed)[:] = False
    rows, columns = changed.nonzero()
    assert (rows.min(), columns.min()) == (box.bottom, box.left)


def test_a_box_is_drawn_with_its_confidence(monkeypatch):
    written = []
    monkeypatch.setattr("PIL.ImageDraw.ImageDraw.text", lambda _, place, text, *more: written.append(text))
    Painter(["red"]).annotate(scene(), [Detection("red", LEFT, 0.874)])
    assert written == ["red 87%"]


def test_a_label_stays_inside_the_picture():
    drawn = Painter(["red"]).annotate(scene(), [Detection("red", Box(150, 100, 160, 120), 1)])
    assert (drawn[100:, :150].max(2) < 60).any()


def test_chinese_labels_need_a_font_that_has_them():
    assert set("細胞培養板") <= set(Painter([BLUE_LABEL]).missing_letters)
    fonts = subprocess.getoutput("fc-list :lang=zh-tw -f '%{file}\n'").splitlines()
    if not fonts or not Path(fonts[0]).is_file():
        pytest.skip("no Chinese font is installed")
    painters = [Painter([label], Path(fonts[0])) for label in (BLUE_LABEL, BLUE_LABEL[:-1] + "皿")]
    assert painters[0].missing_letters == ""
    sheets = [painter.contact_sheet(BOTH[None], np.array([0])) for painter in painters]
    assert not np.array_equal(*sheets)


def test_a_folder_is_scored_and_bad_files_are_listed(tmp_path, capsys, model_file):
    photos = tmp_path / "photos"
    write_voc(save(photos / "sub/a.png", BOTH).with_suffix(".xml"), BOTH, [Labelled("Red", LEFT)])
    (photos / "b.jpg").write_text("text")
    result = run_json(capsys, "detect", model_file, photos, "--score", "-o", tmp_path / "drawn")
    assert (result["score"]["precision"], result["score"]["recall"]) == (50, 100)
    assert len(result["skipped"]) == 1 and (tmp_path / "drawn/sub/a.png").is_file()


def test_folders_by_class_are_scored_by_class_alone_and_each_split_apart(tmp_path, capsys, model_file):
    for name, picture in (
        ("train/red", scene((RED, LEFT))),
        ("test/Red", BOTH),
        ("test/background", scene()),
    ):
        save(tmp_path / name / "a.png", picture)
    result = run_json(capsys, "detect", model_file, tmp_path, "--score")
    assert [result["score"][key] for key in ("labelled", "detected", "recall", "box_recall")] == [
        2,
        3,
        100,
        None,
    ]
    assert {split: score["precision"] for split, score in result["split_scores"].items()} == {
        "train": 100,
        "test": 50,
    }
    assert "gives no validation split" in run_refused(
        capsys, "detect", model_file, tmp_path, "--split", "val"
    )


def test_average_precision_ranks_what_the_threshold_leaves_out(tmp_path, capsys, model_file):
    write_voc(save(tmp_path / "a.png", BOTH).with_suffix(".xml"), BOTH, [Labelled("Red", LEFT)])
    result = run_json(capsys, "detect", model_file, tmp_path, "--score", "--threshold", 0.999)
    assert labels(result) == [[]] and result["score"]["mean_average_precision"] == 100
    red = result["score"]["classes"]["red"]
    assert (red["labelled"], red["precision"], red["recall"], red["average_precision"]) == (1, None, 0, 100)


@pytest.mark.parametrize("suffix", [".MP4", ".avi"])
def test_a_video_keeps_every_frame(tmp_path, capsys, model_file, suffix):
    source = save_video(tmp_path / "影片.avi", [BOTH, scene(), scene((RED, RIGHT))], rate=12)
    result = run_json(capsys, "detect", model_file, source, "-o", tmp_path / f"out{suffix}")
    assert labels(result) == [[BLUE_LABEL, "red"], [], ["red"]]
    with closing(Video(str(tmp_path / f"out{suffix}"))) as written:
        assert (written.length, written.rate) == (3, 12)
        assert np.allclose(written.read()[60, 45], RED, atol=15)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_video_gives_the_same_result_on_the_simulated_board(tmp_path, capsys, model_file):
    pytest.importorskip("bitvgg_sim.backends.pynq_device")
    source = save_video(tmp_path / "a.avi", [BOTH, scene()])
    golden, simulated = (
        [frame["objects"] for frame in run_json(capsys, "detect", model_file, source, *options)["frames"]]
        for options in ((), ("--backend", "pynq-sim", "--config", "tiny"))
    )
    assert simulated == golden and len(golden[0]) == 2


def test_refusals_leave_files_alone(tmp_path, capsys, model_file):
    image, video = save(tmp_path / "a.png", BOTH), save_video(tmp_path / "a.avi", [BOTH])
    (tmp_path / "bad.mp4").write_text("text")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in [
        ((tmp_path / "absent.mp4",), "is not a file"),
        ((tmp_path / "bad.mp4", "-o", video), "cannot open the video"),
        ((image, "-o", image), "this command reads it"),
        ((image, "-o", video), "image suffix"),
        ((video, "-o", image), "suffixes"),
        ((image, "--threshold", "nan"), "from 0 to 1"),
        ((tmp_path, "--score"), "no labelled photograph"),
        ((image, "--split", "test"), "--split needs a folder"),
    ]:
        assert cause in run_refused(capsys, "detect", model_file, *arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

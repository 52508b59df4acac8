import numpy as np
import pytest

from bitvgg.data.labels import find_photos
from bitvgg.pictures.boxes import Box
from bitvgg.pictures.images import read_image
from bitvgg.vision.rendering import exposure, workplaces
from bitvgg.vision.rendering.camera import Camera
from bitvgg.vision.rendering.clear_plates import draw_hazy_plate
from bitvgg.vision.rendering.lookalikes import LOOKALIKES
from bitvgg.vision.rendering.plates import LAYOUTS
from support.scenes import run_json, run_refused, save, scene


def blank():
    return np.full((480, 640, 3), (255, 0, 255), np.uint8)


@pytest.mark.parametrize("share", [0.1, 0.3, 1])
def test_a_box_fits_its_plate_at_any_size(share, monkeypatch):
    monkeypatch.setattr(workplaces, "PLATE_SHARE", 1)
    monkeypatch.setattr(workplaces, "PLASTICS", {"black": 1})
    monkeypatch.setattr(workplaces, "GLARE_SHARE", 0)
    rng, picture = np.random.default_rng(0), blank()
    camera = Camera.random(rng).anywhere_in(workplaces.FRAME, share, rng)
    _, box = workplaces._draw_thing(picture, camera, rng)
    rows, columns = (picture[..., 0] < 110).nonzero()
    assert box.iou(Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)) > 0.9


@pytest.mark.parametrize("label", LAYOUTS)
def test_a_hazy_plate_fills_its_box_and_shows_its_own_number_of_wells(label, monkeypatch):
    for share in ("FILLED_SHARE", "GLOWING_SHARE"):
        monkeypatch.setattr(f"bitvgg.vision.rendering.clear_plates.{share}", 0)
    layout, ground = LAYOUTS[label], np.full((480, 640, 3), 30, np.uint8)
    camera, spectrum = Camera(0, np.eye(3), 1e4, 4, np.array([320, 240])), 0
    for rng in map(np.random.default_rng, range(4)):
        picture = ground.copy()
        box = draw_hazy_plate(picture, layout, rng, camera)
        rows, columns = (abs(picture - ground.astype(int)).max(axis=2) > 12).nonzero()
        assert box.iou(Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)) > 0.94
        half = round(2 * layout.pitch * layout.columns)
        wells = picture[120:360, 320 - half : 320 + half].mean(axis=(0, 2))
        spectrum += abs(np.fft.rfft(wells - wells.mean())) ** 2
    assert spectrum[:: layout.columns].sum() > 0.6 * spectrum.sum()


@pytest.mark.parametrize("draw", LOOKALIKES)
def test_a_lookalike_is_drawn_where_a_plate_would_be(draw):
    for rng in map(np.random.default_rng, range(4)):
        picture, camera = blank(), Camera.random(rng).anywhere_in(workplaces.FRAME, 0.3, rng)
        draw(picture, camera, rng)
        changed = abs(picture - blank().astype(int)).max(axis=2) > 40
        assert Box.within(picture, *np.ravel(camera.bounds())).crop(changed).sum() > 0.7 * changed.sum() > 0


def test_render_writes_a_varied_labelled_folder_that_its_seed_repeats(tmp_path, capsys):
    run_json(capsys, "render", "-o", tmp_path / "a", "-n", 16)
    album = find_photos(tmp_path / "a")
    assert (
        set(album.class_names) == {*LAYOUTS, "background"} and len(album.photos) == 16 and not album.skipped
    )
    counts = [sum(label in LAYOUTS for label in photo.labels) for photo in album.photos]
    sides = [max(np.subtract(box[2:], box[:2])) for photo in album.photos for _, box in photo.boxes]
    assert min(counts) == 0 and max(counts) >= 3 and 55 < min(sides) < 90 and max(sides) > 400
    for seed in (0, 1):
        run_json(capsys, "render", "-o", tmp_path / str(seed), "-n", 1, "--seed", seed)
        again, first = (read_image(tmp_path / name / "00000.jpg") for name in (str(seed), "a"))
        assert np.array_equal(again, first) == (seed == 0)
    assert "is not empty" in run_refused(capsys, "render", "-o", tmp_path / "a")


def test_a_users_backgrounds_are_drawn_on_and_a_broken_one_leaves_no_scenes(tmp_path, capsys, monkeypatch):
    for share in ("DECK_SHARE", "JUMBLE_SHARE", "MAT_SHARE"):
        monkeypatch.setattr(workplaces, share, 0)
    monkeypatch.setattr(exposure, "_developed", lambda scene, rng, is_dim: scene)
    monkeypatch.setattr(workplaces, "PHOTOGRAPH_SHARE", 1)
    background = save(tmp_path / "mine/a.png", scene()[:1, :3] // 30)
    run_json(capsys, "render", "-o", tmp_path / "a", "-n", 1, "--backgrounds", background.parent)
    assert np.median(read_image(tmp_path / "a/00000.jpg")) < 15
    background.write_text("text")
    assert "a.png" in run_refused(capsys, "render", "-o", tmp_path / "b", "--backgrounds", background.parent)
    assert not list(tmp_path.glob("b/*"))


def test_the_shipped_detector_finds_plates_in_unseen_scenes(tmp_path, capsys):
    run_json(capsys, "render", "-o", tmp_path, "-n", 30, "--seed", 2)
    score = run_json(capsys, "detect", "plate-finder-v2", tmp_path, "--score")["score"]
    # Two or three deviations of so few boxes below the published figures.
    assert score["labelled"] > 50 and score["precision"] > 89 and score["recall"] > 83


def test_the_shipped_detector_boxes_the_whole_of_a_plate_that_fills_the_frame(tmp_path, capsys):
    for seed, layout in enumerate(LAYOUTS.values()):
        picture = np.full((480, 640, 3), 60, np.uint8)
        camera = Camera(0, np.eye(3), 400, 4.5, np.array([320, 240]))
        box = draw_hazy_plate(picture, layout, np.random.default_rng(seed), camera)
        (frame,) = run_json(capsys, "detect", "plate-finder-v2", save(tmp_path / "a.png", picture))["frames"]
        assert max(box.iou(Box(*one["box"])) for one in frame["objects"]) > 0.5

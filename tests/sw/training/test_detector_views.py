from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from bitvgg.pictures.boxes import Box
from bitvgg.pictures.images import read_image
from bitvgg.training.detector.loss import detection_loss, targets_of
from bitvgg.training.detector.network import cell_pixels
from bitvgg.training.detector.photos import Example, load_photographs, small_box_warnings
from bitvgg.training.detector.subjects import DECOY, Subjects
from bitvgg.training.detector.views import View, Views
from bitvgg.training.recipe import load_recipe
from bitvgg.vision.detection.cells import decode
from bitvgg_golden import BitvggError
from support.discs import BLUE_LABEL, write_discs
from support.scenes import LEFT, RED, save, scene

RECIPE = load_recipe("detector")
# The least that is not warned of, two that overlap, one inside another, and one that fills the input.
BOXES = [(3, 5, 11, 13), (40, 40, 90, 90), (62, 44, 112, 94), (200, 30, 221, 50), (0, 0, 320, 256)]


@pytest.mark.parametrize(("rotate", "quarter_turns"), [(180, False), (10, True)])
def test_boxes_follow_their_objects_through_every_change(tmp_path, monkeypatch, rotate, quarter_turns):
    # Slivers would count as background, and nothing would explain their pixels.
    monkeypatch.setattr("bitvgg.training.detector.views.HIDDEN_SHARE", 0)
    recipe = RECIPE.changed(augmentation={"rotate": rotate}, detector={"quarter_turns": quarter_turns})
    photographs = load_photographs(recipe, write_discs(tmp_path, 8))
    views, rng, seen = Views(photographs.train, recipe), Random(0), []
    for view in (views.draw(rng) for _ in range(30)):
        redness = view.pixels[..., 0].astype(int) - view.pixels[..., 2]
        unexplained = abs(redness) > 70
        assert np.array_equal(views.subjects.classes[view.numbers], view.classes)
        for box, number in zip(np.rint(view.boxes).astype(int), view.classes, strict=True):
            inside = Box(*box).crop(redness) * (1 if photographs.classes[number] == "red" else -1) > 50
            seen.append(inside.mean())
            assert all(edge.any() for edge in (inside[:3], inside[-3:], inside[:, :3], inside[:, -3:]))
        for box in np.rint([*view.boxes, *view.ignored]).astype(int):
            Box(*box).crop(unexplained)[:] = False
        assert unexplained.mean() < 0.002
    assert len(seen) > 45 and np.median(seen) == pytest.approx(np.pi / 4, abs=0.03)


def lead_sides(examples, **settings):
    """The width of the one object in each of 400 plain views. A decoy's view has none."""
    settings = {"mosaic": 0, "hard_share": 0, **settings}
    recipe = RECIPE.changed(detector=settings, augmentation={"zoom": 0, "rotate": 0})
    views, rng = Views(examples, recipe), Random(0)
    drawn = (views.draw(rng) for _ in range(400))
    return np.array([np.ptp(view.boxes[view.classes != DECOY, ::2], axis=1).sum() for view in drawn])


def example(side, decoy=False):
    box, none = np.array([[50.0, 50, 50 + side, 50 + side]]), np.empty((0, 4))
    boxes, decoys = (none, box) if decoy else (box, none)
    return Example(np.zeros((256, 320, 3), np.uint8), 1, boxes, np.zeros(len(boxes), int), none, decoys)


def test_decoys_are_shown_as_often_as_a_class():
    assert 0.35 < (lead_sides([*[example(20)] * 19, example(20, decoy=True)]) == 0).mean() < 0.5


def test_large_bias_shows_large_objects_more_often():
    examples = [*[example(20)] * 9, example(60)]
    assert (lead_sides(examples) > 40).mean() < 0.16
    assert 0.35 < (lead_sides(examples, large_bias=2) > 40).mean() < 0.5


def test_quarter_turns_lay_half_of_the_objects_on_their_side():
    wide = [replace(example(20), boxes=np.array([[130.0, 118, 190, 138]]))]
    assert set(lead_sides(wide).round(6)) == {60}
    turned = lead_sides(wide, quarter_turns=True).round(6)
    assert set(turned) == {20, 60} and 0.4 < (turned == 20).mean() < 0.6


@pytest.mark.parametrize(("hard_share", "wanted"), [(0, 0.1), (0.5, 0.4375), (1, 0.775)])
def test_a_subject_that_stays_wrong_comes_more_often_from_the_next_epoch(hard_share, wanted):
    subjects = Subjects([example(20)] * 10, RECIPE.changed(detector={"hard_share": hard_share}).detector)

    def share_of_the_fourth():
        rng = Random(0)
        return np.mean([subjects.draw(rng, leads=False)[0] == 3 for _ in range(2000)])

    for _ in range(30):
        subjects.note(np.arange(10), np.eye(10)[3])
    assert share_of_the_fourth() == pytest.approx(0.1, abs=0.03)
    subjects.begin_epoch()
    assert share_of_the_fourth() == pytest.approx(wanted, abs=0.03)


def test_background_boxes_become_decoys(tmp_path):
    photos = write_discs(tmp_path, 8)
    for path in photos.rglob("*.xml"):
        path.write_bytes(path.read_bytes().replace(b">red<", b">Background<"))
    photographs = load_photographs(RECIPE, photos)
    assert photographs.classes == (BLUE_LABEL,)
    assert set(Subjects(photographs.train, RECIPE.detector).classes) == {DECOY, 0}


def test_photographs_of_several_sizes_keep_their_own_pixels(tmp_path):
    for number, path in enumerate(write_discs(tmp_path, 8).glob("*.png")):
        save(path.with_name(f"wide-{path.name}"), np.tile(read_image(path), (1, 2, 1))[number:])
        path.with_name(f"wide-{path.stem}.xml").write_text("<annotation></annotation>")
    photographs = load_photographs(RECIPE.changed(training={"validation_share": 0.4}), tmp_path)
    assert len({example.pixels.shape for example in photographs.train}) > 2
    for photo, example in zip(photographs.album.of_split("train"), photographs.train, strict=True):
        assert np.array_equal(example.pixels, read_image(photo.path))


def test_too_many_pixels_are_refused_with_the_number_that_fit(tmp_path, monkeypatch):
    photos = write_discs(tmp_path, 8)
    held = load_photographs(RECIPE, photos).train[0].pixels.nbytes
    monkeypatch.setattr("bitvgg.training.detector.photos.MAX_BYTES", 4 * held)
    with pytest.raises(BitvggError, match=r"use --limit 4$"):
        load_photographs(RECIPE, photos)
    assert len(load_photographs(RECIPE.changed(training={"limit": 4}), photos).train) == 4


def ideal_cells(targets):
    presence = targets.presence.clip(1e-6, 1 - 1e-6)[..., None]
    names = np.where(targets.classes[..., None] == DECOY, -20, 20 * np.eye(2)[targets.classes])
    return np.concatenate([np.log(presence / (1 - presence)), targets.boxes, names], -1)


def view_of(boxes, ignored=(), decoys=()):
    boxes, ignored = (np.reshape(some, (-1, 4)) for some in ([*boxes, *decoys], ignored))
    numbers = np.arange(len(boxes))
    classes = np.where(numbers < len(boxes) - len(decoys), numbers % 2, DECOY)
    return View(np.zeros((256, 320, 3), np.uint8), boxes, classes, numbers + 100, ignored)


def loss_of(cells, targets):
    return judged(cells, targets).total.item()


def judged(cells, targets, **options):
    output = cells.reshape(16, 2, 20, 2, -1).transpose(1, 3, 4, 0, 2).reshape(1, -1, 16, 20)
    wanted = (torch.from_numpy(part[None]) for part in targets)
    return detection_loss(torch.from_numpy(output), *wanted, label_smoothing=0, **options)


def test_the_output_with_no_loss_decodes_to_the_boxes():
    targets = targets_of(view_of(BOXES), 8)
    cells = ideal_cells(targets)
    found = decode(cells, 1, ("0", "1"), 0.5, (320, 256), (320, 256))
    assert {one.box: int(one.label) for one in found} == {box: at % 2 for at, box in enumerate(BOXES)}
    assert loss_of(cells, targets) < 1e-4
    assert all(loss_of(cells + 25 * np.eye(7)[channel], targets) > 0.1 for channel in range(7))


@pytest.mark.parametrize(("box", "factor"), [((8, 8, 32, 32), 1), ((8, 8, 200, 56), 8)])
def test_only_a_large_box_weighs_more_by_its_length(box, factor):
    targets = targets_of(view_of([box]), 8)
    cells = ideal_cells(targets) + np.eye(7)[4]
    plain, weighted = (judged(cells, targets, large_box_weight=power).total.item() for power in (0, 1.5))
    assert weighted == pytest.approx(factor * plain, rel=1e-3)


def test_a_decoy_gets_no_box_and_takes_none_from_an_object_on_it():
    plate, rack = (200, 30, 240, 60), (20, 100, 100, 160)
    targets = targets_of(view_of([plate], decoys=[rack, (160, 0, 280, 90)]), 8)
    cells = ideal_cells(targets)
    assert [one.box for one in decode(cells, 1, ("0", "1"), 0.1, (320, 256), (320, 256))] == [plate]
    cells[12:20, 2:13, 1:5] += 3
    assert loss_of(cells, targets) < 1e-4


@pytest.mark.parametrize(
    ("place", "channel", "change", "errors"),
    [
        (np.s_[:10], 6, 0, [0, 0]),
        (np.s_[:10], 6, 40, [1, 0]),
        (np.s_[:10], 0, -20, [1, 0]),
        (np.s_[10:], 5, 40, [0, 1]),
        (np.s_[10:], 0, 20, [0, 1]),
    ],
)
def test_the_loss_says_which_subject_was_missed_misnamed_or_taken_for_one(place, channel, change, errors):
    targets = targets_of(view_of([(200, 30, 240, 60)], decoys=[(20, 100, 100, 160)]), 8)
    cells = ideal_cells(targets)
    cells[place, :, channel] += change
    loss = judged(cells, targets)
    assert loss.subjects.tolist() == [100, 101] and loss.errors.tolist() == pytest.approx(errors, abs=1e-3)


def test_a_false_alarm_costs_nothing_where_the_view_is_ignored():
    cells = ideal_cells(targets_of(view_of([]), 8))
    cells[5, 5, 0] = 5
    assert loss_of(cells, targets_of(view_of([]), 8)) > 1
    assert loss_of(cells, targets_of(view_of([], [(30, 30, 60, 60)]), 8)) < 1e-4


def test_boxes_that_are_too_small_at_the_input_size_are_warned_of(tmp_path):
    photographs = load_photographs(RECIPE, write_discs(tmp_path, 8, radii=(1, 2)))
    first, _ = small_box_warnings(photographs, RECIPE, cell_pixels(RECIPE.network))
    assert "100% of the boxes" in first and "under 8 pixels across in the 320×256 input (median 6.0)" in first
    larger = RECIPE.changed(network={"input_size": [384, 512]})
    assert small_box_warnings(load_photographs(larger, tmp_path), larger, cell_pixels(larger.network)) == []


def test_in_folders_by_class_the_whole_photograph_is_the_object(tmp_path):
    for number in range(3):
        save(tmp_path / f"red/{number}.png", scene((RED, LEFT), seed=number))
        save(tmp_path / f"Background/{number}.png", scene(seed=number))
    photographs = load_photographs(RECIPE, tmp_path)
    assert photographs.classes == ("red",) and "the whole of it" in photographs.album.notes[-1]
    assert sorted(one.boxes.tolist() for one in photographs.train) == [[]] * 2 + [[[0, 0, 160, 120]]] * 2

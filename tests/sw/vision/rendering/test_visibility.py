import cv2
import numpy as np
import pytest

from bitvgg.vision.rendering import workplaces
from bitvgg.vision.rendering.camera import Camera, lattice, outline
from bitvgg.vision.rendering.plates import LAYOUTS
from bitvgg.vision.rendering.scenery import circle, fill, translucent
from bitvgg.vision.rendering.visibility import stands_out, survives

CAMERA = Camera(0.3, np.eye(3), 1e4, 1, np.array([320, 240]))
PITCH = LAYOUTS["96-well"].pitch
PLAIN = np.full((480, 640, 3), 120, np.uint8)
BUSY = cv2.resize(np.random.default_rng(0).integers(0, 256, (160, 213, 3), np.uint8), (640, 480))


def with_plate(ground, body, wells):
    """Those are the opacities of a white top and of black wells."""
    scene = ground.copy()
    with translucent(scene, body) as canvas:
        fill(canvas, CAMERA(outline(0), 14), (255,) * 3)
    with translucent(scene, wells) as canvas:
        for centre in lattice(12, 8) * PITCH:
            fill(canvas, CAMERA(centre + 3 * circle(), 14), (0,) * 3)
    return scene


@pytest.mark.parametrize(
    ("ground", "body", "wells", "shows"),
    [
        (PLAIN, 0, 0.08, True),
        (PLAIN, 0, 0.02, False),
        (PLAIN, 1, 0, False),
        (BUSY, 0.1, 0.08, False),
        (BUSY, 1, 0.08, True),
        (BUSY, 1, 0, False),
    ],
)
def test_wells_must_stand_out_from_the_plate_and_from_what_shows_through_it(ground, body, wells, shows):
    assert stands_out(with_plate(ground, body, wells), ground, CAMERA, PITCH) == shows


@pytest.mark.parametrize(("gain", "shows"), [(1, True), (0.4, True), (0.02, False), (3, False)])
def test_wells_survive_a_dim_photograph_but_not_a_black_or_a_white_one(gain, shows):
    scene = with_plate(PLAIN, 0.5, 0.1)
    noisy = (gain * scene + np.random.default_rng(0).normal(0, 3, scene.shape)).clip(0, 255)
    assert survives(noisy.astype(np.uint8), scene, CAMERA, PITCH) == shows


def test_a_plate_that_does_not_show_is_drawn_again(monkeypatch):
    monkeypatch.setattr(workplaces, "PLASTICS", {"clear": 1})

    def shown(tries):
        monkeypatch.setattr(workplaces, "TRIES", tries)
        for rng in map(np.random.default_rng, range(20)):
            scene = BUSY.copy()
            label, _ = workplaces._draw_visible_plate(scene, CAMERA, rng)
            yield stands_out(scene, BUSY, CAMERA, LAYOUTS[label].pitch)

    assert sum(shown(workplaces.TRIES)) >= 18 > 14 >= sum(shown(1))


def test_a_photograph_that_loses_a_plate_is_taken_again(monkeypatch):
    shots = iter([np.zeros_like(PLAIN)] * 2)
    monkeypatch.setattr(workplaces, "taken", lambda scene, rng, is_dim: next(shots, scene))
    monkeypatch.setattr(workplaces, "PLATE_SHARE", 1)
    photograph, things = workplaces.render_workplace(
        np.random.default_rng(1), workplaces.bundled_photographs()
    )
    assert things and photograph.any()

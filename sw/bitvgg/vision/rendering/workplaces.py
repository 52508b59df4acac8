"""Varied scenes for a detector of plates: benches and robots' decks, with plates and what looks like them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from ...pictures.boxes import Box, Labelled
from ...pictures.images import image_files, read_image
from ...pictures.preprocess import BACKGROUND
from .camera import FOOTPRINT, TALLEST, Camera, lattice, outline, tilted
from .clear_plates import draw_hazy_plate
from .exposure import taken
from .files import write_rendered
from .grounds import FRAME, draw_cables, draw_fingers, draw_jumble, draw_light_table, draw_mat, metal, part_of
from .lookalikes import draw_lookalike
from .plates import LAYOUTS, Plastic, draw_plate
from .scenery import (
    SQUARE,
    WHITE,
    WIDTH,
    any_colour,
    bench,
    circle,
    fill,
    stroke,
    translucent,
    turned,
)
from .visibility import stands_out, survives

# A plate's length, as a share of the frame's width.
LEAST_SHARE, CROWDED_SHARE = 0.1, 0.45
# Shares of the scenes.
DECK_SHARE, PHOTOGRAPH_SHARE, JUMBLE_SHARE, MAT_SHARE = 0.35, 0.25, 0.35, 0.2
LIGHT_TABLE_SHARE, CABLE_SHARE, DIM_SHARE = 0.07, 0.12, 0.08
# Shares of the things.
PLATE_SHARE, GLARE_SHARE, STEEP_SHARE = 0.6, 0.12, 0.3
# Of those that have room for a gripper.
HELD_SHARE, FEW_THINGS = 0.25, 4
# Of the clear plates.
HAZY_SHARE = 0.5
# At a plate, and at a photograph, in which the wells show. The last one stands, however faint.
TRIES = 6
# Millimetres around a thing that it may draw on. A tall rack leans far out.
PLATE_MARGIN, LOOKALIKE_MARGIN = 12, 35
# Things are drawn with at least so many pixels to a millimetre, since a line is never thinner than one.
LEAST_DETAIL = 2
PLASTICS: dict[Plastic, float] = {"clear": 0.64, "white": 0.26, "black": 0.1}
# Labs use 96 wells most, and those plates are the most like racks.
LABELS = (*LAYOUTS, "96-well")
# Of scikit-image, whose `data` module credits each.
PHOTOGRAPHS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "grass.png"),
    *("gravel.png", "hubble_deep_field.jpg", "ihc.png", "retina.jpg", "rocket.jpg"),
)


def write_workplaces(folder: Path, count: int, seed: int, backgrounds: Path | None = None) -> None:
    """`backgrounds` is a folder of photographs without plates, to use in place of the bundled ones."""
    photographs = image_files(backgrounds) if backgrounds else bundled_photographs()
    write_rendered(folder, count, seed, lambda _, rng: render_workplace(rng, photographs))


def bundled_photographs() -> list[Path]:
    return [Path(str(resources.files("skimage") / "data" / name)) for name in PHOTOGRAPHS]


def render_workplace(rng: Generator, photographs: Sequence[Path]) -> tuple[Array, list[Labelled]]:
    """A 640×480 RGB scene, with its plates and, as background, what only looks like one."""
    on_deck = rng.random() < DECK_SHARE
    scene = _ground(rng, photographs, on_deck)
    cameras = _draw_deck(scene, rng) if on_deck else _scattered(rng)
    if cameras and not on_deck and rng.random() < LIGHT_TABLE_SHARE:
        draw_light_table(scene, cameras[0], rng)
    things = [_draw_thing(scene, camera, rng) for camera in cameras]
    for camera in cameras:
        if rng.random() < (HELD_SHARE if len(cameras) < FEW_THINGS else 0):
            draw_fingers(scene, camera, rng)
    if rng.random() < CABLE_SHARE:
        draw_cables(scene, rng)
    plates = [
        (camera, LAYOUTS[label].pitch)
        for camera, (label, _) in zip(cameras, things, strict=True)
        if label != BACKGROUND
    ]
    is_dim = rng.random() < DIM_SHARE
    for _ in range(TRIES):
        photograph = taken(scene, rng, is_dim)
        if all(survives(photograph, scene, *plate) for plate in plates):
            break
    return photograph, things


def _ground(rng: Generator, photographs: Sequence[Path], on_deck: bool) -> Array:
    def photograph() -> Array:
        return part_of(read_image(photographs[rng.integers(len(photographs))]), rng)

    if on_deck:
        scene = metal(rng)
    elif rng.random() < PHOTOGRAPH_SHARE:
        scene = photograph()
    else:
        scene = bench(rng)
    if rng.random() < JUMBLE_SHARE:
        draw_jumble(scene, photograph(), rng)
    if rng.random() < MAT_SHARE:
        draw_mat(scene, rng)
    return scene


def _draw_thing(scene: Array, camera: Camera, rng: Generator) -> Labelled:
    if rng.random() < PLATE_SHARE:
        thing = _draw_visible_plate(scene, camera, rng)
    else:
        with _magnified(scene, camera, LOOKALIKE_MARGIN) as (canvas, close, _):
            draw_lookalike(canvas, close, rng)
        thing = Labelled(BACKGROUND, Box.within(scene, *np.ravel(camera.bounds())))
    if rng.random() < GLARE_SHARE:
        with _magnified(scene, camera, PLATE_MARGIN) as (canvas, close, _):
            _draw_glare(canvas, close, rng)
    return thing


def _draw_visible_plate(scene: Array, camera: Camera, rng: Generator) -> Labelled:
    """One whose wells do not show is drawn again, of the same layout and plastic."""
    label = LABELS[rng.integers(len(LABELS))]
    plastic = list(PLASTICS)[rng.choice(len(PLASTICS), p=list(PLASTICS.values()))]
    ground = scene.copy()
    for _ in range(TRIES):
        scene[:] = ground
        # Plates for PCR, and those with round bottoms, show smaller wells.
        layout = replace(LAYOUTS[label], diameter=LAYOUTS[label].diameter * rng.uniform(0.88, 1.04))
        with _magnified(scene, camera, PLATE_MARGIN) as (canvas, close, zoom):
            if plastic == "clear" and rng.random() < HAZY_SHARE:
                box = draw_hazy_plate(canvas, layout, rng, close)
            else:
                box = draw_plate(canvas, layout, rng, close, plastic).box
        if stands_out(scene, ground, camera, layout.pitch):
            break
    corners = (np.reshape(box, (2, 2)) - close.offset) / zoom + camera.offset
    return Labelled(label, Box.within(scene, *corners.ravel()))


def _draw_glare(scene: Array, camera: Camera, rng: Generator) -> None:
    """A lamp or a window, mirrored in a glossy top."""
    shape = (SQUARE if rng.random() < 0.5 else circle()) * rng.uniform((8, 4), (45, 18))
    shape = turned(shape, rng.uniform(0, np.pi)) + rng.uniform(-0.5, 0.5, 2) * FOOTPRINT
    with translucent(scene, rng.uniform(0.4, 1), blur=camera.scale * rng.uniform(1, 12)) as canvas:
        fill(canvas, camera(shape.clip(3 - FOOTPRINT / 2, FOOTPRINT / 2 - 3), TALLEST), WHITE)


@contextmanager
def _magnified(scene: Array, camera: Camera, margin: float) -> Iterator[tuple[Array, Camera, int]]:
    """Yields an enlarged canvas of what lies about the camera's plate, its camera, and the enlargement."""
    least, most = camera.bounds()
    region = Box.within(scene, *(least - margin * camera.scale), *(most + margin * camera.scale))
    zoom, part = int(np.ceil(LEAST_DETAIL / camera.scale)), region.crop(scene)
    canvas = cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    yield canvas, camera.moved(zoom, -zoom * np.array(region[:2])), zoom
    part[:] = cv2.resize(canvas, part.shape[1::-1], interpolation=cv2.INTER_AREA)


def _scattered(rng: Generator) -> list[Camera]:
    """Things that do not touch: a few after one of any size, or a crowd of small ones."""
    cameras: list[Camera] = []
    taken: list[tuple[Array, Array]] = []
    attempts = rng.choice([0, 1, 8, 32], p=[0.04, 0.11, 0.3, 0.55])
    greatest = CROWDED_SHARE if attempts > 8 else 1
    for attempt in range(attempts):
        share = np.exp(rng.uniform(*np.log([LEAST_SHARE, greatest])))
        share = share if attempt else rng.uniform(LEAST_SHARE, greatest)
        camera = Camera.random(rng)
        if share > CROWDED_SHARE / 2 and rng.random() < STEEP_SHARE:
            camera = replace(camera, tilt=tilted(np.array([rng.uniform(-1, 1), rng.normal(0, 0.15)]), 1))
        camera = camera.anywhere_in(FRAME, share, rng)
        least, most = camera.bounds()
        apart = all((least > far).any() or (most < near).any() for near, far in taken)
        if apart and camera.scale * FOOTPRINT[0] >= LEAST_SHARE * WIDTH:
            cameras.append(camera)
            taken.append((least, most))
    return cameras


def _draw_deck(scene: Array, rng: Generator) -> list[Camera]:
    """Draws a robot's slots as seen from above, and returns the view of each that is in use."""
    spin = rng.integers(2) * np.pi / 2 + rng.normal(0, rng.choice([0.02, 0.2]))
    scale = np.exp(rng.uniform(np.log(LEAST_SHARE), np.log(0.4))) * WIDTH / FOOTPRINT[0]
    pitch, distance = FOOTPRINT + rng.uniform(5, 35, 2), rng.uniform(600, 1000) / scale
    slots = turned((lattice(*rng.integers(3, 7, 2)) + rng.uniform(-0.5, 0.5, 2)) * pitch, spin)
    edge, floor, used, cameras = any_colour(rng), any_colour(rng), rng.uniform(0.3, 1), []
    has_floor = rng.random() < 0.5
    for slot in slots:
        # Away from the middle, the camera sees a thing's side.
        tilt = tilted(slot[::-1] * (1, -1) / distance)
        camera = Camera(spin, tilt, distance, scale, FRAME / 2 + slot * scale)
        if has_floor:
            fill(scene, camera(outline(-2), 0), floor)
        stroke(scene, camera(outline(-2), 0)[None], edge, scale * 1.5)
        for corner in outline(-4)[::2]:
            fill(scene, camera(corner + circle(8) * 2, 0), edge)
        least, most = camera.bounds()
        if rng.random() < used and (least > -10 * scale).all() and (most < FRAME + 10 * scale).all():
            cameras.append(camera)
    return cameras

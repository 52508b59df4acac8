"""Things that a detector could take for a well plate. Each is drawn through a plate's camera."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bitvgg_golden.maps import Array

from .camera import FOOTPRINT, Camera, lattice, outline, silhouette_of
from .scenery import (
    BLACK,
    SQUARE,
    WHITE,
    Colour,
    any_colour,
    circle,
    draw_glints,
    fill,
    stroke,
    translucent,
    turned,
)

DARK_SHARE, BOXED_SHARE = 0.25, 0.5
_RACK_COLOURS = (
    *((25, 25, 28), (225, 225, 225), (40, 90, 200), (230, 200, 40), (60, 160, 90), (200, 50, 50)),
    *((90, 190, 60), (235, 130, 40), (120, 70, 160)),
)
_TIP_COLOURS = (
    (235, 235, 230),
    (235, 235, 230),
    (165, 170, 175),
    (235, 215, 90),
    (90, 140, 220),
    (30, 30, 30),
)


def draw_tip_rack(scene: Array, camera: Camera, rng: Generator) -> None:
    """The 8×12 grid of a 96-well plate, but of narrow collars that stand on a tall box, with some gone."""
    height = rng.uniform(25, 60)
    _draw_block(scene, camera, height, rng)
    if rng.random() < BOXED_SHARE:  # A refill lies in a box of another colour.
        stroke(scene, camera(outline(2), height)[None], _rack_colour(rng), camera.scale * rng.uniform(2, 5))
    centres = lattice(12, 8) * 9
    holes = camera(centres[:, None] + circle(10) * rng.uniform(1.6, 2.7), height)
    _fill_all(scene, holes, BLACK, rng.uniform(0.5, 0.9))
    used = np.linspace(0, 1, len(centres)) if rng.random() < 0.7 else rng.random(len(centres))
    tips, radius = centres[used < rng.uniform(0, 1.8), None], rng.uniform(2.4, 3.8)
    colour, top = _shaded(rng.choice(_TIP_COLOURS), rng), height + rng.uniform(7, 16)
    for level in (height + 2, height + 5, top):
        _fill_all(scene, camera(tips + circle(12) * radius, level), colour, rng.uniform(0.15, 0.9))
    _fill_all(scene, camera(tips + circle(10) * radius * 0.7, top), BLACK, rng.uniform(0.1, 0.5))
    _fill_all(scene, camera(tips + circle(6) * radius * 0.3, top), any_colour(rng), rng.uniform(0.4, 1))


def draw_dark_tip_rack(scene: Array, camera: Camera, rng: Generator) -> None:
    """Clear tips in a black rack, which show only as dim rings."""
    height, grey = rng.uniform(35, 62), rng.uniform(8, 55)
    _draw_block(scene, camera, height, rng, colour=_shaded(np.full(3, grey), rng, 2))
    centres, ring = lattice(12, 8)[:, None] * 9, circle(12) * rng.uniform(2.6, 3.6)
    holes = camera(centres + ring, height)
    _fill_all(scene, holes, BLACK, rng.uniform(0.3, 1))
    used = np.linspace(0, 1, len(centres))[:: rng.choice([-1, 1])] < rng.uniform(-0.3, 2)
    collars = camera(centres[used] + ring, height + rng.uniform(3, 10))
    for rings, opacity in ((holes, 0.2), (collars, 0.5)):
        with translucent(scene, rng.uniform(0.1, 1) * opacity) as canvas:
            stroke(canvas, rings, WHITE, camera.scale * rng.uniform(0.4, 1))
    draw_glints(scene, collars if len(collars) else holes, camera.scale, rng)


def draw_tube_rack(scene: Array, camera: Camera, rng: Generator) -> None:
    """Dark holes far apart, and capped tubes in some of them."""
    height = rng.uniform(25, 50)
    dark = _shaded(np.full(3, rng.uniform(10, 60)), rng, 3) if rng.random() < DARK_SHARE else None
    _draw_block(scene, camera, height, rng, colour=dark)
    columns, rows = rng.choice([(3, 2), (5, 3), (6, 4), (8, 4), (10, 5)])
    pitch = (FOOTPRINT - rng.uniform(4, 16)) / (columns, rows)
    centres, radius = lattice(columns, rows)[:, None] * pitch, pitch.min() * rng.uniform(0.24, 0.33)
    holes = camera(centres + circle() * radius, height)
    _fill_all(scene, holes, BLACK, rng.uniform(0.6, 0.95))
    if dark:
        draw_glints(scene, holes, camera.scale, rng)
    tubes, cap = centres[rng.random(len(centres)) < rng.uniform(0.15, 1.1)], _rack_colour(rng)
    for level in (3, 7, 11):
        _fill_all(scene, camera(tubes + circle() * radius, height + level), (215, 215, 210), 0.4)
    tabs = np.array([turned(SQUARE * (0.8, 0.35) + (1, 0), rng.uniform(0, 7)) for _ in tubes]).reshape(
        -1, 4, 2
    )
    for shape in (tabs, circle() * 1.25):
        _fill_all(scene, camera(tubes + shape * radius, height + 14), cap, 0.9)


def draw_reservoir(scene: Array, camera: Camera, rng: Generator) -> None:
    """Troughs, or with one of them a bare lid or tray."""
    height, count = rng.uniform(8, 30), rng.choice([1, 1, 4, 8, 12])
    _draw_block(scene, camera, height, rng, rng.uniform(0.15, 1))
    pitch = np.array([110 / count, 72])
    troughs = camera((lattice(count, 1)[:, None] + SQUARE * 0.46) * pitch, height)
    _fill_all(scene, troughs, any_colour(rng), rng.uniform(0.1, 0.6))
    stroke(scene, troughs, any_colour(rng), camera.scale * 0.6)


def draw_grid(scene: Array, camera: Camera, rng: Generator) -> None:
    """A cutting mat, or squared paper."""
    counts, half = rng.integers(4, (26, 18)), FOOTPRINT / 2
    fill(
        scene, camera(SQUARE * half, 0), _shaded(rng.choice([(30, 110, 80), (40, 70, 130), (235,) * 3]), rng)
    )
    pitch = (FOOTPRINT / counts).min() * 0.92
    cells = (lattice(*(FOOTPRINT * 0.95 // pitch).astype(int))[:, None] + SQUARE / 2) * pitch
    stroke(scene, camera(cells, 0), any_colour(rng), camera.scale * rng.uniform(0.2, 0.8))


def draw_checkerboard(scene: Array, camera: Camera, rng: Generator) -> None:
    columns = int(rng.integers(3, 15))
    rows = max(columns * 2 // 3, 2)
    places, pitch = lattice(columns, rows), (FOOTPRINT / (columns, rows)).min() * rng.uniform(0.85, 1)
    dark = np.rint((places - places[0]).sum(axis=1)) % 2 == 0
    fill(scene, camera(SQUARE * FOOTPRINT / 2, 0), _shaded(np.full(3, 225), rng))
    _fill_all(scene, camera((places[dark, None] + SQUARE / 2) * pitch, 0), _rack_colour(rng), 1)


def draw_keyboard(scene: Array, camera: Camera, rng: Generator) -> None:
    """Or a keypad. The rows of a keyboard are staggered."""
    columns, rows = rng.integers((4, 3), (23, 7))
    pitch, places = (FOOTPRINT / (columns + 1, rows + 1)).min(), lattice(columns, rows)
    places[:, 0] += (columns > 8) * (places[:, 1] * 0.4 % 0.8 - 0.4)
    fill(scene, camera(SQUARE * (columns + 1, rows + 0.6) * pitch / 2, 0), any_colour(rng))
    keys = camera((places[:, None] + SQUARE * rng.uniform(0.36, 0.46)) * pitch, 4)
    _fill_all(scene, keys, any_colour(rng), 1)
    stroke(scene, keys, any_colour(rng), camera.scale * 0.4)
    letters = places[:, None] + rng.normal(0, 0.1, (len(places), 4, 2))
    stroke(scene, camera(letters * pitch, 4), any_colour(rng), camera.scale * 0.4, closed=False)


def draw_storage_box(scene: Array, camera: Camera, rng: Generator) -> None:
    """Round holes as close as wells are, but in a block that is too square or too long for a plate."""
    rows = int(rng.integers(4, 11))
    counts = np.array((rows, rows) if rng.random() < 0.4 else (rng.integers(10, 19), rng.integers(2, 6)))
    pitch, height = (FOOTPRINT / (counts + 0.6)).min(), rng.uniform(8, 25)
    base, top = (camera(SQUARE * (counts + 0.6) * pitch / 2, level) for level in (0, height))
    fill(scene, silhouette_of(base, top), any_colour(rng))
    fill(scene, top, _rack_colour(rng))
    holes = camera((lattice(*counts)[:, None] + circle(12) * rng.uniform(0.28, 0.44)) * pitch, height)
    _fill_all(scene, holes, BLACK, rng.uniform(0.2, 0.8))
    _fill_all(scene, holes[rng.random(len(holes)) < rng.uniform(-0.3, 1.2)], _rack_colour(rng), 0.9)


def draw_bare_place(scene: Array, camera: Camera, rng: Generator) -> None:
    """The ground itself, with a slot's number or a scribble. It is boxed, so that it is trained on."""
    marks = rng.normal(0, rng.uniform(2, 12), (rng.integers(1, 4), 4, 2)).clip(-30, 30)
    with translucent(scene, rng.uniform(0.1, 1)) as canvas:
        for colour, shift in ((BLACK, 0), (WHITE, 0.6)):
            stroke(canvas, camera(marks + shift, 0), colour, camera.scale * 0.6, closed=False)


def draw_heap(scene: Array, camera: Camera, rng: Generator) -> None:
    """A tray of caps, tubes or waste: round and bright like wells, but in no order."""
    height, colour, reach = rng.uniform(5, 40), _shaded(rng.choice(_TIP_COLOURS), rng), rng.uniform(4, 16)
    _draw_block(scene, camera, height, rng, rng.uniform(0.2, 1))
    piece = circle() * reach if rng.random() < 0.4 else SQUARE * reach * rng.uniform(0.3, 1.2, 2)
    for _ in range(round(rng.uniform(60, 250) / reach)):
        place = rng.uniform(-1, 1, 2) * (FOOTPRINT / 2 - reach)
        shape = camera(turned(piece, rng.uniform(0, np.pi)) * rng.uniform(0.7, 1.2) + place, height)
        fill(scene, shape + camera.scale, tuple(np.multiply(colour, 0.35)))
        fill(scene, shape, tuple(np.multiply(colour, rng.uniform(0.7, 1.05))))


# Each with its share. Tip racks are the most like plates.
LOOKALIKES: dict[Callable[[Array, Camera, Generator], None], float] = {
    draw_tip_rack: 0.28,
    draw_dark_tip_rack: 0.15,
    draw_tube_rack: 0.12,
    draw_bare_place: 0.1,
    draw_storage_box: 0.09,
    draw_keyboard: 0.07,
    draw_reservoir: 0.06,
    draw_heap: 0.05,
    draw_grid: 0.05,
    draw_checkerboard: 0.03,
}


def draw_lookalike(scene: Array, camera: Camera, rng: Generator) -> None:
    list(LOOKALIKES)[rng.choice(len(LOOKALIKES), p=list(LOOKALIKES.values()))](scene, camera, rng)


def _draw_block(
    scene: Array,
    camera: Camera,
    height: float,
    rng: Generator,
    opacity: float = 1,
    colour: Colour | None = None,
) -> None:
    """With a `colour`, all of it has that one."""
    is_plain = colour is not None or rng.random() < 0.6
    top, colour = camera(outline(rng.uniform(1, 5)), height), colour or _rack_colour(rng)
    with translucent(scene, rng.uniform(0, 0.5) * opacity, blur=rng.uniform(5, 25)) as canvas:
        fill(canvas, camera(outline(0) + rng.normal(0, 3, 2), 0), BLACK)
    with translucent(scene, opacity) as canvas:
        sides = _shaded(np.multiply(colour, 0.7), rng) if is_plain else any_colour(rng)
        fill(canvas, silhouette_of(camera(outline(0), 0), top), sides)
        fill(canvas, top, colour)
    with translucent(scene, rng.uniform(0.1, 0.6)) as canvas:
        stroke(canvas, top[None], WHITE, camera.scale * 0.7)


def _fill_all(scene: Array, polygons: Array, colour: Colour, opacity: float) -> None:
    with translucent(scene, opacity) as canvas:
        for polygon in polygons:
            fill(canvas, polygon, colour)


def _rack_colour(rng: Generator) -> Colour:
    return _shaded(rng.choice(_RACK_COLOURS), rng) if rng.random() < 0.8 else any_colour(rng)


def _shaded(colour: Array, rng: Generator, deviation: float = 10) -> Colour:
    return tuple((colour + rng.normal(0, deviation, 3)).clip(0, 255))

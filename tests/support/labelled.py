"""Small labelled folders. Every photograph has its own pixels and its own box, so a mix-up shows."""

import json
from typing import NamedTuple

from bitvgg.data.labels.voc import write_voc
from bitvgg.pictures.boxes import Box, Labelled

from .scenes import BLUE, RED, save, scene

NAMES = ("red", "blue")
WIDTH, HEIGHT = 160, 120


class Shot(NamedTuple):
    """Shots of different splits share their `stem`, as the frames of different videos do."""

    number: int
    split: str | None = None
    stem: str = "a"

    @property
    def object(self):
        return Labelled(NAMES[self.number % 2], Box(20 + 2 * self.number, 30, 80 + 2 * self.number, 90))

    @property
    def picture(self):
        return scene(((RED, BLUE)[self.number % 2], self.object.box), seed=self.number)

    def photo(self, path):
        return save(path, self.picture)

    def voc(self, path):
        write_voc(path, self.picture, [self.object])

    def yolo(self, path):
        left, top, right, bottom = self.object.box
        shares = (left + right) / 2 / WIDTH, (top + bottom) / 2 / HEIGHT, 60 / WIDTH, 60 / HEIGHT
        write(path, f"{self.number % 2} {' '.join(f'{share:.6f}' for share in shares)}\n")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def coco(shots_by_name, **extra):
    """A COCO document, whose class numbers are not positions. `extra` goes into each annotation."""
    shots = list(enumerate(shots_by_name.values()))
    return {
        "images": [
            {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for index, name in enumerate(shots_by_name)
        ],
        "categories": [{"id": 0, "name": "things"}, {"id": 7, "name": "blue"}, {"id": 3, "name": "red"}],
        "annotations": [
            {
                "image_id": index,
                "category_id": (3, 7)[shot.number % 2],
                "bbox": [*shot.object.box[:2], 60, 60],
                **extra,
            }
            for index, shot in shots
        ],
    }


def write_coco(path, shots_by_name, **extra):
    return write(path, json.dumps(coco(shots_by_name, **extra)))

"""How an imported detector's outputs are read. The model keeps this as version 2 of a detector's metadata."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.wording import counted

from .model_kinds import DETECTOR, IMPORTED_DETECTOR_VERSION
from .outputs import listed, sigmoid, softmax
from .tails import final_outputs

FOMO, YOLOV5, YOLOV8, SSD = "fomo", "yolov5", "yolov8", "ssd"
YOLOS = (YOLOV5, YOLOV8)
NAMES = {FOMO: "FOMO", YOLOV5: "YOLOv5", YOLOV8: "YOLOv8", SSD: "SSD"}
NO_HEAD = "none"
HEAD_CHOICES = (*NAMES, NO_HEAD)
# Edge Impulse's, Ultralytics', and that of LiteRT's examples.
THRESHOLDS = {FOMO: 0.5, YOLOV5: 0.25, YOLOV8: 0.25, SSD: 0.5}
SOFTMAX, SIGMOID = "softmax", "sigmoid"
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class ImportedHead:
    """Its `classes` leave out the background, and `threshold` is the least confidence, by default.

    Attributes:
        scale, zero: A value of the output is worth `(value - zero) * scale`.
        ending: The softmax or sigmoid that the graph applies to that, and the model leaves out.
        roundings: The step, least and greatest value of each quantizer after the ending.
        anchors_last: YOLO's output has a column for each anchor, not a row.
        in_pixels: YOLO's boxes are in the input's pixels, not in shares of it.
        outputs: The places of SSD's boxes, classes, scores and count.
        rows_per_box: SSD lists so many classes for each box that it counts.
    """

    kind: str
    classes: tuple[str, ...]
    threshold: float
    scale: float = 1.0
    zero: float = 0.0
    ending: str | None = None
    roundings: tuple[tuple[float, float, float], ...] = ()
    anchors_last: bool = False
    in_pixels: bool = False
    outputs: tuple[int, ...] = ()
    rows_per_box: int = 1

    @classmethod
    def of(cls, model: Model) -> ImportedHead:
        stored = dict(model.preprocessing[DETECTOR])
        del stored["version"]
        try:
            head = cls(**{key: _frozen(value) for key, value in stored.items()})
            is_sound = head._is_well_formed() and head._fits(model)
        except (TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise BitvggError("the detector's head does not fit its outputs; import the network again")
        return head

    def stored_in(self, model: Model) -> Model:
        stored = {"version": IMPORTED_DETECTOR_VERSION, **asdict(self)}
        return replace(model, preprocessing={DETECTOR: {key: _thawed(one) for key, one in stored.items()}})

    def values(self, model: Model, predicted: Array | list[Array]) -> list[Array]:
        """The graph's own outputs for a batch that `predict` has run, as real values. A heat map is a map."""
        if self.kind == SSD:
            return graph_outputs(model, predicted)
        given = listed(predicted)[0] if self.kind == FOMO else graph_outputs(model, predicted)[0]
        values = (given.astype(np.float64) - self.zero) * self.scale
        if self.ending == SOFTMAX:
            values = softmax(values.reshape(-1, values.shape[-1])).reshape(values.shape)
        elif self.ending == SIGMOID:
            values = sigmoid(values)
        values = values.astype(np.float32)
        for step, least, greatest in np.array(self.roundings, np.float32):
            values = (np.rint(values / step) * step).clip(least, greatest)
        return [values]

    def __str__(self) -> str:
        names = ", ".join(self.classes[:_NAMES_SHOWN]) + ", …" * (len(self.classes) > _NAMES_SHOWN)
        classes = counted(len(self.classes), "class", "classes")
        units = f", with boxes in {'pixels' if self.in_pixels else 'shares of the input'}"
        return (
            f"The head is {NAMES[self.kind]}'s{units * (self.kind in YOLOS)}: `bitvgg detect` finds"
            f" {classes} ({names}) from a confidence of {self.threshold:g}"
        )

    def _is_well_formed(self) -> bool:
        return (
            self.kind in NAMES
            and self.ending in (None, SOFTMAX, SIGMOID)
            and isinstance(self.classes, tuple)
            and {type(name) for name in self.classes} == {str}
            and 0 <= self.threshold <= 1
            and math.isfinite(self.scale * self.zero)
            and all(step > 0 and least < greatest for step, least, greatest in self.roundings)
            and all(type(number) is int and number >= 0 for number in (*self.outputs, self.rows_per_box))
        )

    def _fits(self, model: Model) -> bool:
        shapes, count = graph_shapes(model), len(self.classes)
        if model.input_shape[2] not in (1, 3):
            return False
        if self.kind == SSD:
            return len(self.outputs) == 4 and max(self.outputs) < len(shapes)
        if self.kind == FOMO:
            shape = heat_map_shape(model)
            return shape is not None and shape[2] - count in (0, 1)
        sides = table_sides(shapes)
        return sides is not None and sides[0 if self.anchors_last else 1] == first_score(self.kind) + count


def first_score(kind: str) -> int:
    """Among the values of one of YOLO's anchors."""
    return 5 if kind == YOLOV5 else 4


def graph_outputs(model: Model, predicted: Array | list[Array]) -> list[Array]:
    """A tail knows its outputs' scales, so those are real values."""
    outputs = final_outputs(model, predicted)
    if not model.tail:
        return outputs
    return [final.real(values) for final, values in zip(model.tail.outputs, outputs, strict=True)]


def graph_shapes(model: Model) -> list[Shape]:
    if model.tail:
        return [final.shape for final in model.tail.outputs]
    return [port.shape or model.shapes[port.source] for port in model.results]


def heat_map_shape(model: Model) -> Shape | None:
    """Of the one output, if it is a map of square cells of the input."""
    shape, (height, width, _) = model.shapes[model.results[0].source], model.input_shape
    if (
        len(model.results) > 1
        or len(shape) < 3
        or min(shape[:2]) < 2
        or (model.tail and model.tail.runtime != "numpy")
    ):
        return None
    strides = (2**power for power in range(1, 7))
    return shape if any((-(-height // n), -(-width // n)) == shape[:2] for n in strides) else None


def table_sides(shapes: list[Shape]) -> Shape | None:
    """Of the one output, if it has rows and columns alone."""
    sides = tuple(side for side in shapes[0] if side > 1)
    return sides if len(shapes) == 1 and len(sides) == 2 else None


def why_no_head(model: Model) -> str:
    """For an imported model of pictures that is neither a classifier nor a detector."""
    shapes = graph_shapes(model)
    sizes = ", ".join("×".join(map(str, shape)) for shape in shapes)
    if heat_map_shape(model):
        return (
            f"its output is a map of {sizes}, as a segmentation's, a pose's and a raw YOLO grid are; only"
            " if it is FOMO's heat map, import it again with --head fomo"
        )
    if table_sides(shapes):
        return (
            f"its output of {sizes} is not clearly YOLO's; if it holds each box's centre, size and class"
            " scores, import it again with --head yolov8, or --head yolov5 if an objectness precedes those"
        )
    if len(shapes) > 1:
        return (
            f"its outputs of {sizes} are no head that bitvgg knows, and a detector's raw outputs need anchors"
            " that the file does not hold; export it with its boxes' decoding, as Ultralytics' YOLOv5 and"
            " YOLOv8 and TFLite_Detection_PostProcess have it"
        )
    return f"its output is a map of {sizes}"


def _frozen(value: object) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _thawed(value: object) -> object:
    return list(map(_thawed, value)) if isinstance(value, tuple) else value

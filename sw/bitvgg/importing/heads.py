"""Whether an imported network is a detector, and of which family. Where that is doubtful, the user says."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bitvgg_golden import BitvggError, Conv, Model, predict
from bitvgg_golden.errors import require
from bitvgg_golden.wording import counted

from ..batches import takes_pictures, why_no_picture
from ..conventions import Convention
from ..data.class_names import numbered_classes
from ..data.labels.names import name_key
from ..heads import (
    FOMO,
    NAMES,
    NO_HEAD,
    SIGMOID,
    SOFTMAX,
    SSD,
    THRESHOLDS,
    YOLOS,
    YOLOV8,
    ImportedHead,
    first_score,
    graph_shapes,
    heat_map_shape,
    table_sides,
)
from ..model_kinds import DETECTOR, is_detector, is_imported_detector
from .endings import Ending, EndingKind
from .head_statements import HeadStatements
from .probes import probe_images
from .source import OutputForm
from .yolo_layout import YoloLayout, yolo_layout

# Edge Impulse cuts a MobileNet short, and adds a 1×1 convolution of this width ahead of the logits.
FOMO_HEAD_CHANNELS = 32
_BACKGROUND_NAMES = ("background", "__background__", "_background_", "???")
_KEEP_CHANCES = {EndingKind.SOFTMAX, EndingKind.SIGMOID, EndingKind.QUANTIZE, EndingKind.REPACK}
# White is 1 in Ultralytics' networks, and under 3 in those that take standard scores.
_UNSCALED = 16
# Of the probes: strong noise and faint noise.
_NOISE = slice(2, 4)


@dataclass(frozen=True, eq=False)
class HeadSearch:
    """A code of the `model`'s first `output` is worth `(code - zero) * scale`, with its `real_step`.

    The user may have given the head that is `wanted`, and the classes' `names`.
    """

    model: Model
    output: OutputForm
    real_step: tuple[float, float]
    convention: Convention | None
    stated: HeadStatements
    wanted: str | None
    names: Sequence[str] | None

    def result(self) -> Model:
        """The model, with its head if it has one."""
        model, wanted = self.model, self.wanted
        if is_detector(model) and not wanted and not is_imported_detector(model):
            return model
        head = None if wanted == NO_HEAD else self._head()
        others = {key: value for key, value in model.preprocessing.items() if key != DETECTOR}
        return head.stored_in(model) if head else replace(model, preprocessing=others)

    def _head(self) -> ImportedHead | None:
        model, task = self.model, self.stated.task
        if not takes_pictures(model):
            return self._no(why_no_picture(model))
        if model.input_shape[2] not in (1, 3):
            return self._no(f"the input has {model.input_shape[2]} channels, and a picture has one or three")
        if task not in (None, "detect"):
            return self._no(f"the file says that its task is {task!r}, so its outputs hold more than boxes")
        if is_detector(model) and not self.wanted:
            return self._exported()
        if self.wanted == SSD or (self.stated.ssd and not self.wanted):
            return self._ssd()
        if self.wanted == FOMO or (heat_map_shape(model) and not self.wanted):
            return self._fomo()
        return self._yolo()

    def _no(self, cause: str) -> ImportedHead | None:
        require(not self.wanted, f"--head {self.wanted} does not fit: {cause}")
        return None

    def _exported(self) -> ImportedHead | None:
        """bitvgg's export holds the engine's part, which is all of a heat map."""
        with suppress(BitvggError):
            if (head := ImportedHead.of(self.model)).kind == FOMO and head.ending == SOFTMAX:
                classes = self._classes(len(head.classes), FOMO, head.classes, has_background=True)
                return replace(head, classes=classes, scale=self.real_step[0], zero=self.real_step[1])
        return None

    def _ssd(self) -> ImportedHead | None:
        if not (operator := self.stated.ssd):
            return self._no("the graph does not end in TFLite_Detection_PostProcess, which holds the anchors")
        classes = self._classes(operator.classes, SSD, self.stated.labels, has_background=True)
        return ImportedHead(
            SSD, classes, THRESHOLDS[SSD], outputs=operator.outputs, rows_per_box=operator.rows_per_box
        )

    def _fomo(self) -> ImportedHead | None:
        if not (shape := heat_map_shape(self.model)):
            return self._no(f"FOMO gives one map of the picture's cells, and {self._outputs}")
        ending, channels = self._ending, shape[2]
        softmaxes = [step for step in ending.steps if step.kind is EndingKind.SOFTMAX]
        if any(step.width != channels for step in softmaxes):
            return self._no("the graph's softmax does not compare the channels of each cell")
        if not (self.wanted or (softmaxes and self._gives_chances and self._has_fomo_layers())):
            return None
        labels, (scale, zero) = self.output.labels or (), self.real_step
        competes = channels > 1 and not ending.stands_alone
        given = self.names or labels
        has_background = competes or (channels > 1 and bool(given) and _is_background(given[0]))
        numbers = numbered_classes(channels)[has_background:]
        return ImportedHead(
            FOMO,
            self._classes(len(numbers), FOMO, labels or numbers, has_background),
            THRESHOLDS[FOMO],
            scale * ending.factor,
            zero,
            SOFTMAX if competes else SIGMOID,
            ending.roundings if self._gives_chances else (),
        )

    def _has_fomo_layers(self) -> bool:
        """A segmentation ends in a softmax too. It has other layers before, and mostly enlarges its maps."""
        model = self.model
        rows = [shape[0] for shape in model.shapes]
        convolutions = [layer.weights.shape for layer in model.layers if isinstance(layer, Conv)]
        return (
            rows == sorted(rows, reverse=True)
            and [shape[1:3] for shape in convolutions[-2:]] == [(1, 1), (1, 1)]
            and convolutions[-2][0] == convolutions[-1][3] == FOMO_HEAD_CHANNELS
        )

    def _yolo(self) -> ImportedHead | None:
        model, ending = self.model, self._ending
        sides = table_sides(graph_shapes(model))
        if not sides or not self._gives_chances or ending.compete:
            return self._no(f"YOLO gives one table of boxes and scores, and {self._outputs}")
        reader, (scale, zero), port = ImportedHead(YOLOV8, (), 0), self.real_step, model.results[0]
        if not model.tail:
            # The output's own values have had its port's scale and zero applied.
            reader = replace(reader, scale=scale / port.scale, zero=(zero - port.zero) * port.scale)
        if ending.stands_alone:
            reader = replace(reader, ending=SIGMOID, roundings=ending.roundings)
        (values,) = reader.values(model, predict(model, probe_images(model.input_shape)[_NOISE]))
        for kind in [self.wanted] if self.wanted else YOLOS:
            layout = yolo_layout(kind, values.reshape(-1, *sides), model.input_shape)
            if layout and (self.wanted or self._is_certain(layout)):
                return replace(
                    reader,
                    kind=kind,
                    classes=self._classes(layout.classes, kind, self.stated.labels or self.output.labels),
                    threshold=THRESHOLDS[kind],
                    anchors_last=layout.anchors_last,
                    in_pixels=layout.in_pixels,
                )
        return self._no(
            f"each box needs {first_score(str(self.wanted)) + 1} or more values, all but 4 of them scores"
            f" from 0 to 1, and the output of {sides[0]}×{sides[1]} has that along neither axis"
        )

    def _is_certain(self, layout: YoloLayout) -> bool:
        """Poses and turned boxes add values to YOLOv8's. YOLOX adds one too, and takes pixels unscaled."""
        if self.stated.labels:
            return layout.fits_grid and len(self.stated.labels) == layout.classes
        white = self.convention.values(self.model.input_shape[2]).max() if self.convention else 1
        may_be_yolox = layout.kind == YOLOV8 and layout.classes > 1 and not layout.anchors_last
        return layout.fits_grid and not layout.has_extras and not (may_be_yolox and white > _UNSCALED)

    def _classes(
        self, count: int, kind: str, labels: Sequence[str] | None, has_background: bool = False
    ) -> tuple[str, ...]:
        """The user's names or else the file's `labels`, either of which may begin with the background's."""

        def without_background(names: Sequence[str]) -> tuple[str, ...]:
            is_extra = len(names) == count + 1 and (kind == FOMO or _is_background(names[0]))
            return tuple(names[has_background and is_extra :])

        own = without_background(labels or numbered_classes(count))
        names = without_background(self.names or own)
        require(
            len(names) == count,
            f"{counted(len(names), 'class name')} for the {counted(count, 'class', 'classes')} of"
            f" {NAMES[kind]}'s head" + "; give the right ones with --classes" * (not self.names),
        )
        ours, theirs = ([*map(name_key, some)] for some in (names, own))
        require(
            ours == theirs or sorted(ours) != sorted(theirs) or "".join(own).isdecimal(),
            f"the file has these classes in the order {','.join(own)}; leave out --classes",
        )
        return names

    @property
    def _ending(self) -> Ending:
        return self.output.endings[0] if self.output.endings else Ending(())

    @property
    def _gives_chances(self) -> bool:
        return {step.kind for step in self._ending.steps} <= _KEEP_CHANCES

    @property
    def _outputs(self) -> str:
        return "the graph gives " + ", ".join("×".join(map(str, one)) for one in graph_shapes(self.model))


def _is_background(name: str) -> bool:
    return name_key(name) in _BACKGROUND_NAMES

"""Pictures of any size become a model's input here, in training and on the board alike.

`STEPS` are the keys of `Model.preprocessing`. The paper filters before it resizes. Here the filters come
second, so that they act alike on a phone's photograph and on a 640×480 frame. `border` is black, and resizing
leaves room for it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape

from ..model_kinds import DETECTOR

# Each step with its values, in the order in which the steps follow resizing.
STEPS: dict[str, Sequence[Any]] = {
    "median": (3, 5, 7),
    "edges": ("amplified", "canny"),
    "channel_order": ("rgb", "bgr"),
    "border": range(128),
}
# No step, but stored with them: the name of the class that means "nothing here".
BACKGROUND = "background"
CANNY_THRESHOLDS = (50, 150)
# Scharr's coefficients sum to 16, so a step of one grey level becomes four.
EDGE_DIVISOR = 4


def prepare(
    images: Sequence[Array] | Array,
    input_shape: Shape,
    preprocessing: Mapping[str, Any],
    already: Mapping[str, Any] | None = None,
) -> Array:
    """Turn grey or RGB uint8 pictures into a uint8 batch of `input_shape`, by `Model.preprocessing`.

    `already` names the steps that the pictures have been through, as `Split.preprocessing` does.
    """
    steps = _steps_left(preprocessing, already or {})
    if DETECTOR in preprocessing:
        from .framing import framed
        from .letterbox import letterboxed

        kind = preprocessing[DETECTOR].get("kind") if isinstance(preprocessing[DETECTOR], dict) else None
        fit = partial(framed, kind) if kind else letterboxed
        boxed = [fit(_checked(image), input_shape) for image in images]
        return np.array(boxed, np.uint8).reshape(-1, *input_shape)
    border = steps.pop("border", 0)
    height, width, channels = input_shape
    inner = (height - 2 * border, width - 2 * border, channels)
    if min(inner) < 1:
        raise BitvggError(f"preprocessing: a border of {border} leaves nothing of a {width}×{height} input")
    if (
        not steps
        and isinstance(images, np.ndarray)
        and images.dtype == np.uint8
        and images.shape[1:] == inner
    ):
        return np.pad(images, ((0, 0), (border,) * 2, (border,) * 2, (0, 0))) if border else images
    batch = np.zeros((len(images), height, width, channels), np.uint8)
    for index, image in enumerate(images):
        pixels = _filtered(_fitted(image, inner), steps)
        batch[index, border : height - border, border : width - border] = pixels
    return batch


def check_steps(preprocessing: Mapping[str, Any]) -> None:
    if DETECTOR in preprocessing:
        require(len(preprocessing) == 1, "preprocessing: a detector takes no steps")
        return
    for name, value in preprocessing.items():
        if name == BACKGROUND and isinstance(value, str):
            continue
        if name not in STEPS:
            raise BitvggError(f"preprocessing: unknown step {name!r}; the steps are {', '.join(STEPS)}")
        allowed = STEPS[name]
        if type(value) is not type(allowed[0]) or value not in allowed:
            choices = f"0 to {allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
            raise BitvggError(f"preprocessing: {name} cannot be {value!r}; choose from {choices}")


def amplified_edges(pixels: Array) -> Array:
    """The gradient's size under Scharr's 3×3 operator. Integer steps, so every processor agrees."""
    import cv2

    across, down = (np.abs(cv2.Scharr(pixels, cv2.CV_16S, *axis)) for axis in ((1, 0), (0, 1)))
    return np.minimum((across + down) // EDGE_DIVISOR, 255).astype(np.uint8)


def _steps_left(wanted: Mapping[str, Any], done: Mapping[str, Any]) -> dict[str, Any]:
    check_steps(wanted)
    left = {name: wanted[name] for name in STEPS if name in wanted}
    done = {name: value for name, value in done.items() if name != BACKGROUND}
    if dict(list(left.items())[: len(done)]) != done:
        raise BitvggError(f"the images were preprocessed with {done}, but the model needs {left}")
    return {name: value for name, value in left.items() if name not in done}


def _checked(image: Array) -> Array:
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or not image.size:
        raise BitvggError(f"expected a picture of uint8 pixels, not {image.dtype} of shape {image.shape}")
    return np.atleast_3d(image)


def _fitted(image: Array, shape: Shape) -> Array:
    """`image` with the size and the channels of `shape`."""
    image = _checked(image)
    if image.shape == shape:
        return image
    if not {image.shape[2], shape[2]} <= {1, 3}:
        raise BitvggError(f"cannot turn a picture of shape {image.shape} into an input of shape {shape}")
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    picture = picture.convert("L" if shape[2] == 1 else "RGB").resize(
        (shape[1], shape[0]),
        Image.BILINEAR,  # type: ignore[attr-defined]  # the board's Pillow 9.0 has no Image.Resampling
    )
    return np.asarray(picture).reshape(shape)


def _filtered(pixels: Array, steps: Mapping[str, Any]) -> Array:
    shape = pixels.shape
    if "median" in steps or "edges" in steps:
        import cv2

        if "median" in steps:
            pixels = cv2.medianBlur(pixels, steps["median"]).reshape(shape)
        if steps.get("edges") == "amplified":
            pixels = amplified_edges(pixels).reshape(shape)
        elif steps.get("edges") == "canny":
            pixels = cv2.Canny(pixels, *CANNY_THRESHOLDS)[..., None]
    return pixels[..., ::-1] if steps.get("channel_order") == "bgr" else pixels

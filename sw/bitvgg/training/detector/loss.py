"""What each cell of a view should say, and how far a network is from it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden.maps import Array

from ...vision.detection.cells import CELLS_ACROSS, CLASSES, OFFSET_SHARE, PRESENCE, USUAL_CELLS
from .subjects import DECOY
from .views import View

# Presence falls from an object's centre as a Gaussian whose deviation is this share of its side.
SPREAD = 1 / 7
LEAST_SPREAD_CELLS = 0.45
# Cells with more presence than this learn the object's box and class.
LEAST_PRESENCE = 0.03
USUAL_AREA = 2 * np.pi * (SPREAD * USUAL_CELLS) ** 2
# Boxes are soon good enough, and their gradient then only drowns that of the names.
PRESENCE_WEIGHT, BOX_WEIGHT = 2.0, 0.2
# A box's error counts by its square up to here.
SMALL_BOX_ERROR = 0.2


class Targets(NamedTuple):
    """For each (row, column). The `object_weights` of an object's or a decoy's cells add up to one."""

    presence: Array
    presence_weights: Array
    boxes: Array
    classes: Array
    object_weights: Array
    numbers: Array


class Loss(NamedTuple):
    """`total` is for each object. `errors` has one for each of the `subjects` shown, from 0 to 1."""

    total: Tensor
    named_share: Tensor
    subjects: Tensor
    errors: Tensor


def targets_of(view: View, cell: float) -> Targets:
    """`cell` is the side of a cell, in pixels."""
    grid = round(view.pixels.shape[0] / cell), round(view.pixels.shape[1] / cell)
    rows, columns = (np.arange(count, dtype=np.float32) + 0.5 for count in grid)
    presence_weights = np.ones(grid, np.float32)
    for left, top, right, bottom in np.rint(view.ignored / cell).astype(int).tolist():
        presence_weights[top:bottom, left:right] = 0
    if not len(view.boxes):
        nothing, none = np.zeros(grid, np.float32), np.zeros(grid, int)
        return Targets(nothing, presence_weights, np.stack([nothing] * 4, -1), none, nothing, none)

    corners = (view.boxes / cell).astype(np.float32)
    centres, sides = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    spreads = np.maximum(SPREAD * sides, LEAST_SPREAD_CELLS)
    across, down = (_bells(at, centres[:, axis], spreads[:, axis]) for axis, at in enumerate((columns, rows)))
    each = down[:, :, None] * across[:, None]
    presence = each[view.classes != DECOY].max(axis=0, initial=0)
    # An object that lies on a decoy keeps its cells.
    each[view.classes == DECOY] *= presence <= LEAST_PRESENCE
    owners, nearness = each.argmax(axis=0), each.max(axis=0)
    near = nearness > LEAST_PRESENCE
    # A large object has many more cells than a small one, and must not drown it.
    presence_weights[near] = np.sqrt(USUAL_AREA / (down.sum(axis=1) * across.sum(axis=1)))[owners[near]]
    shares = np.sqrt(nearness) * near
    totals = np.bincount(owners.ravel(), shares.ravel()).astype(np.float32).clip(min=1)
    offsets = (centres[owners] - np.stack(np.meshgrid(columns, rows), -1)) / (OFFSET_SHARE * sides[owners])
    boxes = np.concatenate([offsets, np.log(sides / USUAL_CELLS)[owners]], -1)
    weights = shares / totals[owners]
    return Targets(presence, presence_weights, boxes, view.classes[owners], weights, view.numbers[owners])


def detection_loss(
    output: Tensor, *targets: Tensor, label_smoothing: float, large_box_weight: float = 0
) -> Loss:
    presence, presence_weights, boxes, classes, object_weights, numbers = targets
    cells = output.float().unflatten(1, (CELLS_ACROSS, CELLS_ACROSS, -1)).permute(0, 4, 1, 5, 2, 3)
    cells = cells.reshape(*presence.shape, -1)
    logits = cells[..., PRESENCE]
    # A focal loss: cells that are nearly right count for little.
    missed = nn.functional.binary_cross_entropy_with_logits(logits, presence, reduction="none")
    missed = missed * (logits.sigmoid() - presence).square() * presence_weights

    near = object_weights > 0
    said, weights, classes, boxes = cells[near], object_weights[near], classes[near], boxes[near]
    of_objects = weights * (classes != DECOY)
    misplaced = nn.functional.smooth_l1_loss(
        said[:, PRESENCE + 1 : CLASSES.start], boxes, reduction="none", beta=SMALL_BOX_ERROR
    )
    misplaced = misplaced * (large_box_weight * boxes[:, 2:].amax(1, keepdim=True).relu()).exp()
    # Decoys are a class ahead of the others. A softmax minds only differences, so its logit can stay 0.
    names, wanted = nn.functional.pad(said[:, CLASSES], (1, 0)), classes - DECOY
    misnamed = nn.functional.cross_entropy(names, wanted, reduction="none", label_smoothing=label_smoothing)
    total = PRESENCE_WEIGHT * missed.sum() + BOX_WEIGHT * misplaced.sum(1) @ of_objects + misnamed @ weights
    named = (said[:, CLASSES].argmax(1) == classes) * of_objects

    with torch.no_grad():
        wrong = weights * (1 - names.softmax(1).gather(1, wanted[:, None])[:, 0]) + missed[near]
        subjects, places = numbers[near].unique(return_inverse=True)
        errors, showings = (places.bincount(part) for part in (wrong, weights))
    objects = of_objects.sum()
    return Loss(
        total / objects.clamp(min=len(output)),
        named.sum() / objects.clamp(min=1),
        subjects,
        (errors / showings).clamp(max=1),
    )


def _bells(places: Array, centres: Array, spreads: Array) -> Array:
    """A row for each centre, which is 1 at the nearest place."""
    distances = ((places - centres[:, None]) / spreads[:, None]) ** 2
    return np.exp(np.maximum((distances.min(axis=1, keepdims=True) - distances) / 2, -20))

"""What a network's input means. The first to know decides: the user, the file, labelled data, the range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ..conventions import RANGE_SLACK, RAW_PIXELS, SLIVER, Convention, InputRange, has_picture_shape
from .options import ImportOptions
from .source import ByteCoding, InputForm
from .trials import FeedingTrial

_ORIGINS = {
    "user": "as the options say",
    "file": "as the file says",
    "data": "as the labelled data show",
    "range": "as the range of its quantizer shows",
}


@dataclass(frozen=True)
class InputMeaning:
    """A picture has a `convention`, `known_from` somewhere, perhaps by `trials`. Anything else is numbers."""

    convention: Convention | None = None
    known_from: str | None = None
    trials: Sequence[FeedingTrial] = ()

    def note(self, form: InputForm, known: InputRange | None) -> str:
        shape = form.shape
        if self.convention:
            return (
                f"The input is a picture of {'×'.join(map(str, shape))}, which the graph gets as"
                f" {self.convention}, {_ORIGINS[str(self.known_from)]}"
            )
        assert known
        kind = "a vector" if shape[:2] == (1, 1) else "a signal" if shape[0] == 1 else "a map"
        note = f"The input is {kind} of {known}, which `bitvgg run` takes"
        may_be_picture = not form.takes_numbers and (shape[0] == 1 or has_picture_shape(shape))
        return note + f". If it is a picture, {known.advice(shape)}" * may_be_picture


def stated_meaning(form: InputForm, options: ImportOptions, is_picture: bool) -> InputMeaning | None:
    """By the user or the file, if either says. The user may have shown that the input `is_picture`."""
    require(
        options.channel_order != "bgr" or form.shape[2] == 3,
        f"--channel-order bgr needs three channels, and the input has {form.shape[2]}",
    )
    if options.convention:
        meaning = InputMeaning(options.convention, "user")
    elif form.convention:
        meaning = InputMeaning(form.convention.in_order(options.channel_order or "rgb"), "file")
    elif form.coding == ByteCoding("uint8") and (is_picture or has_picture_shape(form.shape)):
        meaning = InputMeaning(RAW_PIXELS.in_order(options.channel_order or "rgb"), "file")
    else:
        return InputMeaning() if form.takes_numbers and not is_picture else None
    refuse_sliver(meaning, form, form.range)
    return meaning


def meaning_by_range(
    form: InputForm, known: InputRange, options: ImportOptions, is_picture: bool, numbers: Array | None
) -> InputMeaning:
    """`numbers` are samples of the network's own input, which a picture's range would have to hold."""
    plain = known.plain_convention() if is_picture or has_picture_shape(form.shape) else None
    if plain and numbers is not None and form.dtype == "float32":
        black, white = plain.values(1)[0, [0, -1]]
        if max(black - numbers.min(), numbers.max() - white) > RANGE_SLACK * (white - black):
            plain = None
    return InputMeaning(plain.in_order(options.channel_order or "rgb"), "range") if plain else InputMeaning()


def refuse_sliver(meaning: InputMeaning, form: InputForm, known: InputRange | None) -> None:
    """With no `known` range, pixels must at least span more than a sliver of their distance from zero."""
    if not meaning.convention:
        return
    values = meaning.convention.values(form.shape[2])
    whose = "the file's normalisation, " * (meaning.known_from == "file") + meaning.convention.options
    reach = f"with {whose}, pixels become {values.min():.4g} to {values.max():.4g}"
    if known:
        require(
            not known.is_sliver(values),
            f"{reach}, and reach only a sliver of the codes of a graph that takes {known};"
            f" {known.advice(form.shape)}",
        )
    require(
        known or form.has_quantizer or (np.ptp(values, axis=1) >= SLIVER * np.abs(values).max(axis=1)).all(),
        f"{reach}, a sliver of any range; a mean in pixels of 0 to 255 needs --scale 1",
    )

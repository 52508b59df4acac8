"""A user's batch: raw pixels, or the input of the network that a model was made from."""

import warnings
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from bitvgg_golden import BitvggError, Input, Model
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.model import identity_table
from bitvgg_golden.reference import input_codes

from .batch_ranges import range_problem
from .conventions import InputRange, has_picture_shape

MAX_BATCH_BYTES = 2**31


def load_batch(path: str | Path) -> Array:
    """At least one input, along the first axis, of real numbers with no NaN. Nothing is ever unpickled."""
    if not Path(path).is_file():
        raise BitvggError(f"cannot read {path}: it is not a file")
    if Path(path).stat().st_size > MAX_BATCH_BYTES:
        raise BitvggError(f"{path} is over the limit of 2 GiB for a batch; split it")
    try:
        # Mapping compares the header with the file's length before anything is allocated.
        stored = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise BitvggError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise BitvggError(
            f"{path} is not a whole .npy file of numbers; write one array with numpy.save"
        ) from None
    if not stored.ndim or not stored.size:
        raise BitvggError(f"{path} has shape {stored.shape}, which holds no batch of inputs")
    _check_numbers(stored, str(path))
    return np.array(stored, stored.dtype.newbyteorder("="), order="C")


def _check_numbers(values: Array, name: str) -> None:
    if values.dtype.kind not in "biuf":
        raise BitvggError(f"{name} holds {values.dtype} values, not real numbers")
    if values.dtype.kind == "f" and values.size and np.isnan(values.min()):
        raise BitvggError(f"{name} holds NaN, first in input {np.isnan(values).argmax() // values[0].size}")


def takes_pictures(model: Model) -> bool:
    return model.source_input is None or model.source_input.is_picture


def why_no_picture(model: Model) -> str:
    """For a model that takes numbers: their range, and how an imported one could come to take pixels."""
    assert model.source_input
    known, shape = InputRange.of(model.source_input), model.input_shape
    may_be_one = model.outputs and (shape[0] == 1 or has_picture_shape(shape))
    return f"the model takes {known}, not pictures" + f"; if they are, {known.advice(shape)}" * bool(
        may_be_one
    )


def to_images(model: Model, batch: Array) -> Array:
    """`batch` as the uint8 images that `predict` and `make_vectors` take.

    If no pixel gives an input code, this warns and takes the nearest. `Backend.run` is exact even then.
    """
    images, missed = _nearest_images(model, batch)
    if missed:
        warnings.warn(
            f"{missed:,} of {images.size:,} values have an input code that no pixel gives, and became the"
            " nearest that one does; `run` takes them exactly",
            stacklevel=2,
        )
    return images


def exact_images(model: Model, batch: Array) -> tuple[Model, Array]:
    """A model and its input bytes that give the batch's own codes. It is `model` itself where that can."""
    images, missed = _nearest_images(model, batch)
    return (on_codes(model), batch_codes(model, batch)) if missed else (model, images)


def on_codes(model: Model) -> Model:
    """The same network, with input codes for its input bytes."""
    return replace(model, input_table=identity_table(model.input_shape[2]).clip(0, model.maps[0].top_code))


def batch_codes(model: Model, batch: Array) -> Array:
    """The codes that the model's first layer reads."""
    if (pixels := _pixels(model, batch)) is not None:
        return input_codes(model, pixels)
    source = model.source_input
    assert source
    _check_shape(model, batch, source.shape)
    if _is_int8_network(model) and batch.dtype.kind != "f":
        if batch.dtype != np.int8:
            raise BitvggError(f"{batch.dtype} values may be real or quantized; {_wanted(model)}")
        return source.as_maps(batch.view(np.uint8) ^ np.uint8(128), model.input_shape)
    if batch.dtype == np.uint8 and source.is_picture and source.dtype != "uint8":
        raise _misfit(model, batch)
    with np.errstate(all="ignore"):
        values = batch.astype(source.dtype)
    if source.dtype != "float32" and not np.array_equal(values, batch):
        raise BitvggError(f"the batch has values that {source.dtype} does not hold; {_wanted(model)}")
    if source.dtype == "float32":
        _check_range(source, model.input_table, model.input_shape, values)
    return source.codes(values, model.input_shape)


def _check_range(source: Input, table: Array, shape: Shape, batch: Array) -> None:
    if problem := range_problem(source, table, shape, batch):
        pixels = ", or give uint8 pixels" * source.is_picture
        raise BitvggError(f"{problem}; scale it as the network's training data were{pixels}")


def _nearest_images(model: Model, batch: Array) -> tuple[Array, int]:
    """The model's input bytes, and how many of them give only the nearest code to the right one."""
    if (pixels := _pixels(model, batch)) is not None:
        return pixels, 0
    codes = batch_codes(model, batch)
    # Channels mostly share their table, and a vector may have thousands.
    rows, row_of = np.unique(model.input_table, axis=0, return_inverse=True)
    inverse = np.array([abs(row - np.arange(256)[:, None]).argmin(axis=1) for row in rows], np.uint8)
    is_missed = np.take_along_axis(rows, inverse, axis=1) != np.arange(256)
    return inverse[row_of.ravel(), codes], int(np.count_nonzero(is_missed[row_of.ravel(), codes]))


def _pixels(model: Model, batch: Array) -> Array | None:
    """The model's input bytes, if they follow from `batch` without its `source_input`."""
    if not isinstance(batch, np.ndarray) or not batch.ndim:
        raise BitvggError(f"the batch must be a NumPy array; {_wanted(model)}")
    _check_numbers(batch, "the batch")
    height, width, channels = shape = model.input_shape
    is_grey = channels == 1 and takes_pictures(model) and batch.shape[1:] == (height, width)
    if batch.dtype == np.uint8 and (batch.shape[1:] == shape or is_grey):
        if _may_be_pixels_for_numbers(model):
            raise BitvggError(f"the batch looks like pixels, but {why_no_picture(model)}")
        return batch.reshape(len(batch), *shape)
    if model.source_input:
        return None
    # The exported graph takes pixel/255 with the channels first, and rounds it back to a pixel.
    if batch.dtype.kind != "f":
        raise _misfit(model, batch)
    _check_shape(model, batch, (channels, height, width))
    unit = Input((channels, height, width), InputRange.even(0, 1).thresholds, channels_first=True)
    _check_range(unit, identity_table(channels), shape, batch)
    if batch.size and not -0.5 < 255 * float(batch.min()) <= 255 * float(batch.max()) < 255.5:
        warnings.warn("the model takes pixel/255, so values outside 0 to 1 are clamped", stacklevel=2)
    pixels = np.rint(batch.clip(0, 1).astype(np.float32) * np.float32(255)).astype(np.uint8)
    return np.ascontiguousarray(np.moveaxis(pixels.reshape(len(batch), channels, height, width), 1, -1))


def _may_be_pixels_for_numbers(model: Model) -> bool:
    """Whether bytes of its input's shape are likelier a picture than its own codes."""
    source, shape = model.source_input, model.input_shape
    if not source or source.is_picture or source.dtype == "uint8" or not has_picture_shape(shape):
        return False
    return shape[2] == 3 or bool(InputRange.of(source).close_conventions(1))


def _is_int8_network(model: Model) -> bool:
    """Whether it is int8 from end to end, so that an int8 batch is an input that is quantized already."""
    source = model.source_input
    is_quantized = source and source.dtype == "float32" and source.thresholds.shape == (1, 255)
    return bool(is_quantized) and all(output.dtype == "int8" for output in model.results)


def _check_shape(model: Model, batch: Array, shape: Shape) -> None:
    """Axes of one change nothing."""
    if [side for side in batch.shape[1:] if side != 1] != [side for side in shape if side != 1]:
        raise _misfit(model, batch)


def _misfit(model: Model, batch: Array) -> BitvggError:
    return BitvggError(f"the batch is {batch.dtype} of shape {batch.shape}; {_wanted(model)}")


def _wanted(model: Model) -> str:
    def batch_of(shape: Shape) -> str:
        return f"({', '.join(map(str, ('n', *shape)))})"

    source, (height, width, channels) = model.source_input, model.input_shape
    if source:
        own = f"{source.dtype}{' or int8' * _is_int8_network(model)} of shape {batch_of(source.shape)}"
    else:
        own = f"float32 pixel/255 of shape {batch_of((channels, height, width))}"
    return f"give {own}" + f", or uint8 pixels of shape {batch_of(model.input_shape)}" * takes_pictures(model)

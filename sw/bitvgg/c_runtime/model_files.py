"""A model's header and source: its executable, and what a program needs to feed it and to read it."""

import math
import zlib

import numpy as np

from bitvgg_golden import Model, predict
from bitvgg_golden.maps import Array
from bitvgg_target.executable import Executable
from bitvgg_target.registers import aligned

from ..batches import takes_pictures
from ..model_kinds import why_no_classifier
from ..outputs import has_independent_labels, listed
from . import c_text

# A test image with no period, which C makes in one line: the top byte of a square, modulo 2^32.
_PATTERN_FACTOR = 2654435761
_BYTES_A_LINE = 26


def model_header(model: Model, executable: Executable, file_bytes: int, name: str, source: str) -> str:
    """`name` starts every identifier. `source` and the model's own names are only ever string literals."""
    prefix, program, (rows, columns, channels) = f"{name.upper()}_", executable.untraced, model.input_shape
    outputs = listed(predict(model, _pattern(model)))
    fixed = sum(aligned(len(part)) for part in (executable.setup.code, program.code, executable.constants))
    slot = aligned(rows * columns * channels) + program.output_bytes
    lines = ["#include <stdint.h>", "", "#ifdef __cplusplus", 'extern "C" {', "#endif"]

    def group(comment: str, values: dict[str, int | str], *declarations: str) -> None:
        lines.extend(["", f"/* {comment} */", *c_text.defines(prefix, values), *declarations])

    group(
        "The executable, and the memory that bitvgg_load needs for its outputs.",
        {
            "SOURCE": c_text.string(source),
            "HASH": c_text.string(executable.model_hash),
            "ENGINE": c_text.string(executable.config.name),
            "CYCLES": program.cycles,
            "EXECUTABLE_BYTES": file_bytes,
            "MEMORY_BYTES(slots)": f"({fixed + program.scratch_bytes}u + {slot}u * (slots))",
        },
        f"extern const uint8_t {name}_executable[{prefix}EXECUTABLE_BYTES];",
    )
    group(
        "An input is rows, then columns, then channels.",
        {
            "INPUT_ROWS": rows,
            "INPUT_COLUMNS": columns,
            "INPUT_CHANNELS": channels,
            "INPUT_BYTES": rows * columns * channels,
            "INPUT_IS_PIXELS": int(takes_pictures(model)),
        },
    )
    if (thresholds := _thresholds(model)) is not None:
        group(
            "A real value's byte is how many thresholds it reaches, in row (channel % THRESHOLD_ROWS).",
            {"THRESHOLD_ROWS": len(thresholds), "THRESHOLDS": thresholds.shape[1]},
            f"extern const double {name}_thresholds[{prefix}THRESHOLD_ROWS][{prefix}THRESHOLDS];",
        )
    about = (
        "The engine's outputs. The source network's tail is left to you." if model.tail else "The outputs."
    )
    group(about, {"OUTPUTS": len(outputs), "LARGEST_OUTPUT_BYTES": max(a.nbytes for a in outputs)})
    for index, (output, values) in enumerate(zip(model.results, outputs, strict=True)):
        sides = dict(zip(("ROWS", "COLUMNS", "CHANNELS"), (1, 1, *values.shape[1:])[-3:], strict=True))
        facts: dict[str, int | str] = {
            "NAME": c_text.string(output.name),
            **sides,
            "VALUES": values.size,
            "FIRST_CHANNEL": output.first_channel,
            "ZERO": f"({c_text.number(output.zero)})",
            "SCALE": f"({c_text.number(output.scale)})",
        }
        group(
            "The source network's output is (value - ZERO) * SCALE, from FIRST_CHANNEL on.",
            {f"OUTPUT{index}_{key}": value for key, value in facts.items()},
            f"typedef {values.dtype.name}_t {name}_output{index}[{prefix}OUTPUT{index}_VALUES];",
        )
    group(
        "The classes are the channels of output 0, and their names are UTF-8.",
        {"CLASSES": len(model.class_names)},
        *[f"extern const char *const {name}_class_names[{prefix}CLASSES];"] * bool(model.class_names),
    )
    is_classifier, has_labels = not why_no_classifier(model), has_independent_labels(model)
    group(
        "The answer is the class of the greatest value, or every label above EVEN_ODDS, or neither.",
        {
            "PICKS_ONE_CLASS": int(is_classifier and not has_labels),
            "PICKS_LABELS": int(is_classifier and has_labels),
            **({"EVEN_ODDS": f"({c_text.number(model.results[0].even_odds or 0)})"} if has_labels else {}),
        },
    )
    crc = zlib.crc32(b"".join(values.astype(values.dtype.newbyteorder("<")).tobytes() for values in outputs))
    group(
        "A test image, and the CRC-32 of the golden model's outputs for it, little-endian and in order.",
        {
            "PATTERN(place)": f"(uint8_t)((uint32_t)(place) * (uint32_t)(place) * {_PATTERN_FACTOR}u >> 24)",
            "PATTERN_CRC": f"{crc:#010x}u",
        },
    )
    lines += ["", "#ifdef __cplusplus", "}", "#endif"]
    return c_text.header(f"{prefix}H", "One compiled model.", lines)


def model_source(model: Model, data: bytes, name: str) -> str:
    prefix, lines = f"{name.upper()}_", [f'#include "{name}.h"']

    def array(declaration: str, rows: list[str]) -> None:
        lines.extend(["", f"{declaration} = {{", *(f"  {row}," for row in rows), "};"])

    if model.class_names:
        array(
            f"const char *const {name}_class_names[{prefix}CLASSES]", [*map(c_text.string, model.class_names)]
        )
    if (thresholds := _thresholds(model)) is not None:
        lines += ["", "#include <math.h>"]
        array(
            f"const double {name}_thresholds[{prefix}THRESHOLD_ROWS][{prefix}THRESHOLDS]",
            [f"{{{', '.join(map(c_text.number, row))}}}" for row in thresholds.tolist()],
        )
    array(
        f"const uint8_t {name}_executable[{prefix}EXECUTABLE_BYTES]",
        [
            ",".join(map(str, data[start : start + _BYTES_A_LINE]))
            for start in range(0, len(data), _BYTES_A_LINE)
        ],
    )
    return "\n".join([*lines, ""])


def _pattern(model: Model) -> Array:
    places = np.arange(math.prod(model.input_shape), dtype=np.uint32)
    return (
        (places * places * np.uint32(_PATTERN_FACTOR) >> 24).astype(np.uint8).reshape(1, *model.input_shape)
    )


def _thresholds(model: Model) -> Array | None:
    """Those that make the input's bytes, if they are no pixels."""
    source = model.source_input
    return source.thresholds if source and not source.is_picture and source.thresholds.size else None

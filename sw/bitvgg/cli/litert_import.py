"""`bitvgg import` of a `.tflite` file, checked against LiteRT's reference kernels."""

import argparse
from typing import Any

from bitvgg_golden import BitvggError, Model, save_model
from bitvgg_golden.maps import Array

from ..batches import takes_pictures
from ..data.checks import checking_set, holds_pictures
from .printing import Outcome, dimensions


def run(args: argparse.Namespace, batch: Array | None) -> Outcome:
    from ..litert.edges import InputOptions
    from ..litert.graph import load_graph
    from ..litert.importer import convert

    if args.data and args.inputs:
        raise BitvggError("give --data or --inputs, not both")
    options = InputOptions(args.scale, args.mean, args.std, args.input_shape, holds_pictures(args.data))
    conversion = convert(load_graph(args.graph), options, args.classes)
    model, split, tests = checking_set(conversion.model, args.data, args.limit, renames=not args.classes)
    agreement = conversion.check(tests if args.data else batch)
    if not agreement.problem:
        save_model(model, args.output)

    count, problem = len(agreement.outputs), agreement.problem
    data: dict[str, Any] = {
        "passed": not problem,
        "file": None if problem else str(args.output),
        "input_shape": model.input_shape,
        "is_picture": takes_pictures(model),
        "layers": [{"kind": layer.kind} for layer in model.layers],
        "outputs": [
            {
                "name": output.name,
                "shape": output.shape,
                "scale": tensor.scale,
                "zero_point": tensor.zero_code - 128,
            }
            for output, tensor in zip(model.results, conversion.results, strict=True)
        ],
        "dropped": [operator.kind for operator in conversion.dropped],
        "score_scale": model.score_scale,
        "images": count,
        "agreement": 100 * float((agreement.outputs == agreement.reference_outputs).all(axis=1).mean()),
        "values": agreement.values,
        "mismatches": agreement.mismatches,
    }
    if split:
        for key, codes in (("accuracy", agreement.outputs), ("litert_accuracy", agreement.reference_outputs)):
            data[key] = split.accuracy(conversion.classes(codes))
    lines = _lines(
        model, data, options.normalises, "test" if args.data else "given" if args.inputs else "generated"
    )
    lines.append(f"Nothing was written: {problem}" if problem else f"Wrote {args.output}")
    return Outcome(data, "\n".join(lines), not problem)


def _lines(model: Model, data: dict[str, Any], normalises: bool, origin: str) -> list[str]:
    if not data["is_picture"]:
        meaning = "no picture, so give it to `bitvgg run`; --input-shape H,W,C makes it one"
    elif normalises:
        meaning = "a picture, which the graph takes as (pixel × scale − mean) / std"
    else:
        meaning = "a picture, whose 0 to 255 spans the int8 range; --scale, --mean and --std change that"
    lines = [f"Input {dimensions(model.input_shape)}: {meaning}", f"Layers: {', '.join(model.layer_names)}"]
    if data["dropped"]:
        lines.append(f"Dropped the final {', '.join(data['dropped'])}; the output is the int8 tensor before")
    lines += [
        f"Output {output['name']}: int8, of scale {output['scale']:.9g} and zero point {output['zero_point']}"
        for output in data["outputs"]
    ]
    lines.append(
        f"Layer by layer against LiteRT's reference kernels: {data['mismatches']:,} mismatches in"
        f" {data['values']:,} values, on {data['images']:,} {origin} inputs"
    )
    if "accuracy" in data:
        lines.append(f"Accuracy: {data['accuracy']:.2f}%; LiteRT's: {data['litert_accuracy']:.2f}%")
    return lines

"""`bitvgg import` of a quantized ONNX graph, checked against qonnx's executor."""

import argparse
from typing import TYPE_CHECKING, Any

from bitvgg_golden import save_model
from bitvgg_golden.maps import Array

from ..batches import takes_pictures
from ..data.checks import checking_set, holds_pictures
from .printing import Outcome, dimensions

if TYPE_CHECKING:
    from ..qonnx.agreement import Agreement


def run(args: argparse.Namespace, batch: Array | None) -> Outcome:
    from ..qonnx.importer import convert
    from ..qonnx.input_plan import InputOptions
    from ..qonnx.loading import load_graph

    options = InputOptions(
        args.scale, args.mean, args.std, args.input_shape, batch, holds_pictures(args.data)
    )
    conversion = convert(load_graph(args.graph), options, args.classes)
    model, split, tests = checking_set(conversion.model, args.data, args.limit, renames=not args.classes)
    agreement = conversion.check(tests if args.data else batch)
    if not agreement.problem:
        save_model(model, args.output)

    data: dict[str, Any] = {
        "passed": not agreement.problem,
        "file": None if agreement.problem else str(args.output),
        "input_shape": model.input_shape,
        "is_picture": takes_pictures(model),
        "layers": [{"kind": layer.kind} for layer in model.layers],
        "outputs": [{"name": port.name, "shape": port.shape, "scale": port.scale} for port in model.results],
        "notes": conversion.notes,
        "score_scale": model.score_scale,
        "images": agreement.inputs,
        "agreement": agreement.percent,
        "ties": agreement.ties,
        "largest_difference": agreement.largest_difference,
        "values": agreement.values,
        "rounded": agreement.rounded,
        "mismatches": agreement.mismatches,
    }
    inputs = "test inputs" if args.data else "given inputs" if args.inputs else "generated inputs"
    lines = [
        f"Input {dimensions(model.input_shape)}, then {', '.join(model.layer_names)}",
        *conversion.notes,
        *_verdict(agreement, inputs),
        f"The output counts in steps of {model.score_scale:.3g}; values closer than that may tie",
    ]
    if split:
        data["accuracy"] = split.accuracy(agreement.model_predictions)
        data["executor_accuracy"] = split.accuracy(agreement.graph_predictions)
        lines.append(f"Accuracy: {data['accuracy']:.2f}%; qonnx's executor: {data['executor_accuracy']:.2f}%")
    lines.append(f"Nothing was written: {agreement.problem}" if agreement.problem else f"Wrote {args.output}")
    return Outcome(data, "\n".join(lines), not agreement.problem)


def _verdict(agreement: "Agreement", inputs: str) -> list[str]:
    lines = [
        f"Layer by layer, on {agreement.inputs:,} {inputs}: {agreement.mismatches:,} mismatches in"
        f" {agreement.values:,} values; {agreement.rounded:,} differ where a sum lies within float32"
        " rounding of a threshold"
    ]
    if not agreement.varies:
        return [*lines, "The graph's output never changed, so whole runs show nothing; give varied --inputs"]
    if agreement.percent is not None:
        lines.append(
            f"Agreement with qonnx's executor: {agreement.percent:.2f}%"
            f" ({agreement.same_predictions:,} of {agreement.inputs:,} predictions)"
            + f"; in {agreement.ties:,} of the others, the two classes' scores tie"
            * bool(agreement.ties)
        )
    difference, largest = agreement.largest_difference, agreement.largest_output
    return [*lines, f"Whole runs differ by at most {difference:.3g}, in outputs of up to {largest:.3g}"]

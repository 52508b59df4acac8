"""`bitvgg train`: train a network and export it."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.wording import counted

from ..model_kinds import check_classifier, is_detector, is_imported_detector
from ..shipped import load_model
from ..training.inputs import default_recipe
from ..training.recipe import DropoutKind, NormalizationKind, Recipe, load_recipe, preset_paths
from ..training.restored.heads import with_first_output
from .arguments import positive_int
from .printing import Outcome, table, warn
from .scores import class_table, score_line

if TYPE_CHECKING:
    from ..training.run import TrainingResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="D",
        help="a data set's folder, a .npz file, or labelled photographs for a detector",
    )
    add_run_arguments(parser)
    parser.add_argument(
        "--net", metavar="NAME|FILE", help=f"a TOML recipe, or one of {', '.join(preset_paths())}"
    )
    parser.add_argument("--from", dest="start", metavar="MODEL", help="fine-tune this model")
    overrides = parser.add_argument_group("settings that override the recipe")
    overrides.add_argument("--dropout", type=str.lower, choices=get_args(DropoutKind))
    overrides.add_argument("--normalization", type=str.lower, choices=get_args(NormalizationKind))
    overrides.add_argument("--bits", type=int, choices=(1, 2, 4, 8), help="of every activation")
    overrides.add_argument("--epochs", type=positive_int, metavar="N")
    overrides.add_argument("--limit", type=positive_int, metavar="N", help="use only N training images")
    overrides.add_argument("--seed", type=int, metavar="N")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--restart", action="store_true", help="replace the run in DIR instead of resuming it"
    )
    parser.add_argument(
        "--test-limit", type=positive_int, metavar="N", help="test on the first N images only"
    )


def run(args: argparse.Namespace) -> Outcome:
    if args.start and args.bits:
        raise BitvggError("--bits cannot change the model given with --from")
    start = start_from(load_model(args.start)) if args.start else None
    detects = start is not None and is_detector(start)
    net = args.net or ("detector" if detects else None)
    recipe = (load_recipe(net) if net else default_recipe(args.data)).changed(
        network=given(normalization=args.normalization, bits=args.bits),
        dropout=given(kind=args.dropout),
        training=given(epochs=args.epochs, limit=args.limit, seed=args.seed),
    )
    if start is not None and detects != bool(recipe.detector):
        found, wanted = ("detector", "classifier") if detects else ("classifier", "detector")
        raise BitvggError(f"--from names a {found}, but --net is the recipe of a {wanted}")
    if recipe.detector:
        return _run_detector(args, recipe, start)
    # Imported late, because torch takes seconds to load and mistakes should not wait for it.
    from ..training.run import train
    from ..training.run_folder import MODEL_FILE, RunFolder

    with RunFolder(args.output) as folder:
        result = train(
            recipe, args.data, folder, start=start, restart=args.restart, test_limit=args.test_limit
        )
    return Outcome(*export_report(result, args.output / MODEL_FILE))


def start_from(model: Model) -> Model:
    """The part of it that training can go on with."""
    if is_imported_detector(model):
        raise BitvggError("an imported detector cannot be fine-tuned, because its loss is not known")
    if not is_detector(model):
        check_classifier(model, of_pictures=False)
    if len(model.outputs) > 1 or model.tail:
        warn(f"note: only the output {model.outputs[0].name!r} is kept, as the engine gives it")
    return with_first_output(model)


def export_report(result: "TrainingResult", path: Path) -> tuple[dict[str, Any], str]:
    exported = result.export
    data = {
        "model": exported and str(path),
        "validation_accuracy": result.validation_accuracy,
        "test_images": result.test_images,
        "torch_accuracy": result.torch_accuracy,
        "golden_accuracy": result.golden_accuracy,
        "disagreements": result.disagreements,
        "differing_codes": exported and exported.differing,
    }
    if exported is None:
        accuracy = f"PyTorch: {result.torch_accuracy:.2f}% of {counted(result.test_images, 'test image')}."
        return data, f"Float weights do not run on the engine, so no model was exported.\n{accuracy}"
    row = [result.test_images, f"{result.torch_accuracy:.2f}%", f"{result.golden_accuracy:.2f}%"]
    return (
        data,
        f"Wrote {path}. Its integer maps differ from float64 at {exported.differing:,}"
        f" of {exported.reachable:,} reachable accumulator values.\n"
        + table(
            ["test images", "PyTorch", "golden", "classified differently"], [[*row, result.disagreements]]
        ),
    )


def _run_detector(args: argparse.Namespace, recipe: Recipe, start: Model | None) -> Outcome:
    from ..training.detector.run import SHEET_FILE, train_detector
    from ..training.run_folder import MODEL_FILE, RunFolder

    with RunFolder(args.output, [SHEET_FILE]) as folder:
        result = train_detector(
            recipe, args.data, folder, warn, start=start, restart=args.restart, test_limit=args.test_limit
        )
    path, sheet, head = args.output / MODEL_FILE, args.output / SHEET_FILE, result.head
    data = {"model": str(path), "sheet": str(sheet), **asdict(head), "split_scores": result.scores}
    lines = [f"Wrote {path}, with the threshold {head.threshold}, and its results in {sheet}."]
    for split, score in result.scores.items():
        lines += [f"\nGolden model on {split}, {score_line(score)}", class_table(score)]
    return Outcome(data, "\n".join(lines))


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}

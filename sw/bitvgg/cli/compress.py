"""`bitvgg compress`: take a classifier to fewer bits, within a budget of cycles."""

import argparse
from pathlib import Path
from typing import get_args

from bitvgg_target.config import named_config

from ..compiler.estimate import Estimate
from ..compression.recipe import EPOCHS, fine_tuning_recipe
from ..model_kinds import check_classifier
from ..shipped import load_model
from ..training.recipe import DropoutKind
from .arguments import add_config_argument, add_model_argument, positive_int, whole_number
from .printing import Outcome, table
from .train import add_run_arguments, export_report, given, start_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "--data", type=Path, required=True, metavar="D", help="a data set's folder or .npz file"
    )
    parser.add_argument(
        "--cycles", type=positive_int, required=True, metavar="N", help="the most that one input may take"
    )
    add_config_argument(parser)
    add_run_arguments(parser)
    parser.add_argument(
        "--epochs", type=positive_int, metavar="N", help=f"of fine-tuning (default: {EPOCHS})"
    )
    parser.add_argument("--dropout", type=str.lower, choices=get_args(DropoutKind), help="default: cfar")
    parser.add_argument("--limit", type=positive_int, metavar="N", help="use only N training images")
    parser.add_argument("--seed", type=whole_number, metavar="N")


def run(args: argparse.Namespace) -> Outcome:
    model, config = load_model(args.model), named_config(args.config)
    check_classifier(model, of_pictures=False)
    model = start_from(model)
    recipe = fine_tuning_recipe(model).changed(
        dropout=given(kind=args.dropout), training=given(epochs=args.epochs, limit=args.limit, seed=args.seed)
    )
    # Imported late, because torch takes seconds to load and mistakes should not wait for it.
    from ..compression.plot import PLOT_FILE
    from ..compression.run import compress
    from ..training.run_folder import MODEL_FILE, RunFolder

    with RunFolder(args.output, [PLOT_FILE]) as folder:
        done = compress(
            model,
            args.data,
            args.cycles,
            config,
            recipe,
            folder,
            restart=args.restart,
            test_limit=args.test_limit,
        )
    path, plot, result = args.output / MODEL_FILE, args.output / PLOT_FILE, done.result
    accuracy = result.golden_accuracy if result else done.original_accuracy
    data = {
        "model": str(path),
        "plot": str(plot),
        "config": config.name,
        "cycles": done.after.cycles,
        "original_cycles": done.before.cycles,
        "accuracy": accuracy,
        "original_accuracy": done.original_accuracy,
        "test_images": done.test_images,
        "epoch": done.epoch,
        "layers": [
            {"name": layer.name, "weight_bits": layer.weight_bits, "bits": layer.bits, "cycles": layer.cycles}
            for layer in done.after.layers
        ],
    }
    if result is None:
        text = (
            f"The model already takes {done.before.cycles:,} predicted cycles on {config.name}, so {path} is"
            f" the same model. It gets {accuracy:.2f}% of the test images right."
        )
        return Outcome(data, text)
    figures, report = export_report(result, path)
    summary = (
        f"Predicted on {config.name}: {done.after.cycles:,} cycles at {accuracy:.2f}%, from"
        f" {done.before.cycles:,} at {done.original_accuracy:.2f}%. It is the network after epoch"
        f" {done.epoch}, the best on the validation images; see {plot}."
    )
    return Outcome({**data, **figures}, "\n\n".join([_layer_table(done.before, done.after), report, summary]))


def _layer_table(before: Estimate, after: Estimate) -> str:
    def change(old: int, new: int) -> str:
        return f"{old:,} → {new:,}" if old != new else f"{new:,}" if new else ""

    rows = [
        [
            new.name,
            change(old.weight_bits, new.weight_bits),
            change(old.bits, new.bits),
            change(old.cycles, new.cycles),
        ]
        for old, new in zip(before.layers, after.layers, strict=True)
    ]
    return table(["layer", "weight bits", "bits", "cycles"], rows)

"""`bitvgg info`: a model's layers, and what each is predicted to cost."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Shape
from bitvgg_target.board import named_board
from bitvgg_target.config import named_config
from bitvgg_target.ecp5_board import DEFAULT_ECP5_CONFIG, is_ecp5_board, named_ecp5_board
from bitvgg_target.memory_timing import ZYNQ_DDR

from ..compiler.estimate import LayerCost, estimate
from ..heads import ImportedHead
from ..model_kinds import is_imported_detector
from ..shipped import load_model
from ..tails import tail_note, tail_operators
from .arguments import DEFAULT_CONFIG, add_board_argument, add_config_argument, positive_int
from .printing import Outcome, dimensions, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("model", nargs="?", metavar="MODEL", help="a .bvgg file or a shipped model's name")
    source.add_argument(
        "--net", metavar="NAME|FILE", help="size a training recipe instead, before training it"
    )
    parser.add_argument(
        "--input", type=_shape, metavar="HxWxC", help="with --net (default: the recipe's size, or 32x32x3)"
    )
    parser.add_argument("--classes", type=positive_int, help="with --net (default: 10)")
    add_config_argument(parser, default=None)
    add_board_argument(parser, with_ecp5=True)
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw where the cycles go")


def run(args: argparse.Namespace) -> Outcome:
    if args.model and (args.input or args.classes):
        raise BitvggError("--input and --classes go with --net: a trained model has its own")
    model = _from_recipe(args) if args.net else load_model(args.model)
    if is_ecp5_board(args.board):
        board = named_ecp5_board(args.board)
        memory, mhz, on_board = board.memory, board.clock_mhz, f" with the SDRAM of the {board.name}"
        args.config = args.config or DEFAULT_ECP5_CONFIG
    else:
        memory, mhz, on_board = ZYNQ_DDR, named_board(args.board).clock_mhz, ""
        args.config = args.config or DEFAULT_CONFIG
    config = named_config(args.config)
    cost = estimate(model, config, memory)
    if args.plot:
        from ..measurement.cycle_plot import plot_cycles

        plot_cycles(cost, f"{Path(args.model or args.net).stem} on {args.config}", args.plot)
    data = {
        "input_shape": model.input_shape,
        "class_names": model.class_names,
        "preprocessing": model.preprocessing,
        "head": None,
        "config": args.config,
        "clock_mhz": mhz,
        "layers": [{**asdict(layer), "limit": layer.limit} for layer in cost.layers],
        "weights": sum(layer.weights for layer in cost.layers),
        "macs": sum(layer.macs for layer in cost.layers),
        "predicted_cycles": cost.cycles,
        "predicted_load_cycles": cost.load_cycles,
        "peak_cycles": cost.peak_cycles,
        "tiles": cost.tiles,
        "resident_tiles": cost.resident_tiles,
        "tail": tail_operators(model),
    }
    header = ["layer", "output", "bits", "weights", "weight bits", "MACs", "cycles", "lane use", "limited by"]
    rows = [["input", dimensions(model.input_shape), model.input_bits, *[""] * 6], *map(_row, cost.layers)]
    rows.append(["total", "", "", data["weights"], "", data["macs"], cost.cycles, "", ""])
    summary = (
        f"Predicted on {args.config}{on_board}: {cost.cycles:,} cycles an image,"
        f" {cost.cycles / mhz:,.1f} µs at {mhz:g} MHz.\n"
        f"{cost.resident_tiles:,} of {cost.tiles:,} weight tiles stay on chip (room for"
        f" {config.weight_depth:,}); loading them takes {cost.load_cycles:,} cycles, once."
    )
    if is_imported_detector(model):
        head = ImportedHead.of(model)
        data["head"], summary = head.kind, f"{head}.\n{summary}"
    return Outcome(data, f"{table(header, rows)}\n\n{summary}{tail_note(model)}")


def _row(layer: LayerCost) -> list[object]:
    work = [layer.weights, layer.weight_bits, layer.macs] if layer.weights else [""] * 3
    use = f"{layer.lane_use:8.0%}" if layer.weights else ""
    return [layer.name, dimensions(layer.shape), layer.bits, *work, layer.cycles or "", use, layer.limit]


def _from_recipe(args: argparse.Namespace) -> Model:
    from ..training.outline import outline
    from ..training.recipe import load_recipe

    recipe = load_recipe(args.net)
    if recipe.detector:
        from ..training.detector.network import untrained_detector

        if args.input and args.input[2] != 3:
            raise BitvggError("a detector's input has three channels")
        sized = recipe.changed(network={"input_size": args.input[:2]}) if args.input else recipe
        return untrained_detector(sized, args.classes)
    network = recipe.network
    if network.weights != "binary":
        raise BitvggError(f"{args.net} has {network.weights} weights; the engine runs only integer ones")
    shape = args.input or (*(network.input_size or (32, 32)), 3)
    return outline(network, shape, args.classes or 10)


def _shape(text: str) -> Shape:
    if not re.fullmatch(r"\d+([xX×,]\d+){2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not height x width x channels, such as 32x32x3")
    return tuple(map(int, re.findall(r"\d+", text)))

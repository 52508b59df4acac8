"""`bitvgg run`: the outputs for a batch of inputs, as the source network gives them."""

import argparse
from pathlib import Path

from bitvgg_golden.files import check_writable

from ..batches import load_batch
from ..output_files import check_output_file, save_outputs
from ..outputs import listed
from ..progress import progress_bar
from ..shipped import load_model
from ..tails import final_names
from .arguments import add_model_argument
from .backend_options import add_backend_arguments, backend_from, images_per_call
from .printing import Outcome, dimensions, library_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add = parser.add_argument
    add(
        "inputs",
        type=Path,
        metavar="X.npy",
        help="uint8 pixels in N×H×W×C, or the source network's own input",
    )
    add("-o", "--output", type=Path, required=True, metavar="Y.npy", help="or Y.npz, for several outputs")
    add_backend_arguments(parser)


def run(args: argparse.Namespace) -> Outcome:
    model, batch = load_model(args.model), load_batch(args.inputs)
    check_writable(args.output)
    check_output_file(final_names(model), args.output)
    with (
        library_warnings(),
        backend_from(args, model) as backend,
        progress_bar(total=len(batch), unit="input", delay=1, leave=False) as progress,
    ):
        results = listed(backend.run(batch, per_call=images_per_call(args.backend), progress=progress.update))
    outputs = dict(zip(final_names(model), results, strict=True))
    save_outputs(outputs, args.output)
    forms = [
        {"name": name, "dtype": array.dtype.name, "shape": array.shape} for name, array in outputs.items()
    ]
    described = "; ".join(
        f"{array.dtype} {dimensions(array.shape)}, named {name!r}" for name, array in outputs.items()
    )
    return Outcome(
        {"file": str(args.output), "backend": args.backend, "inputs": len(batch), "outputs": forms},
        f"Wrote {args.output} from {args.backend}: {described}",
    )

"""`bitvgg vectors`: inputs with every layer's golden output."""

import argparse
from pathlib import Path

from bitvgg_golden import BitvggError, Model, make_vectors, save_vectors
from bitvgg_golden.files import check_writable
from bitvgg_golden.maps import Array
from bitvgg_golden.vectors import check_vector_count
from bitvgg_golden.wording import counted

from ..batches import load_batch, to_images
from ..compiler import refusals
from ..data.checks import data_images
from ..progress import progress_bar
from ..samples import sample_images
from ..shipped import load_model
from ..tails import tail_note, tail_operators
from .arguments import add_model_argument, positive_int, whole_number
from .printing import Outcome, library_warnings, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--data",
        type=Path,
        help="take the first images of this test split (default: photographs and extremes)",
    )
    source.add_argument(
        "--inputs", type=Path, metavar="X.npy", help="take the first of a batch, as `run` reads it"
    )
    parser.add_argument(
        "-n", type=positive_int, default=8, dest="count", metavar="N", help="images (default: 8)"
    )
    parser.add_argument("--seed", type=whole_number, help="for the random images (default: 0)")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")


def run(args: argparse.Namespace) -> Outcome:
    model = load_model(args.model)
    check_writable(args.output)
    refused = [str(refusal) for refusal in refusals(model)]
    for reason in refused:
        warn(f"warning: the engine refuses {reason}")
    try:
        images = _images(args, model)
        with progress_bar(total=len(images), unit="image", delay=2, leave=False) as progress:
            vectors = make_vectors(model, images, progress=progress.update)
    except MemoryError as error:
        raise BitvggError(
            f"out of memory for the vectors of {counted(args.count, 'image')}; lower -n"
        ) from error
    save_vectors(vectors, args.output)
    return Outcome(
        {
            "file": str(args.output),
            "images": len(images),
            "layers": len(model.layers),
            "model_hash": vectors.model_hash,
            "refusals": refused,
            "tail": tail_operators(model),
        },
        f"Wrote {args.output}: {counted(len(images), 'image')}, {counted(len(model.layers), 'layer')}"
        + tail_note(model),
    )


def _images(args: argparse.Namespace, model: Model) -> Array:
    if not (args.data or args.inputs):
        check_vector_count(model, args.count)
        return sample_images(model, args.count, args.seed or 0)
    if args.seed is not None:
        warn("warning: --seed is not used with --data or --inputs, which give their first images")
    if args.data:
        return data_images(model, args.data, args.count)
    with library_warnings():
        return to_images(model, load_batch(args.inputs)[: args.count])

"""`bitvgg vectors`: inputs with every layer's golden output."""

import argparse
from pathlib import Path

from bitvgg_golden import BitvggError, make_vectors, save_vectors
from bitvgg_golden.vectors import check_vector_count

from ..data import load_for_model
from ..samples import sample_images
from ..shipped import load_model, model_path
from .common import Outcome, add_model_argument, positive_int, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "--data",
        type=Path,
        help="take the first images of this test split (default: photographs and extremes)",
    )
    parser.add_argument(
        "-n", type=positive_int, default=8, dest="count", metavar="N", help="images (default: 8)"
    )
    parser.add_argument("--seed", type=whole_number, default=0, help="for the random images (default: 0)")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")


def run(args: argparse.Namespace) -> Outcome:
    model = load_model(args.model)
    if args.output.exists() and args.output.samefile(model_path(args.model)):
        raise BitvggError(f"{args.output} is the model itself; give the vectors another name")
    if args.data:
        images = load_for_model(model, args.data, "test", args.count).images
    else:
        check_vector_count(model, args.count)
        images = sample_images(model, args.count, args.seed)
    vectors = make_vectors(model, images)
    save_vectors(vectors, args.output)
    return Outcome(
        {
            "file": str(args.output),
            "images": len(images),
            "layers": len(model.layers),
            "model_hash": vectors.model_hash,
        },
        f"Wrote {args.output}: {len(images)} images, {len(model.layers)} layers",
    )

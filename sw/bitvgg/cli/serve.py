"""`bitvgg serve`: detection over HTTP, with a page for the live view."""

import argparse
import os
import re
from functools import partial
from typing import Any

from ..shipped import load_model
from ..vision.detection.choice import checked_labels
from ..vision.service.lifetime import ServerSettings, serve
from .backend_options import backend_from
from .printing import Outcome, warn
from .vision_options import add_detector_arguments, painter_from, whole_number_in


def _number_or_device(text: str) -> int | str:
    return text if re.search(r"[/\\]|^COM\d+$", text, re.I) else whole_number_in(0, 65535)(text)


class _StorePort(argparse.Action):
    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, option: str | None = None) -> None:
        setattr(args, "http_port" if isinstance(value, int) else "port", value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_detector_arguments(parser, adds_own_port=True)
    add = parser.add_argument
    add("--source", help="for the live view: a camera's number, a stream's URL, or a video to loop")
    add("--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)")
    add(
        "--port",
        type=_number_or_device,
        action=_StorePort,
        metavar="NUMBER|DEVICE",
        help="a number is HTTP's, and 0 takes a free one (default: 8080); a device is for --backend serial."
        " Give it twice for both",
    )
    parser.set_defaults(http_port=8080)
    add("--token", help="what clients must present; $BITVGG_TOKEN keeps it out of the process list")


def run(args: argparse.Namespace) -> Outcome:
    token = args.token or os.environ.get("BITVGG_TOKEN") or None
    settings = ServerSettings(args.host, args.http_port, token, args.source, args.threshold, args.regions)
    model = load_model(args.model)
    painter = painter_from(args, checked_labels(model, args.regions))
    url = serve(model, partial(backend_from, args), painter, settings, warn)
    return Outcome({"url": url}, "Stopped.")

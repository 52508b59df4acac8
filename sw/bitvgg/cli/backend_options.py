"""The options that choose a back end, and starting the one chosen."""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from bitvgg_golden import Model
from bitvgg_target.ecp5_board import is_ecp5_board

from ..backends import Backend, backend_kinds, backends_using, open_backend
from .arguments import add_board_argument, add_config_argument
from .printing import library_warnings, warn

SIMULATORS = [name for name, kind in backend_kinds().items() if kind.is_simulator]
HARDWARE = [name for name in backend_kinds() if name != "golden"]
BOARDS = [name for name in HARDWARE if name not in SIMULATORS]
_OPTIONS = ("config", "board", "bitstream", "engine", "port")


def add_backend_arguments(
    parser: argparse.ArgumentParser,
    default: str = "golden",
    hardware_options: Mapping[str, Sequence[str]] | None = None,
    adds_own_port: bool = False,
) -> None:
    """`hardware_options` gives, for each of the command's own options that needs hardware, who uses it."""
    users = {
        **{f"--{option}": backends_using(option) for option in _OPTIONS},
        **(hardware_options or {}),
    }
    parser.add_argument(
        "--backend",
        type=str.lower,
        choices=list(backend_kinds()),
        help=f"default: {default}, or else a back end that uses whichever of {', '.join(users)} are given",
    )
    add_config_argument(parser, default=None)
    parser.add_argument("--bitstream", type=Path, help="the overlay for --backend pynq (default: bitvgg.bit)")
    parser.add_argument("--engine", metavar="NAME", help="which engine, of an overlay that has several")
    add_board_argument(parser, default=None, with_ecp5=True)
    if not adds_own_port:
        parser.add_argument("--port", metavar="DEVICE", help="for --backend serial, such as /dev/ttyUSB0")
    parser.set_defaults(settle_backend=partial(_settle_backend, default=default, users=users))


def _settle_backend(args: argparse.Namespace, default: str, users: Mapping[str, Sequence[str]]) -> None:
    """Choose a back end that uses every option given, or warn of those that the user's choice leaves out."""
    given = [option for option in users if getattr(args, option[2:].replace("-", "_"))]
    args.backend = args.backend or _suited_backend(args, default, {option: users[option] for option in given})
    for option in given:
        if args.backend not in users[option]:
            reason = ", which runs no hardware" if args.backend == "golden" else ""
            choices = ", ".join(users[option])
            warn(f"warning: {option} is not used by --backend {args.backend}{reason}; it is for {choices}")
            if option in ("--board", "--engine", "--port"):
                setattr(args, option[2:], None)
    if args.bitstream and args.backend == "pynq-sim":
        warn("warning: pynq-sim parses the overlay but simulates the RTL; --backend pynq runs the overlay")
    args.config = args.config or backend_kinds()[args.backend].default_config


def _suited_backend(args: argparse.Namespace, default: str, given: Mapping[str, Sequence[str]]) -> str:
    """A board is chosen only by its port."""
    if args.port:
        return given["--port"][0]
    on_ecp5 = bool(args.board) and is_ecp5_board(args.board)
    names = [name for name in (default, *SIMULATORS) if backend_kinds()[name].on_ecp5 == on_ecp5]
    return next((name for name in names if all(name in users for users in given.values())), names[0])


def backend_from(args: argparse.Namespace, model: Model) -> Backend:
    with library_warnings():
        return open_backend(
            args.backend,
            model,
            config=args.config,
            bitstream=args.bitstream,
            engine=args.engine,
            board=args.board,
            port=args.port,
        )


def images_per_call(backend: str) -> int:
    return backend_kinds()[backend].images_per_call

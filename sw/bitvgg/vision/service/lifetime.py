"""Runs the service until a signal stops it or its back end is beyond repair."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from bitvgg_golden import Model

from ...backends import Backend
from ...pictures.video import LiveFeed
from ..detection.choice import detector_for
from ..detection.overlay import Painter
from .access import check_token
from .reopening import ReopeningBackend
from .server import Service
from .uploads import Limits

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    token: str | None
    source: str | None
    threshold: float | None
    regions: int | None

    def __post_init__(self) -> None:
        check_token(self.token, self.host)


def serve(
    model: Model,
    open_with: Callable[[Model], Backend],
    painter: Painter,
    settings: ServerSettings,
    report: Callable[[str], None],
) -> str:
    """Returns the URL that was served."""
    # The handlers go last, so that a second signal does not cut the closing short.
    with ExitStack() as handlers, ExitStack() as stack:
        feed = stack.enter_context(closing(LiveFeed(settings.source, report))) if settings.source else None
        backend = stack.enter_context(ReopeningBackend(open_with, model, report))
        detector = detector_for(backend, settings.threshold, settings.regions)
        service = Service(detector, painter, feed, settings.token, Limits())
        stopping = False

        def stop() -> None:
            nonlocal stopping
            # A terminal's signal ends the simulator too.
            stopping, backend.may_reopen = True, False

        async def listen() -> str:
            async with service.listening(settings.host, settings.port) as port:
                host = f"[{settings.host}]" if ":" in settings.host else settings.host
                url = f"http://{host}:{port}/"
                report(f"serving {url} until Ctrl-C")
                while not stopping:
                    if backend.failure:
                        raise backend.failure
                    service.check_tasks()
                    await asyncio.sleep(_POLL_SECONDS)
            return url

        handlers.enter_context(_on_stop_signals(stop))
        return asyncio.run(listen())


@contextmanager
def _on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as restore:
        for number in signal.Signals:
            under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and not under_nohup:
                restore.callback(signal.signal, number, signal.signal(number, lambda *_: stop()))
        yield

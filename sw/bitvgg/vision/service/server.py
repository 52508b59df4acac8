"""Detection over HTTP. docs/serving.md describes the requests."""

from __future__ import annotations

import asyncio
import base64
import io
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from PIL import Image

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from ...pictures.images import check_header, decode_image
from ...pictures.video import LiveFeed
from ...runtime.errors import HardwareError
from ..detection.detector import Detector, Stopwatch, describe
from ..detection.overlay import Painter
from .access import require_own_page, require_token
from .uploads import Limits, RejectedRequest, Uploads, defer_consent

PAGE_FOLDER = Path(__file__).parent / "page"
PAGE_FILES = {"/": "index.html", **{f"/{path.name}": path.name for path in PAGE_FOLDER.glob("*.*")}}
PREVIEW_SIDE = 1280
LIVE_WAIT_SECONDS = 2.0
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Service:
    def __init__(
        self, detector: Detector, painter: Painter, feed: LiveFeed | None, token: str | None, limits: Limits
    ) -> None:
        self._detector, self._painter, self._feed = detector, painter, feed
        self._token, self._limits, self._uploads = token, limits, Uploads(limits)
        # Two, so that one picture is decoded while another is on the accelerator.
        self._workers = ThreadPoolExecutor(2)
        self._busy_connections: set[object] = set()
        self._quiet_since: dict[object, float] = {}
        self._live: dict[str, Any] = {}
        self._live_since = 0.0
        self._live_changed = asyncio.Condition()
        self._tasks: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Serve for the length of the block, and yield the port."""
        app = web.Application(middlewares=[self._guard])
        app.add_routes([web.get("/live", self._get_live), web.get("/limits", self._get_limits)])
        app.add_routes([web.post("/detect", self._post_image, expect_handler=defer_consent)])
        app.add_routes(web.get(path, _get_page) for path in PAGE_FILES)
        runner = web.AppRunner(app, auto_decompress=False, shutdown_timeout=1, access_log=None)
        await runner.setup()
        self._tasks = [asyncio.create_task(self._close_quiet_connections(runner))]
        if self._feed:
            self._tasks.append(asyncio.create_task(self._watch(self._feed)))
        try:
            await web.TCPSite(runner, host, port).start()
            yield runner.addresses[0][1]
        finally:
            for task in self._tasks:
                task.cancel()
            await runner.cleanup()
            self._workers.shutdown(cancel_futures=True)

    def check_tasks(self) -> None:
        """Raise whatever has ended a task in the background, such as the live view's."""
        for task in self._tasks:
            if task.done():
                task.result()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._busy_connections.add(request.protocol)
        try:
            self._authorize(request)
            response = await handler(request)
        except RejectedRequest as refusal:
            response = _error(refusal.status, str(refusal))
        except web.HTTPException as error:
            response = _error(error.status, error.reason)
        except HardwareError as error:
            response = _error(500, str(error))
        except BitvggError as error:
            response = _error(400, str(error))
        finally:
            self._busy_connections.discard(request.protocol)
            self._quiet_since.pop(request.protocol, None)
        response.headers.update(_HEADERS)
        return response

    def _authorize(self, request: web.Request) -> None:
        if self._token is None:
            require_own_page(request)
        elif request.path not in PAGE_FILES:
            require_token(request, self._token)

    async def _get_limits(self, request: web.Request) -> web.Response:
        stated = ("upload_bytes", "pixels", "upload_seconds", "result_seconds")
        return web.json_response({name: getattr(self._limits, name) for name in stated})

    async def _post_image(self, request: web.Request) -> web.Response:
        annotate = "annotate" in request.query
        async with self._uploads.received(request) as data:
            await asyncio.to_thread(check_header, data, "the upload", self._limits.pixels)
            return web.json_response(await self._in_worker(lambda: self._examine_upload(data, annotate)))

    def _examine_upload(self, data: bytearray, annotate: bool) -> dict[str, Any]:
        watch = Stopwatch()
        with watch.stage("read"):
            picture = decode_image(data, "the upload")
        return self._examine(picture, watch, annotate)

    def _examine(self, picture: Array, watch: Stopwatch, annotate: bool) -> dict[str, Any]:
        objects = self._detector.detect(picture, watch)
        result = describe(picture, objects, watch)
        if annotate:
            with watch.stage("draw"):
                preview, file = Image.fromarray(self._painter.annotate(picture, objects)), io.BytesIO()
                preview.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
                preview.save(file, "JPEG", quality=85)
                result["image"] = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
        return result

    async def _in_worker(self, job: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return await asyncio.get_running_loop().run_in_executor(self._workers, job)

    async def _get_live(self, request: web.Request) -> web.Response:
        """Answers when there is a frame other than number `after`, so a slow viewer skips frames."""
        if self._feed is None:
            raise RejectedRequest(404, "there is no live view; start the server with --source")

        def is_new() -> bool:
            return bool(self._live) and str(self._live["frame"]) != request.query.get("after")

        async with self._live_changed:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._live_changed.wait_for(is_new), LIVE_WAIT_SECONDS)
        frame = {**self._live, "age": round(time.monotonic() - self._live_since, 2)} if is_new() else {}
        return web.json_response({"connected": self._feed.connected, **frame})

    async def _watch(self, feed: LiveFeed) -> None:
        while True:
            if newest := await asyncio.to_thread(feed.take, 0.5):
                try:
                    result = await self._in_worker(partial(self._examine, newest[1], Stopwatch(), True))
                except BitvggError as error:
                    result = {"error": str(error)}
                async with self._live_changed:
                    self._live, self._live_since = {"frame": newest[0], **result}, time.monotonic()
                    self._live_changed.notify_all()

    async def _close_quiet_connections(self, runner: web.AppRunner) -> None:
        """aiohttp would wait for ever for a request's headers."""
        while runner.server:
            now = time.monotonic()
            quiet = [link for link in runner.server.connections if link not in self._busy_connections]
            self._quiet_since = {link: self._quiet_since.get(link, now) for link in quiet}
            for link in quiet:
                if now - self._quiet_since[link] > self._limits.header_seconds:
                    link.force_close()
            await asyncio.sleep(self._limits.header_seconds / 10)


async def _get_page(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(PAGE_FOLDER / PAGE_FILES[request.path])


def _error(status: int, message: str) -> web.Response:
    response = web.json_response({"error": message}, status=status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    # The rest of a refused body may still be on its way.
    response.force_close()
    return response

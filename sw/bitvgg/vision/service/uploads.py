"""Receives request bodies within limits, so that no client can hold up the others."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

_T = TypeVar("_T")


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 40 * 2**20
    pixels: int = 64_000_000
    # For all uploads together, from their first byte to their answer.
    held_bytes: int = 120 * 2**20
    held_uploads: int = 256
    header_seconds: float = 15
    silent_seconds: float = 5
    upload_seconds: float = 60
    # How long the page waits for a picture's result, its upload included, before it turns to the next.
    result_seconds: float = 90


class RejectedRequest(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def defer_consent(request: web.Request) -> None:
    """aiohttp would tell a client that asks first to send its body. `received` does, if all is well."""


class Uploads:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held_uploads = self._held_bytes = 0

    @asynccontextmanager
    async def received(self, request: web.Request) -> AsyncIterator[bytearray]:
        """The body, or a form's first file. It counts against the limits until the block ends."""
        self._check(request.content_length or 0)
        if request.transport and request.headers.get("Expect", "").lower() == "100-continue":
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._held_uploads += 1
        body = bytearray()
        try:
            async for chunk in self._chunks(request):
                body += chunk
                self._held_bytes += len(chunk)
                self._check(len(body))
            if not body:
                raise RejectedRequest(400, "the upload is empty")
            yield body
        finally:
            self._held_uploads -= 1
            self._held_bytes -= len(body)

    def _check(self, size: int) -> None:
        limits = self._limits
        if size > limits.upload_bytes:
            raise RejectedRequest(413, f"the upload passes the limit of {limits.upload_bytes / 2**20:g} MiB")
        if self._held_bytes > limits.held_bytes or self._held_uploads > limits.held_uploads:
            raise RejectedRequest(503, "too many uploads are waiting; try again shortly")

    async def _chunks(self, request: web.Request) -> AsyncIterator[bytes]:
        limits = self._limits
        deadline = time.monotonic() + limits.upload_seconds

        async def in_time(arrival: Awaitable[_T]) -> _T:
            try:
                return await asyncio.wait_for(
                    arrival, min(limits.silent_seconds, deadline - time.monotonic())
                )
            except asyncio.TimeoutError:
                allowed = f"{limits.silent_seconds:g} s of silence and {limits.upload_seconds:g} s in all"
                raise RejectedRequest(408, f"the upload is too slow; the limits are {allowed}") from None

        try:
            if request.content_type != "multipart/form-data":
                while chunk := await in_time(request.content.readany()):
                    yield chunk
                return
            form = await request.multipart()
            while part := await in_time(form.next()):
                if isinstance(part, BodyPartReader) and part.filename is not None:
                    while not part.at_eof():
                        yield await in_time(part.read_chunk())
                    return
            raise RejectedRequest(400, "the form holds no file")
        # aiohttp reports some malformed forms by assertion.
        except (
            ValueError,
            AssertionError,
            ConnectionError,
            HttpProcessingError,
            web.RequestPayloadError,
        ) as error:
            raise RejectedRequest(400, f"the upload is broken: {error}") from error

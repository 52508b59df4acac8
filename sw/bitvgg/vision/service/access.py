"""Who may ask: whoever has the token, or without one, only this computer."""

from __future__ import annotations

import ipaddress
import re
import secrets

from aiohttp import web

from bitvgg_golden import BitvggError

from .uploads import RejectedRequest

MIN_TOKEN_LENGTH = 12


def check_token(token: str | None, host: str) -> None:
    """Refuse to listen on `host` with no token or a weak one."""
    if token is None and not _is_loopback(host):
        raise BitvggError(f"listening on {host!r} needs a token: set BITVGG_TOKEN or give --token")
    if token and not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
        raise BitvggError(f"a token needs at least {MIN_TOKEN_LENGTH} ASCII characters and no spaces")


def require_token(request: web.Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and given.isascii() and secrets.compare_digest(given, token)):
        raise RejectedRequest(401, "send the server's token as `Authorization: Bearer TOKEN`")


def require_own_page(request: web.Request) -> None:
    """Any web site can make its visitors' browsers send requests to loopback."""
    own_origin = f"http://{request.host}"
    hostname = re.sub(r":\d+$", "", request.host).strip("[]")
    if not _is_loopback(hostname) or request.headers.get("Origin", own_origin) != own_origin:
        raise RejectedRequest(403, "without a token, only this server's own page on localhost may ask")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

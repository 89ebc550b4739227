"""Whether a request may come in, who has sent it, and its body.

Metrics and health are open to all, and a personal link needs no token.
"""

import asyncio
import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from sweeper.base.errors import NotEntitled
from sweeper.base.outbound import is_loopback
from sweeper.language import tr
from sweeper.policy.governing import is_id
from sweeper.policy.schema import Http

READ_SECONDS = 30.0


def denial(request: Request, http: Http) -> Response | None:
    if http.token:
        if hmac.compare_digest(_offered(request), http.token.get_secret_value().encode()):
            return None
        status, text = 401, "Give http.token as a bearer token, or as the password with any user name."
    elif http.keys and request.headers.get("authorization", "").lower().startswith("bearer "):
        status, text = 401, "This is not one of http.keys, or the address is not under /api/."
    # The Host header too, or a page elsewhere could point its own name at this machine and read ours.
    # With a `public_url` there is a proxy, whose requests look just like those from this machine.
    elif is_loopback(http.address[0]) and is_loopback(request.url.hostname) and not http.public_url:
        return None
    else:
        status, text = (
            403,
            "Off loopback, or with http.public_url, the pages and their JSON need http.token in the file.",
        )
    ask = {"www-authenticate": 'Basic realm="sweeper", charset="UTF-8"'} if status == 401 and http.token else None
    is_api = request.url.path.startswith("/api/")
    return JSONResponse({"error": text}, status, ask) if is_api else PlainTextResponse(f"{text}\n", status, ask)


def key_of(request: Request, http: Http) -> str | None:
    """The name of the API key that the request carries. Never as a password, which a browser would send by itself."""
    offered = _offered(request) if request.headers.get("authorization", "").lower().startswith("bearer ") else b""
    secrets = ((name, key.secret.get_secret_value().encode()) for name, key in http.keys.items())
    return next((name for name, secret in secrets if hmac.compare_digest(offered, secret)), None)


def signed_in_user(request: Request, http: Http) -> str | None:
    """None if there is no sign-in. Raises `NotEntitled` unless the proxy's token vouches for exactly one name."""
    if http.user_header is None:
        return None
    names = request.headers.getlist(http.user_header)
    # Starlette reads headers as Latin-1, and proxies write names as UTF-8.
    name = names[0].encode("latin-1").decode(errors="replace").strip() if len(names) == 1 else ""
    name = name.removeprefix("accounts.google.com:")  # as Google's Identity-Aware Proxy writes it
    if denial(request, http) or not is_id(name):
        raise NotEntitled(tr("nobody is signed in; open this page through the sign-in proxy"))
    return name


def _offered(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""


def require_own_site(request: Request, http: Http, *, is_signed_in: bool) -> None:
    """A browser says where a form was. A script says nothing, which will do only if no sign-in can be ridden on."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        is_own = site == "same-origin"
    elif origin is not None:
        is_own = origin.partition("://")[2] in (request.headers.get("host"), urlsplit(http.public_url or "//?").netloc)
    else:
        is_own = not is_signed_in
    if not is_own or (origin == "null" and site is None):
        raise HTTPException(403, tr("this form was sent from another site, so nothing was decided"))


async def read_body(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"a request may have {most_bytes // 1024:,} KiB at the most")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the request did not arrive") from None
    return bytes(body)

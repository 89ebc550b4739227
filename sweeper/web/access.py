"""Who may see the page and its JSON. Metrics and health are open to all, and a personal link needs no token."""

import base64
import hmac
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from sweeper.errors import NotEntitled
from sweeper.outbound import is_loopback
from sweeper.policy.governing import is_id
from sweeper.policy.schema import Http


def denial(request: Request, http: Http) -> Response | None:
    if http.token:
        if hmac.compare_digest(_offered(request), http.token.get_secret_value().encode()):
            return None
        text = "Give http.token as a bearer token, or as the password with any user name.\n"
        return PlainTextResponse(text, 401, {"www-authenticate": 'Basic realm="sweeper", charset="UTF-8"'})
    # The Host header too, or a page elsewhere could point its own name at this machine and read ours.
    if is_loopback(http.address[0]) and is_loopback(request.url.hostname):
        return None
    return PlainTextResponse("Off loopback, the page and its JSON need http.token in the configuration.\n", 403)


def signed_in_user(request: Request, http: Http) -> str | None:
    """None if there is no sign-in. Raises `NotEntitled` unless the proxy's token vouches for exactly one name."""
    if http.user_header is None:
        return None
    names = request.headers.getlist(http.user_header)
    # Starlette reads headers as Latin-1, and proxies write names as UTF-8.
    name = names[0].encode("latin-1").decode(errors="replace").strip() if len(names) == 1 else ""
    if denial(request, http) or not is_id(name):
        raise NotEntitled("nobody is signed in; open this page through the sign-in proxy")
    return name


def _offered(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""

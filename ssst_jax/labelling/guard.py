"""Lets in only the page at the printed address. Other sites and other users get nothing."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_LOOPBACK = ("127.0.0.1", "localhost")  # At any port, since a tunnel may change it.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(token: str) -> Middleware:
    """Every path starts with the token. A cookie would go to this machine's other servers too."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, own = request.headers.get("Host", ""), f"http://{request.host}"
        given = request.path.removeprefix("/").partition("/")[0]
        if (
            host.rsplit(":", 1)[0] not in _LOOPBACK
            or request.headers.get("Origin", own) != own
            or not secrets.compare_digest(given.encode(errors="replace"), token.encode())
        ):
            raise web.HTTPForbidden(text="Open the whole address that `ssst label` last printed.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    return check

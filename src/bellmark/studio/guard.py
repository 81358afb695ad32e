"""Turning away requests that another site's page has made, and those that are too large."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bellmark.studio.answers import refusal

LARGEST_UPLOAD, LARGEST_REQUEST = 50_000_000, 1_000_000
UPLOADS = "/api/solve"
SAFEGUARDS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def safeguarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFEGUARDS)
            await send(message)

        objection = _objection(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (objection or self._app)(scope, receive, safeguarded)


def _objection(path: str, headers: Headers) -> Response | None:
    host = headers.get("host", "")
    # Any port will do, so that an SSH tunnel works. Any other name may be an outsider's that resolves to here.
    if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host):
        return refusal("The studio answers only as 127.0.0.1 or localhost.", 403)
    is_foreign = path.startswith("/api") and headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
        return refusal("The studio answers only its own page.", 403)
    if "transfer-encoding" in headers:
        return refusal("A request must state its length.", 411)
    limit = LARGEST_UPLOAD if path == UPLOADS else LARGEST_REQUEST
    if int(headers.get("content-length", 0)) > limit:
        return refusal(f"That is over the studio's limit of {limit // 10**6} MB. The command line takes more.", 413)
    return None

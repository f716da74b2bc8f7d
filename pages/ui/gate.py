"""ASGI middleware for what no page can guard: the server's address, host names, downloads, uploads and deep links."""

import json
import re
from typing import Any
from urllib.parse import quote, unquote

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pages.ui import access

_RETURN_COOKIE = "dryfit_return"
_RETURN_WITHIN_S = 3600
# Streamlit's own routes, but for those that the sign-in page needs.
_PRIVATE = re.compile(r"/(media|component|app/static)/|/_stcore/(?!(stream|health|host-config)/?$)")


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rules, address = access.current(), st.get_option("server.address")
        if scope["type"] == "lifespan":
            if reason := rules.why_not_start(address):
                await receive()
                return await send({"type": "lifespan.startup.failed", "message": reason})
            return await self._app(scope, receive, send)

        request, path = HTTPConnection(scope), scope["path"]
        is_admitted = not rules.auth or rules.admits(_claims(request))
        refusal = ""
        # Another ASGI server listens where it likes, whatever Streamlit's settings say.
        if not rules.is_safe_on((scope.get("server") or [address])[0]):
            refusal = "With no sign-in configured, this dashboard answers only on its own machine."
        elif not (rules.answers_to(request.headers.get("host", ""), address) or path.endswith("/_stcore/health")):
            refusal = "This dashboard does not answer to that host name. Add it to DRYFIT_ALLOWED_HOSTS."
        elif not is_admitted and _PRIVATE.search(path):
            refusal = "Sign in first."
        if not refusal:
            is_on_the_way_in = not is_admitted or path.endswith("/oauth2callback")
            return await self._app(scope, receive, _keeping_the_link(request, send) if is_on_the_way_in else send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await PlainTextResponse(refusal, 403)(scope, receive, send)


def _claims(request: HTTPConnection) -> dict[str, Any]:
    """What `st.user` would hold. Streamlit has no public way to this outside a page: if it moves, nobody gets in."""
    from streamlit.web.server.starlette import starlette_auth_routes, starlette_server_config

    read_cookie: Any = starlette_auth_routes._get_cookie_value_from_request
    signed = read_cookie(request, starlette_server_config.USER_COOKIE_NAME)
    return dict(json.loads(signed)) if signed else {}


def _keeping_the_link(request: HTTPConnection, send: Send) -> Send:
    """Streamlit returns from the provider to the home page. This notes the page asked for, and returns there."""
    path = request.scope["path"]

    async def send_with_link(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if path.endswith("/oauth2callback"):
                if "location" in headers and (link := request.cookies.get(_RETURN_COOKIE)):
                    # One slash and no backslash, so that it cannot name another site.
                    headers["location"] = "/" + quote(unquote(link), safe="/?&=%+,:;@").lstrip("/")
                    headers.append("set-cookie", _return_cookie("", 0))
            elif headers.get("content-type", "").startswith("text/html") and _is_a_tab(request):
                query = request.scope["query_string"].decode("latin-1")
                if (link := quote(path) + (f"?{query}" if query else "")) != "/":
                    headers.append("set-cookie", _return_cookie(link, _RETURN_WITHIN_S))
        await send(message)

    return send_with_link


def _is_a_tab(request: HTTPConnection) -> bool:
    """Streamlit answers any unknown path with the page, also when a script or an icon was asked for."""
    return "text/html" in request.headers.get("accept", "")


def _return_cookie(link: str, age_s: int) -> str:
    return f"{_RETURN_COOKIE}={quote(link, safe='')}; Path=/; Max-Age={age_s}; HttpOnly; SameSite=Lax"

"""The one door to the server. What is not listed here is refused, over HTTP and websocket alike."""

import logging
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polypdesk.core.accounts.sign_ins import signed_in
from polypdesk.core.durable import FULL_DISK, disk_is_full
from polypdesk.core.home import Home
from polypdesk.core.settings import Settings
from polypdesk.db.tables import User

# None of these holds any data.
SIGN_IN = ("/signin", "/signin/provider", "/signin/callback")
PUBLIC = (*SIGN_IN, "/healthz", "/favicon.png", "/_stcore/health", "/_stcore/host-config")
PUBLIC_FOLDERS = ("/join/", "/assets/", "/static/")
SOCKET = "/_stcore/stream"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' blob: 'wasm-unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        "worker-src 'self' blob:; frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}

log = logging.getLogger(__name__)


def cookie_name(settings: Settings) -> str:
    """Cookies ignore ports, so the name holds it: a demo must not sign anyone out next door."""
    url = urlsplit(settings.url)
    return f"{'__Host-' if url.scheme == 'https' else ''}polypdesk-{url.port or 443}"


class Guard:
    def __init__(self, app: ASGIApp, *, home: Home, pages: frozenset[str]) -> None:
        self.app, self.home, self.pages = app, home, pages
        self.url = urlsplit(home.settings.url)
        self.hosts = {self.url.hostname, *LOOPBACK_NAMES}
        self.cookie = cookie_name(home.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection = HTTPConnection(scope)
        if scope["type"] == "websocket":
            return await self._socket(connection, receive, send)
        answer = await self._refusal(connection) or self.app
        send = self._with_headers(scope["path"], send)
        try:
            return await answer(scope, receive, send)
        except Exception as error:
            if not disk_is_full(error):
                raise
            log.error("The disk is full")
            return await _error(507, FULL_DISK)(scope, receive, send)

    async def _refusal(self, request: HTTPConnection) -> Response | None:
        path, method = request.scope["path"], request.scope["method"]
        reading = method in ("GET", "HEAD")
        if path != "/healthz" and not self._our_host(request):
            return _error(400, "This is not the server's address. Set POLYPDESK_PUBLIC_URL to it.")
        api = path.startswith("/api/")
        if self._cross_site(request, may_be_linked=reading and not api):
            return _error(403, "Requests from other sites are refused.")
        if ".." not in path and (path in PUBLIC or path.startswith(PUBLIC_FOLDERS)):
            return None
        page = reading and path.strip("/") in self.pages
        user = await self._user(request, activity=page or not reading)
        if user is None:
            if not page:
                return _error(401, "Sign in first.")
            wanted = f"{path}?{request.url.query}".removesuffix("?")
            return RedirectResponse("/signin" + f"?next={quote(wanted)}" * (wanted != "/"), 303)
        request.state.user, request.state.home = user, self.home
        # Streamlit's media, metrics, upload and agent routes cannot tell one user from another.
        return None if page or api or path == "/signout" else _error(404, "There is no such page.")

    async def _socket(self, socket: HTTPConnection, receive: Receive, send: Send) -> None:
        proper = self._our_host(socket) and not self._cross_site(socket, may_be_linked=False)
        user = await self._user(socket) if proper and socket.scope["path"] == SOCKET else None
        if user is None:
            return await send({"type": "websocket.close", "code": 1008})

        async def receive_while_signed_in() -> Message:
            """Every run, fragment and callback starts with a message, so each is checked here."""
            message = await receive()
            if message["type"] == "websocket.receive":
                current = await self._user(socket)
                if current is None or current.role != user.role:
                    await send({"type": "websocket.close", "code": 1008})
                    return {"type": "websocket.disconnect", "code": 1008}
            return message

        return await self.app(socket.scope, receive_while_signed_in, send)

    async def _user(self, connection: HTTPConnection, *, activity: bool = False) -> User | None:
        token = connection.cookies.get(self.cookie)
        return await run_in_threadpool(signed_in, self.home, token, activity=activity)

    def _our_host(self, connection: HTTPConnection) -> bool:
        try:
            return urlsplit("//" + connection.headers.get("host", "")).hostname in self.hosts
        except ValueError:
            return False

    def _cross_site(self, connection: HTTPConnection, *, may_be_linked: bool) -> bool:
        headers = connection.headers
        ours = (None, self.url.geturl(), f"{self.url.scheme}://{headers.get('host')}")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return headers.get("origin") not in ours or (foreign and not may_be_linked)

    def _with_headers(self, path: str, send: Send) -> Send:
        async def sender(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if not path.startswith("/static/"):
                    # Nothing of a patient stays in the cache of a shared PC.
                    code = path.startswith("/assets/")
                    headers["Cache-Control"] = "no-cache" if code else "no-store"
                if self.url.scheme == "https":
                    headers["Strict-Transport-Security"] = "max-age=31536000"
            await send(message)

        return sender


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)

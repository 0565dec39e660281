"""Sign-in, sign-out and one-time links. These are plain forms, outside Streamlit."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from jinja2 import Environment, PackageLoader
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from polypdesk.app.guard import cookie_name
from polypdesk.app.routes.api import api, bounded_body
from polypdesk.core.accounts import links, sign_ins
from polypdesk.core.accounts.passwords import MIN_LENGTH
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home

MAX_FORM = 20_000
OWN_PAGE = re.compile(r"/[a-z-]*(\?[\w=&%-]*)?", re.ASCII)

_templates = Environment(loader=PackageLoader("polypdesk.app"), autoescape=True)

Form = Mapping[str, str] | None


def routes(home: Home, *, notice: str | None) -> list[Route]:
    cookie: dict[str, Any] = {
        "key": cookie_name(home.settings),
        "httponly": True,
        "samesite": "lax",
        "secure": home.settings.url.startswith("https"),
    }

    def page(template: str, status: int = 200, **values: object) -> Response:
        html = _templates.get_template(template).render(notice=notice, **values)
        return HTMLResponse(html, status)

    def enter(token: str, wanted: str = "/") -> Response:
        response = RedirectResponse(wanted if OWN_PAGE.fullmatch(wanted) else "/", 303)
        response.set_cookie(value=token, **cookie)
        return response

    def sign_in(request: Request, form: Form) -> Response:
        if form is None:
            return page("signin.html")
        name, address = form.get("name", ""), request.client.host if request.client else ""
        try:
            token = sign_ins.sign_in(home, name, form.get("password", ""), address=address)
        except Refused as error:
            status = 429 if isinstance(error, sign_ins.TooManyGuesses) else 401
            return page("signin.html", status, error=error, name=name)
        return enter(token, request.query_params.get("next", "/"))

    def join(request: Request, form: Form) -> Response:
        token = request.path_params["token"]
        try:
            with home.db.read() as session:
                owner = links.link_owner(session, token)
        except NotFound as error:
            return page("signin.html", 404, error=error, action="/signin")
        if form is None:
            return page("join.html", owner=owner, shortest=MIN_LENGTH)
        name, password = form.get("name", ""), form.get("password", "")
        try:
            if password != form.get("again"):
                raise Refused("The two passwords differ. Type them again.")
            with home.db.write() as session:
                user = links.redeem(session, token, name=name, password=password)
                return enter(sign_ins.start(session, user))
        except Refused as error:
            return page("join.html", 400, owner=owner, shortest=MIN_LENGTH, error=error, name=name)

    def sign_out(request: Request, _: Form) -> Response:
        with home.db.write() as session:
            sign_ins.sign_out(session, request.state.user, request.cookies[cookie["key"]])
        response = RedirectResponse("/signin", 303)
        response.delete_cookie(**cookie)
        return response

    return [
        _form("/signin", sign_in, "GET", "POST"),
        _form("/join/{token}", join, "GET", "POST"),
        _form("/signout", sign_out, "POST"),
        # Open pages ask who is signed in; with a POST they also say that someone is at work.
        api("GET", "/me", lambda call: {"user": call.user.code}),
        api("POST", "/me", lambda call: {"user": call.user.code}),
    ]


def _form(path: str, handler: Callable[[Request, Form], Response], *methods: str) -> Route:
    async def endpoint(request: Request) -> Response:
        body = (await bounded_body(request, MAX_FORM)).decode(errors="replace")
        form = dict(parse_qsl(body)) if request.method == "POST" else None
        return await run_in_threadpool(handler, request, form)

    return Route(path, endpoint, methods=list(methods))

"""Sign-in, single sign-on, sign-out and one-time links. Plain forms, outside Streamlit."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from anyio import from_thread
from jinja2 import Environment, PackageLoader
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from polypdesk.app.guard import cookie_name
from polypdesk.app.routes.api import api, bounded_body
from polypdesk.core.accounts import identities, links, sign_ins
from polypdesk.core.accounts.passwords import MIN_LENGTH, new_token
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home

if TYPE_CHECKING:
    from polypdesk.app.provider import Provider

MAX_FORM = 20_000
FLOW_SECONDS = 600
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

    # Holds a single sign-on's secret while the browser is at the provider.
    flow: dict[str, Any] = cookie | {"key": f"{cookie['key']}-flow"}
    single = bool(home.settings.oidc_issuer)

    def page(template: str, status: int = 200, **values: object) -> Response:
        html = _templates.get_template(template).render(notice=notice, single=single, **values)
        return HTMLResponse(html, status)

    def enter(token: str, wanted: str = "/") -> Response:
        response = RedirectResponse(wanted if OWN_PAGE.fullmatch(wanted) else "/", 303)
        response.set_cookie(value=token, **cookie)
        return response

    def sign_in(request: Request, form: Form) -> Response:
        wanted = request.query_params.get("next", "/")
        if form is None:
            return page("signin.html", next=wanted)
        name, address = form.get("name", ""), request.client.host if request.client else ""
        try:
            token = sign_ins.sign_in(home, name, form.get("password", ""), address=address)
        except Refused as error:
            status = 429 if isinstance(error, sign_ins.TooManyGuesses) else 401
            return page("signin.html", status, error=error, name=name, next=wanted)
        return enter(token, wanted)

    def join(request: Request, form: Form) -> Response:
        token = request.path_params["token"]
        try:
            with home.db.read() as session:
                owner = links.link_owner(session, token)
        except NotFound as error:
            return page("signin.html", 404, error=error, action="/signin")
        if form is None:
            return page("join.html", owner=owner, shortest=MIN_LENGTH, link=token)
        name, password = form.get("name", ""), form.get("password", "")
        try:
            if password != form.get("again"):
                raise Refused("The two passwords differ. Type them again.")
            with home.db.write() as session:
                user = links.redeem(session, token, name=name, password=password)
                return enter(sign_ins.start(session, user))
        except Refused as error:
            again = {"owner": owner, "shortest": MIN_LENGTH, "link": token, "name": name}
            return page("join.html", 400, error=error, **again)

    @cache
    def provider() -> "Provider":
        from polypdesk.app.provider import Provider

        return Provider(home.settings)

    def leave(_: Request, form: Form) -> Response:
        """A POST, so that no other site can start it with a link of its own choosing."""
        kept = {name: (form or {}).get(name, "") for name in ("link", "next")}
        kept["secret"] = new_token()
        try:
            address = from_thread.run(provider().address, kept["secret"])
        except Refused as error:
            return page("signin.html", 502, error=error, action="/signin")
        # The content security policy lets no form lead to another site, even by a redirect.
        response = page("leaving.html", address=address)
        response.headers["Refresh"] = f"0; url={address}"
        response.set_cookie(value=urlencode(kept), max_age=FLOW_SECONDS, **flow)
        return response

    def come_back(request: Request, _: Form) -> Response:
        kept = dict(parse_qsl(request.cookies.get(flow["key"], "")))
        try:
            who = from_thread.run(provider().identity, kept.get("secret", ""), request.query_params)
            link = kept.get("link")
            token = identities.join(home, who, link) if link else identities.sign_in(home, who)
            response = enter(token, kept.get("next", "/"))
        except Refused as error:
            response = page("signin.html", 401, error=error, action="/signin")
        response.delete_cookie(**flow)
        return response

    def sign_out(request: Request, _: Form) -> Response:
        with home.db.write() as session:
            sign_ins.sign_out(session, request.state.user, request.cookies[cookie["key"]])
        response = RedirectResponse("/signin", 303)
        response.delete_cookie(**cookie)
        return response

    sign_on = [
        _form("/signin/provider", leave, "POST"),
        _form("/signin/callback", come_back, "GET"),
    ]
    return [
        *(sign_on if single else []),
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

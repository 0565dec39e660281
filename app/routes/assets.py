"""What anyone may fetch: the health check, scripts, styles and schematic drawings."""

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from polypdesk.core.errors import NotFound
from polypdesk.core.home import Home
from polypdesk.pages.widgets import schematics
from polypdesk.pages.widgets.component import STATIC


def routes(home: Home) -> list[BaseRoute]:
    def health(_: Request) -> Response:
        try:
            with home.db.read() as session:
                session.execute(select(1))
        except DBAPIError:
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    def schematic(request: Request) -> Response:
        drawing = schematics.draw(**request.path_params)
        if drawing is None:
            raise NotFound("There is no such drawing.")
        return Response(drawing, media_type="image/svg+xml")

    return [
        Route("/healthz", health),
        Route("/assets/schematics/{feature}/{value}.svg", schematic),
        Mount("/assets", StaticFiles(directory=STATIC)),
    ]

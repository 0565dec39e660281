"""The contact sheet of masks, for admins."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter

from polypdesk.app.routes.api import Call, api
from polypdesk.core.masking import checking
from polypdesk.core.pixels.picture import Box

Side = Annotated[int, Field(ge=-100_000, le=100_000)]


@dataclass(frozen=True)
class Marked:
    frame: Annotated[str, Field(pattern=r"^\w+$")]
    box: tuple[Side, Side, Side, Side]
    spread: bool = False


MARKED = TypeAdapter(Marked)


def sheet(call: Call) -> object:
    with_text = "with-text" in call.request.query_params
    with call.home.db.read() as session:
        study, page = call.study(session), call["page"]
        return checking.sheet(session, call.user, study, call.home, page, with_text=with_text)


def draw(call: Call) -> None:
    marked = call.json(MARKED)
    with call.home.db.write() as session:
        study, box = call.study(session), Box(*marked.box)
        checking.draw(session, call.user, study, marked.frame, box, spread=marked.spread)


def remove(call: Call) -> None:
    with call.home.db.write() as session:
        checking.remove_drawn(session, call.user, call.study(session), call["mask"])


def dismiss(call: Call) -> None:
    marked = call.json(MARKED)
    with call.home.db.write() as session:
        checking.dismiss(session, call.user, call.study(session), marked.frame, Box(*marked.box))


ROUTES = [
    api("GET", "/studies/{study}/masks/{page:int}", sheet),
    api("POST", "/studies/{study}/masks", draw),
    api("DELETE", "/studies/{study}/masks/{mask}", remove),
    api("POST", "/studies/{study}/not-text", dismiss),
]

"""The routes that tell of the model: on the Label page, in the audit and on the Classify page."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from polypdesk.app.routes.api import Call, api
from polypdesk.app.routes.review import case_in_study
from polypdesk.core.accounts.roles import require
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.intake import uploads
from polypdesk.core.intake.files import tidy
from polypdesk.core.reading.reads import Token
from polypdesk.core.review import evidence, queue, verdicts
from polypdesk.core.scratch import workplace
from polypdesk.core.suggestions import classifying, inquiries, showing, similar
from polypdesk.db.tables import Case, Study
from polypdesk.db.terms import Answer, Role
from polypdesk.pages.widgets.dossier import SOURCES, frames_data
from polypdesk.pages.widgets.review_card import review_card

# Files that are classified at once. Readers share this process.
_TURNS = asyncio.Semaphore(2)


class Recapping(BaseModel):
    asked: bool = True


class Passing(BaseModel):
    passed: Annotated[list[Token], Field(max_length=10_000)] = []


class Answering(BaseModel):
    answer: Answer


RECAPPING, PASSING = TypeAdapter(Recapping), TypeAdapter(Passing)
ANSWERING, CONCLUDING = TypeAdapter(Answering), TypeAdapter(inquiries.Conclusion)


def suggestion(call: Call) -> object:
    with call.home.db.write() as session:
        return showing.before_read(session, call.home, call.user, call["ticket"])


def recap(call: Call) -> object:
    asked = call.json(RECAPPING).asked
    with call.home.db.write() as session:
        return showing.recap(session, call.home, call.user, call.study(session), asked=asked)


def next_question(call: Call) -> object:
    with call.home.db.read() as session:
        study, passed = call.study(session), call.json(PASSING).passed
        waiting, cases = inquiries.upcoming(session, call.home, call.user, study, passed=passed)
    with call.home.db.write() as session:
        question = None
        if cases:
            case = cases[0]
            question = frames_data(case, inquiries.pose(session, call.user, case))
            question["code"] = case.code
        ahead = [f"/frames/{code}" for code in queue.first_frames(session, cases[1:])]
        return {"waiting": waiting, "question": question, "ahead": ahead}


def answer(call: Call) -> object:
    with call.home.db.write() as session:
        case, given = case_in_study(call, session), call.json(ANSWERING).answer
        inquiry, advice = inquiries.answer(session, call.home, call.user, case, given)
        card = _card(call, session, case)
    with call.home.db.read() as session:
        nearest = similar.nearest(session, call.user, inquiry.model_id, case)
    with call.home.db.write() as session:
        alike = [
            {"path": f"/frames/{each.frame}", "label": each.label, "source": SOURCES[each.source]}
            for each in similar.show(session, call.user, nearest)
        ]
    return {"card": card, "first": inquiry.answer, "advice": advice, "similar": alike}


def conclude(call: Call) -> object:
    with call.home.db.write() as session:
        case = case_in_study(call, session)
        try:
            inquiries.conclude(session, call.user, case, call.json(CONCLUDING))
        except verdicts.Overtaken as news:
            return {"overtaken": str(news), "card": _card(call, session, case)}
        return {"label": case.label}


def _card(call: Call, session: Session, case: Case) -> dict[str, Any]:
    return review_card(evidence.show(session, call.user, case), call.user.id)


def classify(call: Call, study: Study, path: Path, name: str) -> object:
    said = classifying.Classifier(call.home, call.user, study).classify(path, name, for_page=True)
    points = [vars(each) | {"jpeg": b64encode(each.jpeg).decode()} for each in said.points]
    return vars(said) | {"points": points}


def keep(call: Call, study: Study, path: Path, name: str) -> object:
    report = classifying.keep(call.home, call.user, study, path, name)
    return {"added": report.added, "cases": report.new_cases}


def with_file(path: str, role: Role, handler: Callable[[Call, Study, Path, str], object]) -> Route:
    """A route whose body is one file, which lies on disk only until it has been answered."""

    def admit(call: Call) -> Study:
        require(call.user, role)
        with call.home.db.read() as session:
            study = call.study(session)
            classifying.classifying_model(session, call.user, study)
        return study

    async def endpoint(request: Request) -> Response:
        call = Call(request, request.state.home, request.state.user, b"")
        study = await run_in_threadpool(admit, call)
        size = request.headers.get("content-length", "")
        if not size.isdecimal() or int(size) > classifying.MAX_BYTES:
            raise Refused(f"This page takes a file of at most {classifying.MAX_BYTES >> 30} GiB.")
        # The name comes in a header, because proxies log addresses and a name can be a patient's.
        name = tidy(unquote(request.headers.get("polypdesk-path", ""))) or "picture"
        with workplace(call.home, "classify") as folder:
            uploads.check_room(folder, int(size))
            try:
                with refusing_a_full_disk(), (folder / "file").open("wb") as file:
                    async for chunk in request.stream():
                        await run_in_threadpool(file.write, chunk)
            except ClientDisconnect:
                raise Refused("The upload was cut off.") from None
            async with _TURNS:
                reply = await run_in_threadpool(handler, call, study, folder / "file", name)
        return JSONResponse(reply)

    return Route(f"/api{path}", endpoint, methods=["POST"])


ROUTES = [
    api("POST", "/tickets/{ticket}/suggestion", suggestion),
    api("POST", "/studies/{study}/recap", recap),
    api("POST", "/studies/{study}/inquiries/next", next_question),
    api("POST", "/studies/{study}/inquiries/{case}/answer", answer),
    api("POST", "/studies/{study}/inquiries/{case}/finding", conclude),
    with_file("/studies/{study}/classify", Role.REVIEWER, classify),
    with_file("/studies/{study}/classify/keep", Role.ADMIN, keep),
]

"""The routes of the Review page. A case is sent only as it goes on screen: that is an exposure."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy.orm import Session

from polypdesk.app.routes.api import Call, api
from polypdesk.core.library.browsing import get_case
from polypdesk.core.reading.reads import Token
from polypdesk.core.review import evidence, queue, verdicts
from polypdesk.db.tables import Case, Study
from polypdesk.pages.widgets.review_card import review_card


class Asking(BaseModel):
    names: bool = False
    # Cases that the reviewer has put off.
    passed: Annotated[list[Token], Field(max_length=10_000)] = []


class Judging(Asking, verdicts.Judgement):
    pass


ASKING, JUDGING = TypeAdapter(Asking), TypeAdapter(Judging)


def next_case(call: Call) -> object:
    with call.home.db.write() as session:
        return _next(call, session, call.study(session), call.json(ASKING))


def one_case(call: Call) -> object:
    with call.home.db.write() as session:
        return {"card": _card(call, session, case_in_study(call, session), call.json(ASKING))}


def judge(call: Call) -> object:
    """Answers with the case to show now: the next, or this one if there is more to do on it."""
    judging = call.json(JUDGING)
    with call.home.db.write() as session:
        study = call.study(session)
        case = get_case(session, call.user, call["case"], study=study)
        try:
            verdicts.judge(session, call.user, case, judging)
        except verdicts.Overtaken as news:
            return {"overtaken": str(news), "card": _card(call, session, case, judging)}
        if judging.action is verdicts.Action.REOPEN or queue.waits(case):
            return {"card": _card(call, session, case, judging)}
        return _next(call, session, study, judging)


def tally(call: Call) -> object:
    with call.home.db.read() as session:
        return queue.tally(session, call.user, call.study(session))


def masked(call: Call) -> object:
    with call.home.db.read() as session:
        return queue.count_masked(session, call.user, call.study(session))


def settled(call: Call) -> object:
    with call.home.db.write() as session:
        return queue.settled(session, call.user, call.study(session))


def case_in_study(call: Call, session: Session) -> Case:
    return get_case(session, call.user, call["case"], study=call.study(session))


def _card(call: Call, session: Session, case: Case, asking: Asking) -> dict[str, Any]:
    return review_card(evidence.show(session, call.user, case, names=asking.names), call.user.id)


def _next(call: Call, session: Session, study: Study, asking: Asking) -> dict[str, Any]:
    shown, ahead = evidence.show_next(
        session, call.user, study, passed=asking.passed, names=asking.names
    )
    return {
        "card": shown and review_card(shown, call.user.id),
        "ahead": [f"/frames/{code}" for code in queue.first_frames(session, ahead)],
    }


ROUTES = [
    api("POST", "/studies/{study}/review/next", next_case),
    api("POST", "/studies/{study}/review/cases/{case}", one_case),
    api("POST", "/studies/{study}/review/cases/{case}/verdict", judge),
    api("POST", "/studies/{study}/review/settled", settled),
    api("GET", "/studies/{study}/review/tally", tally),
    api("GET", "/studies/{study}/review/masked", masked),
]

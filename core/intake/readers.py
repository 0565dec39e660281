"""Finding the user that a table's reader means. One who is not known gets an account."""

from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.names import clean_name, fold
from polypdesk.core.report import Report
from polypdesk.db.tables import Enrolment, Study, User
from polypdesk.db.terms import Level, Role


class Readers:
    """Nothing is stored until `enrol`; until then a new reader's id is negative."""

    def __init__(self, session: Session, study: Study) -> None:
        self.session, self.study = session, study
        self._new: dict[str, tuple[int, str]] = {}
        self._levels: dict[int, Level] = {}
        self._unlevelled: set[str] = set()
        self.find = cache(self._find)

    def _find(self, name: str, level: Level | None) -> tuple[int, Level]:
        user = self.session.scalar(select(User).filter_by(code=name))
        user = user or users.find_user(self.session, name)
        if user is None:
            name = clean_name(name, "reader")
            user_id, _ = self._new.setdefault(fold(name), (-len(self._new) - 1, name))
        else:
            user_id = user.id
        enrolment = self.session.get(Enrolment, (self.study.id, user_id))
        level = level or self._levels.get(user_id) or (enrolment.level if enrolment else None)
        if level is None:
            self._unlevelled.add(name)
            # A novice's reads never decide a label, so that is the safe level to assume.
            level = Level.NOVICE
        if user is None or not user.joined:
            self._levels[user_id] = level
        return user_id, level

    def describe(self, report: Report) -> None:
        new = [name for _, name in self._new.values()]
        report.note_some("New accounts, which cannot sign in until invited", new)
        report.note_some("No level was given, so counted as novices", sorted(self._unlevelled))

    def enrol(self, admin: User) -> dict[int, int]:
        """Make the new accounts, and return their ids by the negative ones."""
        made = {
            user_id: users.add_user(self.session, admin, name, Role.ANNOTATOR).id
            for user_id, name in self._new.values()
        }
        for user_id, level in self._levels.items():
            user = self.session.get_one(User, made.get(user_id, user_id))
            studies.enrol(self.session, admin, self.study, user, level)
        return made

"""What every page is given: who is here, in which study, and the way to core."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

import streamlit as st
from sqlalchemy import inspect
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import may
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.reading.protocol import Protocol, protocol_of
from polypdesk.db.tables import Base, Study, User
from polypdesk.db.terms import Role
from polypdesk.pages.widgets.theme import plain

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    home: Home
    user: User
    studies: Sequence[Study]
    chosen: Study | None
    pages: Mapping[str, st.Page]

    @property
    def study(self) -> Study:
        if self.chosen is None:
            raise NotFound("You have no study yet. The Home page says what to do first.")
        return self.chosen

    @property
    def protocol(self) -> Protocol:
        with self.home.db.read() as session:
            return protocol_of(session, self.study)

    @property
    def is_admin(self) -> bool:
        return may(self.user, Role.ADMIN)

    @property
    def is_reviewer(self) -> bool:
        return may(self.user, Role.REVIEWER)

    def read(
        self, rule: Callable[Concatenate[Session, User, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a function of core as this user."""
        with self.home.db.read() as session:
            return self._call(session, rule, args, kwargs)

    def write(
        self, rule: Callable[Concatenate[Session, User, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a function of core as this user, and commit."""
        with self.home.db.write() as session:
            return self._call(session, rule, args, kwargs)

    def _call(
        self, session: Session, rule: Callable[..., T], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> T:
        """The user and every other row are loaded afresh: a fragment may hold old ones."""

        def fresh(value: Any) -> Any:
            if not isinstance(value, Base):
                return value
            row = session.get(type(value), inspect(value).identity)
            if row is None:
                raise NotFound("This has been removed meanwhile. Reload the page.")
            return row

        return rule(session, fresh(self.user), *map(fresh, args), **kwargs)

    def heading(self, title: str) -> None:
        st.title(plain(title), anchor=False)

    def button_to(self, path: str, label: str, *, primary: bool = False, **query: str) -> None:
        key = f"to {path} {label} {query}"
        if st.button(label, type="primary" if primary else "secondary", key=key):
            self.go(path, **query)

    def go(self, path: str, **query: str) -> NoReturn:
        st.switch_page(self.pages[path], query_params=query)


def choose_study(code: str) -> None:
    st.session_state["study"] = code
    st.query_params.clear()


@contextmanager
def refusals() -> Iterator[None]:
    """Show a refusal where it happened, and let the rest of the page go on."""
    try:
        yield
    except Refused as error:
        st.error(plain(error))


def done(message: str) -> NoReturn:
    """Draw the page anew after a change, and say what happened."""
    st.session_state["toast"] = message
    st.rerun()

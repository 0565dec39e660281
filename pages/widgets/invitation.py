"""Inviting someone, and showing a one-time link."""

import streamlit as st

from polypdesk.core.studies import invite
from polypdesk.db.tables import Study
from polypdesk.db.terms import Level, Role
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

ROLES = "Annotators label. Reviewers also see and settle cases. Admins also manage everything."
LEVELS = {"Expert": Level.EXPERT, "Novice": Level.NOVICE, "Not a reader": None}


def invitation(visit: Visit, *, study: Study | None = None) -> None:
    with st.form("invitation", clear_on_submit=True):
        st.header("Invite someone", anchor=False)
        name = st.text_input("Name", help="They sign in with it.")
        level = None
        if study:
            level = LEVELS[st.radio("Level", LEVELS, horizontal=True)]
        role = st.radio(
            "Role", [str(role) for role in Role], format_func=str.title, horizontal=True, help=ROLES
        )
        if st.form_submit_button("Make invitation link", type="primary"):
            with refusals():
                remember_link(name, visit.write(invite, name, Role(role), study, level))
    settings = visit.home.settings
    # Kept for as long as the tab is open, so that several can be made and then sent.
    for name, path in reversed(st.session_state.get("links", {}).items()):
        st.caption(f"Send this to {plain(name)}. It works once.")
        st.code(settings.url + path, language=None, wrap_lines=True)
    if "links" in st.session_state and settings.loopback and not settings.public_url:
        st.caption(
            "Such a link opens only on this computer. For colleagues at other computers, see "
            "Deployment in the manual."
        )


def remember_link(name: str, path: str) -> None:
    st.session_state.setdefault("links", {})[name] = path
    done(f"The link for {name} is ready.")

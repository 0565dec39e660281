"""The People page: accounts, roles, links and deactivation."""

import streamlit as st

from polypdesk.core.accounts import links, users
from polypdesk.db.tables import User
from polypdesk.db.terms import Role
from polypdesk.pages.widgets.invitation import ROLES, invitation, remember_link
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals


def render(visit: Visit) -> None:
    visit.heading("People")
    left, right = st.columns([2, 1], gap="large")
    with right:
        invitation(visit)
    with left:
        st.caption(f"{ROLES} Readers are enrolled on the Study page.")
        for user in visit.read(users.all_users):
            with refusals():
                _person(visit, user)


def _person(visit: Visit, user: User) -> None:
    name, role, link, state = st.columns([3, 2, 2, 2], vertical_alignment="center")
    status = " (single sign-on)" if user.subject else "" if user.joined else " (no password yet)"
    name.text(user.name + (status if user.active else " (deactivated)"))
    key = f"role {user.id} {user.role}"
    chosen = role.selectbox(
        f"Role of {plain(user.name)}",
        [str(role) for role in Role],
        index=list(Role).index(user.role),
        format_func=str.title,
        key=key,
        label_visibility="collapsed",
    )
    label = "Reset link" if user.joined else "Invitation link"
    if link.button(label, key=f"link {user.id}", disabled=not user.active, width="stretch"):
        remember_link(user.name, visit.write(links.password_link, user))
    action = "Deactivate" if user.active else "Reactivate"
    if state.button(action, key=f"active {user.id}", width="stretch"):
        visit.write(users.set_active, user, active=not user.active)
        done(f"{user.name} is {action.lower()}d.")
    if chosen != user.role:
        del st.session_state[key]
        visit.write(users.set_role, user, Role(chosen))
        done(f"{user.name} is now {chosen}.")

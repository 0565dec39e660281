"""Which pages there are, who may open each, and what surrounds them all."""

from functools import partial
from importlib import import_module
from typing import NamedTuple

import streamlit as st

from polypdesk.app.guard import cookie_name
from polypdesk.core.accounts.roles import may
from polypdesk.core.accounts.sign_ins import signed_in
from polypdesk.core.home import Home
from polypdesk.core.studies import studies_of
from polypdesk.db.terms import Role
from polypdesk.pages.widgets.component import STATIC, mount
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, refusals


class Entry(NamedTuple):
    path: str
    module: str
    title: str
    role: Role
    section: str = ""
    listed: bool = True


PAGES = (
    Entry("", "home", "Home", Role.ANNOTATOR),
    Entry("label", "label", "Label", Role.ANNOTATOR),
    Entry("practice", "practice", "Practice", Role.ANNOTATOR),
    Entry("guide", "guide", "Guide", Role.ANNOTATOR),
    Entry("review", "review", "Review", Role.REVIEWER),
    Entry("agreement", "agreement", "Agreement", Role.REVIEWER),
    Entry("models", "models", "Models", Role.REVIEWER),
    Entry("classify", "classify", "Classify", Role.REVIEWER),
    Entry("library", "library", "Library", Role.REVIEWER),
    Entry("case", "case", "Case", Role.REVIEWER, listed=False),
    Entry("import", "import_frames", "Import frames", Role.ADMIN, "Data"),
    Entry("videos", "videos", "Videos", Role.ADMIN, "Data"),
    Entry("pathology", "pathology", "Pathology", Role.ADMIN, "Data"),
    Entry("reads", "import_reads", "Import reads", Role.ADMIN, "Data"),
    Entry("export", "export", "Export", Role.ADMIN, "Data"),
    Entry("jobs", "jobs", "Jobs", Role.ADMIN, "Data"),
    Entry("study", "study", "Study", Role.ADMIN, "Manage"),
    Entry("people", "people", "People", Role.ADMIN, "Manage"),
    Entry("audit", "audit", "Audit", Role.ADMIN, "Manage"),
    Entry("erase", "erase", "Erase a patient", Role.ADMIN, "Manage"),
)
PATHS = frozenset(entry.path for entry in PAGES)

STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 3.5rem 2.5rem 3rem; }
[data-testid="stLayoutWrapper"]:has(> .st-key-shell) { position: fixed; top: 1rem; right: 1.2rem;
  width: auto; z-index: 999995; }
[data-testid="stStatusWidget"] { display: none; }
</style>"""


def run(home: Home, *, simulated: bool) -> None:
    icon = str(STATIC / "icon.svg")
    st.set_page_config(page_title="Polypdesk", page_icon=icon, layout="wide")
    user = signed_in(home, st.context.cookies.get(cookie_name(home.settings)))
    if user is None:
        st.info("Your sign-in has ended. Reload the page to sign in again.")
        return
    # A tab that reconnects may now carry someone else's cookie.
    if st.session_state.setdefault("user", user.code) != user.code:
        st.session_state.clear()
        st.session_state["user"] = user.code

    with home.db.read() as session:
        studies = studies_of(session, user)
    wanted = st.query_params.get("study") or st.session_state.get("study")
    study = next((each for each in studies if each.code == wanted), next(iter(studies), None))
    pages: dict[str, st.Page] = {}
    visit = Visit(home, user, studies, study, pages)
    sections: dict[str, list[st.Page]] = {}
    for entry in (entry for entry in PAGES if may(user, entry.role)):
        pages[entry.path] = st.Page(
            partial(_render, entry, visit),
            title=entry.title,
            url_path=entry.path or "home",
            default=not entry.path,
            visibility="visible" if entry.listed else "hidden",
        )
        sections.setdefault(entry.section, []).append(pages[entry.path])
    page = st.navigation(sections, position="top")

    if study:
        st.session_state["study"] = study.code
        if st.query_params.get("study") != study.code:
            st.query_params["study"] = study.code
    st.logo(icon)
    st.html(STYLE)
    with st.container(key="shell", width="content"):
        mount("shell", {"user": user.code, "name": user.name, "simulated": simulated}, key="who")
    if message := st.session_state.pop("toast", None):
        st.toast(plain(message))
    page.run()


def _render(entry: Entry, visit: Visit) -> None:
    """Pages load on first use, which keeps the server's start short."""
    with refusals():
        import_module(f"polypdesk.pages.{entry.module}").render(visit)

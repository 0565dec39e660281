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
from polypdesk.pages.widgets.visit import Visit, choose_study, refusals


class Entry(NamedTuple):
    path: str
    module: str
    title: str
    role: Role
    section: str = ""
    listed: bool = True
    # Whether it makes sense only once the user has a study.
    of_a_study: bool = True


PAGES = (
    Entry("", "home", "Home", Role.ANNOTATOR, of_a_study=False),
    Entry("label", "label", "Label", Role.ANNOTATOR),
    Entry("practice", "practice", "Practice", Role.ANNOTATOR),
    Entry("guide", "guide", "Guide", Role.ANNOTATOR, of_a_study=False),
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
    Entry("new", "new_study", "New study", Role.ADMIN, "Manage", of_a_study=False),
    Entry("people", "people", "People", Role.ADMIN, "Manage", of_a_study=False),
    Entry("audit", "audit", "Audit trail", Role.ADMIN, "Manage", of_a_study=False),
    Entry("erase", "erase", "Erase a patient", Role.ADMIN, "Manage"),
)
PATHS = frozenset(entry.path for entry in PAGES)
# The cookie by which a new visit opens in the study of the last.
LAST_STUDY = "polypdesk_study"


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
    wanted = wanted or st.context.cookies.get(LAST_STUDY)
    study = next((each for each in studies if each.code == wanted), next(iter(studies), None))
    pages: dict[str, st.Page] = {}
    visit = Visit(home, user, studies, study, pages)
    sections: dict[str, list[st.Page]] = {}
    for entry in (entry for entry in PAGES if may(user, entry.role)):
        too_early = entry.of_a_study and not study
        pages[entry.path] = st.Page(
            partial(_render, "home" if too_early else entry.module, visit),
            title=entry.title,
            url_path=entry.path or "home",
            default=not entry.path,
            visibility="visible" if entry.listed and not too_early else "hidden",
        )
        sections.setdefault(entry.section, []).append(pages[entry.path])
    page = st.navigation(sections, position="top")

    if study:
        st.session_state["study"] = study.code
        if st.query_params.get("study") != study.code:
            st.query_params["study"] = study.code
    st.set_page_config(page_title=f"{page.title} · Polypdesk")
    st.logo(icon)
    st.html(STATIC / "page.css")
    _shell(visit, simulated=simulated)
    if message := st.session_state.pop("toast", None):
        st.toast(plain(message))
    page.run()


def _shell(visit: Visit, *, simulated: bool) -> None:
    data = {
        "user": visit.user.code,
        "name": visit.user.name,
        "simulated": simulated,
        "cookie": LAST_STUDY,
        "studies": [(study.code, study.name) for study in visit.studies],
        "study": visit.chosen and visit.chosen.code,
    }
    with st.container(key="shell", width="content"):
        mount("shell", data, key="who", on_message=choose_study)


def _render(module: str, visit: Visit) -> None:
    """Pages load on first use, which keeps the server's start short."""
    with refusals():
        import_module(f"polypdesk.pages.{module}").render(visit)

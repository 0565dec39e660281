"""The web process: Streamlit, behind the guard and beside our own routes."""

import logging
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute

from polypdesk.app import navigation
from polypdesk.app.guard import Guard
from polypdesk.app.routes import (
    accounts,
    agreement,
    assets,
    audit,
    library,
    masks,
    models,
    practice,
    reading,
    review,
    suggestions,
    transfers,
)
from polypdesk.app.routes.api import refusal
from polypdesk.core.collector import collect_as_usual
from polypdesk.core.durable import FULL_DISK, disk_is_full
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.settings import Settings
from polypdesk.pages.widgets.theme import THEME

log = logging.getLogger(__name__)


def streamlit_options(settings: Settings) -> dict[str, Any]:
    """These override Streamlit's configuration files and environment variables."""
    return {
        "server.address": settings.host,
        "server.port": settings.port,
        "server.baseUrlPath": "",
        "server.sslCertFile": str(settings.tls_cert or ""),
        "server.sslKeyFile": str(settings.tls_key or ""),
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.enableStaticServing": False,
        "server.enableAgentApi": False,
        # With a known address, Streamlit never looks up the machine's external one.
        "browser.serverAddress": urlsplit(settings.url).hostname,
        "browser.gatherUsageStats": False,
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "client.toolbarMode": "minimal",
        "logger.hideWelcomeMessage": True,
        "logger.enableRich": False,
        "logger.level": "warning",
        "runner.postScriptGC": False,
        "global.developmentMode": False,
        **THEME,
    }


def routes(home: Home, *, notice: str | None = None) -> list[BaseRoute]:
    return [
        *reading.ROUTES,
        *review.ROUTES,
        *suggestions.ROUTES,
        *practice.ROUTES,
        *agreement.ROUTES,
        *library.ROUTES,
        *masks.ROUTES,
        *models.ROUTES,
        *transfers.ROUTES,
        *audit.ROUTES,
        *accounts.routes(home, notice=notice),
        *assets.routes(home),
    ]


def run(home: Home, *, notice: str | None = None) -> None:
    def main() -> None:
        navigation.run(home, simulated=notice is not None)

    collect_as_usual()
    st.App(
        main,
        routes=routes(home, notice=notice),
        middleware=[Middleware(Guard, home=home, pages=navigation.PATHS)],
        exception_handlers={Refused: refusal},
        on_script_error=_apologise,
    ).run(config=streamlit_options(home.settings))


def _apologise(error: Exception) -> bool:
    log.error("A page failed", exc_info=error)
    unknown = "Something went wrong on this page. Reload it; the server's log has the cause."
    st.error(FULL_DISK if disk_is_full(error) else unknown)
    return True

"""What must hold of the settings before the server starts."""

import re
import socket
import ssl
from urllib.parse import urlsplit

from polypdesk.core.errors import Refused
from polypdesk.core.settings import Settings


def check_address(settings: Settings) -> None:
    """Refuse to send patient images over a network in the clear, or to start on a taken port."""
    url = urlsplit(settings.url)
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise Refused("Set both POLYPDESK_TLS_CERT and POLYPDESK_TLS_KEY, or neither.")
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                settings.tls_cert, settings.tls_key, password=""
            )
        except OSError as error:
            raise Refused(
                "POLYPDESK_TLS_CERT and POLYPDESK_TLS_KEY are not a certificate and its key, "
                f"in PEM form with no passphrase: {error.strerror}."
            ) from None
    encrypted = settings.tls_cert or settings.behind_tls_proxy
    if not encrypted and not (settings.loopback and url.hostname in ("localhost", settings.host)):
        raise Refused(
            "Any address but this machine's own needs TLS. Set POLYPDESK_TLS_CERT and "
            "POLYPDESK_TLS_KEY, or declare a proxy with POLYPDESK_BEHIND_TLS_PROXY=true."
        )
    if url.path or url.hostname in ("0.0.0.0", "::") or (encrypted and url.scheme != "https"):
        raise Refused(
            "Set POLYPDESK_PUBLIC_URL to the address that people will open, such as "
            "https://polypdesk.example.org, with no path."
        )
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise Refused(f"Cannot listen there: {error.strerror}. Try another --port.") from None


def check_provider(settings: Settings) -> None:
    if bool(settings.oidc_issuer) != bool(settings.oidc_client_id):
        raise Refused("Set both POLYPDESK_OIDC_ISSUER and POLYPDESK_OIDC_CLIENT_ID, or neither.")
    safe = r"(https://[^/\s]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/\S*)?"
    if settings.oidc_issuer and not re.fullmatch(safe, settings.oidc_issuer):
        raise Refused("POLYPDESK_OIDC_ISSUER must start with https://.")

"""The OpenID Connect provider: the authorisation code flow, with PKCE and a nonce."""

import hmac
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from httpx2 import HTTPError
from joserfc.errors import JoseError

from polypdesk.core.accounts.identities import Identity
from polypdesk.core.errors import Refused
from polypdesk.core.settings import Settings

CALLBACK = "/signin/callback"

log = logging.getLogger(__name__)


class Provider:
    """A flow's state, nonce and verifier all derive from one secret, which only the browser keeps.

    So any web process can finish a flow that another began, and a code that leaks is of no use.
    """

    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer
        self.issuer, self.callback = settings.oidc_issuer, settings.url + CALLBACK
        self.prompt = {"prompt": "login"} if settings.oidc_always_ask else {}
        secret = settings.oidc_client_secret
        self.client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            issuer=self.issuer,
            server_metadata_url=f"{self.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid", "code_challenge_method": "S256", "timeout": 15},
        )

    async def address(self, secret: str) -> str:
        """Where to send the browser."""
        derived = {name: _derived(secret, name) for name in ("state", "nonce", "code_verifier")}
        with _refusing_failures():
            made = await self.client.create_authorization_url(
                self.callback, **derived, **self.prompt
            )
        return str(made["url"])

    async def identity(self, secret: str, answer: Mapping[str, str]) -> Identity:
        """`answer` is the query that the browser came back with."""
        state = answer.get("state", "").encode()
        if "error" in answer:
            raise Refused("The sign-on was cancelled, or the provider refused it.")
        if not secret or not hmac.compare_digest(state, _derived(secret, "state").encode()):
            raise Refused("That sign-on took too long, or began in another browser. Try again.")
        with _refusing_failures():
            token = await self.client.fetch_access_token(
                self.callback,
                grant_type="authorization_code",
                code=answer.get("code", ""),
                code_verifier=_derived(secret, "code_verifier"),
            )
            claims = await self.client.parse_id_token(token, nonce=_derived(secret, "nonce"))
            if not claims or not claims["sub"]:
                raise ValueError("The provider sent no ID token")
        return Identity(self.issuer, str(claims["sub"]))


def _derived(secret: str, purpose: str) -> str:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256").hex()


@contextmanager
def _refusing_failures() -> Iterator[None]:
    try:
        yield
    except HTTPError:
        log.exception("The single sign-on provider did not answer")
        raise Refused("The single sign-on provider does not answer. Try again later.") from None
    except (AuthlibBaseError, JoseError, ValueError):
        log.exception("The single sign-on provider's answer was not accepted")
        raise Refused(
            "The single sign-on could not be verified. Try again; if this lasts, ask IT to check "
            "the issuer, the client's id and secret, and the server's clock."
        ) from None

"""What the operator configures, from POLYPDESK_* environment variables."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import Field, FilePath, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from polypdesk.core.errors import Refused

PREFIX = "POLYPDESK_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    home: Path = user_data_path("polypdesk")
    database_url: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(8501, ge=1, le=65535)
    public_url: HttpUrl | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    behind_tls_proxy: bool = False
    idle_minutes: float = Field(30, gt=0)
    lease_minutes: float = Field(10, gt=0)
    weights: Path | None = None
    retrain: bool = True
    import_roots: Annotated[list[Path], NoDecode] = []
    # Text, since an issuer is compared letter for letter and a URL type would add a slash.
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_always_ask: bool = True

    @field_validator("import_roots", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return list(filter(None, value.split(os.pathsep))) if isinstance(value, str) else value

    @property
    def loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url(self) -> str:
        """Where browsers reach the server, with no trailing slash."""
        if self.public_url:
            return str(self.public_url).rstrip("/")
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{self.port}"


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{key: value for key, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"{PREFIX}{str(first['loc'][0]).upper()}: {first['msg']}.") from None

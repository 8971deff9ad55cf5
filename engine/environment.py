"""Every setting of the installation. Each is the variable COVERLENS_ + its name; docs/deployment.md lists them."""

import ipaddress
import os
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator

from engine.spec import Settings


class Environment(Settings):
    home: Path = Path(".coverlens")
    scheduler: str | None = None
    server_pid: int = 0
    """Set by the server for its jobs."""
    viewer_password: str | None = None
    editor_password: str | None = None
    secret_key: str | None = None
    user_header: str | None = None
    editors: str = ""
    url_prefix: str = ""
    proxies: int = Field(0, ge=0)

    @classmethod
    def read(cls) -> Self:
        return cls.parse(
            {name: value for name in cls.model_fields if (value := os.environ.get(f"COVERLENS_{name.upper()}"))}
        )

    @field_validator("url_prefix")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        return f"/{prefix.strip('/')}".rstrip("/")

    @property
    def has_password(self) -> bool:
        return bool(self.viewer_password or self.editor_password)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

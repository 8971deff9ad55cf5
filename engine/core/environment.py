"""Every setting of the installation, read from its variable. docs/deployment.md lists them."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, field_validator

from coverlens.engine.core.host import memory_limit_mb
from coverlens.engine.core.spec import Settings

SET_BY_HOSTS = ("port", "web_concurrency")
MB_FOR_EACH_WORKER = 500
"""Of the host's memory, for each web worker and for each fit that runs at once."""
MOST_MEMO_MB = 2000
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], BeforeValidator(str.upper)]


def variable(setting: str) -> str:
    return setting.upper() if setting in SET_BY_HOSTS else f"COVERLENS_{setting.upper()}"


class Environment(Settings):
    model_config = ConfigDict(alias_generator=variable, validate_by_name=True)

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
    port: int = Field(8050, ge=1, le=65_535)
    web_concurrency: PositiveInt | None = None
    log_level: LogLevel | None = None
    stall_seconds: PositiveInt = 60
    host_memory_mb: PositiveInt = Field(default_factory=memory_limit_mb)
    memory_mb: PositiveInt | None = None

    @classmethod
    def read(cls) -> Self:
        return cls.parse({name: value for name in map(variable, cls.model_fields) if (value := os.environ.get(name))})

    @field_validator("url_prefix")
    @classmethod
    def _one_leading_slash(cls, prefix: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_.~/-]*", prefix):
            raise ValueError(f"must be a plain path, such as /audits, and “{prefix}” is not")
        return f"/{prefix.strip('/')}".rstrip("/")

    @property
    def has_password(self) -> bool:
        return bool(self.viewer_password or self.editor_password)

    @property
    def most_at_once(self) -> int:
        """How many web workers, and how many fits, the host has the memory for."""
        return max(1, self.host_memory_mb // MB_FOR_EACH_WORKER)

    @property
    def workers(self) -> int:
        return self.web_concurrency or min(2, self.most_at_once)

    @property
    def memo_bytes(self) -> int:
        """By default the workers share a third of what the programs themselves leave free."""
        share = (self.host_memory_mb - MB_FOR_EACH_WORKER) // (3 * self.workers)
        return 1_000_000 * (self.memory_mb or min(max(share, 32), MOST_MEMO_MB))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Settings, read from FOLDWISE_* variables once at an entry point and passed down."""

from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, FilePath, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldwise.infra.bucket_paths import BucketPath
from foldwise_client.schemas.limits import Limits


class Settings(BaseSettings, Limits):
    """Every setting of the service. The reference in the manual is made from the fields' docstrings."""

    model_config = SettingsConfigDict(env_prefix="FOLDWISE_", env_ignore_empty=True, use_attribute_docstrings=True)

    data_dir: Path = Path("foldwise-data")
    """Holds the SQLite database and stored files, unless the URLs below say otherwise, and uploads in progress."""
    database_url: str | None = Field(None, repr=False)
    """A postgresql:// URL. Left out, SQLite in the data folder."""
    broker_url: str | None = Field(None, repr=False)
    """A redis:// or rediss:// URL. Left out, `foldwise serve` runs the fits itself."""
    storage_url: str | None = Field(None, repr=False)
    """An s3://bucket/prefix URL. Left out, files in the data folder."""
    sources: dict[str, list[str]] = Field(default_factory=dict, repr=False)
    """Where each project may have tables copied from, as JSON: {"churn": ["s3://lake/churn/"]}. Left out, nowhere."""
    public_url: str | None = Field(None, pattern=r"^https?://[^/?#@\s]+[\w./~-]*$")
    """The address at which callers reach the service through a proxy, such as https://ml.example.com/foldwise."""
    webhook_allow: str = ""
    """Comma-separated hosts and networks that webhooks may reach although they are private."""
    webhook_ca_file: FilePath | None = None
    """A PEM file of certificate authorities that webhooks trust besides the usual ones."""
    webhook_timeout_seconds: PositiveFloat = 15
    """How long a receiver has to answer."""
    webhook_retry_seconds: PositiveFloat = 5
    """The delay before a delivery's first retry. Later ones grow in proportion: from 5, they add up to three days."""
    retention_days: PositiveFloat | None = None
    """How long an evaluation's predictions are kept after it ends. Left out, for ever. Scores and verdicts stay."""
    quota_bytes: PositiveInt | None = None
    """The size of the stored files that each project may have. Left out, any."""
    project_quotas: dict[str, PositiveInt] = Field(default_factory=dict)
    """Other quotas for some projects, as JSON: {"churn": 5000000000}."""
    keep_deleted_seconds: NonNegativeFloat = 0
    """How long stored files stay after they are deleted. Set it above the time that a backup takes."""
    body_timeout_seconds: PositiveFloat = 60
    """How long a request's body may stall."""
    shortcuts: bool = True
    """False runs every fit through the plain scikit-learn pipeline."""
    lease_seconds: PositiveFloat = 20
    """How long a silent worker keeps its work before another takes over."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe log line that is written."""

    @field_validator("sources")
    @classmethod
    def _require_bucket_paths(cls, sources: dict[str, list[str]]) -> dict[str, list[str]]:
        for project, urls in sources.items():
            for url in urls:
                try:
                    BucketPath.parse(url.partition("?")[0])
                except ValueError as error:
                    raise ValueError(f"A source of the project {project!r} cannot be used: {error}.") from None
        return sources

    @property
    def path_prefix(self) -> str:
        """What the proxy takes off the front of each path."""
        if self.public_url is None:
            return ""
        return urlsplit(self.public_url).path.rstrip("/")

    @property
    def max_reply_bytes(self) -> int:
        """The size of any reply of a child process but a result. Decoded, a reply takes several times as much."""
        return self.max_fit_memory_bytes // 16

    @property
    def limits(self) -> Limits:
        """The limits alone, which unlike the other settings may be shown to callers."""
        limit_names = set(Limits.model_fields)
        return Limits(**self.model_dump(include=limit_names))

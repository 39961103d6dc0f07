"""Typed settings. The defaults, and what each one means, are in config/defaults.toml."""

import os
import tomllib
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from app import resources
from app.errors import UserError
from app.models.languages import language_code


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
Languages = Annotated[
    tuple[Annotated[str, AfterValidator(language_code)], ...], NoDecode, BeforeValidator(_split_commas)
]
Keys = Annotated[tuple[Annotated[SecretStr, Field(min_length=16)], ...], NoDecode, BeforeValidator(_split_commas)]
Port = Annotated[int, Field(ge=0, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Kafka(Section):
    bootstrap_servers: str
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: str
    password: SecretStr
    ca_file: str
    partitions: NonNegativeInt
    replication: PositiveInt
    stage_retention_days: NonNegativeInt
    dead_letter_retention_days: PositiveInt
    session_timeout_s: Annotated[float, Field(ge=1, le=90)]


class OpenSearch(Section):
    url: str
    username: str
    password: SecretStr
    ca_file: str
    aws_region: str
    period_days: NonNegativeInt
    shards: NonNegativeInt
    replicas: NonNegativeInt
    refresh_interval_ms: PositiveInt


class Store(Section):
    url: str
    endpoint: str
    region: str
    access_key_id: str
    secret_access_key: SecretStr
    media_retention_days: NonNegativeFloat
    media_budget_gb: NonNegativeFloat
    keep_sound: bool
    withdrawn_retention_days: NonNegativeFloat
    min_free_gb: NonNegativeFloat
    scratch_limit: ByteSize
    sweep_interval_s: PositiveFloat


class Api(Section):
    host: str
    port: Port
    public_url: str
    read_keys: Keys
    write_keys: Keys
    admin_keys: Keys
    requests_per_minute: PositiveInt
    max_upload_mb: PositiveFloat
    max_backlog: NonNegativeInt
    concurrent_searches: PositiveInt
    search_workers: PositiveInt
    worker_urls: Names


class Worker(Section):
    host: str
    port: Port
    max_attempts: PositiveInt
    backoff_s: PositiveFloat
    drain_s: NonNegativeFloat
    window: PositiveInt
    out_of_group_s: PositiveFloat
    unload_after_s: NonNegativeFloat


class Breaker(Section):
    failure_ratio: Annotated[float, Field(gt=0, le=1)]
    window_s: PositiveFloat
    min_calls: PositiveInt
    probe_interval_s: PositiveFloat


class StageLimits(Section):
    concurrency: PositiveInt


class Discover(StageLimits):
    interval_s: PositiveFloat
    backfill: NonNegativeInt
    max_feed_mb: PositiveFloat
    max_lag_s: PositiveFloat
    recheck_per_poll: NonNegativeInt
    youtube_url: str
    youtube_hub: str
    youtube_topic_path: str
    bluesky_api_url: str


class Fetch(StageLimits):
    timeout_s: PositiveFloat
    decoders: PositiveInt
    allow_hosts: Names
    max_media_mb: PositiveFloat
    max_duration_s: PositiveFloat
    idle_timeout_s: PositiveFloat
    min_speed_kb_s: NonNegativeFloat
    per_host_concurrency: PositiveInt
    per_host_requests_per_s: PositiveFloat
    bandwidth_mb_s: NonNegativeFloat
    proxy: SecretStr
    obey_robots: bool
    live_recheck_s: PositiveFloat
    max_live_streams: NonNegativeInt
    live_video_s: Annotated[float, Field(ge=10, le=7200)]
    live_patience_s: PositiveFloat
    user_agent: str
    outage_patience_s: NonNegativeFloat


class DetectLanguage(StageLimits):
    timeout_s: PositiveFloat
    workers: PositiveInt
    quick_model: str
    careful_model: str
    allowed: Languages


class Transcribe(StageLimits):
    timeout_s: PositiveFloat
    model: str
    device: Literal["auto", "cpu", "cuda"]
    workers: NonNegativeInt
    batch_size: NonNegativeInt
    beam_size: PositiveInt
    vocabulary: Names


class Operate(StageLimits):
    checks: PositiveInt


class Alert(StageLimits):
    patience_s: PositiveFloat


class Annotator(StageLimits):
    enabled: bool
    workers: PositiveInt
    timeout_s: PositiveFloat


class Speakers(Annotator):
    models: str


class Meaning(Annotator):
    model: str


class Entities(Annotator):
    model: str
    languages: Languages


class Email(Section):
    host: str
    port: Port
    security: Literal["starttls", "tls", "none"]
    username: str
    password: SecretStr
    ca_file: str
    sender: str
    allowed_domains: Names
    digest_at: time


class Registry(Section):
    url: str
    username: str
    password: SecretStr


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SAIDWHEN_", env_nested_delimiter="__", frozen=True, extra="forbid")

    url: str
    api_key: SecretStr
    data_dir: Path
    cache_dir: Path
    prefix: Annotated[str, Field(pattern=r"^([a-z0-9][a-z0-9.-]*)?$")]
    log_level: Literal["debug", "info", "warning", "error"]
    otlp_endpoint: str
    kafka: Kafka
    opensearch: OpenSearch
    store: Store
    api: Api
    worker: Worker
    breaker: Breaker
    discover: Discover
    fetch: Fetch
    detect_language: DetectLanguage
    transcribe: Transcribe
    enrich: StageLimits
    index: StageLimits
    alert: Alert
    speakers: Speakers
    screen: Annotator
    meaning: Meaning
    entities: Entities
    email: Email
    operate: Operate
    registry: Registry

    @property
    def stages_off(self) -> set[str]:
        return {name for name, section in self if isinstance(section, Annotator) and not section.enabled}

    @field_validator("data_dir", "cache_dir", mode="before")
    @classmethod
    def _folder(cls, value: str | Path, info: ValidationInfo) -> Path:
        if value:
            return Path(value).expanduser().absolute()
        system, variable, home = {
            "data_dir": ("/var/lib", "XDG_DATA_HOME", "~/.local/share"),
            "cache_dir": ("/var/cache", "XDG_CACHE_HOME", "~/.cache"),
        }[str(info.field_name)]
        # OpenSearch refuses to run as root, and no other user can enter root's home.
        return Path(system if os.geteuid() == 0 else os.environ.get(variable) or home, "saidwhen").expanduser()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings, env_settings, *(InitSettingsSource(settings_cls, _read(path)) for path in _files()))


def _files() -> list[Path]:
    defaults = resources.CONFIG / "defaults.toml"
    if named := os.environ.get("SAIDWHEN_CONFIG"):
        return [Path(named).expanduser(), defaults]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "saidwhen", "config.toml").expanduser()
    return [usual, defaults] if os.access(usual, os.F_OK) else [defaults]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings file {path}, which must be TOML in UTF-8: {error}") from error


def load_settings(**overrides: Any) -> Settings:
    """Defaults, then the user's file, then the environment, then `overrides`. An error never repeats a value."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        problems = (f"  {'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise UserError("These settings are wrong:\n" + "\n".join(problems)) from None

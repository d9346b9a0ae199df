"""Where the monitor's page is served, and to whom."""

from pydantic import Field, SecretStr, field_validator

from ivt_stream.config.hosts import is_loopback
from ivt_stream.config.section import NO_FLAG, Section

MIN_TOKEN_CHARACTERS = 12


class MonitorSettings(Section):
    """Monitor"""

    monitor_port: int = Field(8765, ge=1, le=65535, description="the port of the monitor's page")
    monitor_host: str = Field(
        "127.0.0.1", description="the address that it listens on; beyond loopback it needs a token"
    )
    monitor_token: SecretStr | None = Field(
        None, description="what a browser must give to use the page", json_schema_extra=NO_FLAG
    )
    monitor_trial_loss: float = Field(
        0.2, ge=0, le=1, description="a trial that lost a greater share of gaze is shown as poor"
    )

    @field_validator("monitor_host")
    @classmethod
    def _bare_host(cls, host: str) -> str:
        host = host.strip().lower().removeprefix("[").removesuffix("]")
        if not host or host.count(":") == 1 or set(host) & set("/[] "):
            raise ValueError("give only a name or an address; the port goes in --monitor-port")
        return host

    @field_validator("monitor_token")
    @classmethod
    def _hard_to_guess(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and len(token.get_secret_value()) < MIN_TOKEN_CHARACTERS:
            raise ValueError(f"needs at least {MIN_TOKEN_CHARACTERS} characters")
        return token

    @property
    def monitor_shared(self) -> bool:
        """Whether other machines can reach the page."""
        return not is_loopback(self.monitor_host)

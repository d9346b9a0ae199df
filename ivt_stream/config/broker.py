"""Which broker and stream to use, and how to log in."""

import re
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from ivt_stream.config.section import NO_FLAG, Section

_STREAM_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_stream_name(name: str) -> str:
    """The name goes into topics and folder names, so it holds nothing that means more there."""
    if not _STREAM_NAME.fullmatch(name):
        raise ValueError(
            "a stream's name is 1 to 64 letters, digits and _, with - or . after the first"
        )
    return name


class BrokerSettings(Section):
    """Broker"""

    stream: str = Field("main", description="the stream's name in topics")
    broker: str | None = Field(
        None, description="mqtt://HOST:PORT, or mqtts:// for TLS; without it, the embedded broker"
    )
    broker_port: int = Field(1883, ge=1, le=65535, description="the embedded broker's port")
    broker_host: str = Field(
        "127.0.0.1", description="the embedded broker's address; beyond loopback it needs a login"
    )
    broker_username: str | None = Field(None, description="the name to log in with")
    broker_password: SecretStr | None = Field(
        None, description="its password", json_schema_extra=NO_FLAG
    )
    broker_password_file: Path | None = Field(None, description="a file that holds the password")
    broker_ca_file: Path | None = Field(
        None, description="the certificate that signed the broker's, if the system lacks it"
    )
    broker_wait: float = Field(
        0.0, ge=0, description="seconds to keep trying a broker that is not up yet"
    )

    _stream_name = field_validator("stream")(check_stream_name)

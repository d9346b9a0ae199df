"""Where the broker is, and how to log in."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ivt_stream.config.broker import BrokerSettings
from ivt_stream.config.hosts import reached_at
from ivt_stream.errors import UserError

_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def address_of(settings: BrokerSettings) -> Address:
    login = settings.broker_username, _password(settings)
    if login[1] is not None and not login[0]:
        raise UserError("a broker password needs a name; give --broker-username")
    if settings.broker is None:
        host = reached_at(settings.broker_host)
        port, secure = settings.broker_port, False
    else:
        host, port, secure = _split(settings.broker.strip())
    if settings.broker_ca_file and not secure:
        raise UserError("--broker-ca-file is for TLS; give a --broker that begins with mqtts://")
    return Address(host, port, *login, _tls(settings.broker_ca_file) if secure else None)


def _split(url: str) -> tuple[str, int, bool]:
    # No message quotes the URL, as it may hold a password.
    if "@" in url:
        raise UserError(
            "a login in the broker's URL would show in the list of processes; use "
            "--broker-username, with IVT_BROKER_PASSWORD or --broker-password-file"
        )
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        usual = _PORTS[parts.scheme]
        if not parts.hostname or parts.path.strip("/") or parts.query or parts.port == 0:
            raise ValueError
        parts.hostname.encode("idna")
        return parts.hostname, parts.port or usual, usual == _PORTS["mqtts"]
    except (KeyError, ValueError):
        raise UserError(
            "write --broker as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS"
        ) from None


def _password(settings: BrokerSettings) -> str | None:
    if (path := settings.broker_password_file) is None:
        return settings.broker_password.get_secret_value() if settings.broker_password else None
    try:
        password = path.read_text("utf-8-sig").strip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise UserError(f"cannot read the password file {path}: {cause}") from None
    if not password or "\n" in password:
        raise UserError(f"{path} must hold the password alone, on one line")
    return password


def _tls(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot read a PEM certificate from {ca_file}: {error.strerror}") from None

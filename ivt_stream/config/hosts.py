"""What a host's spelling tells."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Any other name may lead off this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def reached_at(host: str) -> str:
    """Where a server that listens on `host` is reached from its own machine."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)

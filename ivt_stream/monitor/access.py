"""Who may see the page. Any site that the experimenter visits can aim requests at this port."""

import socket
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address

from aiohttp import hdrs, web
from yarl import URL

from ivt_stream.config.hosts import is_loopback, reached_at
from ivt_stream.config.monitor import MIN_TOKEN_CHARACTERS, MonitorSettings
from ivt_stream.errors import UserError


class Access:
    """Refuses settings that would show gaze to the network without a token."""

    def __init__(self, settings: MonitorSettings) -> None:
        self._settings = settings
        self._token = settings.monitor_token.get_secret_value() if settings.monitor_token else ""
        self.shared = settings.monitor_shared
        if self.shared and not self._token:
            raise UserError(
                f"--monitor-host {settings.monitor_host} lets other machines see gaze, so it needs "
                f"a token; set IVT_MONITOR_TOKEN to {MIN_TOKEN_CHARACTERS} or more characters"
            )

    def url(self) -> URL:
        """Without the token, as it ends up in logs. The page asks for it."""
        host = reached_at(self._settings.monitor_host)
        return URL.build(scheme="http", host=host, port=self._settings.monitor_port, path="/")

    def check_site(self, request: web.Request) -> None:
        """A foreign Host is another site's name pointed here; a foreign Origin is its script."""
        host = request.headers.get(hdrs.HOST, "").lower()
        if not self._is_ours(host):
            raise web.HTTPForbidden(text="Unknown host name. Open the monitor by its IP address.")
        origin = request.headers.get(hdrs.ORIGIN)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Other sites may not use the monitor.")

    def has_token(self, request: web.Request) -> bool:
        given = request.query.get("token", "")
        return not self._token or compare_digest(given.encode(), self._token.encode())

    def _is_ours(self, host: str) -> bool:
        """Any port will do, since tunnels and containers change it."""
        try:
            name = URL.build(scheme="http", authority=host).host or ""
        except ValueError:
            return False
        if is_loopback(name):
            return True
        if not self.shared:
            return False
        with suppress(ValueError):
            return bool(ip_address(name))
        machine = socket.gethostname().lower()
        return name in (self._settings.monitor_host, machine, f"{machine}.local")

"""Where the server listens, and whom it answers."""

import errno
import hmac
import ipaddress
import os
import re
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from farzoo.errors import FarzooError
from farzoo.progress import log

TOKEN_VARIABLE = "FARZOO_TOKEN"
_SHORT_TOKEN = 16
_MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


@dataclass(frozen=True)
class Access:
    host: str
    token: str | None = field(repr=False)

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise FarzooError(f"A token is ASCII letters, digits and signs, with no spaces.\n{_MAKE_A_TOKEN}")

    def listen(self, port: int) -> socket.socket:
        """Takes the port, where 0 means any free one. Without a token, only on loopback."""
        if not 0 <= port <= 65535:
            raise FarzooError(f"--port must lie between 0 and 65535, not {port}.")
        not_ours = FarzooError(
            f"'{self.host}' is not a name or address of this computer.\n"
            "Give --host 127.0.0.1 to serve this computer alone, or --host 0.0.0.0 for all its networks."
        )
        try:
            found = socket.getaddrinfo(self.host, port, type=socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError):
            raise not_ours from None
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4, if the name has both kinds
        if not _is_loopback(str(address[0])):
            self._require_token()
        try:
            return socket.create_server(address, family=family)
        except OSError as error:
            if error.errno == errno.EADDRNOTAVAIL:
                raise not_ours from None
            cause = os.strerror(error.errno) if error.errno else error
            raise FarzooError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None

    def _require_token(self) -> None:
        if self.token is None:
            raise FarzooError(
                f"Other computers can reach {self.host}, so the server needs a token. "
                f"Put one in the environment variable {TOKEN_VARIABLE}.\n{_MAKE_A_TOKEN}"
            )
        if len(self.token) < _SHORT_TOKEN:
            log.warning(f"The token is short enough to be guessed. {_MAKE_A_TOKEN}")

    def check_token(self, given: str | None) -> None:
        if self.token is not None and not hmac.compare_digest((given or "").encode(), self.token.encode()):
            raise HTTPException(
                401,
                "The token is missing or wrong. Send it in the header 'Authorization: Bearer TOKEN'.",
                {"WWW-Authenticate": "Bearer"},
            )

    def check_site(self, request: Request) -> None:
        """Keeps other sites' pages in the user's browser away from a server that has no token.

        Origin shows a cross-site request forgery (CSRF), and Host shows DNS rebinding.
        """
        if self.token is not None:
            return
        host = request.headers.get("host", "localhost")
        if not self._is_named_by(host):
            raise HTTPException(403, "Without a token, the server answers only at localhost or 127.0.0.1.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            raise HTTPException(403, "The server does not answer the pages of other sites.")

    def _is_named_by(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self.host.lower()) or _is_loopback(name)
        except ValueError:
            return False


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def url_of(listener: socket.socket) -> str:
    """The address to open on this computer."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

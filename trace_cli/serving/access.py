"""Who may call: the token, and the names by which a browser may know this server."""

import re
import socket
from collections.abc import Sequence
from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from trace_cli.errors import UsageError

_TOKEN_LENGTH = 16
_PUBLIC_PATHS = ("/", "/healthz")  # the page holds no data, and asks for the token
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Access:
    def __init__(self, host: str, token: str | None = None, names: Sequence[str] = ()) -> None:
        """`host` is where the server listens. `names` are further names of it, such as a proxy's."""
        self.host, self.token = host, token
        self.local = _is_loopback(host)
        if token is None and not self.local:
            raise UsageError(
                f"Other machines could reach {host!r}, so it needs a token. Set TRACECLI_TOKEN, for "
                "instance to the output of `openssl rand -hex 16`."
            )
        if token is not None and not re.fullmatch(rf"[!-~]{{{_TOKEN_LENGTH},}}", token):
            raise UsageError(f"A token is at least {_TOKEN_LENGTH} ASCII characters, with no spaces.")
        if wrong := [name for name in names if not _name_in(name)]:
            raise UsageError(
                f"--allow-host takes a name, such as tracecli.example.org, and not {wrong[0]!r}."
            )
        self._given = set(map(_name_in, names))
        self._own = set() if self.local else {host.lower(), socket.gethostname().lower()}

    def check(self, connection: HTTPConnection) -> None:
        """A page elsewhere can make a browser call a loopback port, and can point its own name at one."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        if not self._is_own(_name_in(host)):
            raise HTTPException(403, "This server is not known by that Host. Start it with --allow-host.")
        authority = (origin or "").partition("://")[2]
        if (
            origin is not None
            and authority.lower() != host.lower()
            and _name_in(authority) not in self._given
        ):
            raise HTTPException(403, "Pages of another Origin may not call this server.")
        if self.token and connection.scope["path"] not in _PUBLIC_PATHS:
            scheme, _, token = connection.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(token.strip().encode(), self.token.encode()):
                raise HTTPException(
                    401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
                )

    def _is_own(self, name: str) -> bool:
        """An address may be any on the way here, as with a container's port: only names can be rebound."""
        named = bool(name) and name in self._own | self._given
        return named or _is_loopback(name) or bool(not self.local and _address(name))


def _name_in(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority.lower())
    return found[1] or found[2] if found else ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name.lower() == "localhost"

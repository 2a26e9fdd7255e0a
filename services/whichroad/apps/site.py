"""Where an HTTP server listens and keeps its data."""

import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from whichroad.web.server import listen, url_of
from whichroad.web.tokens import Tokens


@dataclass(frozen=True)
class Site:
    host: str
    port: int
    data: Path
    gateway_url: str = ""  # at which vehicles reach the gateway

    def open(self) -> tuple[Tokens, socket.socket]:
        tokens = Tokens.from_environment(self.data)
        return tokens, listen(self.host, self.port, tokens)


def announce(tokens: Tokens, listener: socket.socket, *, page: bool = True, gateway: bool = True) -> None:
    """The token is shown only on a terminal, so that it stays out of logs."""
    url = url_of(listener)
    lines = [f"Listening on {url}", f"  The operator's token is in {tokens.source}"]
    if page and sys.stderr.isatty():
        lines.append(f"  Sign in: {url}/#token={tokens.operator}")
    if gateway:
        lines.append(f"  Phones: {url}/osmand/TOKEN, with a token from the page or `whichroad token NAME`")
    print(*lines, sep="\n", file=sys.stderr, flush=True)

"""Listening, and serving until told to stop."""

import socket
from collections.abc import Callable

import uvicorn

from recur.errors import Refused
from recur.session import Session
from recur.web.app import create_app
from recur.web.config import ServerConfig
from recur.web.templating import templates


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or "that is not a host name").partition(" (")[0]
        raise Refused(
            f"can't listen on {host!r}, port {port}: {cause}",
            "give another --host or --port; port 0 takes any that is free",
        ) from None
    # Connections inherit this. Without it, a small page waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server(config: ServerConfig, open_session: Callable[[], Session]) -> uvicorn.Server:
    environment = templates(config.prefix, config.read_only)
    for name in environment.list_templates():
        environment.get_template(name)  # compiled now, and not at someone's first click
    settings = uvicorn.Config(
        create_app(config, open_session),
        access_log=False,  # it would hold the token
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(settings)

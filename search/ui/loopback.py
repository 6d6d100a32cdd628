"""Serve an application to this machine alone."""

import os
import signal
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from bertoxic.core.errors import BertoxicError

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Done first, so that a port in use is found before anything is loaded."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise BertoxicError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM. No request is logged."""
    # Uvicorn raises the signal again when it has stopped, and our scratch folder must still be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    config = uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=2)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])

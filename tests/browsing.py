"""Real Chromium, and the commands that serve pages to it."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.commands import COMMAND

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def served(*arguments):
    """A command that serves pages, until a signal ends it cleanly. Gives a reader of the links it prints."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*COMMAND, *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield lambda: re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
    assert server.returncode == 0

"""However a command fails, the user gets one line."""

import re
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.core.version import code_version
from search.cli.output.console import notice

_PASSWORD = re.compile(r"(://[^/\s:@]*):[^/\s]*@")


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Exits with 2 for a fault in the input or the set-up, and with 1 for one that was not foreseen."""
    try:
        yield
    except Exception as error:
        message = _foreseen(error)
        notice(f"Error: {message or _unforeseen(error)}")
        sys.exit(2 if message else 1)


def _foreseen(error: Exception) -> str | None:
    if isinstance(error, BertoxicError):
        return str(error)
    if type(error).__module__ == "mlflow.exceptions":
        from search.store.connection import explain

        return explain(error)
    return None


def _unforeseen(error: Exception) -> str:
    cause = _hidden(f"{type(error).__name__}: {str(error).strip()}").partition("\n")[0][:300].rstrip(".: ")
    log = _write_log(error)
    where = f"The details are in {log}" if log else "No log could be written."
    return " ".join([f"Unexpected {cause}.", *getattr(error, "__notes__", [])[-1:], where]).replace("\n", " ")


def _write_log(error: Exception) -> str | None:
    versions = f"bertoxic {code_version()}, Python {sys.version} on {sys.platform}\n"
    text = _hidden(versions + "".join(traceback.format_exception(error)))
    prefix = f"error-{datetime.now():%Y%m%d-%H%M%S}-"
    # The home may be the very thing that is broken.
    for folder in (lambda: home() / "logs", lambda: Path(tempfile.gettempdir())):
        with suppress(OSError, RuntimeError):
            folder().mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder(), prefix=prefix, suffix=".log", delete=False) as log:
                log.write(text.encode(errors="backslashreplace"))
            return log.name
    return None


def _hidden(text: str) -> str:
    return _PASSWORD.sub(r"\1:***@", text)

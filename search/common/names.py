"""What a search or a registered model may be called."""

import re
import secrets
from datetime import datetime
from pathlib import Path

from bertoxic.core.errors import BertoxicError

# Such a name is safe in a models:/ URI, a filter string and a path.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def check_name(name: str, kind: str = "registry") -> str:
    if not NAME.fullmatch(name):
        raise BertoxicError(
            f"{name!r} cannot be a {kind} name. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    return name


def default_name(source: object) -> str:
    source = source if isinstance(source, str | Path) else ""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(source).stem).strip("-")[:40] or "search"
    return f"{stem}-{datetime.now():%m%d-%H%M}-{secrets.token_hex(2)}"

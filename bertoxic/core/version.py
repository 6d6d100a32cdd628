"""Which code trained a model."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.4.0"


@cache
def code_version() -> str:
    """The release and a hash of this package's source, which tells edited copies apart without git."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return f"{__version__}+{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:12]}"

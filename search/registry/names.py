"""The names that the registry uses. Tags and aliases are stored, so they never change."""

import re

from bertoxic.errors import BertoxicError

CHAMPION = "champion"
CHALLENGER = "challenger"

EXPERIMENT = "bertoxic-registry"
DETECTOR_IN_MODEL = "artifacts/detector"

HISTORY_RUN_TAG = "bertoxic.history_run"
EVIDENCE_TAG = "bertoxic.evidence"
KEY_TAG = "bertoxic.key"
TEST_USE_TAG = "test_use."

# Such a name is safe in a models:/ URI, a filter string and a path.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def check_name(name: str, kind: str = "registry") -> str:
    if not NAME.fullmatch(name):
        raise BertoxicError(
            f"{name!r} cannot be a {kind} name. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )
    return name

"""The Punkt module of the installed NLTK, without the rest of NLTK, which takes over a second to load.

Splitting needs only two names from the rest, and the standard library can stand in for both.
An export has `SOURCE` itself in place of this file.
"""

import re
from importlib.metadata import distribution
from pathlib import Path

_CHANGES = """\
# Changed by BERToxic Search: the imports from NLTK are replaced by the next lines, so this copy
# splits sentences but cannot be trained. NLTK's licence is in NLTK-LICENSE.txt.
import re as redos

TokenizerI = object

"""
_FILE = Path(str(distribution("nltk").locate_file("nltk/tokenize/punkt.py")))
_IMPORT = re.compile(r"^from nltk\S* import (?:\([^)]*\)|.*)\n", re.MULTILINE)

SOURCE = _CHANGES + _IMPORT.sub("", _FILE.read_text(encoding="utf-8"))

exec(compile(SOURCE, "<NLTK's punkt.py>", "exec"))

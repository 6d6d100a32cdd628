import subprocess
import sys

PROGRAM = """
import sys
from bertoxic.text.sentences import SentenceSplitter
assert len(SentenceSplitter().split('Ask Dr. No. He said "no." Fine!')) == 3
assert not {"nltk", "scipy"} & sys.modules.keys()
import nltk
assert nltk.wordpunct_tokenize("All of it.") and len(SentenceSplitter(["x"]).split("Ask Dr. No.")) == 2
"""


def test_splitting_loads_little_of_nltk_and_leaves_the_rest_usable():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)

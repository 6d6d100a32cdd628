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


BESIDE_IMPORTS = """
import itertools, sys, threading
from concurrent.futures import ThreadPoolExecutor
from bertoxic.text.sentences import SentenceSplitter

def keep_importing():
    for number in itertools.count():
        sys.modules[f"made_up_{number}"] = sys

sys.setswitchinterval(1e-6)
threading.Thread(target=keep_importing, daemon=True).start()
with ThreadPoolExecutor(4) as pool:
    assert list(map(len, pool.map(SentenceSplitter().split, ["Ask Dr. No. He said so."] * 4))) == [2] * 4
"""


def test_the_first_split_may_run_in_several_threads_while_another_imports():
    subprocess.run([sys.executable, "-c", BESIDE_IMPORTS], check=True, timeout=60)

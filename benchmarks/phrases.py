"""What 10,000 phrases add to the time of a prediction: `python -m benchmarks.phrases MODEL`.

They are runs of one to three words that stand once in SemEval's training posts, so many begin with a
common word. It is timed on the dev posts.
"""

import sys
import time
from collections import Counter
from dataclasses import replace
from random import Random

from bertoxic import Detector
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.text.phrases import phrases_of, words_of
from search.registry import load_detector

PHRASES, ROUNDS = 10_000, 7


def main() -> None:
    train, dev = (load_posts(f"semeval:{part}", DataSettings()) for part in ("train", "dev"))
    words, random = [word for post in train for word in words_of(post.text) if word.isalpha()], Random(0)
    runs = Counter(
        " ".join(words[first : first + size]) for size in (1, 2, 3) for first in range(len(words) - 2)
    )
    phrases = tuple(random.sample([run for run, count in runs.items() if count == 1], PHRASES))
    plain, texts = load_detector(sys.argv[1]), [post.text for post in dev]
    ruled = replace(plain, decoder=replace(plain.decoder, allow=phrases[::2], deny=phrases[1::2]))

    def seconds(detector: Detector) -> float:
        started = time.process_time()
        detector.predict(texts)
        return time.process_time() - started

    without, with_them = map(
        min, zip(*((seconds(plain), seconds(ruled)) for _ in range(ROUNDS)), strict=True)
    )
    hit = sum(map(any, phrases_of(phrases[::2], phrases[1::2], None).find(texts))) / len(texts)
    print(
        f"{len(texts) / without:,.0f} posts a second. "
        f"Phrases add {with_them / without - 1:.1%}, and are in {hit:.0%} of the posts."
    )


if __name__ == "__main__":
    main()

"""How much `data review` and `data suggest` help, on public sets that people labelled.

    python -m benchmarks.quality.labelling review FILE [--text-column NAME] [--spans-column NAME]
    python -m benchmarks.quality.labelling suggest FILE [...]

`review` plants errors in 2% of 5,000 posts, and counts those among as many first rows. `suggest` labels from
150 posts to 1,000, with the file's labels as the answers, and scores on a quarter that it never picks from.
"""

import argparse
import re
import time
from collections import Counter, defaultdict
from random import Random
from statistics import fmean

from bertoxic import Post, Span, score
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.hashes import key_hash
from bertoxic.data.placing import Placer
from bertoxic.labelling.cheap_model import cheap_model
from bertoxic.labelling.review import review
from bertoxic.labelling.suggest import suggest

REVIEWED = 5000
ROUNDS = (150, 250, 350, 500, 750, 1000)


def planted(posts: list[Post], random: Random) -> tuple[list[Post], dict[int, str]]:
    """Spans are erased in some toxic posts, and a random word is marked in as many harmless ones."""
    toxic = [place for place, post in enumerate(posts) if post.spans]
    harmless = [place for place, post in enumerate(posts) if not post.spans and re.search(r"\w", post.text)]
    errors = dict.fromkeys(random.sample(toxic, len(posts) // 100), "erased")
    errors |= dict.fromkeys(random.sample(harmless, len(posts) // 100), "added")
    posts = list(posts)
    for place, kind in errors.items():
        word = random.choice(list(re.finditer(r"\w+|$", posts[place].text))[:-1])
        posts[place] = Post(posts[place].text, (Span(*word.span()),) * (kind == "added"))
    return posts, errors


def time_review(posts: list[Post], seed: int) -> None:
    random = Random(seed)
    posts, errors = planted(random.sample(posts, min(REVIEWED, len(posts))), random)
    kinds, started = {posts[place]: kind for place, kind in errors.items()}, time.process_time()
    found = Counter(kinds.get(each.labelled) for each in review(posts)[0][: len(errors)])
    print(
        f"seed {seed}: the first {len(errors)} of {len(posts):,} rows hold {found['erased']} erased and "
        f"{found['added']} added spans, after {time.process_time() - started:.0f} CPU s"
    )


def label_in_rounds(posts: list[Post], seeds: list[int]) -> None:
    test = [post for post in posts if key_hash(post.text) % 4 == 0]
    pool = [post for post in posts if key_hash(post.text) % 4]
    texts, curves = [post.text for post in pool], defaultdict(list)
    for seed in seeds:
        shuffled = Random(seed).sample(pool, len(pool))
        first = cheap_model(shuffled[: ROUNDS[0]])
        for side in ("random", "suggest"):
            labelled, model, f1s = shuffled[: ROUNDS[0]], first, []
            for size in ROUNDS:
                if size > len(labelled):
                    known = [post.text for post in labelled]
                    picks = suggest(texts, model, size - len(known), known) if side == "suggest" else None
                    labelled = shuffled[:size] if picks is None else labelled + [pool[each] for each in picks]
                    model = cheap_model(labelled)
                f1s.append(score(model.predict(post.text for post in test), test).f1)
            curves[side].append(f1s)
            print(f"seed {seed}, {side}:", *(f"{f1:.3f}" for f1 in f1s), flush=True)
    nothing = fmean(not post.spans for post in test)
    print(f"Mean F1 at {ROUNDS} labels, on {len(test):,} posts. Marking nothing scores {nothing:.3f}.")
    for side, own in curves.items():
        print(f"{side}:", *(f"{fmean(f1s):.3f}" for f1s in zip(*own, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["review", "suggest"])
    parser.add_argument("file")
    parser.add_argument("--text-column")
    parser.add_argument("--spans-column")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    layout = Layout(text_column=options.text_column, spans_column=options.spans_column, skip_faulty_rows=True)
    posts = Placer().once(read_labelled(options.file, layout).posts)
    if options.command == "suggest":
        label_in_rounds(posts, options.seeds)
    else:
        for seed in options.seeds:
            time_review(posts, seed)


if __name__ == "__main__":
    main()
